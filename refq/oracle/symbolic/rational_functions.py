"""Formulas in the discount that can be compared, so that the numeric algorithms run on them.

A ratio of polynomials has one sign for all gamma close enough to 1. That sign orders them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import total_ordering, wraps
from typing import Any

import numpy as np
import sympy
from flint import fmpq, fmpq_poly

from refq.oracle.bellman import Array, BellmanEquation
from refq.oracle.symbolic import rendering
from refq.oracle.symbolic.roots import Root, roots_between, sign_after

_ONE = fmpq_poly([1])


def _operator(method: Callable[[RationalFunction, RationalFunction], Any]) -> Callable[..., Any]:
    """Let the other operand be a constant. An array applies the operator itself."""

    @wraps(method)
    def apply(self: RationalFunction, other: Any) -> Any:
        return NotImplemented if isinstance(other, np.ndarray) else method(self, _lifted(other))

    return apply


@total_ordering
class RationalFunction:
    """A ratio of polynomials in gamma, in lowest terms."""

    def __init__(self, top: fmpq_poly, bottom: fmpq_poly = _ONE) -> None:
        common = top.gcd(bottom) * bottom.leading_coefficient()
        self.top, self.bottom = top // common, bottom // common

    @_operator
    def __add__(self, other: RationalFunction) -> RationalFunction:
        top = self.top * other.bottom + other.top * self.bottom
        return RationalFunction(top, self.bottom * other.bottom)

    @_operator
    def __mul__(self, other: RationalFunction) -> RationalFunction:
        return RationalFunction(self.top * other.top, self.bottom * other.bottom)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> RationalFunction:
        return RationalFunction(-self.top, self.bottom)

    def __sub__(self, other: Any) -> RationalFunction:
        return self + -other

    def __rsub__(self, other: Any) -> RationalFunction:
        return -self + other

    def __rtruediv__(self, other: Any) -> RationalFunction:
        return RationalFunction(self.bottom, self.top) * other

    def __abs__(self) -> RationalFunction:
        return -self if self < 0 else self

    def __bool__(self) -> bool:
        return bool(self.top)

    @_operator
    def __eq__(self, other: RationalFunction) -> bool:
        return self.top == other.top and self.bottom == other.bottom

    @_operator
    def __lt__(self, other: RationalFunction) -> bool:
        difference = self - other
        # Just below gamma = 1 is just above x = 0, where gamma = 1 - x.
        product = (difference.top * difference.bottom)(fmpq_poly([1, -1]))
        return sign_after(product, Root.rational(fmpq(0))) < 0

    def height_bits(self) -> int:
        """Its length, for the budget of exact arithmetic."""
        return sum(len(p) * p.numer().height_bits() for p in (self.top, self.bottom))


GAMMA = RationalFunction(fmpq_poly([0, 1]))


@dataclass(frozen=True, eq=False)
class SymbolicEquation(BellmanEquation):
    """An exact equation whose discount is the variable."""

    @property
    def discount(self) -> RationalFunction:
        return GAMMA


def last_sign_change(functions: Iterable[Any], lower: Root | None) -> Root | None:
    """The largest gamma between `lower`, or else 0, and 1 at which one of these changes sign."""
    zero, one = Root.rational(fmpq(0)), Root.rational(fmpq(1))
    for function in filter(None, functions):
        roots = roots_between(_lifted(function).top, lower or zero, one)
        lower = max((root for root, multiplicity in roots if multiplicity % 2), default=lower)
    return lower


def expressions(functions: Array, symbol: sympy.Symbol, lower: Root | None) -> Array:
    """The functions in sympy. Those that hold only from `lower` upwards say so."""
    condition = sympy.true if lower is None else symbol >= rendering.root_expression(lower)

    def expression(function: RationalFunction) -> sympy.Expr:
        formula = rendering.ratio_expression(function.top, function.bottom, symbol)
        return sympy.Piecewise((formula, condition))

    each = (expression(_lifted(function)) for function in functions.flat)
    return np.fromiter(each, object).reshape(functions.shape)


def _lifted(number: Any) -> RationalFunction:
    return number if isinstance(number, RationalFunction) else RationalFunction(fmpq_poly([number]))
