"""Solves sparse linear equations with sympy coefficients, in flint's far faster polynomials."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import reduce
from typing import Any

import sympy
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from refq.oracle.symbolic import limits

#: `unknown = sum(coefficient * other) + constant`, as {other: coefficient, CONSTANT: constant}.
Equation = Mapping[Hashable, sympy.Expr]
CONSTANT = None
#: `0 = sum(coefficient * unknown) + constant`, with no zero coefficient and no common factor.
_Row = dict[Hashable, fmpq_mpoly]


class Singular(Exception):
    """The equations do not determine the unknowns."""


class Solved:
    """The unknowns' values. Making a sympy expression is slow, so it waits until one is read."""

    def __init__(self, rows: Mapping[Hashable, _Row], symbols: tuple[sympy.Expr, ...]) -> None:
        self._rows, self._symbols = rows, symbols

    def view(self, names: Mapping[Hashable, Hashable]) -> Mapping[Hashable, sympy.Expr]:
        """The values of some unknowns, under other names."""
        return _View(names, self._expression)

    def _expression(self, unknown: Hashable) -> sympy.Expr:
        row = self._rows[unknown]
        if CONSTANT not in row:
            return sympy.S.Zero
        scale = sympy.ilcm(*(int(c.q) for entry in row.values() for c in entry.coeffs()))
        if row[unknown].coeffs()[-1] < 0:  # So that it reads 1 - gamma, not gamma - 1.
            scale = -scale
        return self._sum(row[CONSTANT] * -scale) / self._sum(row[unknown] * scale)

    def _sum(self, polynomial: fmpq_mpoly) -> sympy.Expr:
        terms = {tuple(map(int, powers)): int(c) for powers, c in polynomial.terms()}
        return sympy.Poly.from_dict(terms, *self._symbols).as_expr()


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


def solve_equations(equations: Mapping[Hashable, Equation]) -> Solved:
    """Gaussian elimination in the order given. Bellman equations need no exchange of rows."""
    rows, symbols = _rows(equations)
    pending = dict(rows)
    for unknown, pivot in rows.items():
        del pending[unknown]
        if unknown not in pivot:
            raise Singular
        for row in pending.values():
            if unknown in row:
                _eliminate(row, pivot, unknown)
    for unknown, row in reversed(rows.items()):
        for other in [other for other in row if other not in (unknown, CONSTANT)]:
            _eliminate(row, rows[other], other)
    return Solved(rows, symbols)


def _eliminate(row: _Row, pivot: _Row, unknown: Hashable) -> None:
    shared = row[unknown].gcd(pivot[unknown])
    mine, theirs = pivot[unknown] / shared, row[unknown] / shared
    combined = {key: mine * row.get(key, 0) - theirs * pivot.get(key, 0) for key in row | pivot}
    limits.check_terms(max(map(len, combined.values())))
    row.clear()
    row.update(_reduced(combined))


def _reduced(row: _Row) -> _Row:
    entries = sorted(filter(None, row.values()), key=len)
    if not entries:
        return {}
    common = reduce(fmpq_mpoly.gcd, entries, entries[0] * 0) * entries[0].leading_coefficient()
    return {key: entry / common for key, entry in row.items() if entry}


def _rows(
    equations: Mapping[Hashable, Equation],
) -> tuple[dict[Hashable, _Row], tuple[sympy.Expr, ...]]:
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
        rows[unknown] = _reduced({k: parts[e][0] * scale / parts[e][1] for k, e in row.items()})
    return rows, field.symbols
