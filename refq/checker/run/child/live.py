"""Rebuild a live object that `pickling.py` sent, with its functions compiled from their source."""

from __future__ import annotations

import ast
import io
import marshal
import os
import pickle
import sys
from types import CodeType
from typing import Any

from refq.checker.run.child.context import Context

TOP_LEVEL_AWAIT = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
AS_PATH, AS_TEXT = b"p", b"t"


def rebuild_code(marshalled: bytes, source: str, position: int | None) -> CodeType:
    """Stands in a pickle for a function's code. In the child, `_Unpickler` supplies its own."""
    return marshal.loads(marshalled)


def namesakes(code: CodeType, within: CodeType) -> list[CodeType]:
    """The functions in `within` that have the name, the line and the closure of `code`."""
    found = []
    for inner in within.co_consts:
        if isinstance(inner, CodeType):
            marks = ("co_name", "co_firstlineno", "co_freevars")
            if all(getattr(inner, mark) == getattr(code, mark) for mark in marks):
                found.append(inner)
            found += namesakes(code, inner)
    return found


def load_object(context: Context, pickled: bytes) -> Any:
    value, settings = _Unpickler(io.BytesIO(pickled), context).load()
    for name, numbers in settings.items():
        if context.is_own(getattr(sys.modules.get(name), "__file__", None) or ""):
            vars(sys.modules[name]).update(numbers)
    return value


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: Any, context: Context) -> None:
        super().__init__(file)
        self._context = context

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == (__name__, "rebuild_code"):
            return self._rebuild_code
        self._context.targets.add(module.partition(".")[0])
        return super().find_class(module, name)

    def persistent_load(self, marked: bytes) -> Any:
        """A path that the object holds, as text or as a `Path`, leads to the copy."""
        from pathlib import Path

        text = os.fsdecode(marked[1:])
        path = self._in_copy(text) + os.sep * text.endswith(os.sep)
        return Path(path) if marked.startswith(AS_PATH) else path

    def _in_copy(self, file: str) -> str:
        return self._context.scratch.copy_of(os.path.abspath(file))

    def _rebuild_code(self, marshalled: bytes, source: str, position: int | None) -> CodeType:
        code: CodeType = marshal.loads(marshalled)
        file = code.co_filename
        if position is not None:
            name = self._in_copy(file) if os.path.isfile(file) else file
            module = self._context.compile(source, name, TOP_LEVEL_AWAIT)
            if found := namesakes(code, module)[position:]:
                return found[0]
        self._context.adopt(file)
        self._context.note(f"{code.co_name} ran as it was compiled: its source is gone or changed.")
        return code
