"""The tables that a loop has at hand: arrays, nested lists, and dicts of numbers or of rows."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Iterator
from types import FrameType, ModuleType
from typing import Any

from refq.checker.read.events import Path
from refq.checker.read.expressions import KINDS, NUMBERS, plain

#: The most entries of a table.
MAX_ENTRIES = 30_000
_BOXES = ("array", "list", "dict")


def variables(frame: FrameType) -> Iterator[tuple[str, Any]]:
    """Its own variables and its module's, each followed by the attributes that it holds."""
    own = dict(frame.f_locals)
    shared = {name: value for name, value in frame.f_globals.items() if name not in own}
    for name, value in (*own.items(), *shared.items()):
        if not name.startswith(("__", "_refq")):
            yield from _with_attributes(name, value, 2)


def _with_attributes(name: str, value: Any, depth: int) -> Iterator[tuple[str, Any]]:
    yield name, value
    if depth and not (KINDS[type(value)] or callable(value) or isinstance(value, ModuleType)):
        for attribute, inner in list(getattr(value, "__dict__", {}).items()):
            yield from _with_attributes(f"{name}.{attribute}", inner, depth - 1)


def slots(box: Any, path: Path = ()) -> Iterator[tuple[Path, Any, Any]]:
    """The path, the container and the key of each entry."""
    kind = KINDS[type(box)]
    if kind == "array":
        yield from ((path + at, box, at) for at in sys.modules["numpy"].ndindex(box.shape))
        return
    for key, value in list(box.items()) if kind == "dict" else enumerate(box):
        if KINDS[type(value)] in _BOXES and len(path) < 8:
            yield from slots(value, path + path_of(key))
        else:
            yield path + path_of(key), box, key


def path_of(key: Any) -> Path:
    key = plain(key)
    return key if type(key) is tuple else (key,)


def numbers_in(box: Any) -> dict[Path, float]:
    """Empty unless it is a table. An entry may be None, as a wall's is."""
    kind, found = KINDS[type(box)], {}
    if kind not in _BOXES or (kind == "array" and box.size > MAX_ENTRIES):
        return {}
    for path, inner, key in itertools.islice(slots(box), MAX_ENTRIES + 1):
        if KINDS[type(value := inner[key])] in NUMBERS:
            found[path] = float(value)
        elif value is not None:
            return {}
    return found if len(found) <= MAX_ENTRIES else {}


def snapshot(frame: FrameType) -> dict[str, Any]:
    """A copy of each table, by name. An array stays one, which is much quicker."""
    copies = {}
    for name, box in variables(frame):
        if KINDS[type(box)] == "array":
            if box.dtype.kind in "fi" and 1 < box.size <= MAX_ENTRIES:
                copies[name] = box.copy()
        elif len(numbers := numbers_in(box)) > 1 or type(box) is list:
            copies[name] = list(numbers.items()) if KINDS[type(box)] == "list" else numbers
    return copies


def values_of(copy: Any) -> dict[Path, float]:
    return numbers_in(copy) if KINDS[type(copy)] == "array" else dict(copy)


def has_changed(before: Any, after: Any) -> bool:
    """A list that has grown is a history, and no table."""
    if type(before) is not type(after):
        return True
    if KINDS[type(after)] == "array":
        return bool(before.shape == after.shape and before.tobytes() != after.tobytes())
    return bool(before != after and (type(after) is dict or len(before) == len(after)))
