"""Writing a file whole or not at all, and never over an input or a file of another kind."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from refq.errors import InputError

_HEAD_BYTES = 2048


class Kind(NamedTuple):
    """A kind of file that refq writes, and a pattern that matches how such a file begins."""

    name: str
    beginning: bytes

    def describes(self, path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(self.beginning, file.read(_HEAD_BYTES), re.DOTALL))


MODEL = Kind("a saved model", rb'\s*\{\s*"format":\s*"refq-mdp"')
VECTORS = Kind("a file of test vectors", rb'\s*\{\s*"format":\s*"refq-vectors"')
PAGE = Kind("a report page of refq's", rb"<!doctype html>.*<title>refq")
JUNIT = Kind("a JUnit report", rb"(<\?xml[^>]*>)?\s*<testsuite")
GRADEBOOK = Kind(
    "a gradebook as refq writes it",
    rb"(\xef\xbb\xbf)?student,verdict,algorithm,faults,outcome,place\r?\n",
)
PLOT = Kind("a picture", rb"\x89PNG|%PDF|\s*<(\?xml.*<)?svg")


def check_output(
    path: Path | None, option: str, kind: Kind, inputs: Iterable[str | Path | None] = ()
) -> None:
    """Refuse an output option that would replace one of `inputs`, or a file of another kind."""
    if path is None or not os.path.isfile(path) or _is_printed_to(path):
        return
    for given in inputs:
        if given and os.path.exists(given) and path.samefile(given):
            raise InputError(f"{option} would replace {path}, which is an input: name another file")
    if path.stat().st_size and not kind.describes(path):
        raise InputError(
            f"{option} would replace {path}, which is not {kind.name}: "
            "name another file, or delete that one first"
        )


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
