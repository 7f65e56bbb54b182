"""The hooks for operators. Each does what Python would, and then notes what it did."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

from refq.checker.read.events import Toss
from refq.checker.read.expressions import (
    KINDS,
    NUMBERS,
    Kept,
    Node,
    Operation,
    Random,
    Returned,
    Sum,
    is_action,
    is_learned,
    made,
    rewards_in,
)
from refq.checker.read.hooks import tallies
from refq.checker.read.hooks.records import kept
from refq.checker.read.hooks.rewriting import ARITHMETIC
from refq.checker.read.hooks.writes import Writes
from refq.checker.read.recording import Recording
from refq.checker.read.sites import Site

_NAMES = {
    "Add": "add", "Sub": "sub", "Mult": "mul", "Div": "truediv", "MatMult": "matmul", "Pow": "pow",
    "Lt": "lt", "LtE": "le", "Gt": "gt", "GtE": "ge", "Eq": "eq", "NotEq": "ne",
}  # fmt: skip
OPERATORS = {name: getattr(operator, short) for name, short in _NAMES.items()}
IN_PLACE = {name: getattr(operator, f"i{_NAMES[name]}") for name in ARITHMETIC}
_VECTORS = ("array", "series", "frame")
#: What is added to a value to rule its action out.
_MASK = 1e6


class Arithmetic:
    def __init__(self, recording: Recording, writes: Writes) -> None:
        self._recording, self._writes, self._sites = recording, writes, recording.windows.sites

    def binary(
        self,
        site: int,
        name: str,
        left: Any,
        right: Any,
        target: int | None = None,
        in_place: bool = False,
    ) -> Any:
        """`target` is the site of the variable that `left` is, and that the result goes to."""
        recording, operate = self._recording, (IN_PLACE if in_place else OPERATORS)[name]
        kinds = KINDS[type(left)], KINDS[type(right)]
        if not recording.windows.is_open:
            return operate(left, right)
        if kinds[0] in _VECTORS or kinds[1] in _VECTORS:
            return self._of_vectors(self._sites[site], name, left, right, target, in_place)
        if name == "Add" and type(left) is type(right) is list and len(right) == 1:
            with recording.guard(where := self._sites[site]):
                right = [kept(recording, where, where.operands[0], left, right[0])]
        result = operate(left, right)
        if (kind := KINDS[type(result)]) not in NUMBERS:
            return result
        makeup = recording.makeup
        a, b = makeup.of(left), makeup.of(right)
        # Whole numbers that are worked out from an action are places, and no values.
        if kind == "int" and (not (a or b) or any(node and is_action(node) for node in (a, b))):
            return result
        try:
            parts = a or Node(float(left)), b or Node(float(right))
            node = Operation(float(result), self._sites[site], parts)
        except (TypeError, OverflowError):
            return result
        node.operator = name
        mean = name == "Div" and tallies.quotient(recording, self._sites[site], *parts, node.value)
        return makeup.tag_new(result, mean or node)

    def negate(self, site: int, value: Any) -> Any:
        if KINDS[type(value)] == "array" and value.dtype.kind == "f":
            return self.binary(site, "Mult", value, -1)
        result, makeup = -value, self._recording.makeup
        if (node := makeup.of(value)) is None:
            return result
        return makeup.tag_new(
            result, made(Sum, -node.value, self._sites[site], [node], weights=[-1])
        )

    def _of_vectors(
        self, site: Site, name: str, left: Any, right: Any, target: int | None, in_place: bool
    ) -> Any:
        recording, rows, before = self._recording, None, None
        with recording.guard(site):
            rows = [self._spread(value, site) for value in (left, right)]
            before = self._writes.before_sweep(left, right, in_place)
            if name == "Div":
                tallies.of_arrays(recording, site, left, right)
        result = (IN_PLACE if in_place else OPERATORS)[name](left, right)
        with recording.guard(site):
            if before is not None:
                self._writes.sweep(target, site, left, before, result, right)
            elif rows and rows[0] and rows[1]:
                return self._combine(site, name, rows[0], rows[1], result)
            elif name == "Mult":
                self._writes.note_spread(left, right, result)
        return result

    def _spread(self, value: Any, site: Site) -> Sequence[Node] | None:
        scalar = self._recording.scalar(value, site)
        return [scalar] if scalar else self._recording.elements(value, site)

    def _combine(
        self, site: Site, name: str, lefts: Sequence[Node], rights: Sequence[Node], result: Any
    ) -> Any:
        makeup, size = self._recording.makeup, max(len(lefts), len(rights))
        if not any(node.tables or isinstance(node, (Returned, Kept)) for node in (*lefts, *rights)):
            return result
        if name == "MatMult":
            is_dot = KINDS[type(result)] in NUMBERS
            return makeup.tag(result, dot(site, lefts, rights, float(result))) if is_dot else result
        if getattr(result, "size", 0) == size:
            values = result.__array__().ravel().tolist()
            pairs = zip(*(side if len(side) > 1 else [*side] * size for side in (lefts, rights)))
            nodes = [_element(site, name, a, b, value) for (a, b), value in zip(pairs, values)]
            if KINDS[type(result)] in NUMBERS:
                return makeup.tag(result, nodes[0])
            makeup.vectors[id(result)] = result, nodes
        return result

    def compare(self, site: int, name: str, left: Any, right: Any) -> Any:
        result, recording = OPERATORS[name](left, right), self._recording
        a, b = recording.makeup.of(left), recording.makeup.of(right)
        is_vector = KINDS[type(left)] in _VECTORS
        if a or b or is_vector:
            with recording.guard(self._sites[site]):
                self._note_comparison(self._sites[site], name, left, right)
        return result

    def _note_comparison(self, site: Site, name: str, left: Any, right: Any) -> None:
        recording = self._recording
        sides = [self._spread(value, site) or [] for value in (left, right)]
        recording.look(site, [*sides[0], *sides[1]])
        if name in ("Eq", "NotEq") or [len(side) for side in sides] != [1, 1]:
            return
        for index, (draw, threshold) in enumerate([(*sides[0], *sides[1]), (*sides[1], *sides[0])]):
            if _is_draw(draw) and not _is_draw(threshold):
                is_below = OPERATORS[name](sides[0][0].value, sides[1][0].value) == (
                    name.startswith("Lt") != bool(index)
                )
                is_uniform = isinstance(draw, Random) and draw.is_uniform
                name_there = site.operands[1 - index]
                recording.stream.add(Toss(site, is_below, is_uniform, threshold, name_there))


def _is_draw(node: Node) -> bool:
    """A random number as it was drawn, or scaled."""
    is_scaled = isinstance(node, Operation) and node.operator in ("Mult", "Div")
    return any(isinstance(part, Random) for part in (node.parts if is_scaled else [node]))


def _element(site: Site, name: str, left: Node, right: Node, value: float) -> Node:
    """A mask that is added leaves each action's value as it is, or rules it out."""
    if name in ("Add", "Sub") and not right.tables:
        if right.value == 0:
            return left
        if abs(right.value) >= _MASK or not math.isfinite(value):
            return Node(value)
    return made(Operation, value, site, (left, right), operator=name)


def dot(site: Site, lefts: Sequence[Node], rights: Sequence[Node], value: float) -> Node:
    """A dot product, as a sum of the side that comes of a learned table, or else of rewards."""
    if not any(map(is_learned, lefts)) and (
        any(map(is_learned, rights)) or not any(rewards_in(*lefts))
    ):
        lefts, rights = rights, lefts
    return made(Sum, value, site, lefts, weights=[node.value for node in rights])
