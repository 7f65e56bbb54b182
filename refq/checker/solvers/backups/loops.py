"""Give a loop of sweeps one more turn as it ends, and read that turn.

Policy iteration is a loop around such a loop. Only its last evaluation matters, so it gets one more
round itself, and the evaluation and the improvement of that round are read.
"""

from __future__ import annotations

import ast
import builtins
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from refq.checker.names import solver_role_of
from refq.checker.read import rewriting
from refq.checker.read.events import Path
from refq.checker.read.expressions import KINDS
from refq.checker.solvers.backups import containers
from refq.checker.solvers.backups.hooks import Hooks
from refq.checker.solvers.backups.reading import Reading, Table
from refq.checker.solvers.backups.rewriting import Repetitions
from refq.checker.solvers.backups.traced import Cell, Traced

#: The turns after which a loop that no counter ends is read, and stopped.
MAX_TURNS = 20_000
#: The runs of one loop that are read, those that are watched, and those if none changes a table.
MAX_READINGS, _MAX_RUNS, _IDLE_RUNS = 30, 200, 3


@dataclass(eq=False)
class Loop:
    """A loop in the source."""

    place: str
    #: For each way out of it, whether a test leads there that looks at no counter.
    open_exits: list[bool]
    is_ignored: bool
    #: The variables whose tables it has changed.
    names: tuple[str, ...] = ()
    runs: int = 0
    readings: int = 0


class Loops:
    """One for each process. `on_read` is told of each sweep, and may end the run."""

    def __init__(
        self, shown: Callable[[str], str], ignored: list[str], on_read: Callable[[Reading], None]
    ) -> None:
        self._shown, self._ignored, self.on_read = shown, ignored, on_read
        self.hooks = Hooks()
        self.loops: list[Loop] = []
        self.running: list[Run] = []
        #: The loops that changed tables, and ended in a way that left no room for another turn.
        self.unread: list[str] = []
        #: The last loop that was not let go at once.
        self.kept_back: Loop | None = None
        vars(builtins)["_refq_repetition"] = lambda number: Run(self, self.loops[number])

    def rewrite(self, tree: ast.Module, file: str) -> ast.Module:
        def add(line: int, open_exits: list[bool]) -> int:
            place = f"{self._shown(file)}:{line}"
            self.loops.append(Loop(place, open_exits, place in self._ignored))
            return len(self.loops) - 1

        tree = ast.fix_missing_locations(Repetitions(add).visit(tree))
        return rewriting.rewrite(tree, file, self._shown(file), self.hooks.add)


class Run:
    """One run of a loop. Rewritten code calls it."""

    def __init__(self, loops: Loops, loop: Loop) -> None:
        self._loops, self._loop, self._hooks = loops, loop, loops.hooks
        reading = self._hooks.reading
        self._is_watched = not (loop.is_ignored or (reading.is_on and reading.is_in_sweep))
        #: Which way it was about to leave, once it has been kept back.
        self.exit: int | None = None
        self._turns = self._extra_turns = 0
        self._is_endless = self._is_a_count = self._is_around_rounds = False
        self._reading: Reading | None = None
        self._tables: dict[str, Table] = {}
        #: The loops of sweeps inside it, with the tables that each left last, and their readings.
        self._inner: dict[Loop, dict[str, Any]] = {}
        self._readings: dict[Loop, Reading] = {}

    def __enter__(self) -> Run:
        if self._is_watched:
            self._hooks.stop()
            self._frame, self._loop.runs = sys._getframe(1), self._loop.runs + 1
            self._first = self._last = containers.snapshot(self._frame)
            self._loops.running.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        if self in self._loops.running:
            self._loops.running.remove(self)
            loop = self._loop
            is_unasked = self._is_watched and self.exit is None
            if not self._readings if self._inner else is_unasked and self._has_changed_any():
                self._loops.unread.append(loop.place)
            if loop.runs >= (_MAX_RUNS if loop.names else _IDLE_RUNS) and not self._inner:
                loop.is_ignored = True
                self._loops.unread += [loop.place] if loop.names else []

    def _has_changed_any(self) -> bool:
        self._last = containers.snapshot(self._frame)
        return bool(self._changed_names())

    def repeat(self, items: Iterable[Any]) -> Iterator[Any]:
        item, self._is_a_count = None, True
        for item in items:
            yield item
        while self._turns and self.goes_on(0):
            yield item

    def goes_on(self, exit: int) -> bool:
        """The loop is about to end. Is it to be kept back?"""
        if self.exit is None and self._is_watched:
            self._is_watched = self._is_worth_a_turn()
            if self._is_watched:
                self.exit, self._loops.kept_back = exit, self._loop
        return self._is_watched

    def turn(self) -> bool:
        """A turn begins. Is the loop to end now, in the way that it was about to?"""
        self._turns += 1
        if self._turns == MAX_TURNS and all(self._loop.open_exits) and self.exit is None:
            self._is_endless = not self._inner and self.goes_on(0)
        if self.exit is None:
            return False
        self._extra_turns += 1
        if self._inner:
            # The improvement may come first in a round, and so only after the next begins.
            is_read = all(reading.choices for reading in self._readings.values())
            return self._extra_turns > (1 if is_read else 2)
        if self._reading is None:
            self._begin_sweep()
            return False
        self._end_sweep(self._reading)
        return True

    def _is_worth_a_turn(self) -> bool:
        loop = self._loop
        if self._inner or self._is_around_rounds:
            if outer := self._outer():
                outer._is_around_rounds = True
            return bool(self._inner)
        if self._has_changed_any():
            loop.names = self._changed_names()
        elif not loop.names:
            return False
        if outer := self._outer():
            if self._turns == MAX_TURNS:
                return True
            if outer.exit is None:
                outer._inner[loop] = self._last
            if outer.exit is None or loop in outer._readings:
                return False
        loop.readings += 1
        if loop.readings > MAX_READINGS:
            self._loops.unread.append(loop.place)
        return loop.readings <= MAX_READINGS

    def _outer(self) -> Run | None:
        around = self._loops.running[:-1]
        return around[-1] if around else None

    def _changed_names(self) -> tuple[str, ...]:
        first, last = self._first, self._last
        changed = [n for n in last if n in first and containers.has_changed(first[n], last[n])]
        if not changed and self._turns == 1:  # Its first sweep may have left every value as it was.
            changed = [n for n in last if solver_role_of(n.rpartition(".")[2]) == "values"]
        others = [n for n in last if n not in first or n in self._loop.names]
        return tuple(dict.fromkeys(changed + others)) if changed else ()

    def _begin_sweep(self) -> None:
        loop, frame = self._loop, self._frame
        variables, code = list(containers.variables(frame)), frame.f_code
        arguments = [frame.f_locals.get(name) for name in code.co_varnames[: code.co_argcount]]
        self._reading = reading = Reading(loop.place, code.co_name, variables, arguments)
        reading.is_endless = self._is_endless
        reading.has_run_out = self.exit == 0 and self._is_a_count
        self._hooks.start(reading)
        boxes, by_identity = dict(variables), dict[int, Table]()
        for name in loop.names:
            if name in self._last and (values := containers.numbers_in(box := boxes.get(name))):
                if id(box) not in by_identity:
                    kinds = {KINDS[type(inner[key])] for _, inner, key in containers.slots(box)}
                    reading.has_floats |= "float" in kinds
                    by_identity[id(box)] = Table(name, reading, values)
                    self._fill(box, by_identity[id(box)], values)
                self._tables[name] = by_identity[id(box)]

    def _slots(self, box: Any) -> Iterator[tuple[Path, Any, Any, Any]]:
        """Each entry's path, its container, where its traced number is kept, and its key."""
        for path, inner, key in containers.slots(box):
            is_array = KINDS[type(inner)] == "array"
            yield path, inner, self._hooks.shadows.make(inner) if is_array else inner, key

    def _fill(self, box: Any, table: Table, values: dict[Path, float]) -> None:
        bits = {path: 1 << position for position, path in enumerate(table.values)}
        for path, inner, traced, key in self._slots(box):
            if path in values and path in bits:
                inner[key] = values[path]
                traced[key] = Cell.of(table, path, bits[path], values[path])

    def _end_sweep(self, reading: Reading) -> None:
        boxes = dict(containers.variables(self._frame))
        stored = {name: self._stored(boxes.get(name), t) for name, t in self._tables.items()}
        sources = {
            name: {entry.table for entry in entries.values() if isinstance(entry, Traced)}
            for name, entries in stored.items()
            if entries
        }
        # The table of values is the one that has been filled from itself, or else from a choice
        # that a plain number won in every state.
        compared = {option.table for choice in reading.choices for option in choice.options}
        names = [name for name in sources if self._tables[name] in sources[name]]
        names += [name for name in sources if self._tables[name] in compared and not sources[name]]
        reading.is_in_sweep, reading.latest, reading.names = False, None, list(self._tables)
        if names:
            table = self._tables[names[0]]
            self._note_backups(reading, table, stored[names[0]], boxes[names[0]])
            self._note_rounds(reading, table)
            for name, other in self._tables.items():
                is_twin = (
                    table in sources.get(name, ()) and other.values.keys() == table.values.keys()
                )
                if is_twin or (other is table and name in sources):
                    self._fill(boxes[name], table, containers.values_of(self._last[name]))
        self._loops.on_read(reading)

    def _stored(self, box: Any, table: Table) -> dict[Path, Any]:
        """What the sweep stored for each entry, or None."""
        if containers.numbers_in(box).keys() != table.values.keys():
            return {}
        entries = {path: traced[key] for path, _, traced, key in self._slots(box)}
        return {path: e.stored if type(e) is Cell else e for path, e in entries.items()}

    def _note_backups(
        self, reading: Reading, table: Table, stored: dict[Path, Any], box: Any
    ) -> None:
        reading.table, reading.swept = table, containers.numbers_in(box)
        reading.backups = {path: entry for path, entry in stored.items() if entry is not None}
        first = containers.values_of(self._first.get(table.name, {}))
        reading.changed = {path for path, v in first.items() if table.values.get(path, v) != v}
        for backup in reading.backups.values():
            if isinstance(backup, Traced):
                backup.use()
        reading.dropped = [number for number in reading.unused.values() if number.table is table]

    def _note_rounds(self, reading: Reading, table: Table) -> None:
        if (outer := self._outer()) is None:
            return
        outer._readings[self._loop] = reading
        last = outer._inner.get(self._loop, {})
        if table.name in last and table.name in self._last:
            before, after = (containers.values_of(t[table.name]) for t in (last, self._last))
            reading.drift = max(abs(after.get(path, v) - v) for path, v in before.items())
            reading.claims_stable = outer._loop.open_exits[outer.exit or 0]
