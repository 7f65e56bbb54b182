"""Writing a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from refq.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same name, which replaces `path` if the block succeeds."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: the folder {target.parent} does not exist")
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file")
    if _is_printed_to(target):
        raise InputError(f"cannot write {path}: refq's own output goes there; name another file")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"cannot write {path}: the folder {target.parent} is read-only")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".refq-") as folder:
        scratch = Path(folder, target.name)
        yield scratch
        with suppress(OSError):  # A private file stays private. There may be no old file.
            shutil.copymode(target, scratch)
        scratch.replace(target)


def _is_printed_to(target: Path) -> bool:
    """With `>> log`, /dev/stdout is a link to the log, and replacing it would lose the log."""
    with suppress(OSError):
        return any(os.path.samestat(target.stat(), os.fstat(stream)) for stream in (1, 2))
    return False
