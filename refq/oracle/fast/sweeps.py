"""The two halves of policy iteration on a large equation: improve a policy, and follow it."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from refq.oracle import compiled
from refq.oracle.bellman import Array, BellmanEquation

Change = tuple[float, float]


class SparseRows(NamedTuple):
    """Pair i is worth `constant[i] + scale * sum of weight * v[column]`, over its entries."""

    offsets: Array
    weight: Array
    column: Array
    #: Shaped (states, actions), with -inf where an action is unavailable.
    constant: Array
    scale: float


class RowSummary:
    """An equation as sparse rows, with each state's best expected reward and longest row."""

    def __init__(self, equation: BellmanEquation) -> None:
        self.equation, n = equation, equation.n_states
        offsets, probability, next_state, reward, _ = compiled.outcome_arrays(equation)
        rewards = np.empty((n, equation.n_actions))
        self.best_reward, self.longest = np.empty(n), np.empty(n, np.uint32)
        results = rewards, self.best_reward, self.longest
        compiled.in_parts(
            _summarise, 0, n, equation.n_outcomes, offsets, probability, reward, *results
        )
        #: These rows ignore termination.
        self.rows = SparseRows(offsets, probability, next_state, rewards, equation.discount)

    def copy(self, states: Array, position: Array) -> Sweeper:
        """A sweeper over a compact copy of these states' rows, for values laid out by `position`.

        Each row is solved for its own state, so that staying put costs no sweeps.
        """
        equation, longest = self.equation, self.longest[states]
        ends = equation.offsets[:: equation.n_actions]
        sizes, least = ends[1:][states] - ends[states], 0
        # SparseRows of one length, padded with zeros, avoid branch mispredictions.
        if int(longest.max()) * equation.n_actions <= 2 * sizes.mean():
            least = int(longest.max())
            sizes[:], longest[:] = least * equation.n_actions, least
        size, constant = int(sizes.sum()), np.empty((len(states), equation.n_actions))
        offsets = np.zeros(constant.size + 1, np.uint64)
        offsets[equation.n_actions :: equation.n_actions] = sizes.cumsum()
        rows = SparseRows(offsets, np.empty(size), np.empty(size, np.uint32), constant, 1.0)
        base, terminated = int(position[states[0]]), compiled.outcome_arrays(equation)[4]
        # Reading in the model's own order is several times faster than writing in order.
        layout = np.sort(states), position, base, least
        compiled.in_parts(_copy, 0, len(states), size, *layout, *self.rows, terminated, *rows[:4])
        return Sweeper(rows, longest, base)


class Sweeper:
    """Sweeps over the rows of consecutive states, of which the first is number `base`.

    A sweep reads `v` and writes `new`. If they are one array, new values are used at once
    (Gauss-Seidel); otherwise (Jacobi) it may use threads. It returns the least and greatest change.
    """

    def __init__(self, rows: SparseRows, longest: Array, base: int = 0) -> None:
        self.rows, self.base, self.end = rows, base, base + len(longest)
        offsets = np.zeros(len(longest) + 1, np.uint64)
        np.cumsum(longest, out=offsets[1:])
        size = int(offsets[-1])
        #: The row of each state's chosen action.
        self.chosen = offsets, np.empty(size), np.empty(size, np.uint32), np.empty(len(longest))
        #: Each state's chosen action.
        self.action = np.full(len(longest), -1, np.int32)

    def improve(
        self,
        v: Array,
        new: Array,
        span: range,
        ceiling: Array | None = None,
        bar: Array | None = None,
        drift: float = 0.0,
    ) -> Change:
        """Back up the states in `span`, and choose their best actions. In place, it may descend.

        Each action's `ceiling` becomes its value less the `drift`. Given a `bar` for each state,
        actions whose ceiling is below it are skipped.
        """
        arguments = *self.rows, self.action, ceiling, bar, drift
        return self._sweep(_improve, len(self.rows.weight), v, new, span, *arguments)

    def follow(self, v: Array, new: Array, span: range) -> Change:
        """Back up the states in `span` under their chosen actions."""
        return self._sweep(_follow, len(self.chosen[1]), v, new, span)

    def _sweep(
        self, loop: compiled.Loop, work: int, v: Array, new: Array, span: range, *more: Any
    ) -> Change:
        first, last = span.start - self.base, span.stop - self.base
        arguments = v, v[self.base :], new[self.base :], *self.chosen, *more
        work = work * len(span) // len(self.action)
        if v is new:
            return compiled.run(loop, work, first, last, *arguments)
        least, greatest = zip(*compiled.in_parts(loop, first, last, work, *arguments), strict=True)
        return min(least), max(greatest)


def _summarise(  # type: ignore[no-untyped-def]
    first, last, offsets, probability, reward, rewards, best_reward, longest
):
    n_actions = rewards.shape[1]
    for s in range(first, last):
        best, length = -math.inf, np.uint64(0)
        for a in range(n_actions):
            start, end = offsets[s * n_actions + a], offsets[s * n_actions + a + 1]
            total = 0.0 if start < end else -math.inf
            for k in range(start, end):
                total += probability[k] * reward[k]
            rewards[s, a] = total
            best, length = max(best, total), max(length, end - start)
        if length == 0:  # A terminal state acts as if it had one empty action.
            rewards[s, 0] = best = 0.0
        best_reward[s], longest[s] = best, length


def _copy(  # type: ignore[no-untyped-def]
    first, last, states, position, base, least, offsets, probability, next_state, rewards, gamma,
    terminated, new_offsets, weight, column, constant,
):  # fmt: skip
    n_actions, one = rewards.shape[1], np.uint64(1)
    for s in states[first:last]:
        i = position[s] - base
        j = new_offsets[i * n_actions]
        for a in range(n_actions):
            start, end = offsets[s * n_actions + a], offsets[s * n_actions + a + 1]
            stay = 0.0
            for k in range(start, end):
                stay += gamma * probability[k] * (next_state[k] == s) * (not terminated[k])
            solved = stay < 1 - 1e-9
            scale = 1 / (1 - stay * solved)
            constant[i, a] = scale * rewards[s, a]
            for k in range(start, end):
                counts = not (terminated[k] | (solved & (next_state[k] == s)))
                weight[j] = scale * gamma * probability[k] * counts
                column[j] = position[next_state[k]]
                j += one
            for _ in range(np.int64(end - start), least):
                weight[j], column[j] = 0.0, position[s]
                j += one
            if a + 1 < n_actions:
                new_offsets[i * n_actions + a + 1] = j


def _improve(  # type: ignore[no-untyped-def]
    first, last, v, old, new, kept_offsets, kept_weight, kept_column, kept_constant,
    offsets, weight, column, constant, scale, action, ceiling, bar, drift,
):  # fmt: skip
    n_actions, least, greatest = constant.shape[1], math.inf, -math.inf
    for s in range(first, last, 1 if first < last else -1):
        best, choice = -math.inf, 0
        if bar is not None:  # The chosen action's row is at hand, unlike the others.
            best, choice = kept_constant[s], action[s]
            for k in range(kept_offsets[s], kept_offsets[s + 1]):
                best += kept_weight[k] * v[kept_column[k]]
            ceiling[s, choice] = best - drift
        for a in range(n_actions):
            if bar is not None and ((ceiling[s, a] < bar[s]) | (a == action[s])):
                continue
            total = 0.0
            for k in range(offsets[s * n_actions + a], offsets[s * n_actions + a + 1]):
                total += weight[k] * v[column[k]]
            value = constant[s, a] + scale * total
            if ceiling is not None:
                ceiling[s, a] = value - drift
            if value > best:
                best, choice = value, a
        least, greatest = min(least, best - old[s]), max(greatest, best - old[s])
        new[s] = best
        if choice != action[s]:
            action[s], kept_constant[s], j = choice, constant[s, choice], kept_offsets[s]
            for k in range(offsets[s * n_actions + choice], offsets[s * n_actions + choice + 1]):
                kept_weight[j], kept_column[j] = scale * weight[k], column[k]
                j += np.uint64(1)
            for k in range(j, kept_offsets[s + 1]):
                kept_weight[k], kept_column[k] = 0.0, 0
    return least, greatest


def _follow(first, last, v, old, new, offsets, weight, column, constant):  # type: ignore[no-untyped-def]
    least, greatest = math.inf, -math.inf
    for s in range(np.uint64(first), np.uint64(last)):
        value = constant[s]
        for k in range(offsets[s], offsets[s + np.uint64(1)]):
            value += weight[k] * v[column[k]]
        least, greatest = min(least, value - old[s]), max(greatest, value - old[s])
        new[s] = value
    return least, greatest
