"""The steps of a world that is written inline, from the lists in which its episodes are kept.

The k-th reward that an episode appends belongs to its k-th step. What is known of that step is in
the same tuple, or at index k of another list.
"""

from __future__ import annotations

import bisect
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from refq.checker.read.events import Append, Call, Stream
from refq.checker.read.world import Step, share


class Column(NamedTuple):
    """The list that keeps the rewards, and their position in each entry."""

    name: str
    position: int


def steps_in_buffers(streams: Sequence[Stream], column: Column) -> dict[Stream, dict[Append, Step]]:
    runs = {stream: runs_in(stream) for stream in streams}
    every = [run for found in runs.values() for run in found]
    names = list(dict.fromkeys(run[-1].name for run in every))
    # A list may begin with one entry, as the book's rewards do.
    first = min(1, *(event.index for run in every for event in run if event.name == column.name))
    return {stream: _steps(found, column, names, first) for stream, found in runs.items()}


def entries_of(run: Sequence[Append]) -> dict[int, Any]:
    """A list's contents by index, with the entry that it had before this run."""
    entries = {e.index: e.fields[0] if len(e.fields) == 1 else tuple(e.fields) for e in run}
    return {run[0].index - 1: run[0].before, **entries} if run[0].index else entries


def call_at(event: Append, arguments: Sequence[Any]) -> Call:
    """An append, in the place of the call that a world written inline does not make."""
    time = event.time
    return Call(event.site, event.name, 0, False, False, arguments, (), started=time, time=time)


def runs_in(stream: Stream) -> list[list[Append]]:
    """The appends to each list, from one time that it was emptied to the next."""
    runs: list[list[Append]] = []
    latest: dict[int, list[Append]] = {}
    for event in stream.events:
        if isinstance(event, Append):
            run = latest.get(id(event.box))
            if run is None or event.index != run[-1].index + 1:
                runs.append(run := [])
                latest[id(event.box)] = run
            run.append(event)
    return runs


def _steps(
    runs: Sequence[list[Append]], column: Column, names: Sequence[str], first: int
) -> dict[Append, Step]:
    episodes = [[e for e in run if e.name == column.name] for run in runs]
    episodes = [episode for episode in episodes if episode]
    others = [
        _beside([run for run in runs if run[-1].name == name], episodes)
        for name in names
        if name != column.name
    ]
    steps: dict[Append, Step] = {}
    for episode, *contents in zip(episodes, *others):
        is_whole = episode[0].index <= first
        for k, event in enumerate(episode):
            # Where the list began with one entry, each reward is for the entry before its own.
            earlier = event.before if first and event.fields[1:] else None
            fields = earlier if isinstance(earlier, tuple) else event.fields
            own = [field for at, field in enumerate(fields) if at != column.position]
            call = call_at(event, [*own, *(each.get(k) if is_whole else None for each in contents)])
            reward = float(event.fields[column.position])
            steps[event] = Step(call, reward, None, (), None, None, is_whole and not k)
    return steps


def _beside(
    runs: Sequence[list[Append]], episodes: Sequence[Sequence[Append]]
) -> list[dict[int, Any]]:
    """For each episode's rewards, the contents of the list that grew beside them."""
    starts = [run[0].time for run in runs]
    nexts = [bisect.bisect(starts, episode[0].time) for episode in episodes]
    # Its first entry comes just before the first reward, or else just after it.
    lags = share(
        not at or runs[at - 1][-1].time < episode[0].time
        for at, episode in zip(nexts, episodes)
        if episode[1:]
    )
    leads = lags < 0.5
    ends = [-1, *(episode[-1].time for episode in episodes)]
    beginnings = [*(episode[0].time for episode in episodes[1:]), math.inf]
    contents = []
    for at, episode, after, before in zip(nexts, episodes, ends, beginnings):
        run = runs[at - leads] if 0 <= at - leads < len(runs) else None
        is_own = run and after < run[0].time < before and len(run) >= len(episode) - 1
        contents.append(entries_of(run) if run and is_own else {})
    return contents
