"""Policy iteration where every action can lead to every state, so that a backup is one BLAS call.

Each improvement is the verifier's own backup, so the last one is the proof too.
"""

from __future__ import annotations

import numpy as np

from refq.model.fields import DenseRewards
from refq.oracle import verifier
from refq.oracle.bellman import Array, BellmanEquation
from refq.oracle.fast.stopping import DAMPING
from refq.oracle.verifier import EPS, Backup

_MAX_POLICIES = 50
#: A chain that needs more sweeps than this mixes slowly, and a linear solve costs less.
_MAX_SWEEPS = 40


def solve(equation: BellmanEquation, rewards: DenseRewards, target: float) -> Backup:
    """The backup of values whose residual is below the target, or of the last ones tried."""
    n, offered = equation.n_states, equation.available
    matrix = equation.probability.reshape(-1, n)
    row_of = offered.cumsum().reshape(offered.shape) - 1
    q = np.full(offered.shape, np.nan)
    q[offered] = rewards.mean
    rows = row_of[np.arange(n), equation.greedy(q)]
    chain, v = matrix[rows], np.zeros(n)
    for _ in range(_MAX_POLICIES):
        v = _evaluate(chain, rewards.mean[rows], equation.discount, v, target / 4)
        step = verifier.dense_backup(equation, rewards, v)
        greedy = row_of[np.arange(n), equation.greedy(step.q)]
        changed = np.flatnonzero(greedy != rows)
        if len(changed) == 0 or not np.abs(step.v - v).max() > target:
            break
        rows, chain[changed] = greedy, matrix[greedy[changed]]
    return step


def _evaluate(chain: Array, reward: Array, gamma: float, v: Array, target: float) -> Array:
    """Sweep until the change is the same everywhere, and then sum all the changes to come."""
    for _ in range(_MAX_SWEEPS):
        change = reward + gamma * (chain @ v) - v
        v, least, greatest = v + change, change.min(), change.max()
        if not greatest - least > max(target, 16 * EPS * np.abs(v).max()):
            return v + gamma / (1 - gamma) * (least + greatest) / 2
    return np.linalg.solve(np.eye(len(v)) - min(gamma, DAMPING) * chain, reward)
