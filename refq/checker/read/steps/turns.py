"""Where a world has no flag, the loop of an episode's steps shows where each episode ends."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Sequence

from refq.checker.read.events import Draw, Turn
from refq.checker.read.sites import Site
from refq.checker.read.steps.alignment import Move, Stretch

Gap = tuple[Move, Sequence[Turn]]


class Exits:
    """The moves after which the loop that makes one move a turn was left, and entered anew."""

    def __init__(self, stretches: Sequence[Stretch]) -> None:
        self.moves: set[Move] = set()
        #: Those after which one more turn got as far as a step's last draw, and learned nothing.
        self.unlearned: set[Move] = set()
        sites = dict.fromkeys(site for stretch in stretches for site in stretch.stream.turns)
        counts = {site: _inner_turns(stretches, site) for site in sites}
        if not any(counts.values()):
            return
        loop = max(counts, key=counts.__getitem__)
        gaps = [(s, *gap) for s in stretches for gap in _gaps(s, loop)]
        steps = (
            _draws(s, turns[-1].time, m.following.time)
            for s, m, turns in gaps
            if turns and m.following
        )
        last_draws = {site for sites in steps for site in sites[-1:]}
        for stretch, move, turns in gaps:
            if entry := next((turn for turn in turns if turn.is_first), None):
                self.moves.add(move)
                if last_draws.intersection(_draws(stretch, turns[0].time, entry.time)):
                    self.unlearned.add(move)


def _draws(stretch: Stretch, start: int, end: int) -> list[Site]:
    return [event.site for event in stretch.stream.events[start:end] if isinstance(event, Draw)]


def _inner_turns(stretches: Sequence[Stretch], loop: Site) -> int:
    """How often it goes on from one move to the next. 0 if some move has no turn of its own."""
    count = 0
    for stretch in stretches:
        gaps = [turns for _, turns in _gaps(stretch, loop)]
        # An episode's last update may be a second one in its turn, or follow the loop.
        for turns, following in zip(gaps, gaps[1:]):
            if not turns and not any(turn.is_first for turn in following):
                return 0
        count += sum(len(turns) == 1 and not turns[0].is_first for turns in gaps)
    return count


def _gaps(stretch: Stretch, loop: Site) -> Iterator[Gap]:
    """Each move, with the turns that the loop began between it and the next."""
    turns = stretch.stream.turns.get(loop, [])
    times = [turn.time for turn in turns]
    ends = [bisect.bisect(times, move.time) for move in stretch.moves]
    for move, start, end in zip(stretch.moves, ends, ends[1:]):
        yield move, turns[start:end]
