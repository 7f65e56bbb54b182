"""Expand a write's expression into a weighted sum of table values and plain numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from refq.checker.read.expressions import Altered, Cell, Node, Operation, Reduction, Sum, is_action
from refq.checker.read.sites import Site
from refq.checker.read.tables import Table

_SYMBOLS = {"Add": "+", "Sub": "-", "Mult": "*", "Div": "/", "Pow": "**"}
#: A longer part of a rule is shown by its variable's name.
_LONGEST_TEXT = 110


@dataclass(eq=False)
class Factor:
    value: float
    #: Empty for a sign, or a weight that a library applied.
    name: str = ""


class Term(NamedTuple):
    node: Node
    #: Outermost first. Terms in one bracket share the very same objects.
    factors: tuple[Factor, ...]

    @property
    def weight(self) -> float:
        return product(self.factors)


def product(factors: Sequence[Factor]) -> float:
    return math.prod(factor.value for factor in factors)


@dataclass
class Expansion:
    """`tables` hold values. What is added to one is a reward, and what multiplies one a factor."""

    tables: frozenset[Table]
    written: Cell
    values: list[Term] = field(default_factory=list)
    addends: list[Term] = field(default_factory=list)
    #: Where a value went through something that is not linear, such as `clip`.
    altered: Site | None = None
    #: Two values are multiplied, as where a step size depends on the error.
    is_quadratic: bool = False
    #: The places that made it, innermost first.
    sites: list[Site] = field(default_factory=list)

    @property
    def linear_value(self) -> float:
        return sum(term.weight * term.node.value for term in (*self.values, *self.addends))

    def holds_values(self, node: Node) -> bool:
        if self.tables.isdisjoint(node.tables):
            return False
        if is_action(node):  # A reward may depend on the action that was taken.
            at = int(node.value)
            chosen = node.parts[at] if 0 <= at < len(node.parts) else None
            return not (isinstance(chosen, Cell) and chosen.path == self.written.path)
        is_leaf = isinstance(node, Reduction) or not node.parts
        return (
            is_leaf
            or (isinstance(node, Cell) and node.table in self.tables)
            or any(map(self.holds_values, node.parts))
        )

    def add(self, node: Node, factors: tuple[Factor, ...] = ()) -> None:
        if not self.holds_values(node):
            self.addends.append(Term(node, factors))
            return
        if isinstance(node, Reduction) or (isinstance(node, Cell) and node.table in self.tables):
            self.values.append(Term(node, factors))
        elif isinstance(node, Operation) and node.parts:
            self._add_operation(node, factors)
        elif isinstance(node, Sum):
            for part, weight in zip(node.parts, node.weights):
                self.add(part, (*factors, Factor(weight)))
        else:
            if isinstance(node, Altered) or not node.parts:
                self.altered = node.site
            for part in node.parts:
                self.add(part, factors)
        if node.site:
            self.sites.append(node.site)

    def _add_operation(self, node: Operation, factors: tuple[Factor, ...]) -> None:
        (left, right), names = node.parts, node.site.operands if node.site else ("", "")
        if node.operator in ("Add", "Sub"):
            self.add(left, factors)
            self.add(right, factors if node.operator == "Add" else (*factors, Factor(-1.0)))
        elif node.operator == "Mult" and self._is_a_factor(left, right):
            self.add(right, (*factors, Factor(left.value, names[0])))
        else:
            if not self._is_a_factor(right, left) or node.operator == "Pow":
                self.altered = node.site
                self.is_quadratic |= node.operator == "Mult"
            is_divided = node.operator == "Div" and right.value
            factor = Factor(1 / right.value if is_divided else right.value, names[1])
            self.add(left, (*factors, factor))

    def _is_a_factor(self, node: Node, other: Node) -> bool:
        """A policy's weight for a value may be made of values too, as a softmax is."""
        return not self.holds_values(node) or (
            isinstance(other, Cell)
            and 0 <= node.value <= 1
            and any(isinstance(part, Altered) for part in node.walk())
        )

    def text(self, node: Node, name: str = "") -> str:
        """The expression in the code's names, with the variables that hold values written out."""
        site = node.site
        if not self.holds_values(node) or site is None:
            return name or (site.text if site else "") or f"{node.value:g}"
        if isinstance(node, Cell) and self._is_old_value(node):
            return self.written.site.text if self.written.site else site.text
        if isinstance(node, Operation) and node.parts:
            texts = [self.text(part, name) for part, name in zip(node.parts, site.operands)]
            for at, part in enumerate(node.parts):
                binds = node.operator not in ("Add", "Sub") or (at and node.operator == "Sub")
                if binds and self._is_a_sum(part) and texts[at] != site.operands[at]:
                    texts[at] = f"({texts[at]})"
            text = f" {_SYMBOLS[node.operator]} ".join(texts)
            return name if name and len(text) > _LONGEST_TEXT else text
        # A cell that was copied into another container goes by the name that it had there.
        is_passed_on = len(node.parts) == 1 and not isinstance(node, (Altered, Reduction, Sum))
        is_copied = is_passed_on and isinstance(node, Cell) and isinstance(node.parts[0], Cell)
        return self.text(node.parts[0], name) if is_passed_on and not is_copied else site.text

    def _is_old_value(self, cell: Cell) -> bool:
        """The old value is the first that a rule reads, under whatever name."""
        while cell.parts and isinstance(cell.parts[0], Cell) and cell.table not in self.tables:
            cell = cell.parts[0]
        return cell.path == self.written.path and cell is self.values[0].node

    def _is_a_sum(self, node: Node) -> bool:
        while len(node.parts) == 1 and not isinstance(node, (Altered, Reduction, Sum)):
            node = node.parts[0]
        return self.holds_values(node) and getattr(node, "operator", "") in ("Add", "Sub")
