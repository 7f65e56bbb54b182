"""What builds the site. Pages import from here too."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
