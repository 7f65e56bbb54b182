"""Episodes of which only the states are kept, and the one reward at their end."""

from __future__ import annotations

import bisect
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from refq.checker.read.events import Append, Call, Stream
from refq.checker.read.returns.buffers import call_at, entries_of, runs_in
from refq.checker.read.returns.credits import Credit, Credits
from refq.checker.read.world import Step, World, flat, steps_in

#: The most ways in which a game may end, such as a win, a draw or a loss.
_MAX_OUTCOMES = 5


class Game(NamedTuple):
    call: Call
    states: Sequence[Any]
    outcome: float

    def steps(self, end: int | None = None) -> list[Step]:
        known = ([s, *s] if isinstance(s, tuple) else [s] for s in self.states[:end])
        calls = [replace(self.call, arguments=arguments) for arguments in known]
        steps = [Step(call, 0.0, None, (), None, None, False) for call in calls]
        if steps:
            steps[0].follows_reset, steps[-1].reward = True, self.outcome
        return steps


def steps_in_games(stream: Stream, world: World) -> tuple[list[Step], dict[Hashable, Step]]:
    """Where one call plays a whole episode: its steps, and the one that its reward is for."""
    steps: list[Step] = []
    sources: dict[Hashable, Step] = {}
    for played in steps_in(stream, world):
        lists = [result for result in played.call.results if isinstance(result, tuple)]
        if found := Game(played.call, max(lists, key=len, default=()), played.reward).steps():
            steps += found
            sources[played.call, world.reward_at] = found[-1]
    return steps, sources


def steps_in_state_lists(
    credits: Credits, world: World | None
) -> Iterator[dict[Stream, list[Step]]]:
    """The steps by each list that may keep the states.

    With no rewards to go by, a target is a return only if it is one of a few outcomes.
    """
    every = [credit for found in credits.values() for credit in found]
    if any(credit.next or credit.rule.sums_rewards for credit in every):
        return
    cells = {flat(credit.cell.path) for credit in every}
    runs = {stream: runs_in(stream) for stream in credits}
    paid = sum(bool(s.reward) for stream in credits if world for s in steps_in(stream, world))
    for name in dict.fromkeys(run[0].name for found in runs.values() for run in found):
        games = {stream: list(_games(runs[stream], name, credits[stream])) for stream in credits}
        played = [game for found in games.values() for game in found]
        # The list ends in a terminal state if none of those is ever credited.
        is_terminal = {flat(game.states[-1]) not in cells for game in played}
        outcomes = {round(game.outcome, 6) for game in played}
        # Each window may cut a game at either end.
        is_paid_at_the_end = paid <= len(played) + 2 * len(credits)
        if len(is_terminal) == 1 and len(outcomes) <= _MAX_OUTCOMES and is_paid_at_the_end:
            end = -1 if True in is_terminal else None
            yield {
                stream: [step for game in found for step in game.steps(end)]
                for stream, found in games.items()
            }


def _games(runs: Sequence[list[Append]], name: str, credits: Sequence[Credit]) -> Iterator[Game]:
    """Each filling of this list. Its outcome is the least discounted of the targets after it."""
    own = [run for run in runs if run[0].name == name]
    times = [credit.time for credit in credits]
    for run, end in zip(own, [*(run[0].time for run in own[1:]), math.inf]):
        after = credits[bisect.bisect(times, run[-1].time) : bisect.bisect(times, end)]
        if after and run[0].index <= 1:
            outcome = max((credit.rewards for credit in after), key=abs)
            yield Game(call_at(run[-1], ()), list(entries_of(run).values()), outcome)
