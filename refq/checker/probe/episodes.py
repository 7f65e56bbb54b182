"""The hostile episodes that a probe plays, whatever actions the subject takes."""

import itertools
import random
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from refq.checker.probe.world import World


class Ending(Enum):
    DEAD = auto()  #: terminates on an observation that is never live
    LIVE = auto()  #: terminates on an observation that is also a live state
    CUT = auto()  #: a time limit
    BOTH = auto()  #: terminates on the time limit's last step
    TIE = auto()  #: terminates from a state that always pays the same, so that its row has ties


DEAD, LIVE, CUT, BOTH, TIE = Ending

#: Each returns to its first state, so that the commonest faults show in two steps.
_OPENING = [(2, CUT), (2, LIVE)]
_CYCLE = [
    *[(20, DEAD), (14, CUT), (1, DEAD), (9, TIE), (5, LIVE), (3, DEAD), (12, CUT), (1, DEAD)],
    *[(7, BOTH), (4, TIE), (2, DEAD), (1, CUT), (6, DEAD), (3, TIE), (11, LIVE), (5, CUT)],
    *[(4, DEAD), (3, TIE), (2, TIE), (6, TIE)],
]
#: Long enough to meet the step limits that loops set themselves.
_LONG = [(205, DEAD)]

#: Rewards by the state left, so that whole rows are negative and others positive.
_LEVELS = (24, -32, 24, 24, -32, 24, -32, 24)
#: Few enough for each reward to recur, which shows whether a script reshapes it consistently.
_NOISE = (-4.75, -1.25, 1.5, 4.25)
_ACTION_GAP = 3
#: Added where a step stays in place, so that its update often changes which action is best.
_SHOCKS = (-60, -60, 0)


class Outcome(NamedTuple):
    next_state: int
    reward: float
    terminated: bool
    truncated: bool


class Episodes:
    """Plans episodes and draws their outcomes. States are indices into `world.states`."""

    def __init__(self, world: World, scale: float = 1) -> None:
        self.world, self.scale = world, scale
        self.random = random.Random(0)
        self.plans: Iterator[tuple[int, Ending]] = itertools.chain(
            _OPENING, _CYCLE * 2, _LONG, itertools.cycle(_CYCLE)
        )
        self.count = 0
        self.dead = range(len(world.live), len(world.live) + len(world.dead))
        #: What each tied state pays. 0 keeps a zero row tied, and a loss ties actions in turn.
        self.tied = {len(world.live) - 1: 0.0, len(world.live) - 2: -5.0 * scale}
        if len(world.live) < 7 or not world.dead:
            self.tied = {}
        self.ordinary = [state for state in range(len(world.live)) if state not in self.tied]

    def start(self, *, may_cut: bool, hurry: bool = False) -> "Episode":
        """The next episode. In a hurry, it has one step."""
        length, ending = (1, DEAD) if hurry else next(self.plans)
        is_opening = self.count < len(_OPENING)
        starts = self.ordinary[: self.world.n_starts]
        first = starts[2 * self.count % len(starts)] if is_opening else self.random.choice(starts)
        self.count += 1
        if (ending in (CUT, BOTH) and not may_cut) or (ending is TIE and not self.tied):
            ending = DEAD
        if ending is not CUT and not self.dead:
            ending = LIVE if self.world.ends_on_live_states or not may_cut else CUT
        return Episode(self, first, length, ending, is_opening)


class Episode:
    """One episode. It plays on if the subject ignores its end."""

    def __init__(self, episodes: Episodes, first: int, length: int, ending: Ending, loops: bool):
        self.episodes, self.random, self.world = episodes, episodes.random, episodes.world
        self.state = self.first = first
        self.length = self.steps_left = length
        self.ending, self.loops = ending, loops
        self.is_over = False

    def step(self, action: int) -> Outcome:
        self.steps_left -= 1
        if self.is_over:
            outcome = (
                self._dead_end(False)
                if self.steps_left < -3
                else Outcome(self.state, 0, True, False)
            )
        elif self.steps_left > 0 or (self.ending is CUT and self.steps_left > -2):
            next_state = self._next_live()
            shock = self.random.choice(_SHOCKS) * self.episodes.scale * (next_state == self.state)
            outcome = Outcome(next_state, self._reward(action) + shock, False, self.steps_left <= 0)
        elif self.ending is LIVE or not self.episodes.dead:
            others = [state for state in self.episodes.ordinary if state != self.state]
            next_state = self.first if self.loops else self.random.choice(others or [self.state])
            outcome = Outcome(next_state, self._reward(action), True, False)
        else:
            outcome = self._dead_end(self.ending in (CUT, BOTH), action)
        self.state, self.is_over = outcome.next_state, outcome.terminated
        return outcome

    def _next_live(self) -> int:
        ordinary, tied = self.episodes.ordinary, self.episodes.tied
        if self.loops:
            return self.first if self.steps_left <= 0 else (self.first + 1) % len(ordinary)
        if self.ending is TIE and self.steps_left == 1 and tied:
            return self.random.choice(list(tied))
        return self.state if self.random.random() < 0.12 else self.random.choice(ordinary)

    def _dead_end(self, truncated: bool, action: int = 0) -> Outcome:
        if not self.episodes.dead:
            return Outcome(self.state, 0, True, truncated)
        is_tied = self.state in self.episodes.tied
        state = self.episodes.dead[0] if is_tied else self.random.choice(self.episodes.dead)
        rewards = self.world.dead[self.world.states[state]]
        if is_tied:
            return Outcome(state, self.episodes.tied[self.state], True, truncated)
        return Outcome(
            state, self.random.choice(rewards) if rewards else self._reward(action), True, truncated
        )

    def _reward(self, action: int) -> float:
        # Scripts test for their environment's own rewards, so these must come up too.
        if (
            self.world.step_rewards
            and self.length < 100
            and not self.loops
            and self.random.random() < 0.15
        ):
            return self.random.choice(self.world.step_rewards)
        rank = (action + self.state) % len(self.world.actions) / max(len(self.world.actions) - 1, 1)
        bonus = round(_ACTION_GAP * 3 * (rank - 0.5) * 2) / 2
        return (
            _LEVELS[self.state % len(_LEVELS)] + bonus + self.random.choice(_NOISE)
        ) * self.episodes.scale
