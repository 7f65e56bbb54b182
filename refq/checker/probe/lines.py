"""Which line of the subject writes to its table?"""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from refq.checker.probe.variables import is_the_subjects


class LineFollower:
    """Calls back after each line of the subject, with that line's place, until it is stopped."""

    def __init__(self, frames: list[FrameType], after_line: Callable[[str], None]) -> None:
        self.frames, self.after_line = frames, after_line
        self.place: str | None = None
        for frame in frames:
            frame.f_trace = self
        sys.settrace(self)

    def __call__(self, frame: FrameType, event: str, _: Any) -> Any:
        if not is_the_subjects(frame.f_globals.get("__name__")):
            return None
        if self.place:
            self.after_line(self.place)
        # What a function returns is stored by the line that called it.
        caller = frame.f_back if event == "return" else None
        here = caller if caller and is_the_subjects(caller.f_globals.get("__name__")) else frame
        self.place = f"{here.f_code.co_filename}:{here.f_lineno}"
        return self

    def stop(self) -> None:
        sys.settrace(None)
        for frame in self.frames:
            frame.f_trace = None
