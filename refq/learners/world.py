"""A model laid out for sampling.

Only available pairs are numbered, state by state. A table is then a flat array, a state's row is
a slice of it, and no rule ever sees an action that cannot be taken.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError
from refq.learners.sources import RandomSource
from refq.model.mdp import MDP

#: A numpy array when compiled. When interpreted, a memoryview of it, which yields Python numbers.
Array = Any

#: Up to this many outcomes are scanned. Longer lists are first narrowed by bisection.
_SHORT = 8


class World(NamedTuple):
    """The pairs of state `s` start at `first_pair[s]`, and a pair's outcomes at `first_outcome`."""

    first_pair: Array
    state: Array
    action: Array
    first_outcome: Array
    cumulative: Array
    next_state: Array
    reward: Array
    terminated: Array
    start_state: Array
    start_cumulative: Array


def lay_out(mdp: MDP) -> World:
    """Number the available pairs and accumulate their probabilities."""
    state, action = np.nonzero(mdp.available)
    first_outcome = np.append(mdp.offsets[:-1][mdp.available.ravel()], mdp.offsets[-1])
    widths = mdp.available.sum(axis=1)
    starts = np.flatnonzero((mdp.start > 0) & (widths > 0))
    if not len(starts):
        raise InputError("every start state is terminal, so there is nothing to learn from")
    # Unsigned indices spare the compiled loop its tests for negative ones.
    return World(
        first_pair=np.append(0, np.cumsum(widths)).astype(np.uint32),
        state=state.astype(np.uint32),
        action=action.astype(np.uint32),
        first_outcome=first_outcome.astype(np.uint32),
        cumulative=_accumulate(mdp.probability, first_outcome),
        next_state=mdp.next_state.astype(np.uint32),
        reward=np.array(mdp.reward),
        terminated=np.array(mdp.terminated),
        start_state=starts.astype(np.uint32),
        start_cumulative=np.cumsum(mdp.start[starts]) / mdp.start[starts].sum(),
    )


def _accumulate(probability: NDArray[np.float64], first: NDArray[np.int64]) -> NDArray[np.float64]:
    """Sum within each pair: one running sum over the whole model would lose small chances."""
    cumulative = np.empty(len(probability))
    counts = np.diff(first)
    for count in np.flatnonzero(np.bincount(counts)):
        outcomes = first[:-1][counts == count, None] + np.arange(count)
        cumulative[outcomes] = probability[outcomes].cumsum(axis=1)
    return cumulative


def row(world: World, state: int) -> slice:
    """Where a state's entries lie in a table."""
    return slice(world.first_pair[state], world.first_pair[state + 1])


def draw(cumulative: Array, first: int, end: int, source: RandomSource) -> int:
    """Draw an index from `first` up to `end`. A sure thing uses no random number."""
    low, high = first + 0, end - 1
    if low == high:
        return low
    uniform = source.random()
    while high - low > _SHORT:
        middle = (low + high) // 2
        if uniform < cumulative[middle]:
            high = middle
        else:
            low = middle + 1
    drawn = low
    for index in range(low, high):
        drawn += uniform >= cumulative[index]
    return drawn
