"""The steps of a world that is written inline, from the lists in which its episodes are kept.

The k-th reward that an episode appends belongs to its k-th step. What is known of that step is in
the same tuple, or at index k of another list.
"""

from __future__ import annotations

import bisect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from refq.checker.read.events import Append, Call, Stream
from refq.checker.read.world import Step


class Column(NamedTuple):
    """The list that keeps the rewards, and their position in each entry."""

    name: str
    position: int


def steps_in_buffers(streams: Sequence[Stream], column: Column) -> dict[Stream, dict[Append, Step]]:
    runs = {stream: _runs(stream) for stream in streams}
    names = list(dict.fromkeys(run[-1].name for found in runs.values() for run in found))
    return {stream: _steps(found, column, names) for stream, found in runs.items()}


def steps_in_result(game: Step) -> list[Step]:
    """A call may play a whole episode, and return its states with the one reward at its end."""
    lists = [r for r in game.call.results if isinstance(r, tuple) and r]
    steps: list[Step] = []
    for entry in max(lists, key=len, default=()):
        known = [entry, *entry] if isinstance(entry, tuple) else [entry]
        previous = steps[-1] if steps else None
        steps.append(
            Step(replace(game.call, arguments=known), 0.0, None, (), previous, None, not steps)
        )
    for step in steps[-1:]:
        step.reward = game.reward
    return steps


def _runs(stream: Stream) -> list[list[Append]]:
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
    runs: Sequence[list[Append]], column: Column, names: Sequence[str]
) -> dict[Append, Step]:
    by_name = {name: [run for run in runs if run[-1].name == name] for name in names}
    starts = {name: [run[0].time for run in found] for name, found in by_name.items()}
    episodes = [[e for e in run if e.name == column.name] for run in runs]
    episodes = [episode for episode in episodes if episode]
    steps: dict[Append, Step] = {}
    previous = None
    for episode in episodes:
        # A list may begin with one entry, as the book's rewards do.
        is_whole = episode[0].index <= min(1, *(other[0].index for other in episodes))
        others = [
            _entries(by_name[name], starts[name], episode) if is_whole else {}
            for name in names
            if name != column.name
        ]
        for k, event in enumerate(episode):
            own = [field for at, field in enumerate(event.fields) if at != column.position]
            known = [*own, *(entries.get(k) for entries in others)]
            call = Call(
                event.site, column, 0, False, False, known, (), started=event.time, time=event.time
            )
            reward = float(event.fields[column.position])
            steps[event] = step = Step(call, reward, None, (), previous, None, is_whole and not k)
            if previous:
                previous.following = step
            previous = step
    return steps


def _entries(
    runs: Sequence[list[Append]], starts: Sequence[int], episode: Sequence[Append]
) -> dict[int, Any]:
    """The contents of the list that grew beside this episode's rewards, by index."""
    at = bisect.bisect(starts, episode[0].time)
    nearby = [run for run in runs[max(at - 1, 0) : at + 1] if len(run) >= len(episode) - 1]
    if not nearby:
        return {}
    run = min(nearby, key=lambda run: abs(run[-1].time - episode[-1].time))
    entries = {
        event.index: event.fields[0] if len(event.fields) == 1 else tuple(event.fields)
        for event in run
    }
    return {run[0].index - 1: run[0].before, **entries}
