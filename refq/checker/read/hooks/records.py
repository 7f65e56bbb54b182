"""The several things that a step returns, or that a list keeps of one."""

from __future__ import annotations

from typing import Any

from refq.checker.read.events import Append
from refq.checker.read.expressions import (
    KINDS,
    Kept,
    holds_a_value,
    is_action,
    is_number,
    made,
    plain,
)
from refq.checker.read.hooks import tallies
from refq.checker.read.recording import Recording
from refq.checker.read.sites import Site

#: A step returns at least a reward and a state, and at most a few things more.
_SIZES = range(2, 8)


def _fields(record: Any) -> Any:
    kind = KINDS[type(record)]
    if kind == "tuple" or type(record) is list:
        return record
    if type(record) is dict and len(record) in _SIZES:
        return record if all(isinstance(key, str) for key in record) else ()
    names = () if kind else getattr(type(record), "__dataclass_fields__", ())
    return {name: getattr(record, name, None) for name in names}


def values_of(record: Any) -> list[Any]:
    """What a sequence, a dict or a dataclass holds. Empty if it has not the size of a step."""
    fields = _fields(record)
    if len(fields) not in _SIZES:
        return []
    return list(fields.values() if isinstance(fields, dict) else fields)


def with_values(record: Any, values: list[Any]) -> Any:
    """The same record, with equal values in place of its own."""
    if KINDS[type(record)] == "tuple":
        return record._make(values) if hasattr(record, "_make") else type(record)(values)
    fields = _fields(record)
    for key, value in zip(list(fields) if isinstance(fields, dict) else range(len(values)), values):
        if fields is record:
            record[key] = value
        elif value is not fields[key]:
            object.__setattr__(record, str(key), value)  # It may be frozen.
    return record


def label(value: Any) -> Any:
    """A value as it is now. A large one, such as a table, is no label."""
    return None if KINDS[type(value)] in ("list", "dict") and len(value) > 64 else plain(value)


def kept(recording: Recording, site: Site, name: str, box: Any, entry: Any) -> Any:
    """An entry that is about to join this list, with numbers that remember when they did."""
    if (place := recording.places.known(box)) and place.keys and is_number(entry):
        tallies.note_append(recording, site, place, recording.node(entry))
    values = values_of(entry) or [entry]
    before = label(box[-1]) if box else None
    event = Append(site, name, box, len(box), list(map(label, values)), before)
    recording.stream.add(event)
    for position, number in enumerate(values):
        origin = recording.makeup.of(number)
        if is_number(number) and not (origin and (holds_a_value(origin) or is_action(origin))):
            parts = [origin] if origin else []
            node = made(Kept, float(number), site, parts, append=event, position=position)
            values[position] = recording.makeup.tag(number, node)
    return with_values(entry, values) if values[1:] else values[0]


def was_cut(info: Any) -> bool:
    """Old Gym says in a step's info if `done` was a time limit."""
    return isinstance(info, dict) and bool(info.get("TimeLimit.truncated"))
