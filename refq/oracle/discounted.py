"""Discounted values in floats: find candidates until the verifier accepts one."""

from __future__ import annotations

from collections import deque
from itertools import islice

import numpy as np

from refq.model.fields import DenseRewards
from refq.oracle import verifier
from refq.oracle.bellman import Array, BellmanEquation
from refq.oracle.fast import dense, methods
from refq.oracle.policy_evaluation import policy_values
from refq.oracle.policy_iteration import improvable
from refq.oracle.results import Answer
from refq.oracle.value_iteration import value_iteration
from refq.oracle.verifier import EPS, Backup

#: Up to this many outcomes, full accuracy costs little, and it tells close actions apart.
_CHEAP_OUTCOMES = 200_000
#: Rounding could keep the iteration going. The verifier judges whatever it has by then.
_MAX_POLICIES = 300


def solve_small(equation: BellmanEquation) -> Array:
    """Value iteration. Where it is slow, a step of policy iteration follows each run of sweeps."""
    # This many sweeps cost about as much as one linear solve.
    sweeps = 1 + equation.n_states // 8 if equation.n_actions > 1 else 1
    v = equation.zeros()
    for _ in range(_MAX_POLICIES):
        [(v, q)] = deque(islice(value_iteration(equation, v, theta=0), sweeps), maxlen=1)
        if (equation.best(equation.backup(v)) == v).all():
            break
        policy = equation.greedy(q)
        v = policy_values(equation, policy)
        if not improvable(equation, policy, v, equation.backup(v)).any():
            break
    return v


def search(equation: BellmanEquation, target: float, polish: bool = False) -> tuple[Array, Backup]:
    """The first candidate with a residual within the target or rounding, or else the last.

    With `polish`, each method goes on for as long as it gains.
    """
    if equation.is_small or equation.n_outcomes == 0:
        v = solve_small(equation) if equation.n_outcomes else np.zeros(equation.n_states)
        return v, verifier.backup(equation, v)
    for v in methods.candidates(equation, 0 if polish else target / 2):
        step = verifier.backup(equation, v)
        # The middle of each interval is the residual as it was computed.
        if _largest(step.low + step.high) / 2 <= max(target, 8 * EPS * _largest(v)):
            break
    return v, step


def solve(
    equation: BellmanEquation, tolerance: float, rewards: DenseRewards | None = None
) -> Answer:
    """The values for gamma below 1, with a true bound that may exceed the tolerance.

    `rewards` are given if the equation is that of a dense model.
    """
    # Small rewards call for a small error, or else every action would seem to tie.
    scale = _largest(equation.reward[:: 1 + equation.n_outcomes // 1000])
    if scale < 0.5:
        scale = _largest(equation.reward)
    target = 0.8 * tolerance * min(1.0, scale) * float(1 - equation.gamma)
    polish = equation.n_outcomes <= _CHEAP_OUTCOMES
    if rewards and not polish and equation.discount < 1:
        step = dense.solve(equation, rewards, target)
        if (bound := verifier.discounted_bound(equation, step)) <= tolerance * min(1.0, scale):
            return Answer(step.v, step.q, bound)
    _, step = search(equation, target, polish)
    return Answer(step.v, step.q, verifier.discounted_bound(equation, step))


def _largest(numbers: Array) -> float:
    """The largest magnitude, without a copy."""
    return float(np.maximum(numbers.max(), -numbers.min()))
