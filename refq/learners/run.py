"""What `learn` returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.learners.fixed_point import Goal, greedy_policy
from refq.oracle.gradient import softmax_table

#: One step of a history. States and actions are indices into the model's labels.
STEP = np.dtype(
    [
        ("episode", np.int32),
        ("state", np.int32),
        ("action", np.int32),
        ("next_state", np.int32),
        ("next_action", np.int32),
        ("terminated", np.bool_),
        ("truncated", np.bool_),
        ("next_explored", np.bool_),
        ("table", np.int8),
        ("reward", np.float64),
        ("alpha", np.float64),
        ("epsilon", np.float64),
        ("next_epsilon", np.float64),
        ("old", np.float64),
        ("target", np.float64),
        ("q", np.float64),
    ],
    align=True,
)
BLANK_STEP = np.array((0, 0, 0, 0, -1, False, False, False, 0, *[np.nan] * 7), STEP)


@dataclass(frozen=True, eq=False)
class Curves:
    """Measurements at evenly spaced points of a run.

    Attributes:
        unit: `"steps"` or `"episodes"`.
        at: How many of them had passed at each checkpoint.
        returns: The mean undiscounted return of the episodes that ended since the checkpoint
            before, or NaN if none did.
        measured: What `measure` returned for the table, if it was given.
    """

    unit: str
    at: NDArray[np.int64]
    returns: NDArray[np.float64]
    measured: NDArray[np.float64] | None


@dataclass(frozen=True, eq=False)
class Run:
    """The result of `learn`. With `seeds=`, each result has a leading axis for the seed.

    Attributes:
        algorithm: The learner's name.
        seeds: The seeds, in order.
        learned: The table that was learned: `q`, or for a learner of state values `v`.
        steps: Steps taken.
        episodes: Episodes finished, whether ended or cut.
        mean_return: Their mean undiscounted return, or NaN if there were none.
        tables: Double Q's two tables, shaped (2, states, actions).
        curves: The checkpoints, if any were asked for.
        history: Every step as a record array, if asked for. With `seeds=`, a list of them.
        options: The values of the algorithm's own options.
    """

    algorithm: str
    seeds: tuple[int, ...] = field(repr=False)
    learned: NDArray[np.float64]
    steps: NDArray[np.int64]
    episodes: NDArray[np.int64]
    mean_return: NDArray[np.float64]
    tables: NDArray[np.float64] | None = field(repr=False)
    curves: Curves | None = field(repr=False)
    history: Any = field(repr=False)
    options: dict[str, Any] = field(repr=False)
    goal: Goal = field(repr=False)

    @property
    def q(self) -> NDArray[np.float64]:
        """The (states, actions) table, with NaN where an action is unavailable.

        For Double Q it is the mean of the two tables, and for REINFORCE it holds the logits.
        """
        if self.goal.learns_states:
            raise AttributeError(f"{self.algorithm} learns state values: see .v")
        return self.learned

    @property
    def v(self) -> NDArray[np.float64]:
        """The value of each state, from a learner of state values."""
        if not self.goal.learns_states:
            raise AttributeError(f"{self.algorithm} does not learn state values: see .q")
        return self.learned

    @property
    def policy(self) -> NDArray[np.intp]:
        """The index of each state's first greedy action, and 0 in terminal states."""
        return greedy_policy(self.q)

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """REINFORCE's policy: the softmax of its logits."""
        if not self.goal.learns_policy:
            raise AttributeError(f"{self.algorithm} learns values, not probabilities: see .policy")
        return softmax_table(self.q)

    @property
    def oracle(self) -> NDArray[np.float64]:
        """The algorithm's fixed point, solved on first use. For a learner of logits, Q*."""
        return self.goal.table

    @property
    def error(self) -> Any:
        """The largest distance from `oracle`, over the states that the learner can act in.

        For a learner of logits, it is the mean chance of an action that is not optimal.
        """
        if np.ndim(self.steps):
            return np.array([self.goal.error(table) for table in self.learned])
        return self.goal.error(self.learned)
