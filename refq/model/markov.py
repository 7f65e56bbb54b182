"""Tests of the Markov property on a log of steps. It needs only the standard library.

In a Markov world the outcomes of a state and an action are independent draws, however the actions
were chosen. So nothing that came before may tell which outcome is next.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

#: The next state, the reward, and whether the episode terminated.
Outcome = tuple[Hashable, float, bool]

#: A G statistic that chance reaches less than once in 10^13 tests.
_BEYOND_CHANCE = 60
_MIN_RESETS = 10


class Step(NamedTuple):
    state: Hashable
    action: Hashable
    outcome: Outcome
    #: 1 for an episode's first step.
    age: int


def describe(outcome: Outcome) -> str:
    state, reward, terminated = outcome
    return f"{state!r} with reward {reward:g}" + " and an end" * terminated


def hidden_time_limit(log: Sequence[Step]) -> int | None:
    """The age at which every episode ends, by steps that otherwise seldom end one."""
    longest = max(step.age for step in log)
    last = [step for step in log if step.age == longest]
    if not all(step.outcome[2] for step in last):
        return None
    pairs = {step[:2] for step in last}
    ends = Counter((s[:2], s.outcome[2]) for s in log if s.age < longest and s[:2] in pairs)
    chance = math.prod(
        (ends[step[:2], True] + 1) / (ends[step[:2], True] + ends[step[:2], False] + 1)
        for step in last
    )
    return longest if chance < 1e-9 else None


def carry_over(log: Sequence[Step]) -> str | None:
    """Evidence that an episode depends on where the one before it stopped."""
    openings = [(before.outcome[0], step) for before, step in zip(log, log[1:]) if step.age == 1]
    is_varied = len(openings) >= _MIN_RESETS and len({step.state for _, step in openings}) > 1
    if is_varied and all(step.state == stopped for stopped, step in openings):
        return f"All {len(openings):,} resets left it in the state where it had stopped."
    for step, stopped in _dependent(openings):
        return (
            f"Just after a reset, action {step.action!r} in state {step.state!r} tends to lead to "
            f"{describe(step.outcome)} if the episode before stopped in {stopped!r}."
        )
    return None


def dependence(log: Sequence[Step]) -> str | None:
    """Evidence that an outcome depends on the state before, or on the pair's last outcome."""
    for step, before in _dependent([(a.state, b) for a, b in zip(log, log[1:]) if b.age > 1]):
        return (
            f"The chance that action {step.action!r} in state {step.state!r} leads to "
            f"{describe(step.outcome)} depends on whether the state before was {before!r}."
        )
    repeats: list[tuple[Hashable, Step]] = []
    latest: dict[Hashable, Outcome] = {}
    for step in log:
        if step.age == 1:
            latest = {}
        repeats.append((latest.get(step[:2]), step))
        latest[step[:2]] = step.outcome
    for step, _ in _dependent(repeats):
        return (
            f"The chance that action {step.action!r} in state {step.state!r} leads to "
            f"{describe(step.outcome)} depends on what it did earlier in the episode."
        )
    return None


def _dependent(cases: Sequence[tuple[Hashable, Step]]) -> Iterator[tuple[Step, Hashable]]:
    """The outcomes that are more common in some context than chance allows, with that context."""
    pairs: Counter[Hashable] = Counter()
    contexts: Counter[Hashable] = Counter()
    outcomes: Counter[Hashable] = Counter()
    joint = Counter((context, step[:3]) for context, step in cases)
    for (context, move), count in joint.items():
        pairs[move[:2]] += count
        contexts[move[:2], context] += count
        outcomes[move] += count
    for (context, move), both in joint.most_common():
        total, row, column = pairs[move[:2]], contexts[move[:2], context], outcomes[move]
        if both * total > row * column:
            cells = (both, row - both, column - both, total - row - column + both)
            margins = (row, total - row, column, total - column)
            if 2 * (_n_log_n(*cells, total) - _n_log_n(*margins)) > _BEYOND_CHANCE:
                yield Step(*move, 0), context


def _n_log_n(*counts: int) -> float:
    return sum(count * math.log(count) for count in counts if count)
