"""A model as a Gymnasium environment."""

from __future__ import annotations

from bisect import bisect_right
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from refq.errors import InputError
from refq.model.fields import ModelFields
from refq.model.tables import PlainTable, nest

#: A pair's cumulative chances, and the next state, reward and termination of each outcome.
_Outcomes = tuple[list[float], list[tuple[int, float, bool]]]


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
        self._start: list[float] = np.cumsum(mdp.start).tolist()
        self._masks = mdp.available.astype(np.int8)
        self._n_actions, self._limit = mdp.n_actions, mdp.max_episode_steps or np.inf
        self._pairs: dict[tuple[int, int], _Outcomes] = {}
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
        return self._state, {"action_mask": self._masks[self._state].copy()}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        state = self._state
        if state is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        if not 0 <= action < self._n_actions or action != int(action):
            raise InputError(f"the action {action!r} is not one of 0 to {self._n_actions - 1}")
        pair = state, int(action)
        cumulative, outcomes = self._pairs.get(pair) or self._read(*pair)
        state, reward, terminated = outcomes[self._draw(cumulative) if cumulative else 0]
        self._state = state
        self._steps += 1
        info = {"action_mask": self._masks[state].copy()}
        return state, reward, terminated, self._steps >= self._limit, info

    def _read(self, state: int, action: int) -> _Outcomes:
        """A pair's outcomes as Python's own numbers, which are much faster to use than arrays."""
        mdp, offered = self.mdp, self.mdp.available[state]
        pair = state * mdp.n_actions + int(action if offered[action] else offered.argmax())
        own = slice(*mdp.offsets[pair : pair + 2])
        columns = (column[own].tolist() for column in (mdp.next_state, mdp.reward, mdp.terminated))
        outcomes = list(zip(*columns, strict=True)) or [(state, 0.0, True)]
        self._pairs[state, action] = mdp.probability[own].cumsum().tolist(), outcomes
        return self._pairs[state, action]

    def _draw(self, cumulative: list[float]) -> int:
        return bisect_right(cumulative, self.np_random.random() * cumulative[-1])
