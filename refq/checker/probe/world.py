"""The states and actions of a probe."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

MAX_ACTIONS = 64

_LIVE_STATES = 10


@dataclass(frozen=True)
class World:
    """A state is an integer, or a tuple with one integer for each axis of `shape`."""

    shape: tuple[int, ...]
    actions: Sequence[Any]
    #: The states that episodes pass through.
    live: Sequence[Any]
    #: The terminal states, which are never live.
    dead: Sequence[Any]
    #: A state is observed as a numpy array.
    has_arrays: bool = False
    #: Rewards that come up at any state, since code may treat them specially.
    step_rewards: Sequence[float] = (0.0,)
    #: The share of steps that stay in place.
    self_loops: float = 0.12

    @cached_property
    def states(self) -> list[Any]:
        return [*self.live, *self.dead]

    @property
    def n_states(self) -> int:
        return math.prod(self.shape)

    @property
    def grid_side(self) -> int:
        """The side of the least square grid that holds every state."""
        return max(self.shape) if self.shape[1:] else math.isqrt(self.n_states - 1) + 1

    def is_legal(self, state: Any, action: Any) -> bool:
        """What the action mask says. Every third live state rules out one action."""
        if state not in self.live[1::3] or len(self.actions) < 3:
            return True
        return bool(action != self.actions[self.live.index(state) % len(self.actions)])


def own_worlds() -> Iterator[World]:
    """Sixteen states and four actions, seen as integers, then pairs, then arrays.

    The live and terminal states are FrozenLake's, so code with those built in runs too. The last
    world is for code that takes a Blackjack hand apart.
    """
    live, dead, actions = [0, 1, 2, 3, 4, 6, 8, 9, 10, 13], 15, [0, 1, 2, 3]
    yield World((16,), actions, live, [dead])
    for has_arrays in (False, True):
        yield World((2, 8), actions, [divmod(s, 8) for s in live], [divmod(dead, 8)], has_arrays)
    hands = [(12 + index, 10 - index, index % 2) for index in range(_LIVE_STATES)]
    yield World((32, 11, 2), [0, 1], hands, [(25, 10, 0)])


def sized_world(n_states: int, n_actions: int) -> World:
    """A world for a table whose size is fixed. Its last state is the terminal one."""
    live = list(range(min(n_states - 1, _LIVE_STATES)))
    return World((n_states,), list(range(n_actions)), live, [n_states - 1])
