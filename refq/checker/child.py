"""The child's side of `isolation.run_contained`."""

import faulthandler
import os
import pickle
import sys
import threading
from pathlib import Path
from typing import Any

from refq.errors import RefqError

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR
#: Libraries keep caches in the user's home, in folders with one of these words in the name.
_CACHE_WORDS = ("cache", "matplotlib", ".ipython")


class OutsideWrite(BaseException):
    """The subject was about to change a file outside its scratch folder."""


def guard_files(scratch: Path) -> None:
    """Stop Python code before it overwrites, say, a saved table with one learned on a probe."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if (event == "open" and arguments[2] & _WRITE_FLAGS) or event in (
            "os.remove",
            "os.truncate",
            "shutil.rmtree",
        ):
            paths = arguments[:1]
        elif event == "os.rename":
            paths = arguments[:2]
        else:
            return
        for name in paths:
            if isinstance(name, int) or os.fsdecode(name).startswith("/dev/"):
                continue
            path = Path(os.fsdecode(name)).resolve()
            is_cache = any(
                word in str(path if path.is_dir() else path.parent).lower() for word in _CACHE_WORDS
            )
            if not (path.is_relative_to(scratch) or is_cache or str(name) == os.devnull):
                raise OutsideWrite(str(path))

    sys.addaudithook(audit)


def main(scratch: Path) -> None:
    """Do the job, write its result, and wait for the parent to end this process's family."""
    function, arguments, timeout = pickle.loads((scratch / "job").read_bytes())
    with (scratch / "stack").open("w") as stack:
        faulthandler.dump_traceback_later(timeout, file=stack, exit=True)
        guard_files(scratch)
        pid = os.getpid()
        try:
            result = function(*arguments)
        except RefqError as error:
            result = error
        faulthandler.cancel_dump_traceback_later()
    if os.getpid() == pid:  # not a fork that the subject left running
        (scratch / "partial").write_bytes(pickle.dumps(result))
        (scratch / "partial").replace(scratch / "result")
        threading.Event().wait(timeout)
    os._exit(0)


if __name__ == "__main__":
    # Imported by name, so that `OutsideWrite` is the class that other modules catch.
    from refq.checker import child

    child.main(Path(sys.argv[1]))
