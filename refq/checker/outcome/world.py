"""The program's own calls of `reset` and `step`, as a world that can be explored."""

from __future__ import annotations

import copy
import itertools
import math
import time
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from refq.checker.outcome.evidence import UnknownError
from refq.checker.outcome.table import Naming
from refq.checker.read.events import Call, Stream
from refq.checker.read.expressions import plain
from refq.checker.read.learner import Source
from refq.checker.read.steps.alignment import Move
from refq.checker.read.world import Step
from refq.model.environments import first_observation, label
from refq.model.markov import Outcome

#: A backstop for a world whose steps are very slow, in seconds of processor time.
_MAX_SECONDS = 10


class LiveWorld:
    """States are the world's observations. Actions and rewards are as the table learns them."""

    def __init__(self, source: Source, streams: Sequence[Stream], sign: int) -> None:
        if source.world is None:
            raise UnknownError("its world is written inline, with no step that refq can call")
        self._form, self._sign, self._episodes = source.world, sign, source.episodes
        #: The steps that it learned from.
        self.moves = [
            (move, move.step)
            for stretch in source.stretches
            for move in stretch.moves
            if move.rule and move.step and move.transition.update
        ]
        #: Those whose arguments were seen, with the arguments.
        self._given = [
            (move, step, [*live[1], *live[2].values()])
            for move, step in self.moves
            if (live := step.call.live)
        ]
        if not self._given:
            raise UnknownError("refq saw too little of its world")
        self.call = self._given[-1][1].call
        self._check_endings()
        self.naming = Naming(set(self._namings()))
        self._find_arguments()
        self._find_rewards()
        calls = (event for stream in streams for event in stream.events if isinstance(event, Call))
        resets = (c for c in calls if c.is_reset and c.is_gym == self.call.is_gym)
        self._reset = next((c.live for c in resets if c.owner == self.call.owner), None)
        self._starts = itertools.cycle(self._first_states())
        self._observation: Any = None
        self._deadline = time.process_time() + _MAX_SECONDS
        self._earliest = time.monotonic() + _MAX_SECONDS

    def _check_endings(self) -> None:
        """Episodes must end as the world says, or at a count of steps."""
        ages = self._episodes.ages
        truncations = set()
        for move, step in self.moves:
            is_done = any(step.flags[at] for at in self._episodes.ending_flags)
            if is_done and move.transition.last is False:
                raise UnknownError("it goes on after the world has ended an episode")
            is_truncated = not is_done or (move.transition.truncated and len(step.flags) == 2)
            if move in ages and move.transition.last and is_truncated:
                truncations.add(ages[move])
        learned = [ages[move] for move, _ in self.moves if move in ages]
        limit = min(truncations, default=0)
        # With no reset, a truncation in the first state looks like a step, and the count runs on.
        is_count = truncations <= {max(learned, default=0)} or (
            limit > 9 and not any(c % limit for c in truncations)
        )
        if not is_count or (not self._episodes.ending_flags and self._has_ends()):
            raise UnknownError("it ends episodes by a rule of its own, which refq cannot call")
        #: The steps after which an episode was truncated.
        self.time_limit = limit or None

    def _has_ends(self) -> bool:
        return any(move.transition.last for move, _ in self.moves)

    def _namings(self) -> Iterator[tuple[Hashable, Hashable]]:
        for move, step in self.moves:
            if move.ahead is not None and step.observation is not None:
                yield label(step.observation), label(move.ahead)
            if step.follows_reset and step.seen is not None:
                yield label(step.seen), label(move.state)

    def _find_arguments(self) -> None:
        """Each argument of `step` must be the action, the state, or always the same."""
        self._action_at = self._state_at = -1
        self._arguments = list(self._given[-1][2])
        if any(len(given) != len(self._arguments) for _, _, given in self._given):
            raise UnknownError("its step is called in several ways")
        for at, last in enumerate(self._arguments):
            seen = [(m, label(step.call.arguments[at])) for m, step, _ in self._given]  # type: ignore[index]
            pairs = {(label(move.action), value) for move, value in seen}
            chained = [
                (m.previous.step, v) for m, v in seen if m.previous and m.previous.is_chained
            ]
            varies = len(self._arguments) > 1 and len({value for _, value in seen}) > 1
            if varies and chained and all(s and label(s.observation) == v for s, v in chained):
                self._state_at = at
                continue
            is_action = len(pairs) == len(dict(pairs)) == len({value for _, value in pairs})
            if is_action and self._action_at < 0:
                self._action_at, self._is_action_literal = at, all(a == v for a, v in pairs)
            elif not all(given[at] is last for _, _, given in self._given):
                raise UnknownError("its step takes more than a state and an action")
        if self._action_at < 0:
            raise UnknownError("refq cannot tell how its actions reach the world")
        self._actions = {label(m.action): given[self._action_at] for m, _, given in self._given}

    def _find_rewards(self) -> None:
        """The code may scale the rewards, or map each by its size and the episode's end."""
        pairs = {
            ((step.reward, self._flags(step.flags, step.call.was_cut)[0]), update.reward)
            for move, step in self.moves
            if (update := move.transition.update) and not move.transition.truncated
        }
        self._rewards: dict[tuple[float, bool], float] | None = None
        self._factor = float(self._sign)
        sizes = {paid: used / paid for (paid, _), used in pairs if paid}
        factor = next(iter(sizes.values())) if len(sizes) > 1 else 1.0
        if all(math.isclose(factor * paid, used, rel_tol=1e-6) for (paid, _), used in pairs):
            self._factor *= round(factor, 12)
        else:
            self._rewards = {key: round(used, 9) for key, used in pairs}
            if any(self._rewards[key] != round(used, 9) for key, used in pairs):
                raise UnknownError("it changes the rewards in a way that refq cannot reproduce")

    @property
    def is_as_the_world_pays(self) -> bool:
        return self._rewards is None and self._factor == 1

    def _first_states(self) -> list[Any]:
        """With no `reset`, the states that it began episodes in."""
        if self._reset:
            return []
        if self._state_at < 0:
            raise UnknownError("its world has no reset that refq can call")
        firsts = [g for at, g in enumerate(self._given) if g[0].transition.first or not at]
        states = [(step.call.arguments or (), given) for _, step, given in firsts]
        at = self._state_at
        if any(seen[at] != plain(given[at]) for seen, given in states):
            raise UnknownError("its step changes the state in place")
        return [given[at] for _, given in states]

    def _flags(self, flags: Sequence[Any], was_cut: bool) -> tuple[bool, bool]:
        if self._form.is_gym and len(flags) == 2:
            return bool(flags[0]), bool(flags[1])
        return any(flags[at] for at in self._episodes.ending_flags) and not was_cut, was_cut

    def _reward(self, paid: float, terminated: bool) -> float:
        if self._rewards is None:
            return self._factor * paid
        if (paid, terminated) not in self._rewards:
            raise UnknownError(f"it changes the rewards, and refq did not see how for {paid:g}")
        return self._sign * self._rewards[paid, terminated]

    def state_of(self, move: Move, step: Step) -> Hashable:
        """The observation that a step was taken in, or None."""
        if self._state_at >= 0 and step.call.arguments:
            return label(step.call.arguments[self._state_at])
        return label(step.seen) if step.follows_reset or move.transition.first is False else None

    def outcome_of(self, step: Step) -> Outcome:
        terminated = self._flags(step.flags, step.call.was_cut)[0]
        return label(step.observation), self._reward(step.reward, terminated), terminated

    def reset(self) -> Hashable:
        if self._reset:
            function, arguments, named = self._reset
            unseeded = {name: value for name, value in named.items() if name != "seed"}
            self._observation = first_observation(function(*arguments, **unseeded))
        else:
            self._observation = copy.deepcopy(next(self._starts))
        if self._observation is None:
            raise UnknownError("its reset does not return the first state")
        return label(self._observation)

    def step(self, action: Hashable) -> tuple[Outcome, bool]:
        # The processor's clock is slow to read, and the wall's is never behind it.
        if time.monotonic() > self._earliest and time.process_time() > self._deadline:
            raise UnknownError("its world is too slow to explore")
        if action not in self._actions and not self._is_action_literal:
            raise UnknownError(f"refq never saw how action {action!r} reaches the world")
        assert self.call.live
        function, positional, named = self.call.live
        given = self._arguments
        given[self._action_at] = self._actions.get(action, action)
        if self._state_at >= 0:
            given[self._state_at] = self._observation
        count, form = len(positional), self._form
        result = function(*given[:count], **dict(zip(named, given[count:])))
        was_cut = isinstance(result[-1], dict) and bool(result[-1].get("TimeLimit.truncated"))
        terminated, truncated = self._flags([result[at] for at in form.flags_at], was_cut)
        rest = [
            value
            for at, value in enumerate(result)
            if at != form.reward_at and at not in form.flags_at
            if value is not None and not (at and isinstance(value, dict))
        ]
        self._observation = rest[0] if len(rest) == 1 or form.is_gym else tuple(rest)
        reward = self._reward(float(result[form.reward_at]), terminated)
        return (label(self._observation), reward, terminated), truncated
