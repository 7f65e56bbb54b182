"""The settings that the updating code has at hand."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple

from refq.checker.history import Setting
from refq.checker.names import role_of
from refq.checker.read.expressions import is_number

#: The most entries of a dict or an object that may be a configuration.
_MAX_CONFIGURATION = 40


class Scope(NamedTuple):
    #: The step size, discount and lambda, where a variable has a usual name for one.
    settings: dict[str, Setting]
    #: Every number from 0 to 1, whatever its name.
    fractions: frozenset[float]


def scope_here() -> Scope:
    """That of the subject's code, which has called a hook."""
    frame = _subjects(sys._getframe())
    variables = list(_variables(frame)) if frame else []
    fractions = [(name, float(v)) for name, v in variables if _is_fraction(v)]
    settings: dict[str, Setting] = {}
    for name, value in fractions:
        if (role := role_of(name)) == "lambda" or (role in ("alpha", "gamma") and value):
            settings.setdefault(role, Setting(value, "found", name))
    if caller := frame and _subjects(frame.f_back):
        settings.update(_as_passed(settings, caller))
    boxes = [v if type(v) is dict else getattr(v, "__dict__", None) for _, v in variables]
    boxes = [box for box in boxes if type(box) is dict and len(box) <= _MAX_CONFIGURATION]
    entries = [
        (str(k), float(v)) for box in boxes if box for k, v in box.items() if _is_fraction(v)
    ]
    # Of several configurations, the one in use cannot be told.
    lambdas = {Setting(v, "found", name) for name, v in entries if role_of(name) == "lambda"}
    if len(lambdas) == 1:
        settings.setdefault("lambda", lambdas.pop())
    numbers = [value for _, value in (*fractions, *entries)]
    return Scope(settings, frozenset(numbers))


def _subjects(frame: FrameType | None) -> FrameType | None:
    while frame and frame.f_globals.get("__name__", "").startswith("refq."):
        frame = frame.f_back
    return frame


def _as_passed(settings: dict[str, Setting], caller: FrameType) -> dict[str, Setting]:
    """The caller's own step size and discount, if each arrived under the other's name."""
    own = {
        role_of(name): Setting(float(v), "swapped", name)
        for name, v in dict(caller.f_locals).items()
        if _is_fraction(v)
    }
    values = [
        each[role].value for each in (settings, own) for role in ("alpha", "gamma") if role in each
    ]
    is_swapped = len(values) == 4 and values[0] == values[3] != values[1] == values[2]
    return {role: own[role] for role in ("alpha", "gamma")} if is_swapped else {}


def _is_fraction(value: Any) -> bool:
    return is_number(value) and 0 <= value <= 1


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
            yield from dict(vars(type(owner))).items()
    yield from dict(frame.f_globals).items()
