"""The file of records that the child appends to, and the parent reads when the child has gone."""

from __future__ import annotations

import collections
import io
import os
import pickle
from typing import Any

#: Built-in types that pickle writes as a call.
_CALLED = (complex, range, slice, bytearray)


class NotPlainData(TypeError):
    """A message holds an object whose class the parent may not have."""


class Channel:
    def __init__(self, path: str) -> None:
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
        self._file, self._pid = os.open(path, flags), os.getpid()

    def write(self, kind: str, value: Any = None) -> None:
        """One write a record, so that neither a thread nor a signal can split it."""
        if os.getpid() == self._pid:  # not a fork of the subject's
            record = io.BytesIO()
            _Pickler(record, protocol=4).dump((kind, value))
            os.write(self._file, record.getbuffer())


def read_records(path: str) -> dict[str, list[Any]]:
    """The values of each kind, in order. A kill may have cut the last record short."""
    records = collections.defaultdict(list)
    try:
        with open(path, "rb") as file:
            while True:
                kind, value = _Unpickler(file).load()
                records[kind].append(value)
    except (FileNotFoundError, EOFError, pickle.UnpicklingError):
        return records


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) in _CALLED or any(value is kind for kind in _CALLED):
            return NotImplemented
        raise NotPlainData(f"a message holds a {type(value).__module__}.{type(value).__name__}")


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        for kind in _CALLED:
            if (module, name) == ("builtins", kind.__name__):
                return kind
        raise pickle.UnpicklingError(name)
