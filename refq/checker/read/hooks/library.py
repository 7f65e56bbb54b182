"""What a library's function made of the numbers that it was given.

Few are known by name. For the rest the values tell: a result that equals an operand is that
operand, a row of the same values is a copy, and anything else has altered what it was given.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Any

from refq.checker.read.expressions import (
    KINDS,
    Altered,
    Cell,
    Node,
    Reduction,
    Sum,
    is_learned,
    is_number,
    made,
    plain,
)
from refq.checker.read.hooks import tallies
from refq.checker.read.hooks.arithmetic import dot
from refq.checker.read.recording import Recording
from refq.checker.read.sites import Site
from refq.checker.read.tables import MAX_ROW

_REDUCTIONS = {
    **dict.fromkeys(("max", "amax", "nanmax", "maximum", "fmax"), "max"),
    **dict.fromkeys(("min", "amin", "nanmin", "minimum", "fmin"), "min"),
    **dict.fromkeys(("argmax", "nanargmax", "idxmax", "index"), "argmax"),
    **dict.fromkeys(("argmin", "nanargmin", "idxmin"), "argmin"),
}
_SUMS, _MEANS = ("sum", "fsum", "nansum"), ("mean", "fmean", "average", "nanmean")
_DOTS = ("dot", "inner", "vdot", "matmul")
_ORDERINGS = ("argsort", "argpartition", "sorted", "isclose")


def follow(
    recording: Recording,
    site: Site,
    name: str,
    operands: Sequence[Any],
    named: dict[str, Any],
    keyed: Sequence[Node],
    result: Any,
) -> Any:
    """The result, with its make-up noted. `keyed` holds the cells that a `key=` function read."""
    if (
        name in ("max", "min")
        and operands
        and ("key" in named or KINDS[type(operands[0])] == "dict")
    ):
        return _by_key(recording, site, name, operands[0], named.get("key"), keyed, result)
    is_total = name in (*_SUMS, *_MEANS) and len(operands) == 1 and is_number(result)
    if is_total and (
        node := tallies.of_list(recording, site, operands[0], name in _MEANS, float(result))
    ):
        return recording.makeup.tag(result, node)
    if name in ("divide", "true_divide"):
        tallies.of_arrays(recording, site, *operands[:2])
    rows = [_nodes(recording, site, operand) for operand in operands]
    nodes = [node for row in rows for node in row]
    if not any(node.parts or type(node) is not Node for node in nodes):
        return _of_whole_table(recording, site, name, operands, result)
    if name in _ORDERINGS:
        # Code may go down a ranking to the first action that is legal.
        recording.look(site, rows[0], is_direct=name == "isclose")
    if name in ("argsort", "argpartition"):  # Indices, which equal a value only by chance.
        return result
    if (single := recording.scalar(result, site)) is None or KINDS[type(result)] == "flag":
        if name in _REDUCTIONS and not hasattr(result, "shape"):
            recording.look(site, rows[0])
        return _copy(recording, site, rows, result)
    weights = recording.elements(named["weights"], site) if "weights" in named else None
    node = _reduce(recording, site, name, rows, weights, single.value)
    if not is_number(result):
        recording.makeup.vectors[id(result)] = result, [node]
        return result
    return recording.makeup.tag(result, node)


def are_values(scores: Sequence[Any], cells: Sequence[Node]) -> bool:
    """Did a `key=` function rank by these cells as they stand, with no bonus or noise?"""
    firsts = [score[0] if isinstance(score, tuple) and score else score for score in scores]
    sizes = {abs(cell.value) for cell in cells} | {0}
    return all(is_number(first) and abs(first) in sizes for first in firsts)


def _nodes(recording: Recording, site: Site, operand: Any) -> Sequence[Node]:
    if is_number(operand):
        return [recording.node(operand)]
    return (KINDS[type(operand)] != "dict" and recording.elements(operand, site)) or ()


def _reduce(
    recording: Recording,
    site: Site,
    name: str,
    rows: Sequence[Sequence[Node]],
    weights: Sequence[Node] | None,
    value: float,
) -> Node:
    first, nodes = rows[0], [node for row in rows for node in row]
    if name in _DOTS and len(rows) == 2 and len(first) == len(rows[1]):
        return dot(site, first, rows[1], value)
    if name in _SUMS:
        return made(Sum, value, site, nodes, weights=[1.0] * len(nodes))
    if name in _MEANS:
        shares = [node.value for node in weights] if weights else [1.0] * len(first)
        return made(Sum, value, site, first, weights=[share / sum(shares) for share in shares])
    how = _REDUCTIONS.get(name, "other")
    nodes = list(first) if how.startswith("arg") else nodes
    nodes = [node for node in nodes if not math.isnan(node.value) or math.isnan(value)]
    cells = [part for node in nodes for part in _as_cells(node, how)]
    is_of_cells = all(_as_cells(node, how) or not node.tables for node in nodes)
    if cells and is_of_cells and (how != "other" or len(cells) > 1):
        result = made(Reduction, value, site, cells, how=how)
        # In a list of a row's values, a plain number stands for a cell that is not stored yet.
        absent = [node.value for node in first if not node.tables and math.isfinite(node.value)]
        if absent and len(rows) == 1 and isinstance(cells[0].root, dict):
            cells[0].table.default = absent[0]
        recording.look(site, nodes, result)
        return result
    if len(nodes) > 1 and how != "other":
        recording.look(site, nodes)
    if how.startswith("arg"):
        return Node(value)
    followed = sorted(nodes, key=lambda node: -node.size)
    same = next((node for node in followed if node.value == value), None)
    if same and (same.tables or not followed[0].tables):
        return same
    recording.look(site, followed[:1], is_direct=False)
    return Altered(value, site, followed[:1])


def _as_cells(node: Node, how: str) -> Sequence[Any]:
    """A cell, or the cells of a maximum that is being built up one action at a time."""
    while type(node) is not Reduction and not hasattr(node, "operator") and len(node.parts) == 1:
        if type(node) in (Altered, Sum):
            return ()
        # What an entry was stored from matters only in a copy, and not in a table.
        if type(node) is Cell and not is_learned(node.parts[0]):
            break
        node = node.parts[0]
    if isinstance(node, Reduction):
        return node.parts if node.how == how else ()
    return [node] if type(node) is Cell else ()


def _by_key(
    recording: Recording,
    site: Site,
    name: str,
    box: Any,
    key: Any,
    keyed: Sequence[Node],
    result: Any,
) -> Any:
    """`max(actions, key=...)` gives an action, and so does `max` of a dict."""
    row = getattr(key, "__self__", box)
    cells = keyed or recording.elements(row, site) or _in_pairs(recording, box)
    if (
        not keyed and row is not box
    ):  # The key is the row's own `get`, and `box` may be a part of it.
        cells = [cell for cell in cells if type(cell) is Cell and cell.path[-1] in map(plain, box)]
    if not any(type(cell) is Cell for cell in cells):
        return result
    if (
        is_number(result)
        and any(cell.value == result for cell in cells)
        and not keyed
        and row is box
        and key
    ):
        return result  # It picked one of the values themselves.
    value = float(result) if is_number(result) else 0.0
    node = made(Reduction, value, site, [c for c in cells if type(c) is Cell], how=f"arg{name}")
    if key is not None:
        recording.look(site, cells, node)
    elif type(first := cells[0]) is Cell and first.table.is_learned and len(first.keys) > 1:
        first.table.keys_ranked[site] += 1
    return recording.makeup.tag(result, node) if is_number(result) else result


def _in_pairs(recording: Recording, items: Any) -> list[Node]:
    """The cells among a row's `items()`, or a list of actions with their values."""
    pairs = items if isinstance(items, Collection) and len(items) <= MAX_ROW else ()
    parts = (part for pair in pairs if type(pair) is tuple for part in pair)
    return [node for node in map(recording.makeup.of, parts) if node and is_learned(node)]


def _of_whole_table(
    recording: Recording, site: Site, name: str, operands: Sequence[Any], result: Any
) -> Any:
    place = recording.places.known(operands[0]) if operands else None
    if operands and type(result) is type(operands[0]) and name in ("copy", "deepcopy", "array"):
        recording.places.note_copy(operands[0], result)
    if not (place and place.table.is_learned and is_number(result) and name in _REDUCTIONS):
        return result
    node = made(Reduction, float(result), site, (), how=_REDUCTIONS[name])
    node.tables = place.table.alone
    return recording.makeup.tag(result, node)


def _copy(recording: Recording, site: Site, rows: Sequence[Sequence[Node]], result: Any) -> Any:
    """A row made of another: each entry that kept its value keeps its make-up."""
    kind = KINDS[type(result)]
    if recording.places.known(result) or not (entries := recording.elements(result, site)):
        return result

    def likeness(row: Sequence[Node]) -> tuple[bool, int]:
        return any(map(is_learned, row)), sum(a.value == b.value for a, b in zip(row, entries))

    source = max([*rows, [node for row in rows for node in row]], key=likeness)
    if kind == "array" and result.dtype.kind != "f" and len(entries) != len(source):
        return result
    by_value = {node.value: node for node in reversed(source)}
    in_place = source if len(source) == len(entries) else entries
    nodes = [
        own if own.value == entry.value else by_value.get(entry.value, entry)
        for own, entry in zip(in_place, entries)
    ]
    if kind == "array" and result.dtype.kind == "f" and not any(map(is_learned, nodes)):
        recording.look(site, source, is_direct=False)
    if type(result) is list:
        result[:] = map(recording.makeup.tag, result, nodes)
    elif kind == "tuple" and type(result) is tuple:
        return tuple(map(recording.makeup.tag, result, nodes))
    elif kind in ("array", "series"):
        recording.makeup.vectors[id(result)] = result, nodes
    return result
