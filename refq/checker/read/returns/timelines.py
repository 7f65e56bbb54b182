"""The steps that a learner's returns are made of, in episodes.

They come from the world's calls, from the `buffers` that keep an episode, or from `games`.
"""

from __future__ import annotations

import bisect
import itertools
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from refq.checker.read.events import Append, Stream
from refq.checker.read.expressions import Kept, Node, Returned, holds_a_return, rewards_in
from refq.checker.read.returns.buffers import (
    Column,
    steps_in_buffers,
)
from refq.checker.read.returns.credits import Credit, Credits
from refq.checker.read.returns.games import steps_in_games, steps_in_state_lists
from refq.checker.read.world import Step, World, find_world, flat, share, steps_in

#: The credits in which to look for the lists that keep rewards.
_SAMPLE = 150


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
        yield {stream: _listed(*steps_in_games(stream, world)) for stream in credits}
    for steps in steps_in_state_lists(credits, world):
        yield {stream: _listed(found, {}) for stream, found in steps.items()}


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
