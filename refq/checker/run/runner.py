"""The parent's side of a run: start the child, wait for it, and read what it left."""

import compileall
import contextlib
import functools
import os
import pickle
import shutil
import signal
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from refq.checker.run.child.channel import read_records
from refq.checker.run.ending import Ending
from refq.checker.run.keeper import landlock_version
from refq.checker.run.subject import Subject
from refq.checker.run.supervision import TOO_MUCH_MEMORY, Supervised, how_it_ended
from refq.errors import InputError
from refq.files import replacing

#: How long a task has, after the timeout, to send what it has seen.
GRACE_SECONDS = 8

_START = Path(__file__).parent / "child" / "start.py"
_FONT_LISTS = "fontlist-*.json"


def run(task: str, subject: Subject, arguments: dict[str, Any], timeout: float) -> Ending:
    """Call `task`, a "module:function", as `function(session, **arguments)` in a child process."""
    _compile_the_childs_code()
    with tempfile.TemporaryDirectory(prefix="refq-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder).resolve()
        (scratch / "job").write_bytes(pickle.dumps(_job(task, subject, arguments), protocol=4))
        for name in ("tmp", "cache", "matplotlib"):
            (scratch / name).mkdir()
        _copy_font_lists(_font_cache(), scratch / "matplotlib")
        with _start(subject, scratch) as child:
            child.deadline = time.monotonic() + timeout
            child.process.wait()
        _copy_font_lists(scratch / "matplotlib", _font_cache())
        records = read_records(str(scratch / "records"))
    if not records["started"] and not child.passed:
        raise InputError(
            f"{subject.interpreter} did not start as Python 3.9 or later: {child.printed()[-500:]}"
        )
    return replace(
        _ending(child, records, timeout),
        messages=records["message"],
        stand_ins=list(dict.fromkeys(records["stand-in"])),
        output=child.printed(),
    )


@functools.cache
def _compile_the_childs_code() -> None:
    """The child may not write bytecode, and an editable install has none yet."""
    if not sys.dont_write_bytecode and os.access(_START.parent, os.W_OK):
        compileall.compile_dir(_START.parents[2], quiet=2)


def _job(task: str, subject: Subject, arguments: dict[str, Any]) -> dict[str, Any]:
    return {
        "task": task,
        "arguments": arguments,
        "path": subject.path and str(subject.path),
        "module": subject.module,
        "name": subject.name,
        "pickled": subject.pickled,
        "args": list(subject.args),
        "seed": subject.seed,
        "project": str(subject.project),
        "package_root": str(subject.package_root),
        "folders": [str(folder) for folder in subject.folders],
        "sources": [str(folder) for folder in subject.source_folders],
        "working_folder": str(subject.working_folder),
        "sys_path": None if subject.python else [os.path.abspath(entry) for entry in sys.path],
        "python": subject.python and str(subject.python),
        "is_confined": landlock_version() > 0,
    }


def _start(subject: Subject, scratch: Path) -> Supervised:
    environment = os.environ | {
        "TMPDIR": str(scratch / "tmp"),
        "JOBLIB_TEMP_FOLDER": str(scratch / "tmp"),
        "XDG_CACHE_HOME": str(scratch / "cache"),
        "MPLCONFIGDIR": str(scratch / "matplotlib"),
        "WANDB_MODE": "disabled",
        "MPLBACKEND": "agg",
        "QT_QPA_PLATFORM": "offscreen",
        "SDL_VIDEODRIVER": "dummy",
        "SDL_AUDIODRIVER": "dummy",
        "NUMBA_DISABLE_JIT": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": str(subject.seed % 2**32),
        "PYTHONIOENCODING": "utf-8:replace",
    }
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "PYTHONINSPECT", "PYTHONUNBUFFERED"):
        environment.pop(name, None)
    try:
        return Supervised(
            [str(subject.interpreter), str(_START), str(scratch)],
            environment=environment,
            writable=[scratch] if landlock_version() else [],
            warning=getattr(signal, "SIGUSR2", None),
            grace=GRACE_SECONDS,
        )
    except OSError as error:
        raise InputError(f"cannot start {subject.interpreter}: {error.strerror}") from None


def _ending(child: Supervised, records: dict[str, list[Any]], timeout: float) -> Ending:
    if child.passed == "memory":
        return Ending("limit passed", TOO_MUCH_MEMORY)
    if records["stopped"] or (child.passed and not records["ending"]):
        reason = (
            f"It was still running after {timeout:g} s, and was stopped. "
            "Look for an endless loop, or allow more time with --timeout."
        )
        return Ending("timed out", reason, **next(iter(records["stopped"]), {}))
    if records["ending"]:
        return Ending(**records["ending"][0])
    status = child.process.returncode
    reason = f"Its process {how_it_ended(status)} before the check was done."
    # A kill comes from outside, as when the machine runs out of memory.
    return Ending("crashed", reason, child.printed() or None, users_fault=status != -9)


def _font_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "refq")


def _copy_font_lists(source: Path, folder: Path) -> None:
    """matplotlib takes seconds to list the fonts, so its list is kept from run to run."""
    with contextlib.suppress(OSError, InputError):
        for file in source.glob(_FONT_LISTS):
            if not (folder / file.name).exists():
                folder.mkdir(parents=True, exist_ok=True)
                with replacing(folder / file.name) as copy:
                    shutil.copyfile(file, copy)
