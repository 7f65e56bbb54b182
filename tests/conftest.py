"""Settings and fixtures for the whole suite."""

import compileall
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("deep", settings.get_profile("quick"), max_examples=10_000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))

# The tests already use every core, and BLAS threads spin while they wait for one.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_sessionstart():
    """Under PYTHONDONTWRITEBYTECODE, each of a thousand child processes would compile refq anew."""
    compileall.compile_dir(Path(__file__).parents[1] / "refq", quiet=2)


@pytest.fixture
def run_refq(tmp_path):
    """Run the real command in an empty folder."""

    def run(*arguments):
        command = [sys.executable, "-m", "refq", *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")

    return run
