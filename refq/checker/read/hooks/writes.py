"""Note each write to a learned table, with the rows that it reads just before."""

from __future__ import annotations

import traceback
from collections.abc import Hashable, Iterator
from typing import Any

from refq.checker.read.busywork import Busywork
from refq.checker.read.events import Changes, Path, Sweep, Write
from refq.checker.read.expressions import (
    KINDS,
    Cell,
    Mean,
    Node,
    Operation,
    Reduction,
    Returned,
    holds_a_return,
    is_number,
    plain,
    rewards_in,
)
from refq.checker.read.gradients import RowSums, keeps_sum
from refq.checker.read.hooks import stores, tallies
from refq.checker.read.recording import Recording
from refq.checker.read.scope import scope_here
from refq.checker.read.sites import Site, feeding
from refq.checker.read.tables import Place, Table, split
from refq.checker.read.traces import cell_of, error_in

#: The most entries of an array that is compared before and after it changes as a whole.
MAX_SWEPT = 200_000
#: The most rows to note for one write. A backup over more is no sampled update.
_MAX_ROWS = 6
_LONG_EPISODE = 100
_ROUNDING = {2: 1e-3, 4: 2e-7}

Rows = dict[tuple[Table, Path], dict[Hashable, float]]


class Writes:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        #: The arrays that are a learned table's number times an array, such as error * traces.
        self._spreads: dict[int, tuple[Any, Node]] = {}
        self._statements: dict[tuple[Site, int], list[Site]] = {}
        self._row_sums, self._busywork = RowSums(), Busywork(recording)
        #: The last write, if it only scaled its cell, as the first half of an update may.
        self._scaled: Write | None = None
        self._last_noted: tuple[Site, int] | None = None
        #: Each table's last update, whose error may go on to other cells, with its stores so far.
        self._latest: dict[Table, tuple[Write, int]] = {}

    def begin(self, number: int, cell: Cell, expression: Node, was_stored: bool) -> Write | None:
        table, recording = cell.table, self._recording
        site = recording.windows.sites[number]
        scaled, self._scaled = self._scaled, None
        error = stores.error_added(cell, expression)
        if first := self._spreading(number, table, error):
            return Write(site, cell, expression, cell.value, 0.0, was_stored, changes=first.changes)
        if scaled and (whole := stores.both_stages(scaled, cell, expression)):
            cell, expression = scaled.cell, whole
            scaled.new = scaled.cell.value  # It is now a part of this write.
        is_update = stores.updates(cell, expression)
        if stores.only_scales(cell, expression):
            self._scaled = Write(
                site, cell, expression, cell.value, 0.0, was_stored, is_update=False
            )
        is_mean = isinstance(expression, Mean) and expression.table is not table
        if is_update or is_mean or self._row_sums.completes_a_step(cell, expression):
            self._note_update(number, table)
        elif not table.is_learned:
            self._note_other(site, cell, expression)
            return None
        is_new = (site, expression.size) not in self._statements
        # The rewards of a long episode were not read, and its many targets look ahead to nothing.
        is_long = recording.windows.in_a_row == _LONG_EPISODE and all(
            other.path == cell.path for other in _cells_read(cell, expression)
        )
        if is_mean or (is_update and (is_long or (is_new and holds_a_return(expression)))):
            recording.windows.need_whole_episodes(number)
        if is_update and is_new:
            paid = [node for node in rewards_in(expression) if isinstance(node, Returned)]
            recording.reward_at.update({node.call.function: node.position for node in paid})
            if not any(node.call.is_watched for node in paid):
                recording.windows.need_long_windows(number)
        rows = _rows(cell, expression)
        if scaled and cell is scaled.cell:
            state, action = split(cell.path, table.axis)
            rows[table, state][action] = cell.value
            scaled.rows = rows
        write = Write(site, cell, expression, cell.value, 0.0, was_stored, rows, table.axis)
        write.is_update, write.statements = is_update, self._feeding(site, expression)
        if is_update:
            write.error, self._latest[table] = error, (write, 1)
        self._scaled = self._scaled and write
        return write

    def _note_other(self, site: Site, cell: Cell, expression: Node) -> None:
        """A table that is not learned may hold traces, rewards, or sums of returns."""
        table = cell.table
        table.is_marked |= expression.value in (1, cell.value + 1)
        table.is_decayed |= self._scaled is not None and 0 < expression.value < cell.value
        if stores.adds_anothers_error(cell, expression):
            self._recording.borrowed[table] = site
        if isinstance(expression, Returned) or stores.is_a_return(cell, expression):
            table.rewards[cell.path] = expression
        elif not table.is_of_objects:
            tallies.note_store(self._recording, site, cell, expression)

    def _feeding(self, site: Site, expression: Node) -> list[Site]:
        if (form := (site, expression.size)) not in self._statements:
            windows = self._recording.windows
            self._statements[form] = feeding([windows.sites[n] for n in windows.trail], site)
        return self._statements[form]

    def _spreading(self, number: int, table: Table, error: Node | None) -> Write | None:
        """The update that this store is a further part of, since it adds the very same error."""
        first, count = self._latest.get(table, (None, 0))
        if first is None or error is None or first.error is not error:
            return None
        first.is_spread, self._latest[table] = True, (first, count + 1)
        self._recording.windows.note_stores(number, count + 1)
        return first

    def finish(self, write: Write, stored: Any) -> None:
        write.new = float(stored.item() if hasattr(stored, "item") else stored)
        is_narrow = hasattr(stored, "dtype") and stored.dtype.kind == "f"
        write.rounding = _ROUNDING.get(stored.dtype.itemsize, 0.0) if is_narrow else 0.0
        write.is_whole = KINDS[type(stored.item() if hasattr(stored, "item") else stored)] == "int"
        if write.changes:
            first = self._latest[write.cell.table][0]
            first.repeats |= write.cell.path in first.changes
        else:
            self._recording.stream.add(write)
        _merge(write.changes, {write.cell.path: (write.cell.value, write.new)})

    def _note_update(self, number: int, table: Table) -> None:
        recording, site = self._recording, self._recording.windows.sites[number]
        recording.windows.note_update(number, not table.is_learned)
        self._note_table(table, site)
        if table.has_actions:
            self._busywork.note_update(site)
        if self._last_noted != (site, recording.windows.count):
            self._last_noted = site, recording.windows.count
            recording.training_stack = [(f.f_code, n) for f, n in traceback.walk_stack(None)]

    def _note_table(self, table: Table, site: Site) -> None:
        self._recording.places.note_learned(table, site)
        if table not in self._recording.scopes:
            self._recording.scopes[table] = scope_here()

    def note_spread(self, left: Any, right: Any, result: Any) -> None:
        for value in (left, right):
            node = self._recording.makeup.of(value) or self._spreads.get(id(value), (0, None))[1]
            if node and node.tables:
                self._spreads = {id(result): (result, node)}

    def before_sweep(self, array: Any, operand: Any, in_place: bool) -> Any:
        """A copy of an array that this operation may change as a table is changed."""
        if KINDS[type(array)] not in ("array", "frame") or not 1 < array.size <= MAX_SWEPT:
            return None
        place = self._recording.places.known(array)
        is_whole = place and not place.keys and array.ndim > 1
        is_changed = (
            in_place
            or (is_whole and KINDS[type(operand)] == "array")
            or id(operand) in self._spreads
        )
        if KINDS[type(array)] == "frame":
            return array.to_numpy(float, copy=True) if place and is_changed else None
        return array.copy() if place and is_changed and array.dtype.kind == "f" else None

    def sweep(
        self, target: int | None, site: Site, array: Any, before: Any, after: Any, operand: Any
    ) -> None:
        recording = self._recording
        place = recording.places.known(array)
        if place is None or getattr(after, "shape", None) != before.shape:
            return
        spread = self._spreads.get(id(operand), (0, None))[1] or _spread_in(recording, operand)
        spread = spread or recording.makeup.of(operand)
        spread = spread if spread and place.table in spread.tables else None
        if after is not array and (spread or not place.table.is_learned):
            recording.places.put(Place(after, place.table, (), after, ()))
            place.table.is_remade |= bool(spread) and KINDS[type(place.table.root)] == "array"
        elif after is not array:
            return
        changes = {place.path + at: pair for at, pair in _changes(before, after)}
        place.table.is_decayed |= is_number(operand) and any(0 < b < a for a, b in changes.values())
        is_gradient = len(place.path) + array.ndim > 1 and keeps_sum(changes.values())
        if (spread or is_gradient) and target is not None:
            error = spread and error_in(spread, place.table)
            if first := self._spreading(target, place.table, error):
                return _merge(first.changes, changes)
            self._note_update(target, place.table)
        elif spread:
            self._note_table(place.table, site)
        if spread and (write := self._traced(site, place.table, spread, changes)):
            write.rounding = _ROUNDING.get(before.dtype.itemsize, 0.0)
            recording.stream.add(write)
        else:
            recording.stream.add(Sweep(site, place.table, changes, spread))

    def _traced(self, site: Site, table: Table, spread: Node, changes: Changes) -> Write | None:
        """A sweep that spreads a TD error, as an update of the pair that the error belongs to."""
        error = error_in(spread, table)
        if error is None or (cell := cell_of(error, table)) is None:
            return None
        rows = _rows(cell, error)
        for path, (old, _) in changes.items():
            state, action = split(path, table.axis)
            rows.get((table, state), {})[action] = old
        write = Write(site, cell, error, cell.value, 0.0, True, rows, table.axis)
        write.error, write.changes, write.is_spread = error, changes, True
        write.statements, self._latest[table] = self._feeding(site, error), (write, 1)
        return write


def _changes(before: Any, after: Any) -> Iterator[tuple[Path, tuple[float, float]]]:
    """The entries of an array or a frame that differ from a copy of its values."""
    is_frame = KINDS[type(after)] == "frame"
    values = after.to_numpy(float) if is_frame else after
    for at in zip(*(axis.tolist() for axis in (values != before).nonzero())):
        path = tuple(plain(axis[k]) for axis, k in zip(after.axes, at)) if is_frame else at
        yield path, (float(before[at]), float(values[at]))


def _spread_in(recording: Recording, operand: Any) -> Node | None:
    """The common factor of a row that is a number times another row."""
    nodes = recording.makeup.vectors.get(id(operand), (0, []))[1]
    if len(nodes) < 2 or not all(isinstance(node, Operation) for node in nodes):
        return None
    shared = [part for part in nodes[0].parts if part in nodes[-1].parts and part.tables]
    return shared[0] if shared else None


def _merge(changes: Changes, later: Changes) -> None:
    changes.update({path: (changes.get(path, pair)[0], pair[1]) for path, pair in later.items()})


def _cells_read(cell: Cell, expression: Node) -> Iterator[Cell]:
    """The cells of learned tables, and those that a maximum was taken over."""
    pending = [(expression, False)]
    while pending:
        node, is_reduced = pending.pop()
        is_alike = type(node) is Cell and len(node.path) == len(cell.path)
        if type(node) is Cell and (
            node.table.is_learned or (is_alike and is_reduced and not node.parts)
        ):
            yield node
        else:
            is_reduced |= isinstance(node, Reduction)
            pending += [(part, is_reduced) for part in node.parts if part.tables]


def _rows(cell: Cell, expression: Node) -> Rows:
    table, axis = cell.table, cell.table.axis
    rows = {(table, split(cell.path, axis)[0]): table.row(cell)}
    for other in _cells_read(cell, expression):
        state = split(other.path, axis)[0]
        if (other.table, state) not in rows and len(rows) < _MAX_ROWS:
            rows[other.table, state] = other.table.row(other)
            # Double Q and a target table read one table, and choose or update in another.
            if other.table is not table and len(other.keys) == len(cell.keys):
                rows[table, state] = table.row(_beside(other, cell))
    return rows


def _beside(other: Cell, own: Cell) -> Cell:
    twin = Cell(other.value)
    twin.table, twin.root, twin.keys, twin.path = own.table, own.root, other.keys, other.path
    return twin
