"""Gain and bias in floats, for models in which every nearly optimal policy returns to one state.

For any h, the optimal gain g lies between the least and the greatest residual T h - h (Odoni's
bounds). Given g, the bias less its value at that reference state is the best total of r - g up to
the next visit there, which is a shortest-path problem. The constant that remains makes the bias
average 0 in the long run, so it is a gain too: that of the rewards -h, over the optimal actions.
"""

from __future__ import annotations

import math
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from refq.oracle import discounted, undiscounted, verifier
from refq.oracle.bellman import Array, BellmanEquation, Mask
from refq.oracle.graphs import Graph
from refq.oracle.results import Answer, UnprovenError, near_ties
from refq.oracle.verifier import EPS, LARGEST, ROUND_UP, TERM_ERROR

#: Each correction to h solves a discounted problem, and gains the digits by which the chain mixes
#: faster than this discount forgets.
_DISCOUNT = 1 - Fraction(1, 10**7)
_MAX_CORRECTIONS = 12
#: Steps of the chain that are taken to find a state that it visits often.
_STEPS = 200


def solve(equation: BellmanEquation, tolerance: float) -> Answer:
    """The gain and the bias, stacked as `v`. No episode may end, and gamma is 1."""
    low, high, h = _gain_bounds(equation)
    if not high - low <= 2 * tolerance:
        raise UnprovenError("the gain differs between states, or floats cannot resolve it")
    reference = _recurrent_state(equation, equation.greedy(equation.backup(h)))
    h, returns = h - h[reference], equation.next_state == reference
    # Subtracting the gain must not hide how far a stored reward is from its exact number.
    slack = TERM_ERROR * (np.abs(equation.reward).max() + max(high, -low))
    extremes = (
        replace(equation, reward=equation.reward - gain, terminated=returns)
        for gain in (high + slack, low - slack)
    )
    try:
        times = partial(_longest_time, equation, reference)
        error = undiscounted.shortest_path_error(h, times, *extremes)
    except UnprovenError:
        raise UnprovenError("nearly optimal policies do not all return to one state") from None
    step = verifier.backup(equation, h)
    optimal = near_ties(step.v, step.q, error + step.rounding)
    # The truly optimal actions are among these, so the constant lies between the two extremes.
    tied = equation.restricted(optimal)
    collected = h[tied.pair // tied.n_actions]
    largest, least = (_gain_bounds(replace(tied, reward=sign * collected))[1] for sign in (1, -1))
    mean, mean_error = _middle(np.array(-least), np.array(largest))
    gain, gain_error = _middle(np.full(len(h), low), np.full(len(h), high))
    bias = h - mean
    bound = max(gain_error, 2 * error + mean_error + EPS * np.abs(bias).max()) * ROUND_UP
    return Answer(np.stack([gain, bias]), np.empty(0), bound, optimal)


def _longest_time(equation: BellmanEquation, reference: int, allowed: Mask) -> Array:
    """The most steps that these actions can take to enter the reference state, on average.

    If a step from there costs 1, each step elsewhere is worth the share of time spent there. That
    problem converges as fast as the chain mixes, however long the way back.
    """
    timed = equation.restricted(allowed)
    cost = timed.pair // timed.n_actions == reference
    gain, _, h = _gain_bounds(replace(timed, reward=-cost.astype(float)))
    h = h - h[reference]
    h[reference] = 1
    return h / -gain if gain < 0 else np.full(len(h), math.inf)


def _middle(lower: Array, upper: Array) -> tuple[Array, float]:
    """The midpoints, and a bound on their distance from anything between the two."""
    rounding = 2 * EPS * (np.abs(lower) + np.abs(upper))
    return (lower + upper) / 2, float(((upper - lower) / 2 + rounding).max())


def _gain_bounds(equation: BellmanEquation) -> tuple[float, float, Array]:
    """Proven bounds on every state's optimal gain, and the relative values that gave them."""
    h, gain, state = np.zeros(equation.n_states), 0.0, equation.pair // equation.n_actions
    low, high, best = -math.inf, math.inf, h
    for _ in range(_MAX_CORRECTIONS):
        # Shaping the rewards by h leaves the optimal policies alone, and only h's error to find.
        shaped = equation.reward + (h[equation.next_state] - h[state]) - gain
        size = float(np.abs(shaped).max())
        rounding = 16 * EPS * (size + np.abs(h).max())
        target = max(float(1 - _DISCOUNT) * min(high - low, size), rounding)
        correction, _ = discounted.search(replace(equation, reward=shaped, gamma=_DISCOUNT), target)
        level = float(np.median(correction))
        h, gain = h + (correction - level), gain + float(1 - _DISCOUNT) * level
        step = verifier.backup(equation, h)
        if not (step.rounding < LARGEST and step.high.max() - step.low.min() < (high - low) / 2):
            break
        low, high, best = float(step.low.min()), float(step.high.max()), h
        if target == rounding:
            break
    return low, high, best


def _recurrent_state(equation: BellmanEquation, policy: Array) -> int:
    """A state that this policy visits often. A poor choice only widens the proven bound."""
    chosen = equation.available & (np.arange(equation.n_actions) == policy[:, None])
    chain = equation.restricted(chosen)
    state = chain.pair // chain.n_actions
    mass = Graph(chain).end_components(chosen)[0].any(axis=1).astype(float)
    for _ in range(_STEPS):
        # Staying put half of the time stops a periodic chain from oscillating.
        mass = (
            mass + np.bincount(chain.next_state, chain.probability * mass[state], len(mass))
        ) / 2
    return int(mass.argmax())
