"""A finite Markov decision process, stored as flat lists of outcomes."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.model.rationals import Number, to_fraction

#: `{state: {action: [(probability, next_state, reward, terminated), ...]}}`, as in Gymnasium.
Table = Mapping[Any, Mapping[Any, Iterable[tuple[Any, Any, Any, bool]]]]


@dataclass(frozen=True)
class ExactNumbers:
    """A model's numbers as fractions. Each pair's probabilities sum to exactly 1."""

    probability: Sequence[Fraction]
    reward: Sequence[Fraction]
    start: Sequence[Fraction]
    #: Some float was read as a nearby fraction, or a row was rescaled to sum to 1.
    recovered: bool = False


@dataclass(frozen=True, eq=False)
class MDP:
    """A validated, immutable model.

    The pair `(s, a)` has index `s * n_actions + a`, and its outcomes are the entries
    `offsets[pair]:offsets[pair + 1]` of the four outcome arrays. A pair with no outcomes is
    unavailable, and a state with no available action is terminal: it is worth 0, and every
    outcome that enters it has `terminated` set. Every stored probability is positive.
    """

    states: Sequence[Hashable]
    actions: Sequence[Hashable]
    offsets: NDArray[np.int64]
    probability: NDArray[np.float64]
    next_state: NDArray[np.int32]
    reward: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    start: NDArray[np.float64]
    #: The episode limit that goes with the world, if any. It is no part of the dynamics.
    max_episode_steps: int | None = None

    @classmethod
    def from_table(cls, table: Table, start: Mapping[Any, Number] | None = None) -> MDP:
        """Build a model from a table of outcomes. It starts in the first state by default."""
        index = {state: s for s, state in enumerate(table)}
        actions = tuple(dict.fromkeys(action for row in table.values() for action in row))
        rows = [
            [outcome for outcome in row.get(action, ()) if outcome[0] != 0]
            for row in table.values()
            for action in actions
        ]
        probability, next_state, reward, terminated = zip(
            *(outcome for row in rows for outcome in row), strict=True
        )
        start = start or {next(iter(table)): 1}
        return cls(
            states=tuple(table),
            actions=actions,
            offsets=np.cumsum([0, *map(len, rows)]),
            probability=np.array(probability, float),
            next_state=np.array([index[state] for state in next_state], np.int32),
            reward=np.array(reward, float),
            terminated=np.array(terminated, bool) | [not table[state] for state in next_state],
            start=np.array([start.get(state, 0) for state in table], float),
        )

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    @cached_property
    def available(self) -> NDArray[np.bool_]:
        """Which actions each state offers, shaped (states, actions)."""
        return (np.diff(self.offsets) > 0).reshape(self.n_states, self.n_actions)

    @cached_property
    def exact(self) -> ExactNumbers:
        """The numbers that the floats stand for."""
        probability = [to_fraction(p) for p in self.probability]
        for first, last in pairwise(self.offsets):
            total = sum(probability[first:last])
            probability[first:last] = [p / total for p in probability[first:last]]
        return ExactNumbers(
            probability, [to_fraction(r) for r in self.reward], [to_fraction(p) for p in self.start]
        )
