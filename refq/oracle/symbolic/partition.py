"""The answer over one symbol: pieces with their formulas, and the breakpoints between them."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Sequence
from fractions import Fraction
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from flint import fmpq, fmpq_poly
from numpy.typing import NDArray

from refq.errors import InputError
from refq.model import MDP
from refq.model.rationals import Number, to_fraction
from refq.oracle.symbolic import rendering
from refq.oracle.symbolic.choices import STOP, to_fmpq
from refq.oracle.symbolic.roots import Root, roots_between, to_float
from refq.oracle.symbolic.sweep import Span

if TYPE_CHECKING:
    import sympy

T = TypeVar("T")
_Ties = list[list[int]]


class _Part:
    """What pieces and breakpoints share: a set of optimal actions in each state."""

    def __init__(self, whole: Partition, ties: _Ties) -> None:
        self._whole = whole
        self._best = [[a for a in row if a != STOP] for row in whole._prune(ties)]

    @property
    def optimal_actions(self) -> list[list[Hashable]]:
        """Each state's optimal actions, by label."""
        return [[self._whole.actions[a] for a in row] for row in self._best]

    @property
    def optimal(self) -> NDArray[np.bool_]:
        """Which actions are optimal, shaped (states, actions)."""
        return np.array([np.isin(range(len(self._whole.actions)), row) for row in self._best])


class Breakpoint(_Part):
    """An exact point at which the set of optimal actions changes."""

    def __init__(self, whole: Partition, span: Span, root: Root) -> None:
        super().__init__(whole, span.ties(root))
        self._root = root

    @property
    def value(self) -> float:
        """The nearest float."""
        return float(self._root)

    @property
    def polynomial_text(self) -> str:
        return rendering.polynomial_text(self._root.polynomial, self._whole._name)

    @property
    def polynomial(self) -> sympy.Expr:
        """The minimal polynomial, with coprime integer coefficients."""
        return rendering.polynomial_expression(self._root.polynomial, self._whole.symbol)

    @cached_property
    def exact(self) -> sympy.Expr:
        """The number itself: a rational, a square root or a `CRootOf`."""
        import sympy

        index = len(list(roots_between(fmpq_poly(self._root.polynomial), None, self._root)))
        polynomial = rendering.polynomial_expression(self._root.polynomial, sympy.Symbol("x"))
        return sympy.CRootOf(polynomial, index, radicals=self._root.polynomial.degree() == 2)

    def __repr__(self) -> str:
        return f"<Breakpoint at {self.value}>"


class Piece(_Part):
    """An interval with one formula for each value, and one set of optimal actions inside it."""

    def __init__(self, whole: Partition, span: Span) -> None:
        super().__init__(whole, span.ties())
        self._span = span
        #: The ends, as the nearest floats.
        self.lower = float(span.lower) if span.lower else -math.inf
        self.upper = float(span.upper) if span.upper else math.inf

    @property
    def policy(self) -> NDArray[np.int64]:
        """The index of one optimal action in each state, or -1 where it has none."""
        return np.array([row[0] if row else -1 for row in self._best], np.int64)

    @cached_property
    def v(self) -> list[sympy.Expr]:
        """V* of each state, in sympy."""
        return self._v(partial(rendering.ratio_expression, symbol=self._whole.symbol))

    @cached_property
    def q(self) -> list[list[sympy.Expr | None]]:
        """Q* of each state and action, in sympy, with None where the action is unavailable."""
        return self._q(partial(rendering.ratio_expression, symbol=self._whole.symbol))

    @cached_property
    def v_text(self) -> list[str]:
        """`v` as text that sympy parses. Far quicker for long formulas."""
        return self._v(partial(rendering.ratio_text, name=self._whole._name))

    @cached_property
    def q_text(self) -> list[list[str | None]]:
        """`q` as text that sympy parses."""
        return self._q(partial(rendering.ratio_text, name=self._whole._name))

    def _v(self, show: Callable[[fmpq_poly, fmpq_poly], T]) -> list[T]:
        return [show(value, self._span.denominator) for value in self._span.values]

    def _q(self, show: Callable[[fmpq_poly, fmpq_poly], T]) -> list[list[T | None]]:
        span, actions = self._span, range(len(self._whole.actions))
        return [
            [show(value + row[a], span.denominator) if a in row else None for a in actions]
            for value, row in zip(span.values, span.advantages, strict=True)
        ]

    def latex(self) -> str:
        """A table of the first states' values and optimal actions."""
        span, label = self._span, rendering.label_latex
        show = partial(rendering.ratio_expression, symbol=self._whole.symbol)
        rows = (
            [label(s), rendering.formula_latex(show(v, span.denominator)), _labels_latex(best)]
            for s, v, best in zip(
                self._whole.states, span.values, self.optimal_actions, strict=True
            )
        )
        header = ["s", "V^*(s)", label("optimal")]
        return rendering.array_latex(header, rows, len(span.values))

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def __repr__(self) -> str:
        return f"<Piece from {self.lower} to {self.upper}>"


class Partition:
    """The optimal values and actions for every value of one symbol."""

    def __init__(
        self,
        mdp: MDP,
        symbol: str | sympy.Symbol,
        spans: Sequence[Span],
        prune: Callable[[_Ties], _Ties] = list,
    ) -> None:
        self._symbol, self._name, self._spans, self._prune = symbol, str(symbol), spans, prune
        self.states, self.actions = mdp.states, mdp.actions
        self.pieces = [Piece(self, span) for span in spans]
        """In ascending order."""
        self.breakpoints = [Breakpoint(self, span, span.lower) for span in spans[1:] if span.lower]
        """Where one piece meets the next."""
        self.ties = [Breakpoint(self, span, root) for span in spans for root in span.touches]
        """Single points inside a piece at which a further action is optimal too."""

    @property
    def symbol(self) -> sympy.Symbol:
        import sympy

        return sympy.Symbol(self._symbol) if isinstance(self._symbol, str) else self._symbol

    @property
    def blackwell(self) -> Piece:
        """The last piece over the discount: its actions are optimal for every gamma near 1."""
        if not isinstance(self._symbol, str):
            raise InputError("only a partition over the discount has a Blackwell-optimal piece")
        return self.pieces[-1]

    def piece_at(self, x: Number) -> Piece:
        """The piece that holds `x`. At a breakpoint both pieces' formulas hold."""
        point = Root.rational(to_fmpq(to_fraction(x)))
        lower, upper = self._spans[0].lower, self._spans[-1].upper
        # Only a discount may sit on an end: at gamma 1, values can jump where they turn infinite.
        at_zero = isinstance(self._symbol, str) and point == lower
        if not (at_zero or ((not lower or lower < point) and (not upper or point < upper))):
            first, last = self.pieces[0].lower, self.pieces[-1].upper
            raise InputError(f"{self._name} must be between {first:g} and {last:g}, not {x}")
        return self.pieces[bisect_left([b._root for b in self.breakpoints], point)]

    def values_at(self, x: Number) -> list[Fraction]:
        """V* of each state at `x`, exactly."""
        return [Fraction(int(value.p), int(value.q)) for value in self._values_at(x)]

    def curves(self, xs: Iterable[Number]) -> NDArray[np.float64]:
        """V* at each of `xs`, shaped (points, states), for a plot."""
        return np.array([[to_float(value) for value in self._values_at(x)] for x in xs])

    def _values_at(self, x: Number) -> list[fmpq]:
        span, point = self.piece_at(x)._span, to_fmpq(to_fraction(x))
        denominator = span.denominator(point)
        return [value(point) / denominator for value in span.values]

    def piecewise(self, state: Hashable, action: Hashable | None = None) -> sympy.Expr:
        """V*(state), or Q*(state, action), as one sympy `Piecewise`."""
        import sympy

        s = _position(self.states, state, "state")
        a = None if action is None else _position(self.actions, action, "action")
        if a is not None and a not in self._spans[0].advantages[s]:
            raise InputError(f"state {state!r} does not offer the action {action!r}")
        cases: list[tuple[sympy.Expr, Any]] = []
        for span, end in zip(self._spans, [*self.breakpoints, None], strict=True):
            top = span.values[s] + (0 if a is None else span.advantages[s][a])
            formula = rendering.ratio_expression(top, span.denominator, self.symbol)
            if cases and cases[-1][0] == formula:
                cases.pop()
            cases.append(
                (formula, sympy.Le(self.symbol, end.exact, evaluate=False) if end else True)
            )
        return sympy.Piecewise(*cases, evaluate=len(cases) == 1)

    def to_json(self) -> dict[str, Any]:
        """Everything, as plain data. Formulas are text that sympy parses."""

        def point(b: Breakpoint) -> dict[str, Any]:
            best = b.optimal_actions
            return {"value": b.value, "polynomial": b.polynomial_text, "optimal_actions": best}

        def piece(p: Piece) -> dict[str, Any]:
            lower, upper = (end if math.isfinite(end) else str(end) for end in (p.lower, p.upper))
            formulas = {"v": p.v_text, "q": p.q_text, "optimal_actions": p.optimal_actions}
            return {"lower": lower, "upper": upper, **formulas}

        return {
            "symbol": self._name,
            "states": list(self.states),
            "actions": list(self.actions),
            "breakpoints": list(map(point, self.breakpoints)),
            "ties": list(map(point, self.ties)),
            "pieces": list(map(piece, self.pieces)),
        }

    def latex(self) -> str:
        """A table of what changes at each breakpoint, or of the values if there is none."""
        if not self.breakpoints:
            return self.pieces[0].latex()
        import sympy

        rows = (
            [f"{b.value:.6g}", rendering.formula_latex(b.polynomial), self._changes_latex(*sides)]
            for b, sides in zip(self.breakpoints, pairwise(self.pieces), strict=True)
        )
        header = [sympy.latex(self.symbol), r"\text{root of}", r"\text{state: optimal actions}"]
        return rendering.array_latex(header, rows, len(self.breakpoints))

    def _changes_latex(self, before: Piece, after: Piece) -> str:
        return r";\quad ".join(
            rf"{rendering.label_latex(s)}\colon {_labels_latex(old)} \to {_labels_latex(new)}"
            for s, old, new in zip(
                self.states, before.optimal_actions, after.optimal_actions, strict=True
            )
            if old != new
        )

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def __repr__(self) -> str:
        return f"<Partition over {self._name}, breakpoints {[b.value for b in self.breakpoints]}>"


def _labels_latex(labels: Sequence[Hashable]) -> str:
    return rendering.label_latex(", ".join(map(str, labels)))


def _position(labels: Sequence[Hashable], label: Hashable, kind: str) -> int:
    if label not in labels:
        raise InputError(f"the model has no {kind} {label!r}")
    return labels.index(label)
