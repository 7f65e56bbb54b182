"""Real roots of polynomials, compared exactly.

Descartes' rule of signs bounds the number of roots in an interval, and is exact when it says 0
or 1. Most polynomials are cleared by that test alone, so few are ever factored.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from flint import fmpq, fmpq_poly, fmpz_poly

#: A new root's interval is halved this often. It affects speed only: narrow intervals seldom
#: hold the roots of other polynomials, and wide ones have shorter numbers.
_FIRST_HALVINGS = 12


@dataclass(eq=False)
class Root:
    """The only root of the irreducible `polynomial` between `low` and `high`.

    The two are equal when it is rational. Otherwise they close in on it as comparisons need.
    """

    polynomial: fmpz_poly
    low: fmpq
    high: fmpq

    @classmethod
    def rational(cls, value: fmpq) -> Root:
        return cls(fmpz_poly([-value.p, value.q]), value, value)

    def halve(self) -> None:
        middle = (self.low + self.high) / 2
        if sign(self.polynomial(middle)) == sign(self.polynomial(self.low)):
            self.low = middle
        else:
            self.high = middle

    def is_root_of(self, polynomial: fmpq_poly) -> bool:
        return not polynomial % fmpq_poly(self.polynomial)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Root) or self.polynomial != other.polynomial:
            return False
        low, high = max(self.low, other.low), min(self.high, other.high)
        return low <= high and self.polynomial(low) * self.polynomial(high) <= 0

    def __lt__(self, other: Root) -> bool:
        if self == other:
            return False
        while self.low <= other.high and other.low <= self.high:
            self.halve()
            other.halve()
        return self.high < other.low

    def __float__(self) -> float:
        """The nearest float."""
        while to_float(self.low) != to_float(self.high):
            self.halve()
        return to_float(self.low)


def to_float(number: fmpq) -> float:
    return int(number.p) / int(number.q)


def sign(number: fmpq) -> int:
    return int(number > 0) - int(number < 0)


def sign_after(polynomial: fmpq_poly, point: Root | None) -> int:
    """The sign just to the right of `point`. `None` is minus infinity."""
    if not polynomial:
        return 0
    if point is None:
        return sign(polynomial.leading_coefficient()) * (-1) ** polynomial.degree()
    if point.low == point.high:
        return sign(polynomial(point.low)) or _sign_of_lowest_term(polynomial, point.low)
    removed = 1
    while point.is_root_of(polynomial):
        polynomial //= fmpq_poly(point.polynomial)
        removed *= sign(point.polynomial(point.high))
    while _descartes(polynomial, point.low, point.high):
        point.halve()
    return removed * sign(polynomial((point.low + point.high) / 2))


def _sign_of_lowest_term(polynomial: fmpq_poly, point: fmpq) -> int:
    taylor = (polynomial(fmpq_poly([point, 1])) if point else polynomial).numer()
    return sign(next(filter(None, taylor.coeffs())))


def roots_between(
    polynomial: fmpq_poly, lower: Root | None, upper: Root | None
) -> Iterator[tuple[Root, int]]:
    """Every root strictly between the two, with its multiplicity. `None` is no bound."""
    integral = polynomial.numer()
    cauchy = fmpq(2) ** (integral.height_bits() + 1)
    low, high = lower.low if lower else -cauchy, upper.high if upper else cauchy
    if low >= high or not _descartes(polynomial, low, high):
        return
    for factor, multiplicity in integral.factor()[1]:
        for root in _isolate(factor, low, high):
            if (lower is None or lower < root) and (upper is None or root < upper):
                yield root, multiplicity


def _isolate(irreducible: fmpz_poly, low: fmpq, high: fmpq) -> Iterator[Root]:
    if irreducible.degree() == 1:
        yield Root.rational(fmpq(-irreducible[0], irreducible[1]))
        return
    # Starting from round numbers keeps one root's digits from being handed on to the next.
    intervals = [(fmpq(low.floor()), fmpq(high.ceil()))]
    while intervals:
        left, right = intervals.pop()
        count = left < high and low < right and _descartes(fmpq_poly(irreducible), left, right)
        if count == 1:
            root = Root(irreducible, left, right)
            for _ in range(_FIRST_HALVINGS):
                root.halve()
            yield root
        elif count:
            middle = (left + right) / 2  # Rational, so it is no root.
            intervals += [(middle, right), (left, middle)]


def _descartes(polynomial: fmpq_poly, low: fmpq, high: fmpq) -> int:
    """The number of roots in the open interval, plus some even number."""
    # Map the interval to (0, 1), then that to (0, inf). Integers compose far faster than fractions.
    scale = low.q.lcm(high.q)
    coefficients = polynomial.numer().coeffs()
    scaled = fmpz_poly([c * scale**power for power, c in enumerate(coefficients[::-1])][::-1])
    on_unit_interval = scaled(fmpz_poly([(low * scale).p, ((high - low) * scale).p]))
    on_positives = fmpz_poly(on_unit_interval.coeffs()[::-1])(fmpz_poly([1, 1]))
    signs = [coefficient > 0 for coefficient in on_positives.coeffs() if coefficient]
    return sum(a != b for a, b in pairwise(signs))
