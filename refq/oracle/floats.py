"""Discounted values in floats: find candidates until the verifier accepts one."""

from __future__ import annotations

import numpy as np

from refq.oracle import large, small, verifier
from refq.oracle.equation import Array, Equation
from refq.oracle.results import Answer
from refq.oracle.verifier import EPS, Backup

#: Up to this many outcomes, full accuracy costs little, and it tells close actions apart.
_CHEAP_OUTCOMES = 200_000


def search(equation: Equation, target: float) -> tuple[Array, Backup]:
    """The first candidate with a residual within the target or rounding, or else the last."""
    if equation.is_small or equation.n_outcomes == 0:
        v = small.policy_iteration(equation) if equation.n_outcomes else np.zeros(equation.n_states)
        return v, verifier.backup(equation, v)
    for v in large.candidates(equation, target / 2):
        step = verifier.backup(equation, v)
        # The middle of each interval is the residual as it was computed.
        residual = np.abs(step.low + step.high).max() / 2
        if residual <= max(target, 8 * EPS * np.abs(v).max()):
            break
    return v, step


def discounted(equation: Equation, tolerance: float) -> Answer:
    """The values for gamma below 1, with a true bound that may exceed the tolerance."""
    # Small rewards call for a small error, or else every action would seem to tie.
    sample = equation.reward[:: 1 + equation.n_outcomes // 1000]
    scale = np.abs(sample).max(initial=0)
    if scale < 0.5:
        scale = max(equation.reward.max(initial=0), -equation.reward.min(initial=0))
    wanted = tolerance * min(1.0, scale) if equation.n_outcomes > _CHEAP_OUTCOMES else 0.0
    _, step = search(equation, 0.8 * wanted * float(1 - equation.gamma))
    return Answer(step.v, step.q, verifier.discounted_bound(equation, step))
