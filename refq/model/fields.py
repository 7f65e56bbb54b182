"""The data of a model, apart from the ways to build it. `MDP` says what the fields mean."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from refq.model.exact_numbers import Coded
from refq.model.layout import Layout


class DenseRewards(NamedTuple):
    """For each available pair of a dense model, in order."""

    mean: NDArray[np.float64]
    largest_magnitude: NDArray[np.float64]


@dataclass(frozen=True, eq=False, repr=False)
class ModelFields:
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
    #: The map of a grid world, for drawing it.
    layout: Layout | None = None
    #: By field: its floats, and the numbers that they were made from. Set by validation.
    written: Mapping[str, tuple[NDArray[np.float64], Coded]] = field(default_factory=dict)

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    @cached_property
    def available(self) -> NDArray[np.bool_]:
        """Which actions each state offers, shaped (states, actions)."""
        available = self.offsets[1:] > self.offsets[:-1]
        available.flags.writeable = False
        return available.reshape(self.n_states, self.n_actions)
