"""What a run ought to converge to, and how far from it a table is."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import RefusalError
from refq.learners.declaration import FixedPoint
from refq.learners.options import Request
from refq.model.mdp import MDP
from refq.model.states import acting, at_start, reachable
from refq.oracle import evaluate, solve
from refq.oracle.gradient import softmax_table


@dataclass(frozen=True, eq=False)
class Goal:
    """An algorithm's declared fixed point, on one model and with one run's settings."""

    mdp: MDP
    gamma: float
    fixed_point: FixedPoint
    #: The rate at which the fixed point explores.
    epsilon: float
    #: The policy that the run follows, if it is not epsilon-greedy.
    behaviour: NDArray[np.float64] | None
    exploring_starts: bool

    @classmethod
    def of(cls, request: Request) -> "Goal":
        settings, kind = request.settings, request.algorithm.fixed_point
        decays = settings.epsilon_power > 0 or settings.epsilon_decay < 1
        lasting = settings.epsilon_min if decays else settings.epsilon
        soft = settings.explores and kind in (FixedPoint.ON_POLICY, FixedPoint.EPSILON_SOFT)
        epsilon, starts = lasting if soft else 0.0, settings.exploring_starts
        return cls(request.mdp, settings.gamma, kind, epsilon, request.policy, starts)

    @property
    def learns_policy(self) -> bool:
        return self.fixed_point is FixedPoint.OPTIMAL_POLICY

    @property
    def learns_states(self) -> bool:
        return self.fixed_point is FixedPoint.STATE_VALUES

    @property
    def predicts(self) -> bool:
        """Whether it is the values of a given policy, and not of the best one."""
        on_policy = self.fixed_point in (FixedPoint.ON_POLICY, FixedPoint.STATE_VALUES)
        return on_policy and self.behaviour is not None

    @cached_property
    def tolerance(self) -> float:
        """What the oracle is asked for, in proportion to rewards that are tiny or huge."""
        reward = float(abs(self.mdp.reward).max()) or 1.0
        return 1e-6 * max(min(reward, 1), reward / 1000)

    @cached_property
    def solution(self) -> Any:
        if self.predicts:
            return evaluate(self.mdp, self.behaviour, self.gamma, tolerance=self.tolerance)
        return solve(self.mdp, self.gamma, epsilon=self.epsilon, tolerance=self.tolerance)

    @property
    def table(self) -> NDArray[np.float64]:
        return self.solution.v if self.learns_states else self.solution.q

    @cached_property
    def counted(self) -> NDArray[np.bool_]:
        """The states that the learner can act in. No other row can be held against it."""
        if self.exploring_starts:
            return acting(self.mdp)
        if self.behaviour is None:
            return acting(self.mdp) & reachable(self.mdp)
        # For this search, an action that the policy never takes is one that ends the episode.
        untaken = np.repeat(self.behaviour.ravel() == 0, np.diff(self.mdp.offsets))
        followed = replace(self.mdp, terminated=self.mdp.terminated | untaken)
        return acting(self.mdp) & reachable(followed)

    @cached_property
    def tried(self) -> NDArray[np.bool_]:
        """The entries of the learned table that a run can update."""
        if self.learns_states:
            return self.counted
        tried = self.mdp.available & self.counted[:, None]
        held_to_policy = self.predicts and not self.exploring_starts
        return tried & (np.asarray(self.behaviour) > 0) if held_to_policy else tried

    def error(self, learned: NDArray[np.float64]) -> float:
        """The largest error in a table; for logits, the mean chance of an action not optimal."""
        if not self.learns_policy:
            return float(np.fmax.reduce(abs(learned - self.table)[self.tried], None, initial=0))
        wrong = (softmax_table(learned) * ~self.solution.optimal)[self.counted]
        return float(wrong.sum() / max(len(wrong), 1))

    def agreement(self, q: NDArray[np.float64]) -> int:
        """In how many counted states the table's first greedy action is one of the oracle's."""
        right = self.solution.optimal[np.arange(len(q)), greedy_policy(q)]
        return int(right[self.counted].sum())

    def worth(self, q: NDArray[np.float64]) -> float:
        """The start's value under the table's policy, exploring as the fixed point does.

        It is NaN where the oracle cannot prove it, as for some very poor policies at gamma 1.
        """
        policy: Any = softmax_table(q) if self.learns_policy else greedy_policy(q)
        how: Any = {"epsilon": self.epsilon, "tolerance": self.tolerance}
        try:
            return at_start(self.mdp, evaluate(self.mdp, policy, self.gamma, **how).v)
        except RefusalError:
            return np.nan


def greedy_policy(q: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.nan_to_num(q, nan=-np.inf).argmax(axis=-1)
