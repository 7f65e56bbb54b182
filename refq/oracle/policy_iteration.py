"""Policy iteration (Sutton and Barto, section 4.3).

Take turns at two steps:

    evaluate   solve the linear equations V(s) = Q(s, policy(s)) for V,
               where Q(s, a) = sum over outcomes of p (r + gamma V(s'))
    improve    policy(s) <- argmax over a of Q(s, a)

An improvement raises some value and lowers none, so no policy comes up twice, and there are only
so many. A policy that cannot be improved satisfies the Bellman optimality equation.
"""

from collections.abc import Iterator

import numpy as np

from refq.oracle.bellman import Array, BellmanEquation, Mask
from refq.oracle.policy_evaluation import policy_values


def policy_iteration(
    equation: BellmanEquation, policy: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """Yield the V and Q of each policy, and the policy, until one cannot be improved."""
    while True:
        v = policy_values(equation, policy)
        q = equation.backup(v)
        yield v, q, policy
        changing = improvable(equation, policy, v, q)
        if not changing.any():
            return
        policy = np.where(changing, equation.greedy(q), policy)


def improvable(equation: BellmanEquation, policy: Array, v: Array, q: Array) -> Mask:
    """The states with a better action. A tie does not count, or policies could swap for ever."""
    own = q[np.arange(equation.n_states), policy]
    return equation.best(q) > own + equation.rounding(v)
