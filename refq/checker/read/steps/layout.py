"""One learner's tables as states and actions, and their rows at any moment of a stream."""

from __future__ import annotations

import bisect
from collections.abc import Hashable, Sequence
from functools import cached_property

from refq.checker.history import Row
from refq.checker.read.events import Path, Stream, Write
from refq.checker.read.expressions import Cell
from refq.checker.read.rule import Rule
from refq.checker.read.tables import Table, split
from refq.checker.read.world import flat, share

#: The most actions that a sparse row is filled up to.
_MAX_ACTIONS = 64

#: A table, or one half of an array that holds both of Double Q's.
Side = Hashable


class Layout:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules
        self.tables = list(dict.fromkeys(rule.table for rule in rules))
        first, paths = self.tables[0], [rule.write.cell.path for rule in rules]
        self.axis = first.axis
        #: The objects of a class are states only if several of them hold values.
        self._skipped = int(first.is_of_objects and len({path[0] for path in paths}) == 1)
        is_compared = any(table.has_actions for table in self.tables)
        self.has_actions = len(paths[0]) > 1 + self._skipped and (
            is_compared or _takes_all(rules) or _is_keyed_by_action(rules, self.axis)
        )
        ahead = [(rule, row) for rule in rules for row in rule.next_rows()]
        self._has_halves = (
            len(paths[0]) > 2
            and {path[0] for path in paths} <= {0, 1}
            and share({rule.write.cell.path[0], state[0]} == {0, 1} for rule, (_, state) in ahead)
            == 1
        )
        switches = share(a.table is not b.table for a, b in zip(rules, rules[1:]))
        crosses = share(table is not rule.table for rule, (table, _) in ahead)
        # Tables that strictly take turns, and never read each other, may be two players'.
        is_pair = crosses > 0.3 or 0.3 < switches < 0.7
        self.is_double = self._has_halves or (
            self.has_actions and len(self.tables) == 2 and is_pair
        )
        #: Tables for different parts of the world make one larger table.
        self._names = {
            t: (t.name,) for t in self.tables if len(self.tables) > 1 and not self.is_double
        }
        actions = dict.fromkeys(self.locate(rule.write.cell)[2] for rule in rules)
        actions.pop(None, None)  # An agent may update once before it has acted.
        self._actions = list(actions) if len(actions) <= _MAX_ACTIONS else []

    def locate(self, cell: Cell) -> tuple[Side, Hashable, Hashable]:
        """A cell's table, state and action."""
        return self.place(cell.table, cell.path)

    def place(self, table: Table, path: Path) -> tuple[Side, Hashable, Hashable]:
        state, action = split(path, self.axis) if self.has_actions else (path, None)
        return (*self._name(table, state), action)

    def coordinates(self, cell: Cell) -> Path:
        """A cell's state and action in one flat tuple, also in a table of returns beside this."""
        return flat(cell.path[self._skipped if cell.table.is_of_objects else 0 :])

    def pair(self, coordinates: Path) -> tuple[Hashable, Hashable]:
        path = self._paths.get(coordinates) or (None,) * self._skipped + coordinates
        return self.place(self.tables[0], path)[1:]

    @cached_property
    def _paths(self) -> dict[Path, Path]:
        return {self.coordinates(rule.write.cell): rule.write.cell.path for rule in self.rules}

    def _name(self, table: Table, state: Path) -> tuple[Side, Hashable]:
        side = state[0] if self._has_halves else table if self.is_double else None
        state = self._names.get(table, ()) + state[self._skipped + self._has_halves :]
        return side, state[0] if len(state) == 1 else state

    def other(self, side: Side) -> Side:
        sides: Sequence[Side] = (0, 1) if self._has_halves else self.tables
        return sides[1 - sides.index(side)]

    def rows_at(self, write: Write) -> dict[tuple[Side, Hashable], Row]:
        """The rows that were noted with a write."""
        rows: dict[tuple[Side, Hashable], Row] = {}
        for (table, state), row in write.rows.items():
            if table not in self.tables:
                continue
            if self.has_actions:
                rows[self._name(table, state)] = row
            elif len(row) <= _MAX_ACTIONS:
                at = self.axis % (len(state) + 1)
                for last, value in row.items():
                    rows[self._name(table, (*state[:at], last, *state[at:]))] = {None: value}
        return rows

    def filled(self, row: Row) -> Row:
        """A sparse row, with the actions that it does not hold yet."""
        if all(action in row for action in self._actions):
            return row
        return {**dict.fromkeys(self._actions, self.tables[0].default), **row}


def _takes_all(rules: Sequence[Rule]) -> bool:
    """Does the target take in several cells of a row, as a maximum or an average does?"""
    return any(rule.next and len(rule.next.cells) > 1 for rule in rules)


def _is_keyed_by_action(rules: Sequence[Rule], axis: int) -> bool:
    """Is one key the action that earned the reward? SARSA's update alone compares no values."""
    keys = [(split(r.write.cell.path, axis)[1], paid.call) for r in rules for paid in r.rewards()]
    return share(tuple(call.arguments or ()) == (key,) for key, call in keys) > 0.9


class Rows:
    """Each write notes its own row first, so the next note of a row shows it as it is now."""

    def __init__(self, layout: Layout, stream: Stream) -> None:
        self._layout = layout
        self._times: dict[tuple[Side, Hashable], list[int]] = {}
        self._rows: dict[tuple[Side, Hashable], list[Row]] = {}
        self._last: dict[tuple[Side, Hashable], Row] = {}
        for write in stream.events:
            if isinstance(write, Write) and write.cell.table in layout.tables:
                if write.axis != layout.axis:
                    continue
                side, state, action = layout.locate(write.cell)
                for key, row in layout.rows_at(write).items():
                    self._times.setdefault(key, []).append(write.time)
                    self._rows.setdefault(key, []).append(row)
                    self._last[key] = {**row, action: write.new} if key == (side, state) else row

    def stored(self, side: Side, state: Hashable, time: int) -> Row | None:
        key = side, state
        at = bisect.bisect_left(times := self._times.get(key, []), time)
        return self._rows[key][at] if at < len(times) else self._last.get(key)

    def at(self, side: Side, state: Hashable, time: int) -> Row | None:
        row = self.stored(side, state, time)
        return None if row is None else self._layout.filled(row)
