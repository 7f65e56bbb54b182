"""Monte Carlo with no update: returns are summed or listed by state, and averaged later."""

from __future__ import annotations

import itertools
import math
from typing import Any

from refq.checker.read.events import Count, Path, Quotient, Tally
from refq.checker.read.expressions import (
    KINDS,
    Cell,
    Mean,
    Node,
    Operation,
    Total,
    made,
    rewards_in,
)
from refq.checker.read.recording import Recording
from refq.checker.read.scope import scope_here
from refq.checker.read.sites import Site
from refq.checker.read.tables import Place, Table
from refq.checker.read.world import flat

#: Code may add as much to a count, so as not to divide by 0.
_GUARD = 1e-3


def note_store(recording: Recording, site: Site, cell: Cell, expression: Node) -> None:
    """`sums[state] += G` or `counts[state] += 1`, in a table that is not learned."""
    is_sum = getattr(expression, "operator", "") == "Add" and expression.parts
    orders = itertools.permutations(expression.parts if is_sum else (), 2)
    added = next((other for old, other in orders if old.value == cell.value), None)
    if added and (next(rewards_in(added), None) or _may_be_an_outcome(added, expression)):
        _note(recording, site, cell, added)
    elif expression.value == cell.value + 1 and recording.places.tallied:
        cell.table.is_kept = cell.table.holds_floats = True
        recording.stream.add(Count(cell))
    elif expression.value != cell.value + 1 and (is_sum or cell.value):
        recording.windows.watch(site)


def _may_be_an_outcome(added: Node, total: Node) -> bool:
    """A world written inline may set a variable to how an episode ended."""
    names = total.site.operands if total.site else ()
    return not added.tables and names[total.parts.index(added)].isidentifier()


def note_append(recording: Recording, site: Site, place: Place, value: Node) -> None:
    """`returns[state].append(G)`."""
    if isinstance(value, Operation) or not value.tables or next(rewards_in(value), None):
        _note(recording, site, _cell_at(place, 0.0), value)
    else:
        recording.windows.watch(site)


def _note(recording: Recording, site: Site, cell: Cell, value: Node) -> None:
    table = cell.table
    if table not in recording.places.tallied:
        recording.places.tallied[table] = cell.path
        table.is_kept = table.holds_floats = True
        recording.windows.watch(site)
    elif table not in recording.scopes and cell.path != recording.places.tallied[table]:
        recording.scopes[table] = scope_here()
    recording.stream.add(Tally(site, cell, value))


def _cell_at(place: Place, value: float) -> Cell:
    cell = Cell(value)
    cell.table, cell.root, cell.keys, cell.path = place.table, place.root, place.keys, place.path
    return cell


def of_list(recording: Recording, site: Site, box: Any, is_mean: bool, value: float) -> Node | None:
    """The sum or the mean of a list of returns."""
    place = recording.places.known(box) if KINDS[type(box)] == "list" else None
    if not (place and place.keys and place.table in recording.places.tallied):
        return None
    if is_mean:
        return _mean(recording, site, place.table, place.path, value, place.table)
    return made(Total, value, site, (), cell=_cell_at(place, value), count=len(box))


def quotient(
    recording: Recording, site: Site, total: Node, count: Node, value: float
) -> Node | None:
    """A sum of returns over what may be their number."""
    if isinstance(total, Total):
        table = total.cell.table
        divisor = table if _is_count(count.value, total.count) else None
        return _mean(recording, site, table, total.cell.path, value, divisor)
    if not (type(total) is Cell and total.table in recording.places.tallied):
        return None
    # A count by state alone is a known slip.
    paths = flat(total.path), flat(total.path)[:-1]
    counts = (node for node in count.walk() if type(node) is Cell and flat(node.path) in paths)
    divisor = next((cell.table for cell in counts if _is_count(count.value, cell.value)), None)
    return _mean(recording, site, total.table, total.path, value, divisor)


def of_arrays(recording: Recording, site: Site, totals: Any, counts: Any) -> None:
    """The same for arrays. The counts of a whole one may be a copy in which each 0 is replaced."""
    if not recording.places.tallied:
        return
    place = recording.places.known(totals)
    if not place or place.keys:
        rows = (recording.elements(box, site) or () for box in (totals, counts))
        for total, count in zip(*rows):
            quotient(recording, site, total, count, 0.0)
    elif place.table in recording.places.tallied:
        divisors = (
            table
            for table in recording.places.kept()
            if table is not place.table
            and getattr(table.root, "shape", None) == getattr(counts, "shape", ())
            and ((abs(table.root - counts) <= _GUARD) | (table.root == 0)).all()
        )
        recording.stream.add(Quotient(site, place.table, (), next(divisors, None)))


def _is_count(divisor: float, count: float) -> bool:
    return not count or math.isclose(divisor, count, abs_tol=_GUARD)


def _mean(
    recording: Recording, site: Site, table: Table, path: Path, value: float, divisor: Table | None
) -> Node:
    recording.stream.add(Quotient(site, table, path, divisor))
    return made(Mean, value, site, (), table=table)
