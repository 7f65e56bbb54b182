"""Discounted values in floats: find candidates until the verifier accepts one."""

from __future__ import annotations

import numpy as np

from refq.oracle import verifier
from refq.oracle.bellman import Array, BellmanEquation
from refq.oracle.fast import methods, small
from refq.oracle.results import Answer
from refq.oracle.verifier import EPS, Backup

#: Up to this many outcomes, full accuracy costs little, and it tells close actions apart.
_CHEAP_OUTCOMES = 200_000


def search(equation: BellmanEquation, target: float, polish: bool = False) -> tuple[Array, Backup]:
    """The first candidate with a residual within the target or rounding, or else the last.

    With `polish`, each method goes on for as long as it gains.
    """
    if equation.is_small or equation.n_outcomes == 0:
        v = small.policy_iteration(equation) if equation.n_outcomes else np.zeros(equation.n_states)
        return v, verifier.backup(equation, v)
    for v in methods.candidates(equation, 0 if polish else target / 2):
        step = verifier.backup(equation, v)
        # The middle of each interval is the residual as it was computed.
        if _largest(step.low + step.high) / 2 <= max(target, 8 * EPS * _largest(v)):
            break
    return v, step


def solve(equation: BellmanEquation, tolerance: float) -> Answer:
    """The values for gamma below 1, with a true bound that may exceed the tolerance."""
    # Small rewards call for a small error, or else every action would seem to tie.
    scale = _largest(equation.reward[:: 1 + equation.n_outcomes // 1000])
    if scale < 0.5:
        scale = _largest(equation.reward)
    target = 0.8 * tolerance * min(1.0, scale) * float(1 - equation.gamma)
    _, step = search(equation, target, polish=equation.n_outcomes <= _CHEAP_OUTCOMES)
    return Answer(step.v, step.q, verifier.discounted_bound(equation, step))


def _largest(numbers: Array) -> float:
    """The largest magnitude, without a copy."""
    return float(np.maximum(numbers.max(), -numbers.min()))
