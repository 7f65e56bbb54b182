"""The public functions: optimal values, a policy's values, and its expected return."""

from __future__ import annotations

from typing import Any

from refq.model.mdp import MDP
from refq.model.rationals import Number
from refq.oracle import arguments
from refq.oracle.problem import Problem, largest
from refq.oracle.results import Solution, Values, near_ties


def solve(
    mdp: MDP,
    gamma: Number,
    *,
    tolerance: float = 1e-6,
    exact: bool = False,
    epsilon: Number = 0,
    horizon: int | None = None,
) -> Solution:
    """The optimal values and actions, proven to within `tolerance`, or a `RefusalError`.

    Args:
        mdp: The model.
        gamma: The discount, from 0 to 1: a float, a `Fraction` or text such as `"9/10"`. At 1,
            values are the limits of the discounted ones, and may be infinite.
        tolerance: The largest acceptable `error_bound`.
        exact: Answer in `Fraction`s.
        epsilon: The chance of taking any available action at random in place of the chosen one.
            The result is the epsilon-soft fixed point that SARSA converges to.
        horizon: The number of steps to go. The result is for the first of them.
    """
    problem = Problem.read(mdp, gamma, epsilon, horizon)
    v, q, bound, optimal = problem.answer(exact, tolerance)
    if optimal is None:
        top = v if problem.epsilon == 0 else largest(q, mdp.available)
        optimal = near_ties(top, q, bound)
        policy = (q == top[:, None]).argmax(axis=1)
    else:
        policy = (optimal & (q == largest(q, optimal)[:, None])).argmax(axis=1)
    return Solution(
        v, q, bound, policy, optimal, problem.gamma, problem.epsilon, problem.steps, mdp=mdp
    )


def evaluate(
    mdp: MDP,
    policy: Any,
    gamma: Number,
    *,
    tolerance: float = 1e-6,
    exact: bool = False,
    epsilon: Number = 0,
    horizon: int | None = None,
) -> Values:
    """The values of a policy, with the options and the guarantees of `solve`.

    `policy` holds an action index per state, or is shaped (states, actions) and holds chances.
    `q` is the value of taking an action once and following the policy from then on.
    """
    problem = Problem.read(mdp, gamma, epsilon, horizon, policy)
    return Values(*problem.answer(exact, tolerance)[:3], mdp=mdp)


def expected_return(
    mdp: MDP,
    policy: Any,
    *,
    gamma: Number = 1,
    max_steps: int | None = None,
    exact: bool = False,
    epsilon: Number = 0,
    tolerance: float = 1e-6,
) -> Any:
    """A policy's mean return from the start distribution: a float, or a `Fraction` when exact.

    Episodes are truncated after `max_steps`; the model's own `max_episode_steps` applies only if
    it is passed here. The other options are those of `evaluate`.
    """
    steps = arguments.read_steps("max_steps", max_steps)
    problem = Problem.read(mdp, gamma, epsilon, steps, policy, from_start=True)
    return problem.answer(exact, tolerance).v.tolist()[0]
