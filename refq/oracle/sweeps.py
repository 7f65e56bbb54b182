"""The two halves of policy iteration on a large equation: improve a policy, and follow it."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from refq.oracle import loops
from refq.oracle.equation import Array, Equation

Change = tuple[float, float]


class Rows(NamedTuple):
    """Pair i is worth `constant[i] + scale * sum of weight * v[column]`, over its entries."""

    offsets: Array
    weight: Array
    column: Array
    #: Shaped (states, actions), with -inf where an action is unavailable.
    constant: Array
    scale: float


class Survey:
    """An equation's rows as they stand, and what every method needs to know of them."""

    def __init__(self, equation: Equation) -> None:
        self.equation, n = equation, equation.n_states
        offsets, probability, next_state, reward, _ = loops.outcome_arrays(equation)
        rewards = np.empty((n, equation.n_actions))
        self.best_reward, self.longest = np.empty(n), np.empty(n, np.uint32)
        results = rewards, self.best_reward, self.longest
        loops.in_parts(_survey, 0, n, equation.n_outcomes, offsets, probability, reward, *results)
        #: These rows ignore termination.
        self.rows = Rows(offsets, probability, next_state, rewards, equation.discount)

    def copy(self, states: Array, position: Array) -> Sweeper:
        """A sweeper over a compact copy of these states' rows, for values laid out by `position`.

        Each row is solved for its own state, so that staying put costs no sweeps.
        """
        equation, rewards = self.equation, self.rows.constant
        longest = self.longest[states]
        ends = equation.offsets[:: equation.n_actions]
        size = int((ends[states + 1] - ends[states]).sum())
        # Rows of one length, padded with zeros, spare the processor its wrong guesses.
        padded = int(longest.max()) * len(states) * equation.n_actions
        least, size = (int(longest.max()), padded) if padded <= 2 * size else (0, size)
        constant = np.empty((len(states), equation.n_actions))
        copy = np.zeros(constant.size + 1, np.uint64), np.empty(size), np.empty(size, np.uint32)
        offsets, probability, next_state, _, terminated = loops.outcome_arrays(equation)
        model = offsets, probability, next_state, terminated, rewards, equation.discount
        loops.run(_copy, size, states, position, least, *model, *copy, constant)
        rows = Rows(*copy, constant, 1.0)
        return Sweeper(rows, np.maximum(longest, least), int(position[states[0]]))


class Sweeper:
    """Sweeps over the rows of consecutive states, of which the first is number `base`.

    A sweep reads `v` and writes `new`. If they are one array, new values are used at once
    (Gauss-Seidel); otherwise (Jacobi) it may use threads. It returns the least and greatest change.
    """

    def __init__(self, rows: Rows, longest: Array, base: int = 0) -> None:
        self.rows, self.base, self.end = rows, base, base + len(longest)
        offsets = np.zeros(len(longest) + 1, np.uint64)
        np.cumsum(longest, out=offsets[1:])
        size = int(offsets[-1])
        #: The row of each state's chosen action.
        self.chosen = offsets, np.empty(size), np.empty(size, np.uint32), np.empty(len(longest))
        self._action = np.full(len(longest), -1, np.int32)

    def improve(
        self, v: Array, new: Array, span: range, screen: tuple[Array, Array, float] | None = None
    ) -> Change:
        """Back up the states in `span`, and choose their best actions.

        With a `screen` of (ceiling, bar, drift), an action is skipped if its ceiling is below the
        state's bar. Otherwise its ceiling becomes its value less the drift.
        """
        arguments = *self.rows, self._action, screen
        return self._sweep(_improve, len(self.rows.weight), v, new, span, *arguments)

    def follow(self, v: Array, new: Array, span: range) -> Change:
        """Back up the states in `span` under their chosen actions."""
        return self._sweep(_follow, len(self.chosen[1]), v, new, span)

    def _sweep(
        self, loop: loops.Loop, work: int, v: Array, new: Array, span: range, *more: Any
    ) -> Change:
        first, last = span.start - self.base, span.stop - self.base
        arguments = v, v[self.base :], new[self.base :], *self.chosen, *more
        work = work * len(span) // len(self._action)
        if v is new:
            return loops.run(loop, work, first, last, *arguments)
        least, greatest = zip(*loops.in_parts(loop, first, last, work, *arguments), strict=True)
        return min(least), max(greatest)


def _survey(  # type: ignore[no-untyped-def]
    first, last, offsets, probability, reward, rewards, best_reward, longest
):
    n_actions = rewards.shape[1]
    for s in range(first, last):
        best, length = -math.inf, 0
        for a in range(n_actions):
            start, end = offsets[s * n_actions + a], offsets[s * n_actions + a + 1]
            total = 0.0 if start < end else -math.inf
            for k in range(start, end):
                total += probability[k] * reward[k]
            rewards[s, a] = total
            best, length = max(best, total), max(length, np.int64(end - start))
        if length == 0:  # A terminal state acts as if it had one empty action.
            rewards[s, 0] = best = 0.0
        best_reward[s], longest[s] = best, length


def _copy(  # type: ignore[no-untyped-def]
    states, position, least, offsets, probability, next_state, terminated, rewards, gamma,
    new_offsets, weight, column, constant,
):  # fmt: skip
    n_actions, j = rewards.shape[1], 0
    for i, s in enumerate(states):
        for a in range(n_actions):
            start, stay = j, 0.0
            for k in range(offsets[s * n_actions + a], offsets[s * n_actions + a + 1]):
                weight[j] = gamma * probability[k] * (not terminated[k])
                column[j] = position[next_state[k]]
                stay += weight[j] * (next_state[k] == s)
                j += 1
            while j < start + least:
                weight[j], column[j] = 0.0, position[s]
                j += 1
            new_offsets[i * n_actions + a + 1], constant[i, a] = j, rewards[s, a]
            if 0 < stay < 1 - 1e-9:
                constant[i, a] /= 1 - stay
                for k in range(start, j):
                    weight[k] *= (column[k] != position[s]) / (1 - stay)


def _improve(  # type: ignore[no-untyped-def]
    first, last, v, old, new, kept_offsets, kept_weight, kept_column, kept_constant,
    offsets, weight, column, constant, scale, action, screen,
):  # fmt: skip
    n_actions, least, greatest = constant.shape[1], math.inf, -math.inf
    for s in range(first, last):
        best, choice = -math.inf, 0
        for a in range(n_actions):
            if screen is not None and screen[0][s, a] < screen[1][s] and a != action[s]:
                continue
            total = 0.0
            for k in range(offsets[s * n_actions + a], offsets[s * n_actions + a + 1]):
                total += weight[k] * v[column[k]]
            value = constant[s, a] + scale * total
            if screen is not None:
                screen[0][s, a] = value - screen[2]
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
