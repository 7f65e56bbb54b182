"""Which transition does each change to a program's table belong to?"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from refq.checker.history import Transition
from refq.checker.logs.steps import FLOAT32_ERROR, UNSEEN, Floats, Steps
from refq.checker.programs.playing import Play


class Timing(NamedTuple):
    """When a program learns from a step."""

    fact: str
    #: By how many steps it lags inside an episode.
    lag: float
    #: It has caught up by this message of the next episode: 0 is `reset`, and 1 the first `step`.
    catches_up: int | None = 0
    backwards: bool = False


AT_ONCE = Timing("at once", 0)
TIMINGS = (
    AT_ONCE,
    Timing("one step late", 1),
    Timing("one step late", 1, 1),
    Timing("one step late", 1, None),
    *(
        Timing(f"at the episode's end, {order}", math.inf, message, order == "backwards")
        for message in (0, 1)
        for order in ("forwards", "backwards")
    ),
)


class Change(NamedTuple):
    """From one message to the next: the tables, and the steps that were due to be learned."""

    before: Floats
    after: Floats
    due: range
    #: The changed pairs that belong to none of those steps.
    strays: set[tuple[int, int]]


def changes(play: Play, timing: Timing) -> Iterator[Change]:
    learned = 0
    for (before, after), changed in zip(pairwise(play.shown), play.changed, strict=True):
        has_caught_up = {0: after.closes, 1: before.closes, None: False}[timing.catches_up]
        reached = after.time if has_caught_up else int(max(after.time - timing.lag, learned))
        due, learned = range(learned, reached), reached
        strays = changed - {pair_of(play.transitions[n]) for n in due}
        yield Change(before.tables, after.tables, due[::-1] if timing.backwards else due, strays)


def timings_of(play: Play) -> Iterator[Timing]:
    """Those that account for every change, the promptest first."""
    return (t for t in TIMINGS if not any(change.strays for change in changes(play, t)))


def pair_of(step: Transition) -> Any:
    """Its place in a table. State values have one column."""
    return step.state, step.action or 0


class Episode(NamedTuple):
    """An episode's steps, and the first table as it began and as it ended."""

    steps: list[Transition]
    before: Floats
    after: Floats


def episodes_of(play: Play) -> list[Episode]:
    return [
        Episode(play.transitions[start.time : end.time], start.tables[0], end.tables[0])
        for start, end in pairwise(shown for shown in play.shown if shown.closes)
        if start.time < end.time
    ]


def steps_of(play: Play, timing: Timing) -> Steps:
    """The updates in the order in which they were made, if no change is a stray.

    A pair that is updated twice between two messages hides its value in between, which is NaN.
    """
    visits, records = Counter[Any](), list[Any]()
    untried = np.ones(play.shape, bool)
    for change in changes(play, timing):
        tables = change.before.copy()
        left = Counter(pair_of(play.transitions[n]) for n in change.due)
        for n in change.due:
            step: Any = play.transitions[n]
            cells = (slice(None), *pair_of(step))
            left[pair_of(step)] -= 1
            after = np.full(len(tables), np.nan) if left[pair_of(step)] else change.after[cells]
            table = _table_updated(tables, after, step, play.settings["gamma"])
            cell, ahead = (table, *pair_of(step)), (table, step.next_state)
            rows = tables[table, step.state], tables[ahead], tables[-1 - table, step.next_state]
            is_untried = untried[ahead].copy()
            records.append(
                (n, visits[cell], tables[cell], after[table], np.array(rows), is_untried)
            )
            visits[cell] += 1
            tables[cells], untried[cell] = after, False
    index, visit, old, new, near, is_untried = map(np.array, zip(*records, strict=True))

    def column(name: str) -> Any:
        values = [getattr(step, name) for step in play.transitions]
        return np.array([UNSEEN if value is None else value for value in values])

    episode = np.cumsum(column("first")) - 1
    fields = ("state", "action", "reward", "next_state", "terminated", "truncated", "next_action")
    given = {name: column(name)[index] for name in fields}
    sizes = np.abs(np.nan_to_num([old, new, np.abs(np.nan_to_num(near[:, 1:])).max(axis=(1, 2))]))
    rounding = play.precision.rounding(sizes.ravel()).reshape(sizes.shape)
    return Steps(
        states=range(play.shape[1]),
        actions=play.actions,
        alpha=None,
        epsilon=None,
        **given,
        step=index,
        episode=episode[index],
        visit=visit,
        age=index - episode.searchsorted(episode[index]),
        old=old,
        new=new,
        row=near[:, 0],
        next_row=near[:, 1],
        other_row=near[:, 2] if play.shape[0] == 2 else None,
        untried=is_untried,
        never_tried=np.zeros_like(is_untried),
        tolerance=rounding.sum(axis=0) + FLOAT32_ERROR * (sizes.sum(axis=0) + abs(given["reward"])),
    )


def _table_updated(tables: Floats, after: Floats, step: Any, gamma: float) -> int:
    """In Double Q, the one that changed, or else the one that had the least to learn."""
    before = tables[:, step.state, step.action]
    if len(tables) == 1 or (after != before).any():
        return int((after != before).argmax())
    rows = tables[:, step.next_state]
    ahead = 0 if step.terminated else rows[[1, 0], rows.argmax(axis=1)]
    return int(np.abs(step.reward + gamma * ahead - before).argmin())
