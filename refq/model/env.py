"""A model as a Gymnasium environment."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError
from refq.model.fields import ModelFields
from refq.model.tables import PlainTable, nest


class ModelEnv(gymnasium.Env[int, int]):
    """Observations and actions are indices into the model's `states` and `actions`.

    `info["action_mask"]` marks the available actions. An unavailable one acts as the state's
    first available action, which changes no optimal value. Episodes are truncated at the model's
    `max_episode_steps`.
    """

    def __init__(self, mdp: ModelFields) -> None:
        self.mdp = mdp
        self.observation_space: Any = gymnasium.spaces.Discrete(mdp.n_states)
        self.action_space: Any = gymnasium.spaces.Discrete(mdp.n_actions)
        self.initial_state_distrib = mdp.start
        self._start = np.cumsum(mdp.start)
        self._state: int | None = None
        self._steps = 0

    @cached_property
    def P(self) -> PlainTable:
        """The transition table, laid out as in Gymnasium's own tabular environments."""
        states, actions = range(self.mdp.n_states), range(self.mdp.n_actions)
        table = nest(vars(self.mdp) | {"states": states, "actions": actions})
        return {
            s: {a: row.get(a) or next(iter(row.values()), [(1.0, s, 0.0, True)]) for a in actions}
            for s, row in table.items()
        }

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state, self._steps = self._draw(self._start), 0
        return self._state, self._info(self._state)

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        mdp, state = self.mdp, self._state
        if state is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        if not 0 <= action < mdp.n_actions or action != int(action):
            raise InputError(f"the action {action!r} is not one of 0 to {mdp.n_actions - 1}")
        offered = mdp.available[state]
        pair = state * mdp.n_actions + int(action if offered[int(action)] else offered.argmax())
        first, last = mdp.offsets[pair : pair + 2]
        reward, terminated = 0.0, True
        if first < last:
            outcome = first + self._draw(mdp.probability[first:last].cumsum())
            state = self._state = int(mdp.next_state[outcome])
            reward, terminated = float(mdp.reward[outcome]), bool(mdp.terminated[outcome])
        self._steps += 1
        truncated = self._steps >= (mdp.max_episode_steps or np.inf)
        return state, reward, terminated, bool(truncated), self._info(state)

    def _draw(self, cumulative: NDArray[np.float64]) -> int:
        return int(cumulative.searchsorted(self.np_random.random() * cumulative[-1], "right"))

    def _info(self, state: int) -> dict[str, Any]:
        return {"action_mask": self.mdp.available[state].astype(np.int8)}
