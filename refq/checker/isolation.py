"""Run a function in a child process, in a scratch folder, with limits.

This contains accidents. It is no sandbox: the child has the user's rights.
"""

import contextlib
import itertools
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import psutil

from refq.checker.report import Report, Verdict

MAX_MEMORY_BYTES = 2 * 2**30
MAX_OUTPUT_BYTES = 64 * 2**20

_POLL_SECONDS = 0.01
_GRACE_SECONDS = 5
#: Looking for the child's descendants is slow, so it is done at every tenth poll.
_POLLS_PER_CENSUS = 10
_TAIL_BYTES = 2000
#: The working folder lies this deep in the scratch folder, so that `../results` is inside too.
_WORKING_FOLDER = Path("a", "b", "c", "work")
_MAX_NEIGHBOURS, _MAX_DATA_BYTES = 100, 2**20
_MARKER = "REFQ_SCRATCH"

Result = TypeVar("Result")


def run_contained(
    function: Callable[..., Result], *arguments: Any, timeout: float, beside: Path | None = None
) -> Result | Report:
    """Return `function(*arguments)`, or a report of why the child gave no result.

    The working folder gets copies of the small data files that lie `beside` the given file.
    """
    with tempfile.TemporaryDirectory(prefix="refq-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder).resolve()
        (scratch / _WORKING_FOLDER).mkdir(parents=True)
        if beside:
            _copy_data(beside.parent, scratch / _WORKING_FOLDER)
        (scratch / "job").write_bytes(pickle.dumps((function, arguments, timeout)))
        started = time.time()
        child = _start(scratch)
        try:
            failure = _supervise(child, scratch, timeout)
        finally:
            _kill_all(child, scratch, started)
        if failure:
            return Report(failure[0], reason=failure[1], traceback=_last_words(scratch))
        result = pickle.loads((scratch / "result").read_bytes())
    if isinstance(result, Exception):
        raise result
    return result


def _copy_data(source: Path, folder: Path) -> None:
    """Scripts read settings from beside themselves, and save into folders that are there."""
    with contextlib.suppress(OSError), os.scandir(source) as entries:
        for entry in itertools.islice(entries, _MAX_NEIGHBOURS):
            if entry.is_dir():
                (folder / entry.name).mkdir()
            elif (
                entry.is_file()
                and not entry.name.endswith((".py", ".ipynb"))
                and entry.stat().st_size <= _MAX_DATA_BYTES
            ):
                shutil.copyfile(entry, folder / entry.name)


def _start(scratch: Path) -> psutil.Popen:
    environment = os.environ | {
        _MARKER: str(scratch),
        "TMPDIR": str(scratch),
        "MPLBACKEND": "agg",
        "SDL_VIDEODRIVER": "dummy",
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONIOENCODING": "utf-8",
        "PYTHONPATH": os.pathsep.join(os.path.abspath(entry) for entry in sys.path),
    }
    with (scratch / "output").open("wb") as output:
        return psutil.Popen(
            [sys.executable, "-m", "refq.checker.child", str(scratch)],
            cwd=scratch / _WORKING_FOLDER,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )


def _supervise(child: psutil.Popen, scratch: Path, timeout: float) -> tuple[Verdict, str] | None:
    """Wait for the result. Return the verdict and reason if there will be none."""
    # The child keeps its own time, and writes down where it was. This is the backstop.
    deadline = time.monotonic() + timeout + _GRACE_SECONDS
    family, polls = [child], 0
    while True:
        status = child.poll()
        if (scratch / "output").stat().st_size > MAX_OUTPUT_BYTES:
            return "error", f"It printed more than {MAX_OUTPUT_BYTES >> 20} MB, and was stopped."
        if (scratch / "result").exists():
            return None
        if status is not None and not _size(scratch / "stack"):
            return "error", f"Its process ended with status {status} before the check was done."
        if time.monotonic() > deadline or _size(scratch / "stack"):
            with contextlib.suppress(psutil.TimeoutExpired):
                child.wait(_POLL_SECONDS * 10)
            return "inconclusive", (
                f"It was still running after {timeout:g} s, and was stopped. "
                "Look for an endless loop, or allow more time with --timeout."
            )
        polls += 1
        with contextlib.suppress(psutil.Error):
            if polls % _POLLS_PER_CENSUS == 0:
                family = [child, *child.children(recursive=True)]
            if sum(process.memory_info().rss for process in family) > MAX_MEMORY_BYTES:
                return "error", f"It used more than {MAX_MEMORY_BYTES >> 20} MB, and was stopped."
        time.sleep(_POLL_SECONDS)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _kill_all(child: psutil.Popen, scratch: Path, started: float) -> None:
    """Kill the child's descendants, and those that left the family but kept its environment."""
    doomed = [child]
    with contextlib.suppress(psutil.Error):
        child.suspend()
        doomed += child.children(recursive=True)
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            is_recent = process.create_time() > started - 60
            if is_recent and process.environ().get(_MARKER) == str(scratch):
                doomed.append(process)
    for process in doomed:
        with contextlib.suppress(psutil.Error):
            process.kill()
    child.wait()


def _last_words(scratch: Path) -> str | None:
    """Where the child was stuck, or else the end of what it printed."""
    if _size(scratch / "stack"):
        lines = (scratch / "stack").read_text("utf-8", "replace").splitlines()
        ours = (str(Path(__file__).parents[1]), "<frozen")
        return "\n".join(line for line in lines if not any(part in line for part in ours))
    with (scratch / "output").open("rb") as output:
        output.seek(max(0, _size(scratch / "output") - _TAIL_BYTES))
        return output.read().decode("utf-8", "replace").strip() or None
