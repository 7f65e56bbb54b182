"""Real Gymnasium worlds: those that a script solved, and one that a loop is made for."""

from __future__ import annotations

import dis
from collections import deque
from collections.abc import Iterable
from typing import Any

from refq.checker.parts.entry import Entry
from refq.checker.probe.spaces import library
from refq.checker.read.windows import Windows
from refq.checker.run.child.session import Session

_CLASSICS = ("FrozenLake", "Taxi", "CliffWalking", "Blackjack")
#: The latest environments that the script has made.
_WORLDS: deque[Any] = deque(maxlen=32)


def watch_worlds(session: Session) -> None:
    def watch(gym: Any) -> None:
        def new(kind: Any, *_: Any, **__: Any) -> Any:
            _WORLDS.append(world := super(gym.Env, kind).__new__(kind))
            return world

        gym.Env.__new__ = staticmethod(new)

    session.after_import("gymnasium", watch)


def classic_world_with(attribute: str) -> Any:
    """The one of Gymnasium's tabular worlds that has this attribute, if any does."""
    gymnasium = library("gymnasium")
    worlds = (gymnasium.make(name) for name in _CLASSICS) if gymnasium else ()
    return next((world for world in worlds if hasattr(world.unwrapped, attribute)), None)


def rests_at_ends(solvers: Iterable[Entry], windows: Windows) -> bool:
    """Did it run a solver, and only where terminal states loop for nothing, as FrozenLake's do?"""
    models = [model for world in _WORLDS if isinstance(model := vars(world).get("P"), dict)]
    return bool(models) and any(_has_run(s, windows) for s in solvers) and all(map(_rests, models))


def all_rest(values: Iterable[Any]) -> bool:
    """Are there Gymnasium tables among these, and do all of their terminal states loop so?"""
    tables = [v for v in values if isinstance(v, dict) and v and isinstance(v.get(0), dict)]
    models = [table for table in tables if isinstance(table[0].get(0), list)]
    return bool(models) and all(map(_rests, models))


def _has_run(solver: Entry, windows: Windows) -> bool:
    """Between windows, only the statements that have never run are switched on."""
    windows.close()
    lines = {
        (code.co_filename, line)
        for code in solver.codes[:1]
        for _, line in dis.findlinestarts(code)
        if line != code.co_firstlineno
    }
    return any((s.file, s.line) in lines and not on for s, on in zip(windows.sites, windows.on))


def _rests(model: dict[Any, Any]) -> bool:
    try:
        outcomes = {s: [o for row in rows.values() for o in row] for s, rows in model.items()}
        ends = {end for found in outcomes.values() for _, end, _, is_end in found if is_end}
        return all(tuple(outcome[1:3]) == (end, 0) for end in ends for outcome in outcomes[end])
    except (AttributeError, LookupError, TypeError, ValueError):  # It is not in Gymnasium's form.
        return False
