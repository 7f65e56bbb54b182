"""Values in exact rationals, by policy iteration that ends only when the verifier agrees."""

from __future__ import annotations

import math
from dataclasses import replace
from fractions import Fraction
from numbers import Rational
from typing import Any

import numpy as np

from refq.oracle import discounted, verifier
from refq.oracle.bellman import Array, BellmanEquation, Mask
from refq.oracle.budget import Budget
from refq.oracle.graphs import Graph
from refq.oracle.policy_evaluation import exact_terms


def solve(equation: BellmanEquation, budget: Budget) -> tuple[list[Array], list[Array], list[Mask]]:
    """The terms of v and of q (see the verifier), and the actions that tie up to each term.

    At gamma 1, each change of action raises the discounted values for every gamma near 1, so no
    policy comes up twice (Veinott's method).
    """
    policy = _first_policy(equation)
    while True:
        terms = exact_terms(equation, policy, budget)
        for term in terms:
            budget.spend(equation.n_outcomes, *term)
        backed_up = verifier.exact_backup(equation, terms)
        if (ties := verifier.exact_ties(equation, terms, backed_up)) is not None:
            return terms, backed_up, ties
        ranks = np.stack(backed_up, axis=2).tolist()
        for s in np.flatnonzero(equation.live):
            # Of equal actions `max` takes the first, so the present one stays unless it is beaten.
            actions = [policy[s], *np.flatnonzero(equation.available[s])]
            policy[s] = max(actions, key=ranks[s].__getitem__)


def _first_policy(equation: BellmanEquation) -> Array:
    """A guess from floats, which usually leaves one exact evaluation to do."""
    if equation.n_actions == 1:
        return np.zeros(equation.n_states, int)
    rough = replace(
        equation,
        probability=equation.probability.astype(float),
        reward=equation.reward.astype(float),
        gamma=min(equation.gamma, Fraction(999_999, 10**6)),
    )
    # Rewards too large for floats leave NaN here, which must still give an available action.
    return rough.greedy(np.nan_to_num(discounted.search(rough, math.inf, polish=True)[1].q))


def bias_optimal(equation: BellmanEquation, ties: list[Mask]) -> Mask:
    """At gamma 1, actions from which every policy attains both the gain and the bias."""
    graph = Graph(equation)
    # A loop of actions that tie in g and h is lossless exactly when they tie in w too.
    return graph.attaining(ties[1], graph.end_components(ties[2])[0])


def optimal_actions(equation: BellmanEquation, terms: list[Array], ties: list[Mask]) -> Mask:
    """Actions from which every policy attains the values."""
    if equation.gamma < 1:
        return ties[0]
    gain, optimal = terms[0], bias_optimal(equation, ties)
    if (gain > 0).any():
        return optimal  # Endless gains and losses may cancel, so their rates matter.
    return optimal | (equation.available & (gain < 0)[:, None])


def limit(terms: list[Array]) -> Array:
    """The values that these terms stand for."""
    if len(terms) == 1:
        return terms[0]
    return np.where(terms[0] == 0, terms[1], np.where(terms[0] > 0, math.inf, -math.inf))


class _Reduced:
    """Lets `Fraction` take a ratio as it is. Reducing it again would cost more than solving."""

    def __init__(self, number: Any) -> None:
        self.numerator, self.denominator = int(number.numerator), int(number.denominator)


Rational.register(_Reduced)


def fractions(numbers: Array) -> Array:
    """flint's rationals as Python's. Infinities stay floats."""
    exact: Any = _Reduced
    each = (x if isinstance(x, float) else Fraction(exact(x)) for x in numbers.flat)
    return np.fromiter(each, object).reshape(numbers.shape)
