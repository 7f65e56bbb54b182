"""The settings that the updating code has at hand."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

from refq.checker.history import Setting
from refq.checker.names import role_of
from refq.checker.read.expressions import is_number


class Scope(NamedTuple):
    #: The step size, discount and lambda, where a variable has a usual name for one.
    settings: dict[str, Setting]
    #: Every number from 0 to 1, whatever its name.
    fractions: frozenset[float]


def scope_here() -> Scope:
    """That of the subject's code, which has called a hook."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith("refq."):
        frame = frame.f_back
    variables = _variables(frame) if frame else ()
    fractions = [(name, float(v)) for name, v in variables if is_number(v) and 0 <= v <= 1]
    settings: dict[str, Setting] = {}
    for name, value in fractions:
        if (role := role_of(name)) == "lambda" or (role in ("alpha", "gamma") and value):
            settings.setdefault(role, Setting(value, "found", name))
    return Scope(settings, frozenset(value for _, value in fractions))


def _variables(frame: FrameType) -> Iterator[tuple[str, Any]]:
    """The nearest first: its own, its object's, its caller's, and its module's."""
    frames = [frame, *([frame.f_back] if frame.f_back else [])]
    while frames[-1].f_back and frames[-1].f_globals is not frame.f_globals:
        frames[-1] = frames[-1].f_back
    for each in frames:
        variables = dict(each.f_locals) if each.f_globals is frame.f_globals else {}
        yield from variables.items()
        if each.f_code.co_argcount:
            owner = variables.get(each.f_code.co_varnames[0])
            yield from dict(getattr(owner, "__dict__", {})).items()
    yield from dict(frame.f_globals).items()
