"""What a learner did: its transitions, and every change to its table. Plain data.

Python code, programs and logs are all reduced to a `Trace`, so that there is one judge.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

#: In `Trace.next_action`, where no next action was seen.
UNSEEN = -1


@dataclass(frozen=True)
class Setting:
    """A step size, discount or epsilon that is known from outside the updates."""

    #: One value, or one for each step.
    value: float | Floats
    #: `given` by refq or the user, or `found` among the subject's variables. A variable with a
    #: one-letter name, or a global that the running code never reads, is only `guessed`.
    source: Literal["given", "found", "guessed"] = "given"
    name: str = ""
    #: The values of other variables with a name for the same setting.
    namesakes: frozenset[float] = frozenset()


@dataclass(frozen=True)
class Writes:
    """Changes to the table, in order. Each happened after its `step` and before the next."""

    step: Ints
    table: Ints
    state: Ints
    action: Ints
    value: Floats
    #: How far the true value may be from `value`, as when it was printed. One, or one each.
    rounding: float | Floats = 0.0


@dataclass(frozen=True)
class Trace:
    """One run of one learner. States and actions are indices into the labels."""

    state: Ints
    action: Ints
    reward: Floats
    next_state: Ints
    terminated: Flags
    truncated: Flags
    #: Rises by one at each reset.
    episode: Ints
    next_action: Ints
    #: The tables before the first step, as (tables, states, actions). Double Q has two.
    #: NaN marks an entry that is not known, or that a sparse table does not hold yet.
    initial: Floats
    writes: Writes
    states: Sequence[Any]
    actions: Sequence[Any]
    #: Under `alpha`, `gamma` and `epsilon`, and `initial` for what a NaN in a log stands for.
    settings: dict[str, Setting] = field(default_factory=dict)
    #: Every other constant seen among the subject's variables.
    constants: frozenset[float] = frozenset()
    #: Where a step's update was made: `file:line` for the steps that were followed, or a row.
    places: dict[int, str] | Sequence[str] = field(default_factory=dict)
    #: A log: the world was not a probe, each row is an update, and NaN means unknown.
    logged: bool = False
    #: The subject chose the actions, so they show how it explores.
    chose_actions: bool = True
    #: A missing terminal mask is a fault even on a zero table.
    must_mask: bool = False
    #: A script, tied to one environment, whose rewards it may reshape.
    tied_to_world: bool = False
    #: The subject can meet a time limit outside this check.
    meets_time_limits: bool = True
    #: The table's indices are certainly the states and actions, with no encoding between.
    plain_layout: bool = True

    def __len__(self) -> int:
        return len(self.state)

    @cached_property
    def first(self) -> Flags:
        """The steps that begin an episode."""
        return np.diff(self.episode, prepend=self.episode[:1] - 1) != 0

    @cached_property
    def last(self) -> Flags:
        """The steps after which the subject reset, or the run ended."""
        return np.roll(self.first, -1)

    @cached_property
    def episode_start(self) -> Ints:
        """For each step, the first step of its episode."""
        return np.flatnonzero(self.first)[np.cumsum(self.first) - 1]

    @cached_property
    def episode_end(self) -> Ints:
        """For each step, the last step of its episode."""
        return np.flatnonzero(self.last)[np.cumsum(self.first) - 1]


def actions_taken_next(action: Ints, episode: Ints) -> Ints:
    """`Trace.next_action` for a learner that does not announce it."""
    return np.where(np.append(np.diff(episode) == 0, False), np.roll(action, -1), UNSEEN)
