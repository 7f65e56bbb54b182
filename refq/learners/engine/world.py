"""A model laid out for sampling.

Only available pairs are numbered, state by state. A table is then a flat array, a state's row is
a slice of it, and no rule ever sees an action that cannot be taken.
"""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError
from refq.learners.engine.views import Array, prefetch
from refq.learners.sources import RandomSource
from refq.model.mdp import MDP

#: Up to this many outcomes are scanned one by one.
_SHORT = 5
_CACHED_OUTCOMES = 30_000


class World(NamedTuple):
    """The pairs of state `s` start at `first_pair[s]`, and a pair's outcomes at `first_outcome`."""

    #: The number of actions if all states that have any agree on it, or else 0.
    width: int
    #: Comparisons that find any pair's outcome, or 0 if the lists are long enough to bisect.
    scan: int
    #: Whether the outcomes overflow a processor's nearer caches.
    large: bool
    n_states: int
    n_pairs: int
    n_starts: int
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


_laid_out: WeakKeyDictionary[MDP, World] = WeakKeyDictionary()


def lay_out(mdp: MDP) -> World:
    """Number the available pairs and accumulate their probabilities, once for each model."""
    if mdp not in _laid_out:
        _laid_out[mdp] = _lay_out(mdp)
    return _laid_out[mdp]


def _lay_out(mdp: MDP) -> World:
    state, action = np.nonzero(mdp.available)
    first_outcome = np.append(mdp.offsets[:-1][mdp.available.ravel()], mdp.offsets[-1])
    widths = mdp.available.sum(axis=1)
    starts = np.flatnonzero((mdp.start > 0) & (widths > 0))
    if not len(starts):
        raise InputError("every start state is terminal, so there is nothing to learn from")
    longest = int(np.diff(first_outcome).max())
    return World(
        width=int(widths.max()) if widths.max() == widths[widths > 0].min() else 0,
        scan=longest - 1 if longest <= _SHORT else 0,
        large=len(mdp.reward) > _CACHED_OUTCOMES,
        n_states=mdp.n_states,
        n_pairs=len(state),
        n_starts=len(starts),
        first_pair=np.append(0, np.cumsum(widths)).astype(np.uint32),
        state=state.astype(np.uint32),
        action=action.astype(np.uint32),
        first_outcome=first_outcome.astype(np.uint32),
        cumulative=_accumulate(mdp.probability, first_outcome),
        next_state=_shared(mdp.next_state, np.int32).view(np.uint32),
        reward=_shared(mdp.reward, np.float64),
        terminated=_shared(mdp.terminated, np.bool_).view(np.uint8),
        start_state=starts.astype(np.uint32),
        start_cumulative=np.cumsum(mdp.start[starts]) / mdp.start[starts].sum(),
    )


def _shared(array: NDArray[Any], dtype: type) -> NDArray[Any]:
    """The model's own memory, always as the one type of array that the loop is compiled for."""
    view: NDArray[Any] = np.ascontiguousarray(array, dtype).view()
    view.flags.writeable = False
    return view


def _accumulate(probability: NDArray[np.float64], first: NDArray[np.int64]) -> NDArray[np.float64]:
    """Sum within each pair: one running sum over the whole model would lose small chances."""
    cumulative = np.empty(len(probability))
    counts = np.diff(first)
    for count in np.flatnonzero(np.bincount(counts)):
        outcomes = first[:-1][counts == count, None] + np.arange(count)
        cumulative[outcomes] = probability[outcomes].cumsum(axis=1)
    cumulative[first[1:] - 1] = np.inf  # No draw passes a last outcome, whatever the rounding.
    return cumulative


def draw_outcome(world: World, pair: int, source: RandomSource) -> int:
    """What the world does. A sure outcome uses no random number."""
    first, last = world.first_outcome[pair], world.first_outcome[pair + 1] - 1
    if not world.scan:
        return _draw(world.cumulative, first, last, source)
    # The same draw for short lists, without a branch that the processor would mispredict.
    outcome = first
    if first < last:
        uniform = source.random()
        for _ in range(world.scan):
            outcome += uniform >= world.cumulative[outcome]
    return outcome


def anticipate(world: World, state: int) -> None:
    """Start fetching a state's outcomes from memory, while the agent chooses between them."""
    first = world.first_outcome[world.first_pair[state]]
    for outcome in range(first, first + 16, 8):
        prefetch(world.cumulative, outcome)
        prefetch(world.reward, outcome)
        prefetch(world.next_state, outcome)
    prefetch(world.terminated, first)


def draw_start(world: World, source: RandomSource) -> int:
    return world.start_state[_draw(world.start_cumulative, 0, world.n_starts - 1, source)]


def _draw(cumulative: Array, first: int, last: int, source: RandomSource) -> int:
    uniform = source.random() if first < last else 0.0
    while first < last:
        middle = (first + last) // 2
        if uniform < cumulative[middle]:
            last = middle
        else:
            first = middle + 1
    return first
