"""Where a world has no flag, the loop of an episode's steps shows where each episode ends."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Sequence

from refq.checker.read.events import Draw, Look, Turn
from refq.checker.read.sites import Site
from refq.checker.read.steps.alignment import Move, Stretch

Gap = tuple[Move, Sequence[Turn]]


class Exits:
    """The moves after which the loop that makes one move a turn was left, and entered anew."""

    def __init__(self, stretches: Sequence[Stretch]) -> None:
        self.moves: set[Move] = set()
        #: Those after which it first began one more turn, chose an action, and learned nothing.
        self.unlearned: set[Move] = set()
        sites = dict.fromkeys(site for stretch in stretches for site in stretch.stream.turns)
        counts = {site: _inner_turns(stretches, site) for site in sites}
        if not any(counts.values()):
            return
        loop = max(counts, key=counts.__getitem__)
        for stretch in stretches:
            for move, turns in _gaps(stretch, loop):
                if entry := next((turn for turn in turns if turn.is_first), None):
                    self.moves.add(move)
                    events = stretch.stream.events[turns[0].time : entry.time]
                    if any(isinstance(event, (Draw, Look)) for event in events):
                        self.unlearned.add(move)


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
