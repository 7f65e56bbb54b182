"""One sweep over tables of traced numbers, and what it stored."""

from __future__ import annotations

import math
import re
import traceback
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any

from refq.checker.read.events import Path
from refq.checker.read.expressions import KINDS
from refq.checker.solvers.backups.tracing import containers
from refq.checker.solvers.backups.tracing.containers import is_named_as_values
from refq.checker.solvers.backups.tracing.hooks import Hooks
from refq.checker.solvers.backups.tracing.reading import Reading, Table
from refq.checker.solvers.backups.tracing.traced import Cell, Traced


class Sweep:
    """`names` are the variables whose tables the loop has changed since the snapshot `first`."""

    def __init__(
        self,
        hooks: Hooks,
        frame: FrameType,
        place: str,
        names: Sequence[str],
        first: dict[str, Any],
    ) -> None:
        self._hooks, self._frame = hooks, frame
        self._first = {name: containers.values_of(first.get(name, {})) for name in names}
        boxes, code = containers.variables(frame), frame.f_code
        arguments = [frame.f_locals.get(name) for name in code.co_varnames[: code.co_argcount]]
        self.reading = reading = Reading(place, code.co_name, boxes, arguments)
        callers = [
            line
            for line in traceback.extract_stack(frame)[:-1]
            if line.filename == code.co_filename
        ]
        reading.is_awaited = any(
            re.search(r"\).*[-+[]|\[.*\(", line.line or "") for line in callers
        )
        hooks.start(reading)
        self._tables: dict[str, Table] = {}
        #: The variables that hold the values, or a copy of them, and a flat dict's keys.
        self._twins: dict[str, list[Any]] = {}
        by_identity: dict[int, Table] = {}
        for name in names:
            # An entry that was infinite all along marks an illegal action.
            illegal = {path for path, value in self._first[name].items() if math.isinf(value)}
            values = containers.numbers_in(box := boxes.get(name))
            if values := {s: v for s, v in values.items() if not (s in illegal and math.isinf(v))}:
                if id(box) not in by_identity:
                    kinds = {KINDS[type(inner[key])] for _, inner, key in containers.slots(box)}
                    # Whole numbers that only the loop names may be a state, and must stay whole.
                    if not (name in first or "float" in kinds or is_named_as_values(name)):
                        continue
                    reading.has_floats |= "float" in kinds
                    by_identity[id(box)] = Table(name, reading, values)
                    self._fill(box, by_identity[id(box)], values)
                self._tables[name] = by_identity[id(box)]
        reading.names = list(self._tables)

    def _slots(self, box: Any) -> Iterator[tuple[Path, Any, Any, Any]]:
        """Each entry's path, its container, where its traced number is kept, and its key."""
        for path, inner, key in containers.slots(box):
            is_array = KINDS[type(inner)] == "array"
            yield path, inner, self._hooks.shadows.make(inner) if is_array else inner, key

    def _fill(self, box: Any, table: Table, values: dict[Path, float]) -> None:
        for path, inner, traced, key in self._slots(box):
            if path in values:
                inner[key] = value = values[path]
                traced[key] = Cell.of(table, path, table.bits[path], value)

    def end(self) -> Reading:
        """Find the table of values, and put it back."""
        reading, tables, boxes = self.reading, self._tables, containers.variables(self._frame)
        reading.is_in_sweep, reading.latest = False, None
        stored = {name: self._stored(boxes.get(name), table) for name, table in tables.items()}
        sources = {
            name: {entry.table for entry in entries.values() if isinstance(entry, Traced)}
            for name, entries in stored.items()
            if entries
        }
        # It is the one that has been filled from itself, or else from a choice that a plain number
        # won in every state.
        compared = {option.table for choice in reading.choices for option in choice.options}
        names = [name for name in sources if tables[name] in sources[name]]
        names += [name for name in sources if tables[name] in compared and not sources[name]]
        if not names:
            return reading
        reading.table = table = tables[names[0]]
        reading.swept = containers.numbers_in(boxes[names[0]])
        reading.backups = {s: entry for s, entry in stored[names[0]].items() if entry is not None}
        before = self._first[table.name]
        reading.changed = {s for s, value in before.items() if table.values.get(s, value) != value}
        for backup in reading.backups.values():
            if isinstance(backup, Traced):
                backup.use()
        own = {id(inner) for _, inner, _ in containers.slots(boxes[names[0]])}
        for box, number in reading.replaced:
            if id(box) in own:
                reading.unused.pop(id(number), None)
        reading.dropped = [number for number in reading.unused.values() if number.table is table]
        for name in sources:
            is_copy = table in sources[name] and tables[name].values.keys() == table.values.keys()
            if is_copy or tables[name] is table:
                self._fill(box := boxes[name], table, tables[name].values)
                self._twins[name] = [k for _, inner, k in containers.slots(box) if inner is box]
        return reading

    def _stored(self, box: Any, table: Table) -> dict[Path, Any]:
        """What the sweep stored for each entry, or None."""
        if not containers.numbers_in(box).keys() >= table.values.keys():
            return {}
        entries = {
            path: traced[key] for path, _, traced, key in self._slots(box) if path in table.values
        }
        return {path: e.stored if type(e) is Cell else e for path, e in entries.items()}

    def begin_trial(self, frame: FrameType) -> None:
        assert self.reading.rounds
        self._write(containers.variables(frame), self.reading.rounds.values)

    def end_trial(self, frame: FrameType) -> None:
        rounds, table, boxes = self.reading.rounds, self.reading.table, containers.variables(frame)
        assert rounds and table
        rounds.trials.append(containers.numbers_in(boxes.get(table.name)))
        self._write(boxes, rounds.misleading_values())

    def _write(self, boxes: dict[str, Any], values: dict[Path, float]) -> None:
        for name, keys in self._twins.items():
            if isinstance(box := boxes.get(name), dict):  # It may start each round empty.
                box.update((key, 0.0) for key in keys if key not in box)
            for path, inner, key in containers.slots(box) if containers.numbers_in(box) else ():
                inner[key] = values.get(path, inner[key])
