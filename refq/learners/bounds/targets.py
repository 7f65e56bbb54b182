"""The targets that a learner would see if its table were already the fixed point."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from refq.learners.bounds.history import Updates
from refq.model.mdp import MDP

Floats = NDArray[np.float64]


class FixedPointTable(NamedTuple):
    """The table that the learner should reach, and what its rows are worth."""

    #: Shaped (states, actions), with 0 where an action is unavailable.
    q: Floats
    #: Each row's largest, mean and smallest value, over the available actions.
    best: Floats
    mean: Floats
    worst: Floats
    #: Each row's value under the epsilon-greedy policy.
    v: Floats


def fixed_point(mdp: MDP, q: Floats, epsilon: float) -> FixedPointTable:
    """Summarise each row of the oracle's table. A terminal state is worth 0."""
    available = mdp.available
    live = available.any(axis=1)
    q = np.where(available, q, 0).astype(float)
    best = np.where(live, q.max(axis=1, where=available, initial=-np.inf), 0)
    worst = np.where(live, q.min(axis=1, where=available, initial=np.inf), 0)
    mean = q.sum(axis=1) / np.maximum(available.sum(axis=1), 1)
    return FixedPointTable(q, best, mean, worst, (1 - epsilon) * best + epsilon * mean)


def noise_and_drift(
    updates: Updates, point: FixedPointTable, algorithm: str, gamma: float
) -> tuple[Floats, Floats]:
    """Split each ideal target's distance from the fixed point in two.

    The noise has mean zero, whatever came before. The drift is the size of the rest, which is
    there while the run explores at another rate than the fixed point's.
    """
    after = updates.next_state
    discount = np.where(updates.terminated, 0.0, gamma)
    value = point.v[after]
    noise = updates.reward + discount * value - point.q[updates.state, updates.action]
    if algorithm not in ("sarsa", "expected-sarsa"):
        return noise, np.zeros_like(noise)
    best = point.best[after]
    expected = best + updates.next_epsilon * (point.mean[after] - best)
    if algorithm == "sarsa":
        drawn = np.where(updates.next_explored, point.q[after, updates.next_action], best)
        noise += discount * (drawn - expected)
    return noise, discount * np.abs(expected - value)


def noise_widths(mdp: MDP, point: FixedPointTable, algorithm: str, gamma: float) -> Floats:
    """The length of an interval that holds all the noise that the model allows, for each pair."""
    after = mdp.next_state
    discount = np.where(mdp.terminated, 0.0, gamma)
    lowest = highest = mdp.reward + discount * point.v[after]
    if algorithm == "sarsa":
        # The drawn value lies between worst and best, and its mean between mean and best.
        lowest = lowest - discount * (point.best - point.worst)[after]
        highest = highest + discount * (point.best - point.mean)[after]
    first = mdp.offsets[:-1][mdp.available.ravel()]
    widths = np.zeros(mdp.available.shape)
    widths[mdp.available] = np.maximum.reduceat(highest, first) - np.minimum.reduceat(lowest, first)
    return widths
