"""The file that `--plot` names: checked first, and saved whole."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from refq.display import plots
from refq.errors import InputError
from refq.files import PLOT, check_output, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure


FORMATS = (".png", ".svg", ".pdf", ".jpg")


def check_plot_path(path: Path | None) -> None:
    """Refuse a bad name now, and not after the work that the plot shows."""
    if path is not None and path.suffix.lower() not in FORMATS:
        raise InputError(f"cannot plot to {path}: end the name in one of {', '.join(FORMATS)}")
    if path is not None and not path.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {path.parent} does not exist")
    check_output(path, "--plot", PLOT)


def save(drawing: Figure, path: Path) -> None:
    check_plot_path(path)
    with replacing(path) as scratch:
        drawing.savefig(scratch)


@contextmanager
def figure(path: Path, size: tuple[float, float] = plots.SIZE) -> Iterator[Figure]:
    """Yield a figure, and save it when the block ends."""
    with plots.figure(size) as drawing:
        yield drawing
    save(drawing, path)
