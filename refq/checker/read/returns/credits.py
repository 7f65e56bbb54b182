"""Read a write as a move towards a return: several steps' rewards, and perhaps a next value."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from refq.checker.read.events import Stream, Tally, Write
from refq.checker.read.expressions import (
    Altered,
    Cell,
    Node,
    Operation,
    Sum,
    rewards_in,
)
from refq.checker.read.rule import NextValue, Rule, next_value_of
from refq.checker.read.terms import Expansion, Term

Source = TypeVar("Source")


@dataclass(eq=False)
class Credit:
    rule: Rule
    #: None where the return is added to a sum or a list.
    alpha: float | None
    #: The factor on the old value.
    kept: float
    next: NextValue | None

    @property
    def cell(self) -> Cell:
        return self.rule.write.cell

    @property
    def time(self) -> int:
        return self.rule.write.time

    @property
    def rewards(self) -> float:
        """The part of the target that is not a next value."""
        return sum(t.weight * t.node.value for t in self.rule.expansion.addends) / (self.alpha or 1)

    def weights(
        self, source_of: Callable[[Node], Source | None]
    ) -> tuple[dict[Source, float], bool]:
        """The weight of each reward in the target, and whether they are all that it holds."""
        weights: dict[Source, float] = {}
        is_plain = True
        pending = [(t.node, t.weight / (self.alpha or 1)) for t in self.rule.expansion.addends]
        while pending:
            node, weight = pending.pop()
            if (source := source_of(node)) is not None:
                weights[source] = weights.get(source, 0.0) + weight
            elif parts := list(_weighted_parts(node, source_of)):
                pending += [(part, weight * factor) for part, factor in parts]
            else:
                is_plain &= not (node.value or node.parts)
        return weights, is_plain


Credits = dict[Stream, list[Credit]]


def _weighted_parts(
    node: Node, source_of: Callable[[Node], object]
) -> Iterator[tuple[Node, float]]:
    """What a number is the weighted sum of."""
    operator = getattr(node, "operator", "")
    if isinstance(node, Sum):
        yield from zip(node.parts, node.weights)
    elif isinstance(node, Operation) and node.parts:
        left, right = node.parts
        if operator in ("Add", "Sub"):
            yield from ((left, 1.0), (right, 1.0 if operator == "Add" else -1.0))
        elif operator == "Div" and right.value:
            yield left, 1 / right.value
        elif operator == "Mult":
            is_left = any(map(source_of, rewards_in(left)))
            is_left |= not (left.value or any(map(source_of, rewards_in(right))))
            yield (left, right.value) if is_left else (right, left.value)
    elif (
        len(node.parts) == 1 and not isinstance(node, Altered) and node.parts[0].value == node.value
    ):
        yield node.parts[0], 1.0


def credit_of(rule: Rule) -> Credit:
    """A return may end in the very cell that it updates, so the old value is told by its form."""
    write, values = rule.write, rule.expansion.values
    own = [t for t in values if isinstance(t.node, Cell) and t.node.path == write.cell.path]
    sign = math.copysign(1, sum(term.weight for term in rule.expansion.addends))
    if subtracted := [term for term in own if term.factors and term.weight * sign < 0]:
        old = [*subtracted, *(term for term in own if not term.factors)]
    else:  # It is not in the bracket that holds the rewards.
        brackets = {term.factors[0] for term in rule.expansion.addends if term.factors}
        old = [term for term in own if not term.factors or term.factors[0] not in brackets]
    kept = sum(term.weight for term in old)
    # An old value that is not stored yet is the default, from wherever the code took it.
    alpha = 1 - kept if old else rule.alpha
    ahead = [term for term in values if not any(term is other for other in old)]
    return Credit(rule, alpha, kept, next_value_of(ahead, alpha) if ahead else None)


def credit_of_tally(tally: Tally) -> Credit:
    write = Write(tally.site, tally.cell, tally.value, tally.cell.value, 0.0, True, time=tally.time)
    expansion = Expansion(frozenset(), tally.cell, addends=[Term(tally.value, ())])
    return Credit(
        Rule(write, expansion, 0.0, 1.0, None, tally.value.value, True, None), None, 0.0, None
    )
