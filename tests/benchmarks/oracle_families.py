"""Families of large models for the oracle's benchmark, as `P` (S * A, S) and `R` (S, A)."""

import numpy as np
from scipy import sparse


def to_arrays(successors, probability, reward):
    """Arrays from (S, A, K) successors and their probabilities. Repeats are merged."""
    n, m, k = successors.shape
    data = np.broadcast_to(probability, successors.shape).flatten()
    rows = np.arange(0, data.size + 1, k, dtype=np.int32)
    P = sparse.csr_matrix((data, successors.astype(np.int32).ravel(), rows), (n * m, n))
    P.sum_duplicates()
    P.eliminate_zeros()
    return P, np.array(np.broadcast_to(reward, (n, m)), float)


def floor(side, rng):
    """A square with 15% walls, open near the far corner so that a goal there can be reached."""
    free = rng.random((side, side)) > 0.15
    free[-3:, -3:] = free[0, 0] = True
    return free


def _moves(free):
    """The successors of each move: straight on, and to either side."""
    index = np.pad(np.where(free, free.cumsum().reshape(free.shape) - 1, -1), 1, constant_values=-1)
    index = index.astype(np.int32)
    y, x = np.nonzero(index >= 0)
    there = np.stack([index[y + i, x + j] for i, j in ((-1, 0), (0, 1), (1, 0), (0, -1))], 1)
    there = np.where(there < 0, index[y, x][:, None], there)
    return there[:, [[a, (a + 1) % 4, (a + 3) % 4] for a in range(4)]]


def grid(side, rng):
    """Moves 0.8/0.1/0.1, -1 a step, and an absorbing goal in a corner."""
    successors = _moves(floor(side, rng))
    successors[-1] = len(successors) - 1
    reward = np.full((len(successors), 1), -1.0)
    reward[-1] = 0
    return to_arrays(successors, [0.8, 0.1, 0.1], reward)


def goalless_grid(side, rng):
    """The same moves, a random reward in each cell, and no end."""
    successors = _moves(floor(side, rng))
    return to_arrays(successors, [0.8, 0.1, 0.1], rng.random((len(successors), 1)))


def lake(side, rng):
    """Moves 1/3 each way, 2% holes, and 1 for arriving at any of five goals."""
    successors = _moves(np.ones((side, side), bool))
    n = len(successors)
    goal = np.isin(np.arange(n), rng.choice(n, 5))
    ends = np.flatnonzero(goal | (rng.random(n) < 0.02))
    reward = goal[successors].mean(2)
    successors[ends], reward[ends] = ends[:, None, None], 0
    return to_arrays(successors, [1 / 3] * 3, reward)


def garnet(n, rng):
    """10 actions, each with 10 random successors."""
    probability = rng.dirichlet(np.ones(10), (n, 10))
    return to_arrays(rng.integers(n, size=(n, 10, 10)), probability, rng.random((n, 10)))


def dense(n, rng):
    """10 actions, each of which may lead anywhere."""
    successors = np.broadcast_to(np.arange(n), (n, 10, n))
    return to_arrays(successors, rng.dirichlet(np.ones(n), (n, 10)), rng.random((n, 10)))


def queue(n, rng):
    """A queue with five service rates, where speed and waiting both cost."""
    length, service = np.arange(n)[:, None, None], np.linspace(0.2, 0.6, 5)[:, None]
    successors = np.broadcast_to(np.clip(length + np.arange(-1, 2), 0, n - 1), (n, 5, 3))
    probability = np.hstack([service, 0.65 - service, np.full((5, 1), 0.35)])
    return to_arrays(successors, probability, -np.sqrt(length[:, 0]) / 10 - 5 * service.T**2)


def tandem(side, rng):
    """Two queues in a row that share one server."""
    a, b = np.divmod(np.arange(side * side), side)
    arrive = np.minimum(a + 1, side - 1) * side + b
    first = np.where((a > 0) & (b < side - 1), (a - 1) * side + b + 1, a * side + b)
    second = a * side + np.maximum(b - 1, 0)
    successors = np.stack([np.stack([arrive, first, second], 1)] * 3, 1)
    probability = [[0.25, 0.6, 0.15], [0.25, 0.375, 0.375], [0.25, 0.15, 0.6]]
    return to_arrays(successors, probability, -(a + 2 * b)[:, None] / side)


def inventory(n, rng):
    """Orders of 0 to 19 units at a fixed and a unit cost, against a demand of 0 to 19."""
    from scipy.stats import binom

    order = demand = np.arange(20)
    chance = binom.pmf(demand, 19, 0.4)
    stock = np.minimum(np.arange(n)[:, None] + order, n - 1)
    left = np.maximum(stock[:, :, None] - demand, 0)
    sold = stock - left @ chance
    return to_arrays(left, chance, 2 * sold - order - 3 * (order > 0) - 0.01 * stock)


def replacement(n, rng):
    """A machine that wears by 0 to 4 steps, and can be run, repaired a little or replaced."""
    wear = np.arange(n)[:, None]
    before = np.hstack([wear, np.maximum(wear - 20, 0), 0 * wear])
    successors = np.minimum(before[:, :, None] + np.arange(5), n - 1)
    return to_arrays(successors, [0.3, 0.3, 0.2, 0.1, 0.1], -np.log1p(before) - [0, 3, 300])


def torus(side, rng):
    """A cube that wraps around, with six moves that go astray 3 times in 10, and a few prizes."""
    index = np.arange(side**3).reshape(side, side, side)
    there = np.stack([np.roll(index, by, axis).ravel() for axis in range(3) for by in (1, -1)], 1)
    prizes = rng.random((side**3, 1)) * (rng.random((side**3, 1)) < 0.001)
    return to_arrays(np.repeat(there[:, None], 6, 1), 0.05 + 0.7 * np.eye(6), prizes)


def renumbered(P, R, old):
    """The same model, in which state i is the former state `old[i]`."""
    m = R.shape[1]
    P = P[(old[:, None] * m + np.arange(m)).ravel()]
    P = sparse.csr_matrix((P.data, old.argsort().astype(np.int32)[P.indices], P.indptr), P.shape)
    return P.sorted_indices(), R[old]
