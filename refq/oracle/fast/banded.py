"""Policy iteration where every step leads to a nearby number, as in a queue or an inventory.

A policy's equations then form a narrow band, which costs a few sweeps at most to solve.
"""

from __future__ import annotations

import numpy as np

from refq.oracle import compiled
from refq.oracle.bellman import Array
from refq.oracle.fast.stopping import Stopping
from refq.oracle.fast.sweeps import RowSummary, Sweeper

#: A band is narrow if solving it takes at most this many products for each outcome of the model.
_MAX_COST = 6
_MAX_POLICIES = 30


def solve(summary: RowSummary, target: float) -> Array | None:
    """None if there is no narrow band, or once the policies prove slow. No episode may end."""
    equation, rows = summary.equation, summary.rows
    n, ends = equation.n_states, rows.offsets[:: equation.n_actions].copy()
    most = _MAX_COST * equation.n_outcomes / n
    below, above = compiled.run(_reach, equation.n_outcomes, ends, rows.column, most)
    if (below + 1) * (above + 1) > most:
        return None
    sweeper, stopping = Sweeper(rows, summary.longest), Stopping(target)
    v, new, upper = summary.best_reward.copy(), np.empty(n), np.empty((n, above))
    changes = n + 1
    for _ in range(_MAX_POLICIES):
        before = sweeper.action.copy()
        least, greatest = sweeper.improve(v, new, range(n))
        last, changes = changes, int(np.count_nonzero(sweeper.action != before))
        if not changes or stopping.reached(max(greatest, -least), new):
            return new
        # Changes that do not dwindle come from a far reward, which sweeps in place carry faster.
        if changes >= last:
            break
        compiled.run(_eliminate, equation.n_outcomes, *sweeper.chosen, below, upper, v)
    return None


def _reach(ends, column, most):  # type: ignore[no-untyped-def]
    """How far a step may lower the state's number, and raise it. It stops once that is too far."""
    below = above = 0
    for s in range(len(ends) - 1):
        lowest = highest = np.uint32(s)
        for k in range(ends[s], ends[s + 1]):
            lowest, highest = min(lowest, column[k]), max(highest, column[k])
        below, above = max(below, s - int(lowest)), max(above, int(highest) - s)
        if (below + 1) * (above + 1) > most:
            break
    return below, above


def _eliminate(offsets, weight, column, constant, below, upper, v):  # type: ignore[no-untyped-def]
    """Solve v = constant + weights @ v. Below gamma 1 the diagonal dominates, so no row is swapped.

    Each state's value is written in terms of later ones, with the factors in `upper`.
    """
    n, above = upper.shape
    row = np.empty(below + 1 + above)
    for s in range(n):
        for j in range(len(row)):
            row[j] = 0.0
        for k in range(offsets[s], offsets[s + 1]):
            if weight[k] != 0:  # Padding may name any column.
                row[column[k] - s + below] += weight[k]
        total = constant[s]
        for i in range(max(below - s, 0), below):
            factor = row[i]
            if factor != 0:
                total += factor * v[s - below + i]
                for j in range(above):
                    row[np.uint64(i + 1 + j)] += factor * upper[s - below + i, j]
        scale = 1 / (1 - row[below])
        v[s] = scale * total
        for j in range(above):
            upper[s, j] = scale * row[below + 1 + j]
    for s in range(n - 1, -1, -1):
        total = v[s]
        for j in range(min(above, n - 1 - s)):
            total += upper[s, j] * v[s + 1 + j]
        v[s] = total
