"""Make a transition of each move: its states, and where its episode begins and ends."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence

from refq.checker.history import Transition
from refq.checker.read.alignment import Labels, Move
from refq.checker.read.world import World, share

#: The fewest cases that show a regularity.
_MIN_CASES = 10


class Episodes:
    """Sets each move's `transition`."""

    def __init__(self, moves: Sequence[Move], world: World | None) -> None:
        self._moves, self._labels = moves, Labels(moves)
        self.is_known = bool(world and world.function == "gym")
        pairs = [m for m in moves if m.ahead is not None and m.following and m.following.rule]
        #: Most updates look ahead to the state that is updated next.
        self.is_chained = share(move.is_chained for move in pairs) >= 0.5
        self._looks_at_itself = bool(pairs) and all(move.ahead == move.state for move in pairs)
        self._stands_still = not self._looks_at_itself and _never_advances(pairs)
        self._stays = _stays_after_bumps(pairs) if self.is_chained else set()
        self._successors = {(m.state, m.action, m.ahead) for m in pairs if m.is_chained}
        self.ending_flags = self._find_ending_flags(world)
        self.has_one_flag = len(self.ending_flags) == 1
        for move in moves:
            move.transition = self._transition(move)
        self.ages = self._count_ages()
        if world and not (world.is_gym and len(world.flags_at) == 2):
            self._tell_time_limits_apart()
        self._find_own_time_limit()
        if self._has_time_in_its_states():
            for move in moves:
                move.transition.truncated = False
        for move in moves:
            self._finish(move)

    @property
    def is_in_order(self) -> bool:
        """Is it known that one move follows from the one before?"""
        return self.is_known or self.is_chained or self._looks_at_itself or self._stands_still

    def _find_ending_flags(self, world: World | None) -> list[int]:
        """Of a world's own flags, those after which the learner starts afresh."""
        flags = range(len(world.flags_at) if world else 0)
        if world and world.is_gym:
            return list(flags)
        steps = [(move, move.step) for move in self._moves if move.step and move.following]
        restarts = [
            (
                step.flags,
                bool(step.following and step.following.follows_reset) or not move.is_chained,
            )
            for move, step in steps
        ]
        return [
            at
            for at in flags
            if share(raised[at] for raised, _ in restarts) < 0.9
            and share(not restarted for raised, restarted in restarts if raised[at]) < 0.1
        ]

    def _is_done(self, move: Move) -> bool:
        return bool(move.step) and any(move.step.flags[at] for at in self.ending_flags)  # type: ignore[union-attr]

    def _is_last(self, move: Move) -> bool | None:
        following = move.following
        if following is None:
            return None
        if following.step and following.step.follows_reset:
            return True
        if move.is_chained or move in self._stays or (self.is_known and not self._is_done(move)):
            return False
        if self._is_done(move):
            # It may have been reset out of sight, or may play on past the end.
            seen = self._labels.state(move.step.observation) if move.step else None
            return not (self.is_known and seen is not None and seen == following.state)
        if self._looks_at_itself or self._stands_still:
            return False
        if (move.state, move.action, following.state) in self._successors and move.ahead is None:
            return False
        if move.step and not following.rule:
            return False if self.ending_flags else None
        if move.step and self._labels.state(move.step.observation) == following.state:
            return False
        return True if move.ahead is not None and self.is_chained else None

    def _transition(self, move: Move) -> Transition:
        step, labels, before = move.step, self._labels, move.previous
        last = self._is_last(move)
        first = True if step and step.follows_reset else before and before.transition.last
        goes_on = last is False and move.following is not None and move.following.rule is not None
        state, next_state = move.state, move.ahead
        observed = labels.state(step.observation) if step else None
        if observed is not None and step and not (move.is_chained and not self.is_known):
            next_state = observed
        elif goes_on and move.following and not self._stands_still:
            next_state = move.following.state
        if before and first is False and before.transition.next_state is not None:
            state = before.transition.next_state
        elif step and (seen := labels.state(step.seen)) is not None and (first or not move.rule):
            # An exploring start may be any state. Only the last episode's is a leak.
            stale = (before.state, before.transition.next_state) if before else ()
            state = seen if not move.rule or (state in stale and self._always_leaks) else state
        terminated, truncated = None, False
        if step and self.ending_flags:
            terminated = self._is_done(move) if len(step.flags) != 2 else step.flags[0]
            truncated = step.call.was_cut or (len(step.flags) == 2 and step.flags[1])
        return Transition(
            state,
            labels.action(move),
            step.reward if step else None,
            next_state,
            terminated,
            truncated,
            before and before.transition,
            first,
            last,
        )

    @property
    def _always_leaks(self) -> bool:
        if not hasattr(self, "_leaks"):
            openings = [
                move.state
                in (before.state, before.ahead, self._labels.state(before.step.observation))
                for move in self._moves
                if move.rule and move.step and move.step.follows_reset
                for before in [move.previous]
                if before and before.step
                if move.state != self._labels.state(move.step.seen)
            ]
            self._leaks = len(openings) > 1 and all(openings)
        return self._leaks

    def _count_ages(self) -> dict[Move, int]:
        """The steps into its episode of each move whose episode was seen to begin."""
        ages: dict[Move, int] = {}
        for move in self._moves:
            if move.transition.first:
                ages[move] = 1
            elif move.previous in ages and move.transition.first is False:
                ages[move] = ages[move.previous] + 1  # type: ignore[index]
        return ages

    def _tell_time_limits_apart(self) -> None:
        """A flag is a termination if an episode outlasted it, and a limit if it is always as late."""
        ages, ended = self.ages, [move for move in self._moves if self._is_done(move)]
        longest = max((age for move, age in ages.items() if not self._is_done(move)), default=0)
        ends = {m.transition.next_state for m in ended if ages.get(m, longest + 1) <= longest}
        late = [
            m
            for m in ended
            if ages.get(m, 0) > longest and m.transition.next_state not in ends - {None}
        ]
        is_limit = len({m.state for m in late}) > 1 and len({ages[m] for m in late}) == 1
        for move in ended:
            transition = move.transition
            is_early = ages.get(move, longest + 1) <= longest or transition.next_state in ends - {
                None
            }
            transition.truncated = move.step.call.was_cut or (is_limit and move in late)  # type: ignore[union-attr]
            transition.terminated = False if transition.truncated else is_early or None

    def _find_own_time_limit(self) -> None:
        """It may end episodes by a rule of its own. If that rule is a count, it is a time limit."""
        own = [
            move
            for move in self._moves
            if move.rule and not (move.rule.next and move.rule.next.weight)
            if move.transition.last and not self._is_done(move) and move.step and move in self.ages
        ]
        longest = max(self.ages.values(), default=0)
        late = [move for move in own if self.ages[move] == longest]
        if len({move.state for move in late}) > 1 and len(late) > 2 and self.ending_flags:
            self.has_one_flag = False
            for move in late:
                move.transition.truncated = True

    def _has_time_in_its_states(self) -> bool:
        """Then a time limit ends the task."""
        ages: dict[Hashable, Counter[int]] = {}
        for move, age in self.ages.items():
            if move.rule:
                ages.setdefault(move.state, Counter())[age] += 1
        revisits = sum(sum(seen.values()) - 1 for seen in ages.values() if 1 not in seen)
        return revisits >= _MIN_CASES and all(len(seen) == 1 for seen in ages.values())

    def _finish(self, move: Move) -> None:
        transition, following = move.transition, move.following
        if following and transition.last is False and self.is_in_order:
            transition.next_action = following.transition.action


def _never_advances(pairs: Sequence[Move]) -> bool:
    """It updates one state all through an episode, while the states that it looks at change."""
    inner = [
        m for m in pairs if not (m.step and m.step.following and m.step.following.follows_reset)
    ]
    moved = [move for move in inner if move.ahead != move.state]
    stays = all(move.following and move.following.state == move.state for move in inner)
    return len(moved) >= _MIN_CASES and stays


def _stays_after_bumps(pairs: Sequence[Move]) -> set[Move]:
    """The moves that look ahead to one state, and go on from where they were, as after a bump."""
    stays = {m for m in pairs if not m.is_chained and m.following and m.following.state == m.state}
    breaks = sum(not move.is_chained for move in pairs)
    is_regular = len(stays) >= max(_MIN_CASES, breaks / 2) and len({m.state for m in stays}) > 2
    return stays if is_regular else set()
