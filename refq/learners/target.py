"""What a learner ought to converge to, and how far from it a table is."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import RefusalError
from refq.learners.agent import EXPECTED_SARSA, REINFORCE, SARSA, Settings
from refq.learners.run import greedy_policy
from refq.model.mdp import MDP
from refq.model.states import acting, at_start, reachable
from refq.oracle import Solution, evaluate, solve
from refq.oracle.gradient import softmax_table


@dataclass(frozen=True)
class Target:
    """The oracle's answer for one learner on one model."""

    mdp: MDP
    settings: Settings
    #: The rate at which the fixed point explores: 0, except for the on-policy value learners.
    epsilon: float
    solution: Solution
    #: What the oracle was asked for, in proportion to rewards that are tiny or huge.
    tolerance: float
    #: The states that the learner can act in. No other row can be held against it.
    counted: NDArray[np.bool_]

    @classmethod
    def of(cls, mdp: MDP, settings: Settings) -> "Target":
        decays = settings.epsilon_power > 0 or settings.epsilon_decay < 1
        lasting = settings.epsilon_min if decays else settings.epsilon
        epsilon = lasting if settings.algorithm in (SARSA, EXPECTED_SARSA) else 0.0
        counted = acting(mdp) & (settings.exploring_starts | reachable(mdp))
        reward = float(abs(mdp.reward).max()) or 1.0
        tolerance = 1e-6 * max(min(reward, 1), reward / 1000)
        solution = solve(mdp, settings.gamma, epsilon=epsilon, tolerance=tolerance)
        return cls(mdp, settings, epsilon, solution, tolerance, counted)

    @property
    def learns_policy(self) -> bool:
        return self.settings.algorithm == REINFORCE

    def error(self, q: NDArray[np.float64]) -> float:
        """The largest error in a table; for logits, the mean chance of an action not optimal."""
        if not self.learns_policy:
            return float(np.fmax.reduce(abs(q - self.solution.q)[self.counted], None, initial=0))
        wrong = (softmax_table(q) * ~self.solution.optimal)[self.counted]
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
        gamma = self.settings.gamma
        try:
            v = evaluate(self.mdp, policy, gamma, epsilon=self.epsilon, tolerance=self.tolerance).v
        except RefusalError:
            return np.nan
        return at_start(self.mdp, v)
