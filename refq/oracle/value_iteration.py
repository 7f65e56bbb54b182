"""Value iteration (Sutton and Barto, section 4.4).

Start from any V, such as 0, and back up every state from the values of the sweep before:

    Q(s, a) = sum over outcomes of p (r + gamma V(s'))
    V(s)   <- max over a of Q(s, a)

After n sweeps from 0, V is the best return in n steps. A backup shrinks the distance to V* by the
factor gamma, so a sweep that changes no value by more than theta leaves V within
theta gamma / (1 - gamma) of V*.
"""

from collections.abc import Iterator
from typing import Any

from refq.oracle.bellman import Array, BellmanEquation


def value_iteration(
    equation: BellmanEquation, v: Array, theta: Any
) -> Iterator[tuple[Array, Array]]:
    """Yield V and Q after each sweep, until no value changes by more than theta."""
    while True:
        q = equation.backup(v)
        v, before = equation.best(q), v
        yield v, q
        if abs(v - before).max() <= theta:
            return
