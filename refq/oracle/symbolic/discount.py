"""The optimal values for every discount in [0, 1) at once.

A policy's values are the power series r + gamma P r + gamma^2 P^2 r + ..., which sums to a
rational function whose denominator divides det(I - gamma P). Given a denominator, the numerators
are the series times it, and that product ends.
"""

import math
from collections.abc import Sequence
from itertools import count

from flint import fmpq, fmpq_poly, fmpz_mat, fmpz_poly

from refq.model import MDP
from refq.oracle.symbolic.choices import Choice, Choices, choices_of, components
from refq.oracle.symbolic.limits import check_formula_size, check_model_size
from refq.oracle.symbolic.partition import Partition
from refq.oracle.symbolic.roots import Root
from refq.oracle.symbolic.sweep import sweep

#: A row of an integer matrix, as {column: entry}.
_Row = dict[int, int]


def over_discount(mdp: MDP) -> Partition:
    """V*, Q* and the optimal actions as exact functions of the discount, for 0 <= gamma < 1."""
    check_model_size(mdp)
    choices = choices_of(mdp)
    check_formula_size(choices)
    ends = Root.rational(fmpq(0)), Root.rational(fmpq(1))
    spans = sweep(choices, fmpq_poly([0, 1]), _evaluate, _myopic_policy(choices), *ends)
    return Partition(mdp, "gamma", list(spans))


def _myopic_policy(choices: Choices) -> list[int]:
    """Best in the first term of the series, then in the second, and so on: optimal near 0.

    Policy iteration would get there too, but with one solve for each step that a reward is away.
    """
    allowed = [dict(row) for row in choices]
    terms = [{a: choice.reward[0] for a, choice in row.items()} for row in allowed]
    for _ in choices:
        best = [max(row.values()) for row in terms]
        for s, row in enumerate(terms):
            allowed[s] = {a: allowed[s][a] for a, term in row.items() if term == best[s]}
        if not any(best) or all(len(row) == 1 for row in allowed):
            break
        terms = [
            {a: sum(p * best[t] for t, p in choice.successors.items()) for a, choice in row.items()}
            for row in allowed
        ]
    return [next(iter(row)) for row in allowed]


def _evaluate(chosen: Sequence[Choice]) -> tuple[list[fmpq_poly], fmpq_poly]:
    # In t = gamma / scale everything is an integer, which saves a gcd at every operation.
    scale = math.lcm(*(int(p.q) for choice in chosen for p in choice.successors.values()))
    unit = math.lcm(*(int(choice.reward.denom()) for choice in chosen))
    rows = [{t: int(p * scale) for t, p in choice.successors.items()} for choice in chosen]
    denominator = _denominator(rows)
    numerators = _numerators(rows, [int(choice.reward[0] * unit) for choice in chosen], denominator)
    common = denominator
    for numerator in numerators:
        common = common.gcd(numerator)
    common *= common[0]  # That is 1 or -1, and D(0) must stay 1 for D to be positive.
    t = fmpq_poly([0, fmpq(1, scale)])
    values = [fmpq_poly(numerator // common)(t) / unit for numerator in numerators]
    return values, fmpq_poly(denominator // common)(t)


def _denominator(rows: Sequence[_Row]) -> fmpz_poly:
    """A common denominator of the values: det(I - t M), less what parallel loops repeat."""
    of_state: dict[int, fmpz_poly] = {}
    for component in components(rows):
        block = fmpz_mat([[rows[s].get(t, 0) for t in component] for s in component])
        determinant = fmpz_poly(block.charpoly().coeffs()[::-1])
        later = _lcm([of_state[t] for s in component for t in rows[s] if t in of_state])
        of_state.update(dict.fromkeys(component, determinant * later))
    return _lcm(list(of_state.values()))


def _lcm(polynomials: Sequence[fmpz_poly]) -> fmpz_poly:
    result = fmpz_poly([1])
    for polynomial in polynomials:
        result *= polynomial // result.gcd(polynomial)
    return result * result[0]


def _numerators(
    rows: Sequence[_Row], rewards: Sequence[int], denominator: fmpz_poly
) -> list[fmpz_poly]:
    """Solve N = D r + t M N one power of t at a time."""
    terms = [[0] * len(rows)]
    for power in count():
        last, weight = terms[-1], int(denominator[power])
        if power > denominator.degree() and not any(last):
            break
        terms.append(
            [
                weight * reward + sum([entry * last[t] for t, entry in row.items()])
                for row, reward in zip(rows, rewards, strict=True)
            ]
        )
    return [fmpz_poly(list(coefficients)) for coefficients in zip(*terms[1:], strict=True)]
