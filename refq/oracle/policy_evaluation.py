"""The values of a deterministic policy, by solving the linear equations v = r + gamma P v."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from refq.errors import RefusalError
from refq.oracle.bellman import Array, BellmanEquation
from refq.oracle.budget import Budget
from refq.oracle.fast import direct
from refq.oracle.fast.stopping import DAMPING

#: The most states for which the equations are solved as a full matrix.
_DENSE_STATES = 1000
#: Solves of one system in floats: the first, and those that correct its rounding and damping.
_SOLVES = 3


def policy_values(equation: BellmanEquation, policy: Array) -> Array:
    """The values in the equation's own numbers. At gamma 1 they must be finite to mean anything."""
    if equation.is_exact:
        terms = exact_terms(equation, policy, Budget())
        return terms[0] if equation.gamma < 1 else terms[1]
    n = equation.n_states
    offsets, weight, next_state, reward = _chain(equation, policy)
    state = np.repeat(np.arange(n), np.diff(offsets))
    solve: Callable[[Array], Array]
    if n <= _DENSE_STATES:
        # At gamma 1, damping gives a policy that never ends a value too, and a very large one.
        damping = DAMPING if equation.discount > DAMPING else 1
        matrix = np.bincount(state * n + next_state, -damping * weight, n * n).reshape(n, n)
        matrix.flat[:: n + 1] += 1
        solve = partial(np.linalg.solve, matrix)
    elif direct.fill(offsets, weight, next_state) <= direct.MAX_FILL:
        solve = partial(direct.solve, offsets, weight, next_state)
    else:
        raise RefusalError(
            f"solving for a policy's values in {n:,} states that are so closely connected "
            "could exhaust the memory; use refq.solve or refq.value_iteration"
        )
    v, residual = np.zeros(n), reward
    for _ in range(_SOLVES):
        v = v + solve(residual)
        residual = reward + np.bincount(state, weight * v[next_state], n) - v
        if np.abs(residual).max() <= equation.rounding(v):
            break
    return v


def exact_terms(equation: BellmanEquation, policy: Array, budget: Budget) -> list[Array]:
    """The exact values, as the terms that `verifier.exact_backup` takes."""
    from refq.oracle import chains

    offsets, weight, next_state, reward = _chain(equation, policy)
    rows: chains.Rows = [{} for _ in policy]
    state = np.repeat(np.arange(len(policy)), np.diff(offsets))
    for s, t, p in zip(state.tolist(), next_state.tolist(), weight, strict=True):
        if p:
            rows[s][t] = rows[s].get(t, 0) + p
    return chains.values(rows, reward + equation.zeros(), equation.gamma == 1, budget)


def _chain(equation: BellmanEquation, policy: Array) -> tuple[Array, Array, Array, Array]:
    """gamma P as sparse rows (offsets, entries and columns), and r."""
    pairs = np.arange(equation.n_states) * equation.n_actions + policy
    outcomes, counts = equation.outcomes_of(pairs)
    weight = equation.onward[outcomes] * equation.discount
    offsets = np.concatenate([[0], counts.cumsum()])
    return offsets, weight, equation.next_state[outcomes], equation.expected_reward.ravel()[pairs]
