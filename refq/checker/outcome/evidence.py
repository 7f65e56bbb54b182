"""What the child finds out for the outcome. All fields are plain data."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from refq.model.exploration import Survey

#: A table's values, by the world's state and the table's action.
Rows = dict[Hashable, dict[Hashable, float]]


class UnknownError(Exception):
    """The outcome cannot be known. The message says why, as a clause."""


@dataclass
class Evidence:
    survey: Survey
    rows: Rows
    #: The table during the run, by the updates made until then.
    earlier_rows: dict[int, Rows]
    gamma: float
    updates: int
    #: Training ran to its end, and was not stopped by refq.
    is_finished: bool
    #: `(updates so far, epsilon, alpha)` where they were read. Empty if they do not describe it.
    schedule: list[tuple[int, float, float]]
    #: The values that cells had before their first update.
    initial: list[float]
    breaks_ties_at_random: bool
    #: The steps after which the program or the world truncates an episode.
    time_limit: int | None
    #: The world has a flag for an episode's end, and the code reads it.
    tests_for_end: bool
    #: Evidence that the world is no longer what it was in training.
    change: str | None
    #: Evidence that several of the world's states share a row of the table.
    aliasing: str | None
    #: In a world that is not Markov: the greedy policy's episodes, as rewards and whether it ended.
    rollouts: list[tuple[list[float], bool]]
    #: The steps that were read, by state.
    visits: dict[Hashable, int]

    def to_data(self) -> dict[str, Any]:
        return {**vars(self), "survey": vars(self.survey)}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> Evidence:
        return cls(**{**data, "survey": Survey(**data["survey"])})
