"""The parts of a partition: pieces with their formulas, and the breakpoints between them."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from flint import fmpq_poly
from numpy.typing import NDArray

from refq.oracle.symbolic import rendering
from refq.oracle.symbolic.choices import STOP
from refq.oracle.symbolic.roots import Root
from refq.oracle.symbolic.sweep import Span

if TYPE_CHECKING:
    import sympy

T = TypeVar("T")
Ties = list[list[int]]


@dataclass(frozen=True)
class PartitionContext:
    """What all parts of a partition have in common."""

    states: Sequence[Hashable]
    actions: Sequence[Hashable]
    #: A name stands for its symbol, so that sympy is imported only when it is needed.
    variable: str | sympy.Symbol
    #: Of the actions that tie, it keeps those that attain the value.
    prune: Callable[[Ties], Ties]

    @property
    def name(self) -> str:
        return str(self.variable)

    @property
    def symbol(self) -> sympy.Symbol:
        import sympy

        return sympy.Symbol(self.variable) if isinstance(self.variable, str) else self.variable


class _Part:
    """What pieces and breakpoints share: a set of optimal actions in each state."""

    def __init__(self, context: PartitionContext, ties: Ties) -> None:
        self._context = context
        self._best = [[a for a in row if a != STOP] for row in context.prune(ties)]

    @property
    def optimal_actions(self) -> list[list[Hashable]]:
        """Each state's optimal actions, by label."""
        return [[self._context.actions[a] for a in row] for row in self._best]

    @property
    def optimal(self) -> NDArray[np.bool_]:
        """Which actions are optimal, shaped (states, actions)."""
        return np.array([np.isin(range(len(self._context.actions)), row) for row in self._best])


class Breakpoint(_Part):
    """An exact point at which the set of optimal actions changes."""

    def __init__(self, context: PartitionContext, span: Span, root: Root) -> None:
        super().__init__(context, span.ties(root))
        self._root = root

    @property
    def value(self) -> float:
        """The nearest float."""
        return float(self._root)

    @property
    def polynomial_text(self) -> str:
        return rendering.polynomial_text(self._root.polynomial, self._context.name)

    @property
    def polynomial(self) -> sympy.Expr:
        """The minimal polynomial, with coprime integer coefficients."""
        return rendering.polynomial_expression(self._root.polynomial, self._context.symbol)

    @cached_property
    def exact(self) -> sympy.Expr:
        """The number itself: a rational, a square root or a `CRootOf`."""
        return rendering.root_expression(self._root)

    def __repr__(self) -> str:
        return f"<Breakpoint at {self.value}>"


class Piece(_Part):
    """An interval with one formula for each value, and one set of optimal actions inside it."""

    def __init__(self, context: PartitionContext, span: Span) -> None:
        super().__init__(context, span.ties())
        self._span = span
        self.lower = float(span.lower) if span.lower else -math.inf
        """The lower end, as the nearest float."""
        self.upper = float(span.upper) if span.upper else math.inf
        """The upper end, as the nearest float."""

    @property
    def policy(self) -> NDArray[np.int64]:
        """The index of one optimal action in each state, or 0 in a terminal state."""
        return np.array([row[0] if row else 0 for row in self._best], np.int64)

    @cached_property
    def v(self) -> list[sympy.Expr]:
        """V* of each state, in sympy."""
        return self._v(partial(rendering.ratio_expression, symbol=self._context.symbol))

    @cached_property
    def q(self) -> list[list[sympy.Expr | None]]:
        """Q* of each state and action, in sympy, with None where the action is unavailable."""
        return self._q(self.v, partial(rendering.ratio_expression, symbol=self._context.symbol))

    @cached_property
    def v_text(self) -> list[str]:
        """`v` as text that sympy parses. Far quicker for long formulas."""
        return self._v(partial(rendering.ratio_text, name=self._context.name))

    @cached_property
    def q_text(self) -> list[list[str | None]]:
        """`q` as text that sympy parses."""
        return self._q(self.v_text, partial(rendering.ratio_text, name=self._context.name))

    def _v(self, show: Callable[[fmpq_poly, fmpq_poly], T]) -> list[T]:
        return [show(value, self._span.denominator) for value in self._span.values]

    def _q(self, v: Sequence[T], show: Callable[[fmpq_poly, fmpq_poly], T]) -> list[list[T | None]]:
        span, actions = self._span, range(len(self._context.actions))

        def q(s: int, gap: fmpq_poly) -> T:
            return show(span.values[s] + gap, span.denominator) if gap else v[s]

        return [
            [q(s, row[a]) if a in row else None for a in actions]
            for s, row in enumerate(span.advantages)
        ]

    def latex(self) -> str:
        """A table of the first states' values and optimal actions."""
        span, label, labels = self._span, rendering.label_latex, rendering.labels_latex
        show = partial(rendering.ratio_expression, symbol=self._context.symbol)
        rows = (
            [
                label(s),
                rendering.formula_latex(show(v, span.denominator)),
                labels(best),
            ]
            for s, v, best in zip(
                self._context.states, span.values, self.optimal_actions, strict=True
            )
        )
        header = ["s", "V^*(s)", label("optimal")]
        return rendering.array_latex(header, rows, len(span.values))

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def __repr__(self) -> str:
        return f"<Piece from {self.lower} to {self.upper}>"
