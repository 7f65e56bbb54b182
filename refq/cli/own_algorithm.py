"""`--algorithm FILE.py:NAME`: a user's own step function."""

import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import util
from pathlib import Path
from typing import Any

from refq.errors import InputError, RefqError


def _split(text: str) -> tuple[Path | None, str]:
    file, suffix, name = text.rpartition(".py")
    is_file = suffix and (not name or name.startswith(":"))
    return (Path(file + suffix), name[1:]) if is_file else (None, text)


def load(text: str) -> Any:
    """The function that the text names, or the text itself if it names no file."""
    path, name = _split(text)
    if path is None:
        return text
    spec = util.spec_from_file_location("_own_algorithm", path)
    if not (path.is_file() and spec and spec.loader):
        raise InputError(f"there is no file {path}")
    sys.path.insert(0, str(path.parent.resolve()))
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    with blamed(text):
        spec.loader.exec_module(module)
    functions = dict(inspect.getmembers(module, inspect.isfunction))
    if name not in functions:
        own = [key for key, function in functions.items() if function.__module__ == spec.name]
        raise InputError(f"write {path}:NAME, where NAME is one of its functions: {', '.join(own)}")
    return functions[name]


@contextmanager
def blamed(text: str) -> Iterator[None]:
    """Report an error in the user's algorithm as theirs, with its line if that is known."""
    path, _ = _split(text)
    try:
        yield
    except Exception as error:
        if path is None or isinstance(error, RefqError | MemoryError):
            raise
        frames = traceback.extract_tb(error.__traceback__)
        lines = [
            f", line {f.lineno}" for f in frames if Path(f.filename).resolve() == path.resolve()
        ]
        place = f"{path}{lines[-1] if lines else ''}"
        raise InputError(f"{place}: {type(error).__name__}: {error}") from None
