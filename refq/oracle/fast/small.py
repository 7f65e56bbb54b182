"""Policy iteration with dense linear solves, in numpy alone."""

from __future__ import annotations

import numpy as np

from refq.oracle.bellman import Array, BellmanEquation
from refq.oracle.fast.stopping import DAMPING, LONGEST, Stopping

_MAX_ROUNDS = 300


def policy_iteration(equation: BellmanEquation) -> Array:
    """Candidate values, as accurate as floats allow."""
    n = equation.n_states
    states, v, stopping = np.arange(n), np.zeros(n), Stopping(0)
    # Backups are far cheaper than solves, and each looks one step further ahead.
    lookahead = n // 8 if equation.n_actions > 1 else 0
    endless = LONGEST * np.abs(equation.reward).max(initial=0)
    for _ in range(_MAX_ROUNDS):
        for _ in range(lookahead):
            v = equation.best(equation.backup(v))
        q = equation.backup(v)
        residual = equation.best(q) - v
        if stopping.reached(np.abs(residual).max(), v) or v.max() > endless:
            break
        outcomes, counts = equation.outcomes_of(states * equation.n_actions + equation.greedy(q))
        matrix = np.eye(n)
        weights = DAMPING * equation.discount * equation.onward[outcomes]
        np.subtract.at(matrix, (np.repeat(states, counts), equation.next_state[outcomes]), weights)
        v = v + np.linalg.solve(matrix, residual)
    return v
