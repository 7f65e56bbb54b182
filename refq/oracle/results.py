"""What the oracle returns."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from refq.display import state_plots, text
from refq.display.results import Displayed, StateTable
from refq.errors import InputError, RefusalError
from refq.model.mdp import MDP
from refq.model.states import acting
from refq.oracle.bellman import Array, Mask

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Values(Displayed):
    """State and action values: floats, or `Fraction`s when exact. Infinite ones are floats."""

    #: Shaped (states,). A terminal state is worth 0.
    v: Array
    #: Shaped (states, actions), with NaN, or None when exact, where an action is unavailable.
    q: Array
    #: No entry of `v` or `q` is further than this from its true value. It is 0 when exact.
    error_bound: float
    #: The model that they belong to.
    mdp: MDP = field(kw_only=True)

    def plot(self) -> Figure:
        """The values and any chosen actions, as `refq solve --plot` draws them."""
        v, q = _floats(self.v), _floats(self.q)
        return state_plots.plot("", self._title(), self.mdp, v, "V", self._chosen(), q)

    def _chosen(self) -> Mask:
        return np.zeros_like(self.mdp.available)

    def _title(self) -> str:
        return "Values of a policy"

    def _summary(self) -> str:
        return f"{self._title()}; {text.sizes(self.mdp)}"

    def _table(self) -> StateTable:
        return StateTable(self.mdp, {"V": self.v, "Q": self.q}, error_bound=self.error_bound)


class _OptimalActions:
    mdp: MDP
    optimal: Mask

    @property
    def actions(self) -> Sequence[Hashable]:
        """The labels of the actions."""
        return self.mdp.actions

    @cached_property
    def optimal_actions(self) -> list[list[Hashable]]:
        """The labels of each state's optimal actions."""
        return [list(compress(self.actions, row)) for row in self.optimal.tolist()]


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Values, _OptimalActions):
    """Optimal values, and the actions that attain them."""

    #: Shaped (states,): the index of one optimal action, or 0 in a terminal state.
    policy: Array
    #: Shaped (states, actions). Any policy that keeps to these actions is optimal.
    optimal: Mask
    #: The arguments of `solve`.
    gamma: Fraction
    epsilon: Fraction
    horizon: int | None

    def _chosen(self) -> Mask:
        return self.optimal

    def _title(self) -> str:
        return text.values_title(self.gamma, self.epsilon, self.horizon, self.v.dtype == object)

    def _table(self) -> StateTable:
        live = acting(self.mdp) | (self.v != 0)
        columns = {"V": self.v, "Q": self.q, "optimal": self.optimal & live[:, None]}
        return StateTable(self.mdp, columns, error_bound=self.error_bound)


@dataclass(frozen=True, eq=False, repr=False)
class AverageSolution(Displayed, _OptimalActions):
    """The optimal average reward, in floats or `Fraction`s, and the actions that attain it."""

    #: Shaped (states,): the best long-run reward per step.
    gain: Array
    #: Shaped (states,): the best total of reward less gain, among the policies with that gain.
    bias: Array
    #: No entry of `gain` or `bias` is further than this from its true value.
    error_bound: float
    #: Shaped (states,): the index of one optimal action, or 0 in a terminal state.
    policy: Array
    #: Shaped (states, actions). Any policy that keeps to these actions attains both.
    optimal: Mask
    #: The model that was solved.
    mdp: MDP

    def plot(self) -> Figure:
        """The bias and the optimal actions, as `refq solve --average --plot` draws them."""
        title = f"Optimal bias; the gain is {text.span(self.gain, self.error_bound)}"
        return state_plots.plot("", title, self.mdp, _floats(self.bias), "bias", self.optimal)

    def _summary(self) -> str:
        gain = text.span(self.gain, self.error_bound)
        return f"Optimal average reward {gain}; {text.sizes(self.mdp)}"

    def _table(self) -> StateTable:
        optimal = self.optimal & acting(self.mdp)[:, None]
        columns = {"gain": self.gain, "bias": self.bias, "optimal": optimal}
        return StateTable(self.mdp, columns, error_bound=self.error_bound)


def _floats(values: Array) -> Array:
    try:
        return values.astype(float)
    except TypeError:
        raise InputError("formulas cannot be drawn: give gamma as a number") from None


class Step(NamedTuple):
    """One sweep of value iteration, or one policy of policy iteration."""

    #: Shaped (states,): the values after the sweep, or those of the policy.
    v: Array
    #: Shaped (states,): the first action that attains each value, or the policy.
    policy: Array


@dataclass(frozen=True, eq=False, repr=False)
class Iteration(Values):
    """Where value iteration or policy iteration ended. The error is that from the optimum."""

    #: Shaped (states,): the index of a greedy action, or 0 in a terminal state.
    policy: Array
    #: The number of sweeps, or of policies evaluated.
    iterations: int
    #: Each policy's `v` and `policy`, or each sweep's where `sweeps` was given.
    history: list[Step]

    def _chosen(self) -> Mask:
        return (np.arange(self.mdp.n_actions) == self.policy[:, None]) & acting(self.mdp)[:, None]

    def _title(self) -> str:
        return f"Values after {text.count(self.iterations, 'iteration')}"

    def _table(self) -> StateTable:
        # They are shown as they stand, since the bound is on their distance from the optimum.
        return StateTable(self.mdp, {"V": self.v, "Q": self.q, "greedy": self._chosen()})


class Answer(NamedTuple):
    """What a method proved. Without `optimal`, the optimal actions are those that tie."""

    v: Array
    q: Array
    bound: float
    optimal: Mask | None = None


class UnprovenError(RefusalError):
    """Floats cannot prove the answer, though exact arithmetic could."""


def near_ties(v: Array, q: Array, bound: float) -> Mask:
    """The actions that may be as good as the best, when each value may be off by `bound`."""
    return q >= (v - 2 * bound)[:, None]
