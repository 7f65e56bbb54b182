"""The tables that a loop has at hand: arrays, nested lists, and dicts of numbers or of rows."""

from __future__ import annotations

import itertools
import re
import sys
from collections.abc import Iterator, Sequence
from types import FrameType, ModuleType
from typing import Any

from refq.checker.read.events import Path
from refq.checker.read.expressions import KINDS, NUMBERS, is_number, plain

#: The most entries of a table.
MAX_ENTRIES = 30_000
_BOXES = ("array", "list", "dict")
_VALUES = re.compile(
    r"val|util|cost|^table$|(^|_)(new|old|prev|next)?[vquj](new|old|prev|next)?(_|\d|$)"
)


def is_named_as_values(name: str) -> bool:
    return bool(_VALUES.search(name.rpartition(".")[2].lower()))


def variables(frame: FrameType) -> dict[str, Any]:
    """Its own variables and its module's, each followed by the attributes that it holds."""
    found: dict[str, Any] = {}
    scopes = [frame.f_locals, frame.f_globals]
    if caller := scopes[0].get("_refq_caller"):  # See `linear`.
        scopes += [caller.f_locals, caller.f_globals]
    for name, value in [item for scope in scopes for item in scope.items()]:
        if name not in found and not name.startswith(("__", "_refq")):
            found.update(_with_attributes(name, value, 2))
    return found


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
    for name, box in variables(frame).items():
        if KINDS[type(box)] == "array":
            if box.dtype.kind in "fi" and 1 < box.size <= MAX_ENTRIES:
                copies[name] = box.copy()
        elif len(numbers := numbers_in(box)) > 1 or (
            KINDS[type(box)] in ("list", "dict") and not box
        ):
            copies[name] = list(numbers.items()) if KINDS[type(box)] == "list" else numbers
    return copies


def values_of(copy: Any) -> dict[Path, float]:
    return numbers_in(copy) if KINDS[type(copy)] == "array" else dict(copy)


def with_new_keys(first: dict[str, Any], frame: FrameType) -> dict[str, Any]:
    """A snapshot from before a loop, and the entries that its first turn has added to dicts."""
    dicts = {name: numbers_in(box) for name, box in variables(frame).items() if _is_dict(box)}
    return first | {n: new | first.get(n, {}) for n, new in dicts.items() if _is_dict(first.get(n))}


def _is_dict(value: Any) -> bool:
    return KINDS[type(value)] == "dict"


def changed_names(first: dict[str, Any], last: dict[str, Any]) -> list[str]:
    return [name for name in last if name in first and _has_changed(first[name], last[name])]


def _has_changed(before: Any, after: Any) -> bool:
    """A list that has grown is a history, and a dict that has only grown is a cache."""
    if type(before) is not type(after):
        return True
    if KINDS[type(after)] == "array":
        return bool(before.shape == after.shape and before.tobytes() != after.tobytes())
    if type(after) is dict:
        return any(after.get(path, value) != value for path, value in before.items())
    return bool(before != after and len(before) == len(after))


def fingerprint(copies: dict[str, Any], names: Sequence[str], frame: FrameType) -> int:
    """Of these tables, and of the numbers in attributes, since one of those may count the turns."""
    tables = [tuple(values_of(copies[name]).values()) for name in names if name in copies]
    numbers = [
        value for name, value in variables(frame).items() if "." in name and is_number(value)
    ]
    return hash((*tables, *numbers))
