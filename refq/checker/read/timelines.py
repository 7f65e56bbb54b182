"""The steps that a learner's returns are made of, in episodes.

They come from the world's calls, from the lists that keep an episode, or from a call that plays a
whole one.
"""

from __future__ import annotations

import bisect
import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from refq.checker.read.buffers import (
    Column,
    call_at,
    entries_of,
    runs_in,
    steps_in_buffers,
    steps_to_outcome,
)
from refq.checker.read.credits import Credit, Credits
from refq.checker.read.events import Append, Call, Stream
from refq.checker.read.expressions import Kept, Node, Returned, holds_a_return, rewards_in
from refq.checker.read.world import Step, World, find_world, flat, share, steps_in

#: The credits in which to look for the lists that keep rewards.
_SAMPLE = 150
#: The most ways in which a game may end, such as a win, a draw or a loss.
_MAX_OUTCOMES = 5


class Timeline:
    """One stream's steps, in episodes, and the step that each reward came from."""

    def __init__(
        self,
        steps: Sequence[Step],
        sources: dict[Hashable, Step],
        world: World | None,
        takes_its_state: bool = False,
    ) -> None:
        self.steps, self._sources, self.world = steps, sources, world
        self._takes_its_state = takes_its_state
        self._times = [step.call.time for step in steps]
        self.episodes: list[list[Step]] = []
        self.episode_of: dict[Step, list[Step]] = {}
        for step in steps:
            if step.previous is None or self.opens(step):
                self.episodes.append([])
                self.episode_of[step] = self.episodes[-1]
            else:
                self.episode_of[step] = self.episode_of[step.previous]
            self.episode_of[step].append(step)

    def opens(self, step: Step) -> bool:
        """Is it known to begin an episode?"""
        before = step.previous
        if step.follows_reset or before is None or self.world is None:
            return step.follows_reset
        return any(before.flags) or (self._takes_its_state and not _goes_on(step))

    def source_of(self, node: Node) -> Step | None:
        if isinstance(node, Returned):
            return self._sources.get((node.call, node.position))
        is_reward = isinstance(node, Kept) and (node.append, node.position) in self._sources
        # A running total is no reward, though it may be kept like one.
        if is_reward and not holds_a_return(*node.parts):
            return self._sources[node.append, node.position]  # type: ignore[attr-defined]
        return None

    def latest(self, time: int) -> Step | None:
        at = bisect.bisect(self._times, time)
        return self.steps[at - 1] if at else None

    def episode_for(self, credit: Credit) -> list[Step] | None:
        """That of its newest reward, since episodes may be learned from long after."""
        nodes = credit.rule.sources
        steps = [step for step in map(self.source_of, nodes) if step]
        step = max(steps, key=lambda step: step.call.time, default=self.latest(credit.time))
        return self.episode_of[step] if step else None

    def first_step(self, credit: Credit) -> Step | None:
        return min(credit.weights(self.source_of)[0], key=lambda s: s.call.time, default=None)


def _goes_on(step: Step) -> bool:
    """Was the world given the state that it last returned?"""
    arguments = [flat(argument) for argument in step.call.arguments or ()]
    return bool(arguments) and flat(step.seen) == sum(arguments, ())[: len(flat(step.seen))]


def timelines_of(credits: Credits) -> Iterator[dict[Stream, Timeline]]:
    """Each account of its steps, the surest first."""
    world = find_world([c.rule for found in credits.values() for c in found], list(credits))
    columns = _columns(credits)
    if world:
        yield _of_calls(list(credits), world, columns)
    for column in columns[:1]:
        yield {
            stream: _listed(list(kept.values()), {(e, column.position): kept[e] for e in kept})
            for stream, kept in steps_in_buffers(list(credits), column).items()
        }
    if world:
        yield {stream: _of_games(stream, world) for stream in credits}
    yield from _of_outcomes(credits, world)


def _listed(steps: Sequence[Step], sources: dict[Hashable, Step]) -> Timeline:
    """Of steps that no call made."""
    for before, step in zip(steps, steps[1:]):
        before.following, step.previous = step, before
    return Timeline(steps, sources, None)


def _columns(credits: Credits) -> list[Column]:
    """The lists whose entries went into the returns, other than lists of the returns themselves."""
    sample = itertools.islice(itertools.chain(*credits.values()), _SAMPLE)
    counts = Counter(
        Column(node.append.name, node.position)
        for credit in sample
        for node in credit.rule.sources
        if isinstance(node, Kept) and not any(isinstance(n, Kept) for n in rewards_in(*node.parts))
    )
    return [column for column, _ in counts.most_common()]


def _of_calls(
    streams: Sequence[Stream], world: World, columns: Sequence[Column]
) -> dict[Stream, Timeline]:
    steps = {stream: steps_in(stream, world) for stream in streams}
    has_resets = any(step.follows_reset for found in steps.values() for step in found)
    sources = {s: _sources(s, found, world, columns, has_resets) for s, found in steps.items()}
    # An action may equal a state by chance, so this is not guessed where starts show.
    later = [step for found in steps.values() for step in found if step.previous]
    takes_its_state = not any(s.follows_reset for s in later) and share(map(_goes_on, later)) > 0.3
    return {s: Timeline(found, sources[s], world, takes_its_state) for s, found in steps.items()}


def _sources(
    stream: Stream, steps: Sequence[Step], world: World, columns: Sequence[Column], has_resets: bool
) -> dict[Hashable, Step]:
    """The step that each reward stands for, as the world returned it or as a list keeps it."""
    sources: dict[Hashable, Step] = {(step.call, world.reward_at): step for step in steps}
    times = [step.call.time for step in steps]
    # What a list keeps once for each step is the reward as the code reshaped it.
    for name, position in columns:
        kept = [e for e in stream.events if isinstance(e, Append) and e.name == name]
        owners = {e: steps[at - 1] for e in kept if (at := bisect.bisect(times, e.time))}
        if len(set(owners.values())) == len(owners) > len(steps) / 2:
            for event, step in owners.items():
                sources[event, position] = step
                step.learned = event.fields[position]
                # With no reset, an episode may begin in the very state where the last was cut.
                step.follows_reset |= not (has_resets or event.index)
    return sources


def _of_games(stream: Stream, world: World) -> Timeline:
    """A call may play a whole episode, and return its states with the one reward at its end."""
    steps: list[Step] = []
    sources: dict[Hashable, Step] = {}
    for game in steps_in(stream, world):
        lists = [result for result in game.call.results if isinstance(result, tuple)]
        if found := steps_to_outcome(game.call, max(lists, key=len, default=()), game.reward):
            steps += found
            sources[game.call, world.reward_at] = found[-1]
    return _listed(steps, sources)


def _of_outcomes(credits: Credits, world: World | None) -> Iterator[dict[Stream, Timeline]]:
    """A list may keep the states alone, and each is then credited with how the episode ended.

    With no rewards to go by, that is a return only if it is one of a few outcomes, and no total.
    """
    every = [credit for found in credits.values() for credit in found]
    if any(credit.next or credit.rule.sums_rewards for credit in every):
        return
    cells = {flat(credit.cell.path) for credit in every}
    runs = {stream: runs_in(stream) for stream in credits}
    paid = sum(bool(s.reward) for stream in credits if world for s in steps_in(stream, world))
    for name in dict.fromkeys(run[0].name for found in runs.values() for run in found):
        games = {s: list(_games(runs[s], name, credits[s])) for s in credits}
        played = [game for found in games.values() for game in found]
        # The list ends in a terminal state if none of those is ever credited.
        is_terminal = {flat(entries[-1]) not in cells for _, entries, _ in played}
        outcomes = {round(outcome, 6) for *_, outcome in played}
        is_paid_at_the_end = paid <= len(played) + 2 * len(credits)
        if len(is_terminal) == 1 and len(outcomes) <= _MAX_OUTCOMES and is_paid_at_the_end:
            end = -1 if True in is_terminal else None
            yield {
                stream: _listed(
                    [
                        step
                        for call, entries, outcome in found
                        for step in steps_to_outcome(call, entries[:end], outcome)
                    ],
                    {},
                )
                for stream, found in games.items()
            }


def _games(
    runs: Sequence[list[Append]], name: str, credits: Sequence[Credit]
) -> Iterator[tuple[Call, list[Any], float]]:
    """Each filling of this list, with the target that is discounted least among those after it."""
    own = [run for run in runs if run[0].name == name]
    times = [credit.time for credit in credits]
    for run, end in zip(own, [*(run[0].time for run in own[1:]), math.inf]):
        after = credits[bisect.bisect(times, run[-1].time) : bisect.bisect(times, end)]
        if after and run[0].index <= 1:
            outcome = max((credit.rewards for credit in after), key=abs)
            yield call_at(run[-1], ()), list(entries_of(run).values()), outcome
