"""A tiny model with its discount, and the ways to change one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from refq.errors import RefusalError
from refq.model.mdp import MDP
from refq.oracle import solve

Floats = NDArray[np.float64]

#: At gamma 1, the trial models end within this many steps on average, if they end at all.
_UNDISCOUNTED_HORIZON = 20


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

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.rows[0])

    @property
    def horizon(self) -> float:
        """The factor by which one sweep's change can understate the error that is left."""
        return 1 / (1 - self.gamma) if self.gamma < 1 else _UNDISCOUNTED_HORIZON

    def outcomes(self) -> Iterator[tuple[int, int, Outcome]]:
        for state, row in enumerate(self.rows):
            for action, outcomes in enumerate(row):
                yield from ((state, action, outcome) for outcome in outcomes)

    def table(self, fields: int = 4) -> dict[int, dict[int, list[Any]]]:
        """A fresh copy in Gymnasium's form."""
        return {
            state: {a: [tuple(o)[:fields] for o in outcomes] for a, outcomes in enumerate(row)}
            for state, row in enumerate(self.rows)
        }

    @cached_property
    def live(self) -> NDArray[np.bool_]:
        """The states that are judged. Conventions differ on those where an episode has ended."""
        ended = {outcome.next_state for _, _, outcome in self.outcomes() if outcome.terminated}
        return np.array([state not in ended for state in range(len(self.rows))])

    @cached_property
    def mdp(self) -> MDP:
        return MDP.from_table(self.table())

    @cached_property
    def q(self) -> Floats:
        """The oracle's Q*."""
        return np.array(solve(self.mdp, self.gamma, exact=self.gamma == 1).q, dtype=float)

    @property
    def v(self) -> Floats:
        return self.q.max(axis=1)

    @property
    def is_solvable(self) -> bool:
        try:
            return bool(self.live.any() and np.isfinite(self.q).all())
        except RefusalError:
            return False

    @property
    def needs_flags(self) -> bool:
        """Whether any reward follows an ending, which only `terminated` can then hold back."""
        return any(not self.live[s] and outcome.reward for s, _, outcome in self.outcomes())

    def backup(self, state: int, values: Any) -> list[float]:
        """Each action's value, one step before `values`."""
        return [
            sum(p * (r + (0 if end else self.gamma * values[s])) for p, s, r, end in outcomes)
            for outcomes in self.rows[state]
        ]

    def at(self, gamma: float) -> Model:
        return replace(self, gamma=gamma)

    def changed(self, change: Callable[[int, Outcome], Outcome]) -> Model:
        """The model with `change(state, outcome)` in place of each outcome."""
        rows = [[[change(s, o) for o in pair] for pair in row] for s, row in enumerate(self.rows)]
        return replace(self, rows=rows)

    def unflagged(self) -> Model:
        """The model as code that never reads `terminated` sees it."""
        return self.changed(lambda _, outcome: outcome._replace(terminated=False))

    def padded(self, n_states: int, n_actions: int) -> Model:
        """The same problem at a larger size: actions repeat, and new states are terminal."""
        rows = [[row[a % len(row)] for a in range(n_actions)] for row in self.rows]
        rows += [terminal_row(state, n_actions) for state in range(len(rows), n_states)]
        return replace(self, rows=rows)

    def smaller(self) -> Iterator[Model]:
        """Models with a state, an action or an outcome less."""
        n_states, n_actions = self.shape
        for gone in range(n_states):
            # At gamma 1 a new cycle could leave the class of models that iteration solves.
            heirs = [
                s for s in range(n_states) if s != gone and (self.gamma < 1 or not self.live[s])
            ]
            yield from (self._without_state(gone, heir) for heir in reversed(heirs))
        for gone in range(n_actions if n_actions > 1 else 0):
            yield replace(self, rows=[row[:gone] + row[gone + 1 :] for row in self.rows])
        for state, action, outcome in self.outcomes():
            if len(self.rows[state][action]) > 1 and (self.gamma < 1 or outcome.terminated):
                rows = [list(row) for row in self.rows]
                rows[state][action] = [outcome._replace(probability=1.0)]
                yield replace(self, rows=rows)

    def _without_state(self, gone: int, heir: int) -> Model:
        def redirect(_: int, outcome: Outcome) -> Outcome:
            state = heir if outcome.next_state == gone else outcome.next_state
            return outcome._replace(
                next_state=state - (state > gone), terminated=not self.live[state]
            )

        rows = self.changed(redirect).rows
        return replace(self, rows=rows[:gone] + rows[gone + 1 :])


def terminal_row(state: int, n_actions: int) -> list[list[Outcome]]:
    """A state that loops on itself for nothing, as a hole in FrozenLake does."""
    return [[Outcome(1.0, state, 0.0, True)] for _ in range(n_actions)]
