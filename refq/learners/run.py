"""What `learn` returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from refq.display import curve_plots, state_plots, text
from refq.display.results import Displayed, StateTable
from refq.learners.fixed_point import Goal, greedy_policy
from refq.oracle.gradient import softmax_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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


@dataclass(frozen=True, eq=False, repr=False)
class Run(Displayed):
    """The result of `learn`. With `seeds=`, each result has a leading axis for the seed.

    Attributes:
        algorithm: The learner's name.
        seeds: The seeds, in order.
        learned: The table that was learned: `q`, or for a learner of state values `v`.
        steps: Steps taken.
        episodes: Episodes finished, whether terminated or truncated.
        mean_return: Their mean undiscounted return, or NaN if there were none.
        tables: Double Q's two tables, shaped (2, states, actions).
        curves: The checkpoints, if any were asked for.
        history: Every step as a record array, if asked for. With `seeds=`, a list of them.
        options: The values of the algorithm's own options.
    """

    algorithm: str
    seeds: tuple[int, ...]
    learned: NDArray[np.float64]
    steps: NDArray[np.int64]
    episodes: NDArray[np.int64]
    mean_return: NDArray[np.float64]
    tables: NDArray[np.float64] | None
    curves: Curves | None
    history: Any
    options: dict[str, Any]
    goal: Goal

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

    def plot(self) -> Figure:
        """The learning curves if `learn` was given `checkpoints`, and else the learned values."""
        if self.curves:
            measure = None if self.curves.measured is None else "measure"
            return curve_plots.plot(self.algorithm, self.curves, len(self.seeds), measure)
        mdp, (label, table) = self.goal.mdp, self._mean()
        title = f"{self.algorithm}, {self._length()}"
        if self.goal.learns_states:
            return state_plots.plot("", title, mdp, table, label, np.zeros_like(mdp.available))
        best, q = np.fmax.reduce(table, axis=1), None if self.goal.learns_policy else table
        return state_plots.plot("", title, mdp, best, f"largest {label}", self._greedy(table), q)

    def _shown(self) -> tuple[str, NDArray[np.float64]]:
        if self.goal.learns_policy:
            return "chance", self.probabilities
        return "V" if self.goal.learns_states else "Q", self.learned

    def _mean(self) -> tuple[str, NDArray[np.float64]]:
        label, table = self._shown()
        return label, table.mean(axis=0) if np.ndim(self.steps) else table

    def _greedy(self, table: NDArray[np.float64]) -> NDArray[np.bool_]:
        is_best = table == np.fmax.reduce(table, axis=-1, keepdims=True)
        return is_best & self.goal.counted[:, None]

    def _length(self) -> str:
        return text.run_length(np.mean(self.steps), np.mean(self.episodes), self.seeds)

    def _summary(self) -> str:
        return f"{text.plain(self.algorithm)}, {self._length()}; {text.sizes(self.goal.mdp)}"

    def _columns(self, label: str, table: NDArray[np.float64]) -> dict[str, Any]:
        return {label: table} | ({} if self.goal.learns_states else {"greedy": self._greedy(table)})

    def _table(self) -> StateTable:
        seeds = self.seeds if np.ndim(self.steps) else None
        return StateTable(self.goal.mdp, self._columns(*self._shown()), seeds)

    def _html(self) -> str:
        return StateTable(self.goal.mdp, self._columns(*self._mean())).html()
