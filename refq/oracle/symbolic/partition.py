"""The whole answer over one symbol."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from flint import fmpq
from numpy.typing import NDArray

from refq.errors import InputError
from refq.model import MDP
from refq.model.rationals import Number, to_fraction
from refq.oracle.symbolic import rendering
from refq.oracle.symbolic.choices import to_fmpq
from refq.oracle.symbolic.parts import Breakpoint, PartitionContext, Piece, Ties
from refq.oracle.symbolic.roots import Root, to_float
from refq.oracle.symbolic.sweep import Span

if TYPE_CHECKING:
    import sympy


class Partition:
    """The optimal values and actions for every value of one symbol."""

    def __init__(
        self,
        mdp: MDP,
        symbol: str | sympy.Symbol,
        spans: Sequence[Span],
        prune: Callable[[Ties], Ties] = list,
    ) -> None:
        self._symbol, self._name, self._spans = symbol, str(symbol), spans
        context = self._context = PartitionContext(mdp.states, mdp.actions, symbol, prune)
        self.states, self.actions = mdp.states, mdp.actions
        self.pieces = [Piece(context, span) for span in spans]
        """In ascending order."""
        self.breakpoints = [
            Breakpoint(context, span, span.lower) for span in spans[1:] if span.lower
        ]
        """Where one piece meets the next."""
        self.ties = [Breakpoint(context, span, root) for span in spans for root in span.touches]
        """Single points inside a piece at which a further action is optimal too."""

    @property
    def symbol(self) -> sympy.Symbol:
        return self._context.symbol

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
            raise InputError(
                f"{self._name} must be between {first:g} and {last:g}, not {x}; "
                "for an end itself, solve that one setting exactly"
            )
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
        labels = rendering.labels_latex
        return r";\quad ".join(
            rf"{rendering.label_latex(s)}\colon\ {labels(old)} \to {labels(new)}"
            for s, old, new in zip(
                self.states, before.optimal_actions, after.optimal_actions, strict=True
            )
            if old != new
        )

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def __repr__(self) -> str:
        return f"<Partition over {self._name}, breakpoints {[b.value for b in self.breakpoints]}>"


def _position(labels: Sequence[Hashable], label: Hashable, kind: str) -> int:
    if label not in labels:
        raise InputError(f"the model has no {kind} {label!r}")
    return labels.index(label)
