"""The exact gradient that REINFORCE estimates."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from refq.errors import InputError, RefusalError
from refq.model.mdp import MDP, check_model
from refq.model.rationals import Number
from refq.model.validation import name_pair
from refq.oracle import arguments, compiled, horizon
from refq.oracle.bellman import Array, BellmanEquation
from refq.oracle.graphs import Graph

#: The most states in a gradient without a step limit, which takes a direct solve.
MAX_GRADIENT_STATES = 20_000
#: The most steps times states in a gradient with a step limit, which keeps every step's values.
MAX_GRADIENT_VALUES = 100_000_000
#: Past this many expected discounted steps, rounding could spoil the sixth digit.
_LONGEST_EPISODE = 1e9


def policy_gradient(mdp: MDP, logits: Any, gamma: Number, *, max_steps: int | None = None) -> Array:
    """The gradient of the discounted return from the start, for a softmax policy's logits.

    `logits` and the result are shaped (states, actions). The softmax is over the available actions,
    and the others get 0. Each entry is `visits(s) * policy(s, a) * (q(s, a) - v(s))`, where visits
    are discounted; under a step limit, that is summed over the steps.
    """
    check_model(mdp)
    equation = BellmanEquation.of(mdp, arguments.read_unit("gamma", gamma))
    steps = arguments.read_steps("max_steps", max_steps)
    policy = _softmax(mdp, logits)
    if steps is None:
        return _term(equation, policy, *_visits_and_values(equation, policy, mdp.start))
    horizon.check(equation, steps)
    if steps * mdp.n_states > MAX_GRADIENT_VALUES:
        raise RefusalError(
            f"the gradient would keep {steps * mdp.n_states:,} values and the limit is "
            f"{MAX_GRADIENT_VALUES:,}; lower max_steps"
        )
    values = [np.zeros(mdp.n_states)]
    for _ in range(steps - 1):
        values.append((policy * equation.backup(values[-1])).sum(axis=1))
    chain = equation.following(policy)
    visits: Array = mdp.start
    gradient = np.zeros(policy.shape)
    for v in reversed(values):
        gradient += _term(equation, policy, visits, v)
        flow = chain.discount * chain.onward * visits[chain.pair]
        visits = np.bincount(chain.next_state, flow, mdp.n_states)
    return gradient


def _term(equation: BellmanEquation, policy: Array, visits: Array, v: Array) -> Array:
    q = equation.backup(v)
    return visits[:, None] * policy * (q - (policy * q).sum(axis=1, keepdims=True))


def _softmax(mdp: MDP, logits: Any) -> Array:
    table = arguments.read_table(mdp, "table of logits", logits, mdp.available.shape)
    try:
        table = table.astype(float)
    except (TypeError, ValueError):
        raise InputError("the logits must be numbers") from None
    if (bad := mdp.available & ~np.isfinite(table)).any():
        state, action = np.argwhere(bad)[0]
        place = name_pair(mdp.states[state], mdp.actions[action])
        raise InputError(f"logit at {place}: {table[bad][0]} is not a finite number")
    return softmax_table(np.where(mdp.available, table, np.nan))


def softmax_table(logits: Array) -> Array:
    """Each row's softmax, with 0 where the logit is NaN."""
    weights = np.nan_to_num(np.exp(logits - np.fmax.reduce(logits, axis=-1, keepdims=True)))
    # A row's best action weighs 1, so only a terminal state's total is less.
    return weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1)


def _visits_and_values(
    equation: BellmanEquation, policy: Array, start: Array
) -> tuple[Array, Array]:
    from scipy.sparse import csc_array, identity
    from scipy.sparse.csgraph import dijkstra
    from scipy.sparse.linalg import splu

    n = equation.n_states
    if n > MAX_GRADIENT_STATES:
        raise RefusalError(
            f"the model has {n:,} states and the limit for a gradient without a step limit is "
            f"{MAX_GRADIENT_STATES:,}; give max_steps"
        )
    chain = equation.following(policy)
    if chain.gamma == 1:
        # Recurrent states that pay nothing, such as an absorbing goal, are as good as the end.
        recurrent = Graph(chain).end_components(chain.available)[0].ravel()
        paying = recurrent & equation.may(equation.reward != 0).any(axis=1)
        links = csc_array((chain.onward, (chain.pair, chain.next_state)), (n, n)) > 0
        distance = dijkstra(links, indices=np.flatnonzero(start), unweighted=True, min_only=True)
        if np.isfinite(distance[paying]).any():
            raise RefusalError(_ENDLESS)
        chain = replace(chain, terminated=chain.terminated | recurrent[chain.pair])
    moves = csc_array((chain.discount * chain.onward, (chain.pair, chain.next_state)), (n, n))
    try:
        factors = compiled.in_background(lambda: splu(identity(n, format="csc") - moves))
    except RuntimeError:  # The matrix is singular to working precision.
        raise RefusalError(_ENDLESS) from None
    visits = factors.solve(start, trans="T")
    if not np.abs(visits).sum() < _LONGEST_EPISODE:
        raise RefusalError(_ENDLESS)
    return visits, factors.solve(chain.expected_reward.ravel())


_ENDLESS = "the policy's episodes never end, or nearly never; give max_steps or a lower gamma"
