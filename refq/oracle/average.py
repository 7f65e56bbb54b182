"""The average-reward criterion (Puterman, chapters 8 to 10).

As gamma rises to 1, the optimal value of a state is g / (1 - gamma) + h + o(1). The gain g is the
best long-run reward per step. The bias h is the best total of r - g among the policies that earn
it. After a termination every step pays 0.
"""

from __future__ import annotations

import math
from contextlib import suppress

import numpy as np

from refq.model.mdp import MDP
from refq.oracle import budget, exact, undiscounted, unichain
from refq.oracle.bellman import BellmanEquation
from refq.oracle.problem import Problem
from refq.oracle.results import Answer, AverageSolution, UnprovenError


def solve_average(mdp: MDP, *, tolerance: float = 1e-6, exact: bool = False) -> AverageSolution:
    """The optimal gain and bias of every state, and the actions that attain both.

    The model may be periodic, and its gain may differ between states. The options and the
    guarantees are those of `solve`.
    """
    (gain, bias), _, bound, optimal = _AverageProblem.read(mdp, 1, 0, None).answer(exact, tolerance)
    assert optimal is not None
    return AverageSolution(gain, bias, bound, optimal.argmax(axis=1), optimal, mdp)


class _AverageProblem(Problem):
    """Its answers hold the gain and the bias, stacked as `v`."""

    def _in_floats(self, tolerance: float) -> Answer:
        equation = BellmanEquation.of(self.mdp, self.gamma)
        with suppress(UnprovenError):
            v, _, bound, optimal = undiscounted.solve(equation)
            if (v > -math.inf).all():  # Where the total reward is finite, it is the bias.
                return Answer(np.stack([np.zeros_like(v), v]), np.empty(0), bound, optimal)
        if equation.terminated.any() or not equation.live.all():
            raise UnprovenError("episodes can end, and some total rewards may be infinite")
        return unichain.solve(equation, tolerance)

    def _in_fractions(self, allowance: budget.Budget) -> Answer:
        budget.check_size(self.mdp.n_states, len(self.mdp.next_state))
        equation = BellmanEquation.of(self.mdp, self.gamma, exact=True)
        terms, _, ties = exact.solve(equation, allowance)
        optimal = exact.bias_optimal(equation, ties)
        return Answer(exact.fractions(np.stack(terms[:2])), np.empty(0), 0.0, optimal)
