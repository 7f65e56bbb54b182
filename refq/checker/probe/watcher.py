"""Watch a subject's tables and settings from between its calls of `env.step`."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from types import CodeType, FrameType, FunctionType
from typing import Any

import numpy as np

from refq.checker.names import is_table_name, setting_of
from refq.checker.probe.layouts import Layout, layouts
from refq.checker.probe.recording import Recording, SettingLog, TableLog
from refq.checker.probe.variables import Variable, is_the_subjects, names_used, variables
from refq.checker.probe.world import World

Scopes = Mapping[CodeType | int, Any]

_MAX_WATCHES = 60
#: For this many steps that change a table, lines are followed to see which one writes.
_STEPS_FOLLOWED = 40
_GONE = (LookupError, AttributeError, TypeError)


@dataclass(eq=False)
class _Watch:
    variable: Variable
    layout: Layout
    table: Any
    log: TableLog
    content: bytes = b""
    has_changed: bool = False


class Watcher:
    """Keeps a recording's tables and settings up to date."""

    def __init__(self, world: World, recording: Recording) -> None:
        self.recording = recording
        self.layouts = list(layouts(world))
        self.watches: list[_Watch] = []
        self.settings: dict[Variable, SettingLog] = {}
        self.steps_to_follow = _STEPS_FOLLOWED
        self.line: str | None = None

    def search(self, scopes: Scopes, codes: list[CodeType]) -> None:
        """Look for tables and settings that are not watched yet. `codes` are the running ones."""
        for watch in [w for w in self.watches if not w.layout.suits(w.table)]:
            self.watches.remove(watch)
            if not is_table_name(watch.log.name) or isinstance(watch.table, dict):
                watch.log.snapshots.clear()  # It was an empty dict, and has become something else.
        known = {watch.variable for watch in self.watches}
        seen = {id(watch.table) for watch in self.watches}
        globals_ = {scope: space for scope, space in scopes.items() if "__name__" in space}
        used = {
            name
            for space in globals_.values()
            for code in codes
            for name in names_used(code, space)
        }
        for variable, value in variables(scopes):
            if isinstance(value, Real) and not isinstance(value, bool):
                is_unused = variable.scope in globals_ and variable.keys[0] not in used
                self._found_number(variable, value, is_unused)
            elif isinstance(value, FunctionType):
                self.recording.constants |= {
                    x for x in value.__defaults__ or () if isinstance(x, float)
                }
            elif (
                variable not in known
                and id(value) not in seen
                and hasattr(type(value), "__getitem__")
            ):
                seen.add(id(value))
                self._found_container(variable, value)

    def _found_number(self, variable: Variable, value: Any, is_unused: bool) -> None:
        is_letter = len(variable.name) == 1 and variable.name.isascii()
        is_float = isinstance(value, float | np.floating)
        if is_float and 0 <= value <= 100 and not self.recording.steps[8:]:
            self.recording.constants.add(float(value))
        role = setting_of(variable.name) if isinstance(variable.keys[-1], str) else None
        if role and variable not in self.settings and (is_float or not is_letter):
            self.settings[variable] = log = SettingLog(variable.name, role, is_letter or is_unused)
            self.recording.settings.append(log)

    def _found_container(self, variable: Variable, value: Any) -> None:
        if isinstance(value, str | bytes | type) or len(self.watches) >= _MAX_WATCHES:
            return
        identity = len(self.recording.tables)
        for layout in self.layouts:
            if layout.suits(value):
                log = TableLog(variable.name, identity, layout.plain)
                self.recording.tables.append(log)
                self.watches.append(_Watch(variable, layout, value, log))

    def look(self, scopes: Scopes) -> bool:
        """Record the tables and settings as they are now. Has a table changed?"""
        now, changed = len(self.recording.steps), False
        for watch in self.watches:
            with contextlib.suppress(*_GONE):  # Its frame has returned, and the object lives on.
                watch.table = watch.variable.value(scopes)
            values = watch.layout.read(watch.table)
            if (content := values.tobytes()) != watch.content:
                if watch.log.snapshots:
                    changed = watch.has_changed = True
                watch.content = content
                watch.log.snapshots.append((now, values))
        for variable, log in self.settings.items():
            try:
                log.values[now] = float(variable.value(scopes))
            except (*_GONE, ValueError):
                continue
        return changed

    def follow_lines(self, frames: list[FrameType]) -> None:
        """Trace the subject until the next step, unless a debugger or coverage tool does."""
        changing = [watch for watch in self.watches if watch.has_changed]
        if not changing or not self.steps_to_follow or sys.gettrace():
            return
        self.steps_to_follow -= 1
        step, contents = len(self.recording.steps) - 1, {id(w): w.content for w in changing}
        self.line = None

        def on_event(frame: FrameType, event: str, _: Any) -> Any:
            if not is_the_subjects(frame.f_globals.get("__name__")):
                return None
            for watch in changing if self.line else ():
                if (content := watch.layout.read(watch.table).tobytes()) != contents[id(watch)]:
                    contents[id(watch)] = content
                    watch.log.places[step] = str(self.line)
            here = frame.f_back if event == "return" and frame.f_back else frame
            self.line = f"{here.f_code.co_filename}:{here.f_lineno}"
            return on_event

        self._following = (on_event, frames)
        for frame in frames:
            frame.f_trace = on_event
        sys.settrace(on_event)

    _following: tuple[Any, list[FrameType]] | None = None

    def stop_following(self) -> None:
        if self._following:
            if sys.gettrace() is self._following[0]:
                sys.settrace(None)
            for frame in self._following[1]:
                frame.f_trace = None
            self._following = None
