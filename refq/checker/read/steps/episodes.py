"""Make a transition of each move: its true states, and where its episode begins and ends.

The world's observations give the states where the table is indexed by them. Otherwise the order of
the updates does: the state that a step reached is the one updated next.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence

from refq.checker.history import Transition
from refq.checker.read.steps import time_limits
from refq.checker.read.steps.alignment import Labels, Move, Stretch
from refq.checker.read.steps.turns import Exits
from refq.checker.read.world import World, share

#: The fewest cases that show a regularity.
_MIN_CASES = 10


class Episodes:
    """Sets each move's `transition`."""

    def __init__(self, stretches: Sequence[Stretch], world: World | None) -> None:
        moves = [move for stretch in stretches for move in stretch.moves]
        self.labels = Labels(moves)
        self.is_known = bool(world and world.function == "gym")
        self._has_gyms_form = bool(world and world.is_gym)
        self.ending_flags = _ending_flags(moves, world)
        self.has_one_flag = len(self.ending_flags) == 1
        exits = Exits([] if self.ending_flags else stretches)
        # A task with no end may be run in pieces, each going on from the last.
        self._exits = exits.moves if share(m.is_chained for m in exits.moves) < 0.5 else set()
        self._reached = {move.ahead for move in moves} & {move.state for move in moves}
        pairs = [m for m in moves if m.ahead is not None and m.following and m.following.rule]
        pairs = [move for move in pairs if move not in self._exits]
        #: Most updates look ahead to the state that is updated next.
        self.is_chained = any(
            share(move.is_chained for move in some) >= 0.5
            for some in (pairs, [move for move in pairs if move.ahead != move.state])
        )
        # The faults that break that chain, each in its own regular way.
        self._looks_at_itself = bool(pairs) and all(move.ahead == move.state for move in pairs)
        self._stands_still = not self._looks_at_itself and _never_advances(pairs)
        self._bumps = _stays_after_bumps(pairs) if self.is_chained else set()
        self._shifted = set[Move]() if self.is_chained or self._looks_at_itself else _shifted(pairs)
        self._successors = {(m.state, m.action, m.ahead) for m in pairs if m.is_chained}
        self._leaks = _leaks(moves, self.labels)
        for move in moves:
            move.transition = self._transition(move)
            move.transition.leaves_loop = move in exits.moves
            move.transition.is_followed_unlearned = move in exits.unlearned and not world
        self.ages = time_limits.count_ages(moves)
        has_both = self.ending_flags == [0, 1]
        if has_both and not self.is_known and time_limits.drop_early_limits(moves, self.ages):
            has_both, self.has_one_flag = False, True
        if world and not (world.is_gym and has_both):
            time_limits.split_one_flag(moves, self.ages, world.marks_limits)
        if not self.ending_flags and self.is_chained:
            time_limits.infer_terminations(moves, self.ages)
        unflagged = [move for move in moves if self.ending_flags and not self._is_done(move)]
        self.has_one_flag &= not time_limits.mark_own_limit(unflagged, self.ages)
        is_timed = time_limits.has_time_in_its_states(self.ages)
        for move in moves:
            move.transition.truncated &= not is_timed
            if move.following and move.transition.last is False and self.is_in_order:
                move.transition.next_action = move.following.transition.action

    @property
    def is_in_order(self) -> bool:
        """Is it known that one move follows from the one before?"""
        is_faulty = self._looks_at_itself or self._stands_still or bool(self._shifted)
        return self.is_known or self.is_chained or is_faulty

    @property
    def sees_states(self) -> bool:
        """Is it beyond doubt which state each step reached?"""
        # A key that holds a state and an action may look like another state, regularly.
        return self.labels.is_literal or any(move.action is not None for move in self._shifted)

    def _is_done(self, move: Move) -> bool:
        return move.step is not None and any(move.step.flags[at] for at in self.ending_flags)

    def _observed(self, move: Move) -> Hashable:
        return self.labels.state(move.step.observation) if move.step else None

    def _is_last(self, move: Move) -> bool | None:
        following = move.following
        if following is None:
            return None
        is_reset = following.step and following.step.follows_reset
        if is_reset or move in self._exits or following in self._leaks:
            return True
        # Within the loop, a last update for a state that no step reached is no new episode.
        is_astray = following.ahead is None and following.state not in self._reached
        if is_astray and following in self._exits and move.ahead in self._reached:
            return False
        is_ended = self._is_done(move) and self._has_gyms_form
        goes_on = move.is_chained or move in self._bumps or move in self._shifted or self.is_known
        if goes_on and not is_ended:
            # An episode may end in the state where the next one begins.
            return None if self._is_done(move) and not self.is_known else False
        goes_on = following.state is not None and self._observed(move) == following.state
        if self._is_done(move):  # It may have been reset out of sight, or play on past the end.
            return not (self.is_known and (goes_on or move.is_chained))
        is_usual = (move.state, move.action, following.state) in self._successors
        if (
            goes_on
            or self._looks_at_itself
            or self._stands_still
            or (is_usual and move.ahead is None)
        ):
            return False
        if not following.rule:
            return False if self.ending_flags else None
        reached = move.ahead if move.rule else self._observed(move)
        return True if reached is not None and self.is_chained else None

    def _states(self, move: Move, first: bool | None, last: bool | None) -> list[Hashable]:
        """The state that it acted in, and the one that it reached."""
        state, next_state, before, following = move.state, move.ahead, move.previous, move.following
        if (observed := self._observed(move)) is not None and (
            self.is_known or not move.is_chained
        ):
            next_state = observed
        elif last is False and following and following.rule and not self._stands_still:
            next_state = following.state
        seen = self.labels.state(move.step.seen) if move.step else move.ahead
        if before and first is False and before.transition.next_state is not None:
            state = before.transition.next_state
        elif move in self._leaks or not move.rule:
            state = seen
        return [state, next_state]

    def _transition(self, move: Move) -> Transition:
        step, before, last = move.step, move.previous, self._is_last(move)
        previous = before.transition if before else None
        first = True if step and step.follows_reset else previous.last if previous else None
        state, next_state = self._states(move, first, last)
        transition = Transition(state, self.labels.action(move), None, next_state, None)
        transition.previous = previous
        transition.first, transition.last = first, last
        if step:
            transition.reward = step.reward
        if step and self.ending_flags:
            has_both = self.ending_flags == [0, 1]
            transition.terminated = step.flags[0] if has_both else self._is_done(move)
            transition.truncated = step.flags[1] if has_both else step.call.was_cut
        return transition


def _ending_flags(moves: Sequence[Move], world: World | None) -> list[int]:
    """Of a world's own flags, those after which the learner starts afresh."""
    flags = range(len(world.flags_at) if world else 0)
    if world and world.is_gym and (world.function == "gym" or len(flags) == 1):
        return list(flags)
    # A reset inside a step shows only if that step was read from its start.
    is_hidden = any(move.step and move.step.resets for move in moves)
    moves = [m for m in moves if not (is_hidden and m.step and m.step.call.arguments is None)]
    steps = [
        (
            move.step.flags,
            move.step.resets or move.step.following.follows_reset or not move.is_chained,
        )
        for move in moves
        if move.step and move.step.following
    ]
    ending = [
        at
        for at in flags
        if share(raised[at] for raised, _ in steps) < 0.9
        and share(not restarts for raised, restarts in steps if raised[at]) < 0.1
    ]
    # One that is up only beside those says what kind of ending it was.
    going_on = [raised for raised, _ in steps if not any(raised[at] for at in ending)]
    return [at for at in flags if ending and not any(raised[at] for raised in going_on)] or ending


def _leaks(moves: Sequence[Move], labels: Labels) -> set[Move]:
    """The moves that open an episode in an earlier state. An exploring start is any other."""
    openings = {
        move: move.state in (before.state, before.ahead, labels.state(before.step.observation))
        or move.state in map(labels.state, move.step.discarded)
        for before, move in zip(moves, moves[1:])
        if move.rule and move.step and move.step.follows_reset
        if move.previous is before and before.step
        if labels.state(move.step.seen) not in (None, move.state)
    }
    if not any(move.step for move in moves):
        # With no world to ask: the last pair of each episode is updated again, towards a start.
        openings = {
            move: (move.state, move.action) == (before.state, before.action)
            for before, move in zip(moves, moves[1:])
            if move.previous is before and not before.is_chained and move.ahead is not None
        }
        # An episode of one step from the one start is followed by the same pair, and rightly.
        is_telling = len(openings) >= _MIN_CASES / 2 and share(m.is_chained for m in openings) > 0.5
        openings = openings if is_telling else {}
    return set(openings) if len(openings) > 1 and all(openings.values()) else set()


def _never_advances(pairs: Sequence[Move]) -> bool:
    """It updates one state all through an episode, while the states that it looks at change."""
    inner = [
        m for m in pairs if not (m.step and m.step.following and m.step.following.follows_reset)
    ]
    moved = [move for move in inner if move.ahead != move.state]
    stays = all(move.following and move.following.state == move.state for move in inner)
    # Where the start lies beside the goal, each episode rightly has one step.
    return len(moved) >= _MIN_CASES and len({move.ahead for move in moved}) > 1 and stays


def _shifted(pairs: Sequence[Move]) -> set[Move]:
    """The moves, if the state that each looks at foretells another, which is updated next."""
    followers: dict[Hashable, Counter[Hashable]] = {}
    for move in pairs:
        followers.setdefault(move.ahead, Counter())[move.following and move.following.state] += 1
    usual = {ahead: counts.most_common(1)[0][0] for ahead, counts in followers.items()}
    regular = {m for m in pairs if m.following and m.following.state == usual[m.ahead]}
    updated = {move.state for move in pairs}
    is_renaming = (
        len(set(usual.values())) == len(usual) > 2 and share(s in updated for s in usual) > 0.2
    )
    is_regular = len(regular) >= max(0.9 * len(pairs), _MIN_CASES * len(usual))
    return regular if is_renaming and is_regular else set()


def _stays_after_bumps(pairs: Sequence[Move]) -> set[Move]:
    """The moves that look ahead to one state, and go on from where they were, as after a bump."""
    stays = {m for m in pairs if not m.is_chained and m.following and m.following.state == m.state}
    breaks = sum(not move.is_chained for move in pairs)
    is_regular = len(stays) >= max(_MIN_CASES, breaks / 2) and len({m.state for m in stays}) > 2
    return stays if is_regular else set()
