"""The hostile episodes that a probe plays, whatever actions the subject takes."""

from __future__ import annotations

import itertools
import random
from enum import Enum, auto
from typing import NamedTuple

from refq.checker.probe.world import World


class Ending(Enum):
    #: Terminates on an observation that is never live.
    DEAD = auto()
    #: Terminates on an observation that is also a live state.
    LIVE = auto()
    #: Meets a time limit.
    CUT = auto()
    #: Terminates on the time limit's last step.
    BOTH = auto()
    #: Terminates from a state that always pays the same, so that its row has ties.
    TIE = auto()


DEAD, LIVE, CUT, BOTH, TIE = Ending

#: Lengths and endings. The opening ones return to their first state, so that the commonest faults
#: show in two steps.
_OPENING = [(2, CUT), (2, LIVE)]
#: Of odd length, so that two learners that take turns each meet all of it.
_CYCLE = [
    *[(20, DEAD), (14, CUT), (1, DEAD), (9, TIE), (5, LIVE), (3, DEAD), (12, CUT), (1, DEAD)],
    *[(7, BOTH), (4, TIE), (2, DEAD), (1, CUT), (6, DEAD), (3, TIE), (11, LIVE), (5, CUT)],
    *[(4, DEAD), (3, TIE), (2, TIE), (6, TIE), (8, LIVE)],
]
#: Long enough to meet the step limits that loops set themselves.
_LONG = 205
#: A scale for the rewards. On the usual ones a softmax may overflow, and a gradient vanishes.
GENTLE_REWARDS = 1 / 256

#: Rewards by the state left, so that whole rows are negative and others positive.
_LEVELS = (24, -32, 24, 24, -32, 24, -32, 24)
_NOISE = (-4.75, -1.25, 1.5, 4.25)
#: Between a state's best action and its worst.
_ACTION_SPREAD = 9
#: Added where a step stays in place, so that its update often changes which action is best.
_SHOCKS = (-60, -60, 0)
#: The share of steps that pay one of the world's `step_rewards`.
_SPECIAL_REWARDS = 0.1


class Outcome(NamedTuple):
    next_state: int
    reward: float
    terminated: bool
    truncated: bool


class Episodes:
    """Plans episodes. States are indices into `world.states`.

    `scale` multiplies the rewards, and `stretch` the lengths. With `only_cuts`, every episode is
    short and ends on a live state, so that what it hands to the next one shows.
    """

    def __init__(
        self, world: World, scale: float = 1, stretch: int = 1, only_cuts: bool = False
    ) -> None:
        self.world, self.scale, self.stretch = world, scale, stretch
        self.random = random.Random(0)
        self.plans = itertools.chain(_OPENING, _CYCLE * 2, [(_LONG, DEAD)], itertools.cycle(_CYCLE))
        if only_cuts:
            self.plans = itertools.chain(itertools.cycle([(2, CUT), (3, CUT)]))
        self.count, n_live = 0, len(world.live)
        self.dead = range(n_live, n_live + len(world.dead))
        #: What each tied state pays. 0 keeps a zero row tied, and a loss ties actions in turn.
        self.tied = {n_live - 1: 0.0, n_live - 2: -5.0 * scale} if n_live > 6 else {}
        self.ordinary = range(n_live - len(self.tied))

    def start(self, *, may_cut: bool, may_end_live: bool = True, hurry: bool = False) -> Episode:
        """The next episode, with an ending that the subject can know of. In a hurry, one step."""
        length, ending = (1, DEAD) if hurry else next(self.plans)
        length = length if length <= 2 else min(length * self.stretch, _LONG)
        is_opening, starts = self.count < len(_OPENING), self.ordinary
        first = starts[2 * self.count % len(starts)] if is_opening else self.random.choice(starts)
        self.count += 1
        is_possible = {CUT: may_cut, BOTH: may_cut, LIVE: may_end_live, TIE: bool(self.tied)}
        ending = ending if is_possible.get(ending, True) else DEAD
        return Episode(self, first, length, ending, is_opening)


class Episode:
    """Draws one episode's outcomes. It plays on if the subject ignores its end."""

    def __init__(self, plan: Episodes, first: int, length: int, ending: Ending, returns: bool):
        self.plan, self.random, self.world = plan, plan.random, plan.world
        self.state = self.first = first
        self.steps_left, self.ending, self.returns = length, ending, returns
        self.is_over = False

    def step(self, action: int) -> Outcome:
        self.steps_left -= 1
        if self.is_over:
            # A loop that waits for the goal's own reward gets it after a few steps.
            stays = self.steps_left >= -3
            outcome = Outcome(self.state, 0, True, False) if stays else self._to_dead_end(action)
        elif self.steps_left > 0 or (self.ending is CUT and self.steps_left > -2):
            next_state = self._next_live()
            shock = self.random.choice(_SHOCKS) * self.plan.scale * (next_state == self.state)
            outcome = Outcome(next_state, self._reward(action) + shock, False, self.steps_left <= 0)
        elif self.ending is LIVE:
            others = [state for state in self.plan.ordinary if state != self.state]
            next_state = self.first if self.returns else self.random.choice(others or [self.state])
            outcome = Outcome(next_state, self._reward(action), True, False)
        else:
            outcome = self._to_dead_end(action)
        self.state, self.is_over = outcome.next_state, outcome.terminated
        return outcome

    def _next_live(self) -> int:
        ordinary = self.plan.ordinary
        if self.returns:
            return self.first if self.steps_left <= 0 else (self.first + 1) % len(ordinary)
        if self.ending is TIE and self.steps_left == 1:
            return self.random.choice(list(self.plan.tied))
        return (
            self.state
            if self.random.random() < self.world.self_loops
            else self.random.choice(ordinary)
        )

    def _to_dead_end(self, action: int) -> Outcome:
        truncated = self.ending in (CUT, BOTH)
        if self.state in self.plan.tied:
            return Outcome(self.plan.dead[0], self.plan.tied[self.state], True, truncated)
        return Outcome(self.random.choice(self.plan.dead), self._reward(action), True, truncated)

    def _reward(self, action: int) -> float:
        if not self.returns and self.random.random() < _SPECIAL_REWARDS:
            return self.random.choice(self.world.step_rewards)
        n_actions = len(self.world.actions)
        rank = (action + self.state) % n_actions / (n_actions - 1)
        bonus = round(2 * _ACTION_SPREAD * (rank - 0.5)) / 2
        level = _LEVELS[self.state % len(_LEVELS)]
        return (level + bonus + self.random.choice(_NOISE)) * self.plan.scale
