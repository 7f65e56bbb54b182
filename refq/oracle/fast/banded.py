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

#: How far a step may lower the state's number, and how far it may raise it.
Band = tuple[int, int]


def of_model(summary: RowSummary) -> Band | None:
    """The band that holds every policy, if it is narrow."""
    equation, rows = summary.equation, summary.rows
    ends = rows.offsets[:: equation.n_actions].copy()
    return find(ends, None, rows.column, _MAX_COST * equation.n_outcomes / equation.n_states)


def find(offsets: Array, weight: Array | None, column: Array, max_cost: float) -> Band | None:
    """The band of these rows, unless solving it takes more than `max_cost` products a row."""
    below, above = compiled.run(_reach, len(column), offsets, weight, column, max_cost)
    return (below, above) if (below + 1) * (above + 1) <= max_cost else None


def evaluate(offsets: Array, weight: Array, column: Array, constant: Array, band: Band) -> Array:
    """Solve `v = constant + weights @ v`, where each row's weights sum to less than 1."""
    (below, above), v = band, np.empty(len(constant))
    upper = np.empty((len(v), above))
    compiled.run(_eliminate, len(column), offsets, weight, column, constant, below, upper, v)
    return v


def solve(summary: RowSummary, target: float, band: Band) -> Array | None:
    """Policy iteration, or None once it proves slow. No episode may end."""
    n, rows = summary.equation.n_states, summary.rows
    sweeper, stopping = Sweeper(rows, summary.longest), Stopping(target)
    v, new, changes = summary.best_reward.copy(), np.empty(n), n + 1
    for _ in range(_MAX_POLICIES):
        before = sweeper.action.copy()
        least, greatest = sweeper.improve(v, new, range(n))
        last, changes = changes, int(np.count_nonzero(sweeper.action != before))
        if not changes or stopping.reached(max(greatest, -least), new):
            return new
        # Changes that do not dwindle come from a far reward, which sweeps in place carry faster.
        if changes >= last:
            break
        v = evaluate(*sweeper.chosen, band)
    return None


def _reach(ends, weight, column, max_cost):  # type: ignore[no-untyped-def]
    """The band, or the first that costs too much. Given weights, entries of 0 do not count."""
    below = above = 0
    for s in range(len(ends) - 1):
        lowest = highest = np.uint32(s)
        for k in range(ends[s], ends[s + 1]):
            if weight is None or weight[k] != 0:
                lowest, highest = min(lowest, column[k]), max(highest, column[k])
        below, above = max(below, s - int(lowest)), max(above, int(highest) - s)
        if (below + 1) * (above + 1) > max_cost:
            break
    return below, above


def _eliminate(offsets, weight, column, constant, below, upper, v):  # type: ignore[no-untyped-def]
    """Gaussian elimination. The diagonal dominates, so no row is swapped.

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
