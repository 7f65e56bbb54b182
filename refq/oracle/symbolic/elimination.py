"""Solves sparse linear equations with sympy coefficients, in flint's far faster polynomials."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any

import sympy
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from refq.oracle.symbolic import limits

#: `unknown = sum(coefficient * other) + constant`, as {other: coefficient, CONSTANT: constant}.
Equation = Mapping[Hashable, sympy.Expr]
CONSTANT = None
#: `0 = sum(coefficient * unknown) + constant`, with no zero coefficient.
_Row = dict[Hashable, fmpq_mpoly]


class Singular(Exception):
    """The equations do not determine the unknowns."""


@dataclass(frozen=True, eq=False)
class SolvedEquations:
    """The unknowns' values. Making a sympy expression is slow, so it waits until one is read."""

    numerators: _Row
    denominator: fmpq_mpoly
    symbols: tuple[sympy.Expr, ...]

    def view(self, names: Mapping[Hashable, Hashable]) -> Mapping[Hashable, sympy.Expr]:
        """The values of some unknowns, under other names."""
        return _View(names, cache(self._expression))

    def _expression(self, unknown: Hashable) -> sympy.Expr:
        common = self.numerators[unknown].gcd(self.denominator)
        top, bottom = self.numerators[unknown] / common, self.denominator / common
        last = bottom.coeffs()[-1]  # Made positive, so that it reads 1 - gamma, not gamma - 1.
        scale = math.lcm(*(int((c / last).q) for c in top.coeffs() + bottom.coeffs())) / last
        return self._sum(top * scale) / self._sum(bottom * scale)

    def _sum(self, polynomial: fmpq_mpoly) -> sympy.Expr:
        terms = {tuple(map(int, powers)): int(c) for powers, c in polynomial.terms()}
        return sympy.Poly.from_dict(terms, *self.symbols).as_expr()


class _View(Mapping[Hashable, sympy.Expr]):
    def __init__(self, names: Mapping[Hashable, Hashable], read: Callable[[Any], Any]) -> None:
        self._names, self._read = names, read

    def __getitem__(self, name: Hashable) -> sympy.Expr:
        return self._read(self._names[name])

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return repr(dict(self))


def solve_equations(equations: Mapping[Hashable, Equation]) -> SolvedEquations:
    """Eliminate the unknowns in the order given, then substitute back."""
    rows, symbols, one = _rows(equations)
    determinant = _triangulate(rows, one)
    numerators: _Row = {CONSTANT: determinant}
    for unknown, row in reversed(rows.items()):
        known = (_times(entry, numerators[key]) for key, entry in row.items() if key != unknown)
        numerators[unknown] = -sum(known, one * 0) / row[unknown]
    return SolvedEquations(numerators, determinant, symbols)


def _triangulate(rows: dict[Hashable, _Row], one: fmpq_mpoly) -> fmpq_mpoly:
    """Bareiss's method, in place: every division is exact, and the last pivot is the determinant.

    A row without the unknown would only be rescaled, so that waits until the row is next used.
    Bellman equations need no exchange of rows: a zero pivot means that they are singular.
    """
    divisors, pivot, growing = dict.fromkeys(rows, one), one, 0
    for unknown in rows:
        row = rows[unknown]
        if unknown not in row:
            raise Singular
        divisor = divisors.pop(unknown)
        if divisor != pivot:
            row = {key: _times(entry, pivot) / divisor for key, entry in row.items()}
        pivot = row[unknown]
        growing += bool(growing or len(pivot) > 1)
        limits.foresee_terms(len(pivot), growing, len(divisors), len(rows))
        for other in divisors:
            if unknown in rows[other]:
                rows[other] = _eliminate(rows[other], row, unknown, divisors[other])
                divisors[other] = pivot
    return pivot


def _eliminate(row: _Row, pivot_row: _Row, unknown: Hashable, divisor: fmpq_mpoly) -> _Row:
    zero, pivot, factor = divisor * 0, pivot_row[unknown], row[unknown]
    crossed = {
        key: _times(pivot, row.get(key, zero)) - _times(factor, pivot_row.get(key, zero))
        for key in row | pivot_row
        if key != unknown
    }
    return {key: entry / divisor for key, entry in crossed.items() if entry}


def _times(a: fmpq_mpoly, b: fmpq_mpoly) -> fmpq_mpoly:
    limits.check_terms(max(len(a), len(b)))
    return a * b


def _rows(
    equations: Mapping[Hashable, Equation],
) -> tuple[dict[Hashable, _Row], tuple[sympy.Expr, ...], fmpq_mpoly]:
    """Clear denominators. Anything like exp(x) or sqrt(2) counts as one more symbol."""
    moved = {
        x: {**equation, x: equation.get(x, 0) - sympy.S.One} for x, equation in equations.items()
    }
    entries = list(dict.fromkeys(entry for row in moved.values() for entry in row.values()))
    field, fractions = sympy.sfield([*entries, sympy.Dummy()], domain=sympy.QQ)
    context = fmpq_mpoly_ctx.get(("x", field.ngens))

    def convert(polynomial: Any) -> fmpq_mpoly:
        terms = polynomial.items()
        return context.from_dict({m: fmpq(int(c.numerator), int(c.denominator)) for m, c in terms})

    parts = {
        e: (convert(f.numer), convert(f.denom)) for e, f in zip(entries, fractions, strict=False)
    }
    rows = {}
    for unknown, row in moved.items():
        scale = reduce(lambda a, b: a * b / a.gcd(b), (parts[entry][1] for entry in row.values()))
        rows[unknown] = {
            k: parts[e][0] * scale / parts[e][1] for k, e in row.items() if parts[e][0]
        }
    return rows, field.symbols, context.constant(1)
