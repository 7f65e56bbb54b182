"""Updates as arrays, each with the values that it may have read. Logs and ports both give these."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

#: Where no next action was seen.
UNSEEN = -1
#: What an update in float32 may lose, as a share of its operands.
FLOAT32_ERROR = 2.0**-22


@dataclass(frozen=True)
class Columns:
    """Arrays with an entry for each transition. States and actions are indices into the labels."""

    states: Sequence[Hashable]
    actions: Sequence[Hashable]
    state: Ints
    action: Ints
    reward: Floats
    next_state: Ints
    terminated: Flags
    #: The step size and the epsilon of each update, if the learner states them.
    alpha: Floats | None
    epsilon: Floats | None

    def __len__(self) -> int:
        return len(self.state)

    def select(self, which: slice | Flags | Ints) -> Self:
        columns: dict[str, Any] = {f.name: getattr(self, f.name) for f in fields(self)}
        kept: Any = {k: v[which] for k, v in columns.items() if isinstance(v, np.ndarray)}
        return replace(self, **kept)


@dataclass(frozen=True)
class Steps(Columns):
    """Some of a run's updates, in order. A value that has not been shown is NaN."""

    truncated: Flags
    next_action: Ints
    #: How many updates, episodes, and updates of the same pair came before.
    step: Ints
    episode: Ints
    visit: Ints
    #: How many steps of its own episode came before.
    age: Ints
    old: Floats
    new: Floats
    row: Floats
    next_row: Floats
    #: Double Q: the next state's row in the table that is not being updated.
    other_row: Floats | None
    #: The next state's actions that have no update yet, and those that never get one.
    untried: Flags
    never_tried: Flags
    tolerance: Floats

    @property
    def is_inner(self) -> Flags:
        return ~(self.terminated | self.truncated)


def spread(indices: Ints, size: int) -> Ints:
    """At most so many: the first ones, where a schedule is steepest, and some of all the rest."""
    if len(indices) <= size:
        return indices
    rest = np.linspace(size // 2, len(indices) - 1, size // 2).astype(np.int64)
    return indices[np.append(np.arange(size // 2), rest)]
