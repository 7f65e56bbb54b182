"""The recursions for W, its concentration bound, and D.

They are plain loops over arrays, so the same source is interpreted for short runs and compiled
for long ones. Each carries its running values in arrays that it changes in place, so that a long
run can be taken in pieces, between which Ctrl-C is heard.
"""

import math
from typing import Any

import numpy as np

#: An array. numba works out its type.
Array = Any

#: The price of not knowing the step sizes in advance: (sqrt 2 + 1 / sqrt 2) / 2, rounded up.
_UNKNOWN_STEPS = 1.061


def average_noise(cell: Array, alpha: Array, noise: Array, w: Array) -> Array:
    """W after each update. A cell is one pair of one table."""
    averaged = np.empty(len(cell))
    for t in range(len(cell)):
        w[cell[t]] = (1 - alpha[t]) * w[cell[t]] + alpha[t] * noise[t]
        averaged[t] = w[cell[t]]
    return averaged


def noise_radius(cell: Array, alpha: Array, running: Array, log_odds: float) -> Array:
    """What |W| stays within after each update, for noise in an interval of length 1.

    It holds for all of a cell's updates at once, except with probability `2 exp(-log_odds)`, for
    any step sizes that are chosen before the outcome is seen. W is a martingale M times the
    product of the factors `1 - alpha`. That probability is shared out over the stretches between
    step sizes of 1, which erase the past, and within each over the doublings of M's variance.
    """
    radius = np.empty(len(cell))
    for t in range(len(cell)):
        c, a = cell[t], alpha[t]
        # The sum of W's squared weights, and M's variance over the start of its doubling.
        squares, growth = running[c, 0], running[c, 1]
        stretch, doubling, log_share = running[c, 2], running[c, 3], running[c, 4]
        kept = (1 - a) ** 2 * squares
        if kept == 0:
            stretch, doubling, growth = stretch + 1, 0.0, 2.0
        else:
            growth *= 1 + a * a / kept
        if growth >= 2:
            doublings = np.floor(math.log2(growth))
            doubling, growth = doubling + doublings, growth / 2**doublings
            log_share = math.log(stretch * (stretch + 1) * doubling * (doubling + 1))
        squares = kept + a * a
        radius[t] = _UNKNOWN_STEPS * math.sqrt(squares * (log_odds + log_share) / 2)
        running[c, 0], running[c, 1] = squares, growth
        running[c, 2], running[c, 3], running[c, 4] = stretch, doubling, log_share
    return radius


def inherit_error(
    updates: Any,
    w: Array,
    added: Array,
    d: Array,
    bound: Array,
    q: Array,
    gap: Array,
    algorithm: str,
    gamma: float,
) -> Array:
    """D + |W| after each update.

    `w` and `added` give each update's W, and what drift and rounding add to its D. `d`, `bound`
    and the learner's values `q` are shaped (tables, states, actions). `gap` is how far each action
    is below the best at the fixed point, and infinite where it is unavailable.
    """
    sarsa, expected = algorithm == "sarsa", algorithm == "expected-sarsa"
    double = algorithm == "double-q"
    bounds = np.empty(len(w))
    for t in range(len(w)):
        k, s, a, after = (
            updates.table[t],
            updates.state[t],
            updates.action[t],
            updates.next_state[t],
        )
        inherited = 0.0
        if updates.terminated[t]:
            pass
        elif sarsa and updates.next_explored[t]:
            inherited = bound[0, after, updates.next_action[t]]
        elif double:
            # This table selects, by any tie rule, and the other evaluates.
            top = -np.inf
            for b in range(gap.shape[1]):
                top = max(top, q[k, after, b])
            for b in range(gap.shape[1]):
                if q[k, after, b] == top and gap[after, b] < np.inf:
                    inherited = max(inherited, bound[1 - k, after, b] + gap[after, b])
        else:
            # An action can move the maximum only by as much as its error exceeds its gap.
            total, count = 0.0, 0
            for b in range(gap.shape[1]):
                if gap[after, b] < np.inf:
                    inherited = max(inherited, bound[0, after, b] - gap[after, b])
                    total, count = total + bound[0, after, b], count + 1
            if expected:
                epsilon = updates.next_epsilon[t]
                inherited = (1 - epsilon) * inherited + epsilon * total / count
        alpha = updates.alpha[t]
        d[k, s, a] = (1 - alpha) * d[k, s, a] + alpha * gamma * inherited + added[t]
        bounds[t] = bound[k, s, a] = d[k, s, a] + abs(w[t])
        q[k, s, a] = updates.q[t]
    return bounds
