"""A tiny model, its exact values, and the ways to change one.

The oracle needs more than the standard library, so these models are solved here, by policy
iteration. The tests hold the two to the same values.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

#: For each state, a number for each action.
Table = dict[int, list[float]]

#: At gamma 1, the example models end within this many steps on average, if they end at all.
_UNDISCOUNTED_HORIZON = 20
#: Values at gamma 1 are the limits of discounted ones. Those that grow past `INFINITE` have none.
_NEARLY_ONE, INFINITE = 1 - 1e-10, 1e6


class Outcome(NamedTuple):
    probability: float
    next_state: int
    reward: float
    terminated: bool


@dataclass(frozen=True)
class Model:
    """Outcomes by state and action. As in Gymnasium, every state has every action."""

    rows: list[list[list[Outcome]]]
    gamma: float
    #: What a terminal state is worth, where rewards belong to states.
    terminal_value: float = 0.0
    #: Whether the values wanted are those of `policy`, and not the optimal ones.
    is_evaluated: bool = False
    is_policy_stochastic: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.rows[0])

    @property
    def horizon(self) -> float:
        """The factor by which one sweep's change can understate the error that is left."""
        return 1 / (1 - self.gamma) if self.gamma < 1 else _UNDISCOUNTED_HORIZON

    @cached_property
    def outcomes(self) -> list[tuple[int, int, Outcome]]:
        return [
            (s, a, o) for s, row in enumerate(self.rows) for a, os in enumerate(row) for o in os
        ]

    @cached_property
    def live(self) -> list[int]:
        """The states that are judged. Conventions differ on those where an episode has ended."""
        ended = {outcome.next_state for _, _, outcome in self.outcomes if outcome.terminated}
        return [state for state in range(len(self.rows)) if state not in ended]

    @property
    def needs_flags(self) -> bool:
        """Whether any reward follows an ending, which only `terminated` can then hold back."""
        return any(outcome.reward and s not in self.live for s, _, outcome in self.outcomes)

    @property
    def policy(self) -> Table:
        """The policy to hand to a solver that takes one."""
        n_states, n_actions = self.shape
        policy = {state: [0.0] * n_actions for state in range(n_states)}
        for state, row in policy.items():
            row[(state + 1) % n_actions] += 0.75
            row[(state + 1 + self.is_policy_stochastic) % n_actions] += 0.25
        return policy

    def action_values(self, state: int, v: dict[int, float]) -> list[float]:
        """The Bellman backup of each action."""
        gamma, last = min(self.gamma, _NEARLY_ONE), self.terminal_value
        return [
            sum(p * (r + gamma * (last if end else v[s])) for p, s, r, end in outcomes)
            for outcomes in self.rows[state]
        ]

    @cached_property
    def v(self) -> dict[int, float]:
        """The values wanted: the optimal ones by policy iteration, or those of `policy`."""
        policy, tried = self.policy, []
        while policy not in tried:
            tried.append(policy)
            v = self.evaluate(policy)
            if not self.is_evaluated:
                q = {state: self.action_values(state, v) for state in self.live}
                policy = {s: one_hot(row.index(max(row)), len(row)) for s, row in q.items()}
        return v

    @cached_property
    def q(self) -> Table:
        return {state: self.action_values(state, self.v) for state in self.live}

    @property
    def is_solvable(self) -> bool:
        return bool(self.live) and all(abs(value) < INFINITE for value in self.v.values())

    def evaluate(self, policy: Table) -> dict[int, float]:
        """A policy's values, from (I - gamma P) v = r."""
        gamma, zeros, rows = min(self.gamma, _NEARLY_ONE), dict.fromkeys(self.live, 0.0), []
        for state in self.live:
            row = {**zeros, state: 1.0}
            for weight, outcomes in zip(policy[state], self.rows[state]):
                for p, next_state, _, terminated in outcomes:
                    if not terminated:
                        row[next_state] -= gamma * weight * p
            reward = sum(p * r for p, r in zip(policy[state], self.action_values(state, zeros)))
            rows.append([*row.values(), reward])
        # Gauss-Jordan elimination. The diagonal dominates, so no rows need swapping.
        for i in range(len(rows)):
            pivot = [x / rows[i][i] for x in rows[i]]
            rows = [[x - row[i] * y for x, y in zip(row, pivot)] if row[i] else row for row in rows]
            rows[i] = pivot
        return {state: row[-1] for state, row in zip(self.live, rows)}

    def at(self, gamma: float) -> Model:
        return replace(self, gamma=gamma)

    def changed(self, change: Callable[[int, Outcome], Outcome]) -> Model:
        """The model with `change(state, outcome)` in place of each outcome."""
        rows = [[[change(s, o) for o in pair] for pair in row] for s, row in enumerate(self.rows)]
        return replace(self, rows=rows)

    def padded(self, n_states: int, n_actions: int) -> Model:
        """The same problem at a larger size: actions repeat, and new states are terminal."""
        rows = [[row[a % len(row)] for a in range(n_actions)] for row in self.rows]
        rows += [terminal_row(state, n_actions) for state in range(len(rows), n_states)]
        return replace(self, rows=rows)

    def smaller(self) -> Iterator[Model]:
        """Models with a state, an action or an outcome less."""
        n_states, n_actions = self.shape
        for gone in range(n_states):
            for heir in reversed(range(n_states)):
                # At gamma 1 a new cycle could leave the class of models that iteration solves.
                if heir != gone and (self.gamma < 1 or heir not in self.live):
                    yield self._without_state(gone, heir)
        for gone in range(n_actions if n_actions > 1 else 0):
            yield replace(self, rows=[row[:gone] + row[gone + 1 :] for row in self.rows])
        for state, action, outcome in self.outcomes:
            if len(self.rows[state][action]) > 1 and (self.gamma < 1 or outcome.terminated):
                rows = [list(row) for row in self.rows]
                rows[state][action] = [outcome._replace(probability=1.0)]
                yield replace(self, rows=rows)

    def _without_state(self, gone: int, heir: int) -> Model:
        def redirect(_: int, outcome: Outcome) -> Outcome:
            s = heir if outcome.next_state == gone else outcome.next_state
            return outcome._replace(next_state=s - (s > gone), terminated=s not in self.live)

        rows = self.changed(redirect).rows
        return replace(self, rows=rows[:gone] + rows[gone + 1 :])


def terminal_row(state: int, n_actions: int) -> list[list[Outcome]]:
    """A state that loops on itself for nothing, as a hole in FrozenLake does."""
    return [[Outcome(1.0, state, 0.0, True)] for _ in range(n_actions)]


def one_hot(action: float, n_actions: int) -> list[float]:
    return [float(a == action) for a in range(n_actions)]
