"""The subject's loops: which are running, and how long ago each was entered."""

from __future__ import annotations

import math
import traceback
from types import CodeType

from refq.checker.read.sites import Loop


class Loops:
    """Each goes by its number as a site."""

    def __init__(self) -> None:
        self.sites: dict[int, Loop] = {}
        #: About how many updates ago each was entered. The rewritten code sets None as it enters,
        #: and minus infinity has the loop end at its next turn.
        self.ages: dict[int, float | None] = {}

    def at(self, code: CodeType, line: int) -> list[int]:
        """Those that hold a line, innermost first."""
        loops = reversed(self.sites.items())
        return [number for number, loop in loops if loop.holds(code.co_filename, line)]

    def running(self) -> list[int]:
        frames = traceback.walk_stack(None)
        return [loop for frame, line in frames for loop in self.at(frame.f_code, line)]

    def grow_older(self, updates: int) -> None:
        self.ages.update({loop: (age or 0) + updates for loop, age in list(self.ages.items())})

    def note_turn(self, loop: int) -> bool:
        """True if it is the first since the loop was entered."""
        is_first, self.ages[loop] = self.ages[loop] is None, self.ages[loop] or 0
        return is_first

    def end(self, older_than: float, at_most: float) -> int | None:
        """Have the innermost running loop above one age end, unless it is above the other too."""
        ages = ((loop, self.ages.get(loop) or 0) for loop in self.running())
        loop, age = next(((loop, age) for loop, age in ages if age > older_than), (0, math.inf))
        if age > at_most:
            return None
        self.ages[loop] = -math.inf
        return loop

    def is_ending(self, loop: int) -> bool:
        return self.ages[loop] == -math.inf
