"""Code with no source cannot be read, so its table is copied at each call of the probe."""

from __future__ import annotations

import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from refq.checker.names import argument_role_of
from refq.checker.probe.world import World

_ROLES = ("table", "second_table", "state_values")


class Snapshots:
    """`records` holds, for each call, the tables before it and the step, which a reset lacks."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.records: list[dict[str, Any]] = []
        #: Each gives variables by name. The subject's running frames are searched after them.
        self.holders: list[Callable[[], Mapping[str, Any]]] = []

    def note(self, step: tuple[Any, ...] | None) -> None:
        """The probe calls this before the subject can learn from the step."""
        self.records.append({"tables": self._tables(), "step": step})

    def _variables(self) -> Iterator[Mapping[str, Any]]:
        yield from (holder() for holder in self.holders)
        for frame, _ in traceback.walk_stack(sys._getframe()):
            if not frame.f_globals.get("__name__", "").startswith("refq."):
                yield from (frame.f_locals, frame.f_globals)

    def _tables(self) -> list[list[list[float]]]:
        found: dict[str, list[list[float]]] = {}
        for variables in self._variables():
            for name, value in list(variables.items()):
                role = name if name in _ROLES else argument_role_of(str(name))
                if role in _ROLES and role not in found and (rows := self._rows(value, role)):
                    found[role] = rows
            if found:
                break
        return [found[role] for role in _ROLES[: 2 if "table" in found else 3] if role in found]

    def _rows(self, table: Any, role: str) -> list[list[float]] | None:
        """None if it is no table over this world. What a dict does not hold yet counts as 0."""
        states, actions = range(self._world.n_states), self._world.actions

        def at(box: Any, key: Any, default: Any) -> Any:
            return box.get(key, default) if isinstance(box, dict) else box[key]

        try:
            if role == "state_values":
                return [[float(at(table, state, 0))] for state in states]
            if isinstance(table, dict) and isinstance(next(iter(table), None), tuple):
                return [[float(table.get((s, a), 0)) for a in actions] for s in states]
            return [[float(at(at(table, s, {}), a, 0)) for a in actions] for s in states]
        except (LookupError, TypeError, ValueError):
            return None
