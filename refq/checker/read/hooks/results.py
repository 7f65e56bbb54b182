"""Does a function that trains a table hand back another one?"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from refq.checker.read.events import Event, Write
from refq.checker.read.expressions import KINDS, is_number
from refq.checker.read.recording import Recording
from refq.checker.read.sites import Site

#: The fewest updates that make a call a run of training.
_MIN_UPDATES = 100


def note_result(recording: Recording, site: Site, result: Any, events: Sequence[Event]) -> None:
    """It does if its only result of the table's type and size holds one value throughout."""
    writes = [event for event in events if isinstance(event, Write)]
    if len(writes) < _MIN_UPDATES or (root := (table := writes[-1].cell.table).root) is None:
        return
    results = result if isinstance(result, tuple) else (result,)
    alike = [
        other for other in results if type(other) is type(root) and _shape(other) == _shape(root)
    ]
    if alike and _varies(root) and not any(map(_varies, alike)):
        recording.not_returned[table] = site


def _shape(box: Any) -> Any:
    return box.shape if hasattr(box, "shape") else len(box)


def _varies(box: Any) -> bool:
    numbers = _numbers(box)
    first = next(numbers, None)
    return any(number != first for number in numbers)


def _numbers(box: Any) -> Iterator[float]:
    kind = KINDS[type(box)]
    if is_number(box):
        yield box
    elif kind in ("array", "frame"):
        yield from box.__array__().ravel()
    elif kind in ("list", "dict"):
        for inner in box.values() if kind == "dict" else box:
            yield from _numbers(inner)
