"""The hooks for the ends of episodes: a world's flags, and the turns of loops."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable
from typing import Any

from refq.checker.read.events import Call, Turn
from refq.checker.read.hooks.calls import Calls
from refq.checker.read.hooks.records import was_cut
from refq.checker.read.recording import Recording
from refq.checker.read.windows import SOME_UPDATES

#: The endings of one kind that are read each time that their count doubles.
_ENDINGS = 12


class Endings:
    def __init__(self, recording: Recording, calls: Calls) -> None:
        self._recording, self._calls = recording, calls
        self._windows, self._sites = recording.windows, recording.windows.sites
        #: For each statement that unpacks a step, its last call and the flags' and reward's place.
        self._watched: dict[int, tuple[Call, list[int], int | None]] = {}
        self._endings: Counter[Hashable] = Counter()
        self._progress: dict[int, int] = {}
        #: The steps that each of those statements has taken since a flag was last up.
        self._ages: dict[int, int] = {}

    def begin_turn(self, loop: int) -> bool:
        """Note a loop's turn. True if the loop is to end instead."""
        windows, stream = self._windows, self._recording.stream
        windows.note_turn(loop)
        turn = Turn(len(stream.events), windows.loops.note_turn(loop))
        stream.turns.setdefault(self._sites[loop], []).append(turn)
        return windows.loops.is_ending(loop)

    def unpack(self, site: int, result: Any) -> Any:
        """A statement that is being read unpacks this. If it is a step, watch it from now on."""
        events = self._recording.stream.events
        call = events[-1] if events else None
        if not (isinstance(call, Call) and call.site.span == self._sites[site].span):
            return self.saw(site, result)  # The window may have closed or opened during the call.
        flags = [at for at, value in enumerate(call.results) if type(value) is bool]
        paid_at, call.is_watched = self._recording.reward_at.get(call.function), True
        if not call.is_reset and (flags or paid_at is not None):
            self._watched[site] = call, flags, paid_at
            self._ages[site] = self._ages.get(site, 0) + 1
            if any(call.results[at] for at in flags):
                call.age = self._ages.pop(site)
        return result

    def saw(self, site: int, result: Any) -> Any:
        """The same statement, unread. Each kind of ending is read at first, and then ever less.

        Endings differ by their flags and the size of their reward. With no flag, any step whose
        reward is unusual may be one.
        """
        if (watched := self._watched.get(site)) is None:
            return result
        last, flags, paid_at = watched
        self._ages[site] = self._ages.get(site, 0) + 1
        try:
            for at in flags:
                if result[at]:
                    break
            else:
                if flags or result[paid_at] == last.results[paid_at or 0]:
                    return result
            paid = 0.0 if paid_at is None else float(result[paid_at])
            size = paid > 0, math.frexp(paid)[1] // 3, paid < 0
            ending = site, size, was_cut(result[-1]), *(bool(result[at]) for at in flags)
        except (LookupError, TypeError, ValueError):
            return result
        self._endings[ending] += 1
        count, age = self._endings[ending], self._ages.pop(site)
        if count % 2 ** (count // (2 * _ENDINGS)).bit_length():
            return result
        # Where nothing is being learned, as in an evaluation, one window shows it all.
        if self._progress.get(site) == self._windows.progress:
            return result
        self._progress[site] = self._windows.progress
        self._windows.open(SOME_UPDATES if count <= 2 else 2, is_due=count > 2)
        call = Call(last.site, last.function, last.owner, last.is_gym, False, None, (), age=age)
        call.started = len(self._recording.stream.events)
        return self._calls.finish(call, result)
