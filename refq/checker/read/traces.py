"""Eligibility traces: one error moves many cells.

Such a step is restated as the one-step update of the pair that its error belongs to. It is then
aligned and judged like any other, and the shares of the other cells are judged beside it.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence

from refq.checker.read.events import Path, Stream, Write
from refq.checker.read.expressions import Cell, Node, Operation, made
from refq.checker.read.sites import Site
from refq.checker.read.tables import Table
from refq.checker.read.terms import Expansion

#: A change shows a cell's share of the error if it is this many times the table's rounding.
_ABOVE_ROUNDING = 1e4
_DOUBLE_ROUNDING = 1e-12
_SAMPLE = 50


def error_in(product: Node, table: Table) -> Node | None:
    """The sum that holds the table's values, without the factors around it."""
    while getattr(product, "operator", "") not in ("Add", "Sub"):
        holding = [part for part in product.parts if table in part.tables]
        if len(holding) != 1:
            return None
        product = holding[0]
    return product if product.parts else None


def cell_of(error: Node, table: Table) -> Cell | None:
    """The one value that a TD error subtracts."""
    expansion = Expansion(table.alone, Cell(0.0))
    expansion.written.path = ()
    expansion.add(error)
    subtracted = [term for term in expansion.values if term.weight < 0]
    if len(subtracted) == 1 and subtracted[0].weight == -1:
        return cell if isinstance(cell := subtracted[0].node, Cell) else None
    return None


def misapplied(writes: Sequence[Write]) -> Write | None:
    """A write of a line that mostly adds one cell's error to another cell, and to that alone."""
    if any(write.is_spread for write in writes):
        return None
    by_site: dict[Site, list[bool]] = {}
    for write in writes[: _SAMPLE**2]:
        if write.error and (cell := cell_of(write.error, write.cell.table)):
            strays = by_site.setdefault(write.site, [])
            strays.append(cell.path != write.cell.path)
            if strays[-1] and sum(strays) > max(_SAMPLE, len(strays) / 2):
                return write
    return None


def lone_trace(writes: Sequence[Write]) -> Cell | None:
    """The trace that scales each update, if no error ever reaches a second cell."""
    if any(write.is_spread for write in writes):
        return None
    traces = [
        node
        for write in writes[:_SAMPLE]
        for node in itertools.islice(write.expression.walk(), _SAMPLE)
        if type(node) is Cell
        and node.table.is_marked
        and node.table.is_decayed
        and node.path == write.cell.path
        and not node.table.is_learned
    ]
    return traces[0] if len(traces) > _SAMPLE / 2 else None


def shares(write: Write) -> dict[Path, float] | None:
    """Each cell's change over the error: the step size times its trace. None if that is noise."""
    assert write.error
    error = write.error.value
    size = max((abs(value) for pair in write.changes.values() for value in pair), default=0.0)
    largest = max((abs(new - old) for old, new in write.changes.values()), default=abs(error))
    noise = _ABOVE_ROUNDING * (write.rounding or _DOUBLE_ROUNDING) * (size or abs(write.cell.value))
    if not (error and largest > max(noise, 1e-200)):
        return None
    return {path: (new - old) / error for path, (old, new) in write.changes.items() if new != old}


def restate(streams: Sequence[Stream]) -> dict[Table, Site]:
    """Restate the writes of tables with traces. Returns those whose errors are no TD errors."""
    writes = [e for stream in streams for e in stream.events if isinstance(e, Write) and e.error]
    tables = {write.cell.table for write in writes if write.is_spread}
    unread: dict[Table, Site] = {}
    step_size = 1.0
    for write in writes:
        if (table := write.cell.table) not in tables:
            continue
        assert write.error
        if (cell := cell_of(write.error, table)) is None:
            unread[table] = write.site
            continue
        write.cell, write.was_stored = cell, True
        if (found := shares(write)) is not None:
            step_size = found.get(cell.path, 0.0)
        _as_one_step(write, write.error, step_size)
    return unread


@functools.cache
def _step_size_at(store: Site) -> Site:
    return Site(store.file, store.shown, store.line, store.span, operands=("alpha", ""))


def _as_one_step(write: Write, error: Node, step_size: float) -> None:
    site = _step_size_at(write.site)
    step = made(Operation, step_size * error.value, site, (Node(step_size), error), operator="Mult")
    new = write.cell.value + step.value
    write.expression = made(Operation, new, site, (write.cell, step), operator="Add")
    write.new = write.new if write.is_whole else new
