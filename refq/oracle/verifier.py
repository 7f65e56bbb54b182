"""Proofs that candidate values are right. Nothing here trusts the method that found them.

The advantage of an action is its value under the candidate, less the candidate's own value:

    d(s, a) = sum of p (r + gamma v(s') - v(s)),

and the residual of a state is its largest advantage. At the solution every residual is 0.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from refq.model.fields import DenseRewards
from refq.model.validation import STORED_ERROR
from refq.oracle import compiled
from refq.oracle.bellman import Array, BellmanEquation, Mask

EPS = 2.0**-52
#: The relative error of one term of a sum. Its probability, its reward and a policy's weight each
#: stand for an exact number; the discount and the arithmetic add fewer than 16 roundings.
TERM_ERROR = 3 * STORED_ERROR + 8 * EPS
#: Products below the normal floats lose less than this, even when multiplied by `LARGEST`.
UNDERFLOW = 1e-200
#: No sum of values below this can overflow.
LARGEST = 1e100
#: Covers the few roundings in working out a bound itself.
ROUND_UP = 1 + 16 * EPS


class Backup(NamedTuple):
    """One backup in floats, and how far it can be from the same backup in the exact numbers."""

    q: Array
    v: Array
    #: No entry of q or v is further than this from the exact backup.
    rounding: float
    #: Each state's exact residual lies between these.
    low: Array
    high: Array


def backup(equation: BellmanEquation, v: Array) -> Backup:
    """Back up candidate values, with bounds on the rounding. Unavailable actions get NaN."""
    n = equation.n_states
    q, out = np.empty((n, equation.n_actions)), np.empty((3, n))
    gammas = float(equation.gamma), float(1 - equation.gamma)
    arguments = (*compiled.outcome_arrays(equation), *gammas, v, q, out)
    if equation.is_small:
        rounding = _back_up(0, n, *arguments)
    else:
        rounding = max(compiled.in_parts(_back_up, 0, n, equation.n_outcomes, *arguments))
    in_range = np.abs(v).max() < LARGEST
    return Backup(q, out[0], float(rounding) if in_range else math.inf, out[1], out[2])


def _back_up(  # type: ignore[no-untyped-def]
    first, last, offsets, probability, next_state, reward, terminated, gamma, leak, v, q, out
):
    n_actions, rounding = q.shape[1], 0.0
    for s in range(first, last):
        here, best, low, high = v[s], -math.inf, -math.inf, -math.inf
        for a in range(n_actions):
            start, end = offsets[s * n_actions + a], offsets[s * n_actions + a + 1]
            if start == end:
                q[s, a] = math.nan
                continue
            advantage, size = 0.0, 2 * abs(leak * here)
            for k in range(start, end):
                # Taking differences first keeps the rounding small when the values are large.
                change = gamma * (v[next_state[k]] - here) - leak * here
                change = -here if terminated[k] else change
                advantage += probability[k] * (reward[k] + change)
                size += probability[k] * (abs(reward[k]) + abs(change))
            slack = (TERM_ERROR + 2 * EPS * (end - start)) * size + UNDERFLOW
            q[s, a] = value = here + advantage
            rounding = max(rounding, slack + EPS * abs(value))
            best = max(best, value)
            low, high = max(low, advantage - slack), max(high, advantage + slack)
        if best == -math.inf:
            best = low = high = 0.0
        out[0, s], out[1, s], out[2, s] = best, low, high
    return rounding


def dense_backup(equation: BellmanEquation, rewards: DenseRewards, v: Array) -> Backup:
    """`backup`, where the probabilities are a full matrix and no episode ends.

    Probabilities sum to 1, so for any level c the advantage is
    r + gamma P (v - c) - (v(s) - c) - (1 - gamma) c. The bound holds for sums in any order.
    """
    n, offered, leak = equation.n_states, equation.available, float(1 - equation.gamma)
    level = (v.max() + v.min()) / 2
    centred, state = v - level, np.nonzero(offered)[0]
    ahead = equation.probability.reshape(-1, n) @ centred
    advantage, slack = np.full((2, *offered.shape), np.nan)
    advantage[offered] = rewards.mean + equation.discount * ahead - centred[state] - leak * level
    size = rewards.largest_magnitude + 2 * np.abs(centred).max() + abs(leak * level)
    slack[offered] = (TERM_ERROR + 2 * EPS * n) * size + UNDERFLOW
    q = v[:, None] + advantage
    rounding = float((slack + EPS * np.abs(q))[offered].max())
    in_range = np.abs(v).max() < LARGEST and rounding < LARGEST
    best, low, high = (equation.best(x) for x in (q, advantage - slack, advantage + slack))
    return Backup(q, best, rounding if in_range else math.inf, low, high)


def discounted_bound(equation: BellmanEquation, step: Backup) -> float:
    """A bound on the error of `step.q` and `step.v`, for gamma below 1.

    A backup is a contraction, so a candidate is within residual / (1 - gamma) of the solution.
    """
    residual = float(max(step.high.max(), -step.low.min()))
    leak = float(1 - equation.gamma)
    if leak < 1 / LARGEST or step.rounding > LARGEST:
        return math.inf
    return (float(equation.gamma) * residual / leak + step.rounding) * ROUND_UP


def encloses(equation: BellmanEquation, lower: Array, upper: Array) -> bool:
    """Whether the values provably lie between these two, for gamma 1.

    If every advantage under `upper` is negative, no policy earns more than `upper`, and every
    policy that goes on for ever loses without bound. If each state has a positive advantage under
    `lower`, the policy that takes it cannot be such a one, and so earns at least `lower`.
    """
    below, above = backup(equation, lower), backup(equation, upper)
    strict = (below.low > 0) & (above.high < 0)
    return max(below.rounding, above.rounding) < LARGEST and bool(strict[equation.live].all())


def exact_backup(equation: BellmanEquation, terms: list[Array]) -> list[Array]:
    """The action values that follow from exact values, as terms to be compared one after another.

    Below gamma 1 the one term is v. At gamma 1, the terms g, h and w stand for the discounted
    values `(1 + x) (g / x + h + w x)` as `x = (1 - gamma) / gamma` falls to 0, and the results are
    the coefficients of 1 / x, 1 and x.
    """
    if equation.gamma < 1:
        return [equation.backup(terms[0])]
    g, h, w = terms
    return [equation.expect(g), equation.backup(h), equation.expect(w)]


def exact_ties(
    equation: BellmanEquation, terms: list[Array], backed_up: list[Array]
) -> list[Mask] | None:
    """The actions that tie with the values up to each term, or None unless every residual is 0.

    At gamma 1 the residual is then of order x^2, and dividing by 1 - gamma leaves an error of
    order x. So the limit of the values is h where g is 0, and is infinite with g's sign elsewhere.
    """
    if equation.gamma == 1:
        g, h, w = terms
        terms = [g, g + h, h + w]
    ties, tied = [], equation.available
    for v, q in zip(terms, backed_up, strict=True):
        if any(q[s, a] > v[s] for s, a in np.argwhere(tied)):
            return None
        tied = tied & (q == v[:, None])
        ties.append(tied)
    return ties if tied.any(axis=1)[equation.live].all() else None
