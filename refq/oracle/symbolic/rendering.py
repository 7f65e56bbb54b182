"""Polynomials as text, sympy expressions and LaTeX. sympy is imported only when it is asked for."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING

from flint import fmpq_poly, fmpz_poly

from refq.oracle.symbolic.roots import Root, roots_between

if TYPE_CHECKING:
    import sympy

#: A notebook shows this many rows, and formulas of this many characters.
SHOWN_ROWS = 24
SHOWN_LENGTH = 400


def lowest_terms(numerator: fmpq_poly, denominator: fmpq_poly) -> tuple[fmpz_poly, fmpz_poly]:
    """With integer coefficients, no common factor, and a denominator that is positive at 0."""
    top, bottom = numerator.numer() * denominator.denom(), denominator.numer() * numerator.denom()
    common = top.gcd(bottom)
    if common[0] * bottom[0] < 0:
        common = -common
    return top // common, bottom // common


def polynomial_text(polynomial: fmpz_poly, name: str) -> str:
    """Highest power first, as in `10*gamma**3 - gamma + 1`."""
    terms = [
        f"{coefficient}*{name}**{power}" if power > 1 else f"{coefficient}" + f"*{name}" * power
        for power, coefficient in enumerate(map(int, polynomial.coeffs()))
        if coefficient
    ]
    text = " " + " + ".join(reversed(terms)).replace("+ -", "- ")
    return text.replace(" 1*", " ").replace(" -1*", " -").strip() or "0"


def ratio_text(numerator: fmpq_poly, denominator: fmpq_poly, name: str) -> str:
    top, bottom = (polynomial_text(p, name) for p in lowest_terms(numerator, denominator))
    if bottom == "1":
        return top
    return "/".join(f"({text})" if " " in text else text for text in (top, bottom))


def polynomial_expression(polynomial: fmpz_poly, symbol: sympy.Symbol) -> sympy.Expr:
    import sympy

    return sympy.Add(*(int(c) * symbol**power for power, c in enumerate(polynomial.coeffs()) if c))


def ratio_expression(
    numerator: fmpq_poly, denominator: fmpq_poly, symbol: sympy.Symbol
) -> sympy.Expr:
    top, bottom = (polynomial_expression(p, symbol) for p in lowest_terms(numerator, denominator))
    return top / bottom


def root_expression(root: Root) -> sympy.Expr:
    """A rational, a square root or a `CRootOf`."""
    import sympy

    index = len(list(roots_between(fmpq_poly(root.polynomial), None, root)))
    polynomial = polynomial_expression(root.polynomial, sympy.Symbol("x"))
    return sympy.CRootOf(polynomial, index, radicals=root.polynomial.degree() == 2)


def label_latex(label: Hashable) -> str:
    """A user's label as plain text. Characters that mean something to LaTeX or HTML are dropped."""
    return r"\text{" + re.sub(r"[\\{}$&#^_%~<>`]", " ", str(label)) + "}"


def labels_latex(labels: Sequence[Hashable]) -> str:
    return label_latex(", ".join(map(str, labels)))


def formula_latex(expression: sympy.Expr) -> str:
    import sympy

    if len(expression.atoms(sympy.Pow, sympy.Mul)) <= SHOWN_LENGTH // 4:
        text: str = sympy.latex(expression)
        if len(text) <= SHOWN_LENGTH:
            return text
    return r"\text{(too long to show)}"


def array_latex(header: Sequence[str], rows: Iterable[Sequence[str]], total: int) -> str:
    """A table of the first of `total` rows."""
    lines = [" & ".join(row) for _, row in zip(range(SHOWN_ROWS), rows, strict=False)]
    if total > SHOWN_ROWS:
        lines.append(rf"\text{{and {total - SHOWN_ROWS} more}}")
    body = r" \\ ".join(lines)
    columns = "l" * len(header)
    return rf"\begin{{array}}{{{columns}}} {' & '.join(header)} \\ \hline {body} \end{{array}}"
