"""An update may change its table, return a new one, or return the value or the TD error."""

import contextlib
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from refq.checker.names import is_table_name
from refq.checker.probe.recorder import Recorder, Run
from refq.checker.probe.stage import Stage
from refq.checker.probe.world import World
from refq.checker.subjects.entry import Entry
from refq.checker.subjects.supplies import SUPPLIED, Supplies, table_kinds
from refq.learners.rules import q_learning_value, td_update

_TABLES = ("table", "second_table", "tables")
_PARTS = ("row", "next_row", "value", "next_value")
#: A transition whose TD error is zero on a table that holds `reward` at its pair.
_NULL = {"state": 1, "action": 1, "reward": 5.0, "next_state": 2, "next_action": 0}
_NULL |= {
    "terminated": False,
    "truncated": False,
    "done": False,
    "continuing": 1.0,
    "step_discount": 0.0,
}


class Results:
    """Calls the update, and applies what it returns if it does not store that itself."""

    def __init__(
        self, entry: Entry, values: dict[str, Any], update: Any, recorder: Recorder
    ) -> None:
        self.values, self.update, self.recorder = values, update, recorder
        self.takes_parts = entry.signature.takes(*_PARTS)
        self.takes_alpha = entry.takes("alpha")
        self.tables = {role: values[role] for role in _TABLES if entry.signature.takes(role)}
        if self.takes_parts:
            self.tables["table"] = values["table"]
        self.kept = [
            v
            for n, v in entry.globals.items()
            if n in entry.names_used and is_table_name(n) and isinstance(v, np.ndarray)
        ]
        self.stores = False
        self.returns_change = False

    def call(self, transition: Mapping[str, Any]) -> Any:
        result = self._call(transition, self.tables)
        if not self.recorder.recording.steps:
            return result
        self.stores = self.stores or self.recorder.look()
        if _is_number(result):
            if not self.stores and "reward" in transition:
                self._store(transition, float(result))
        elif self.tables and not self.takes_parts:
            returned = result if isinstance(result, tuple) else (result,)
            for role, table in zip(list(self.tables), returned, strict=False):
                if type(table) is type(self.tables[role]) and np.shape(table) == np.shape(
                    self.tables[role]
                ):
                    self.tables[role] = table
        return result

    def _call(self, transition: Mapping[str, Any], tables: Mapping[str, Any]) -> Any:
        values = {**self.values, **tables, **transition}
        if self.takes_parts:
            row, next_row = (tables["table"][values[key]].copy() for key in ("state", "next_state"))
            best = q_learning_value(next_row)
            values |= {
                "row": row,
                "next_row": next_row,
                "value": row[values["action"]],
                "next_value": best,
            }
        return self.update(values)

    def _store(self, transition: Mapping[str, Any], result: float) -> None:
        table = self.tables.get("table", self.kept[0] if self.kept else None)
        if table is None or len(self.tables) > 1:
            return
        if len(self.recorder.recording.steps) <= 1 and isinstance(table, np.ndarray):
            self.returns_change = self._returns_change(table)
        state, action = transition["state"], transition["action"]
        is_by_pair = isinstance(table, dict) and state not in table
        row, key = (table, (state, action)) if is_by_pair else (table[state], action)
        if self.returns_change:
            result = td_update(
                row[key], row[key] + result, 1 if self.takes_alpha else self.values["alpha"]
            )
            self.recorder.run.given.setdefault("alpha", self.values["alpha"])
        row[key] = result

    def _returns_change(self, table: Any) -> bool:
        """Where nothing should move, a new value is the old one and a TD error is zero."""
        saved, table[...] = table.copy(), 0
        table[1, 1] = _NULL["reward"]
        try:
            return bool(self._call(_NULL, self.tables) == 0)
        finally:
            table[...] = saved


def _is_number(result: Any) -> bool:
    return (isinstance(result, Real) and not isinstance(result, bool)) or getattr(
        result, "shape", None
    ) == ()


def kinds_that_suit(stage: Stage, entry: Entry, world: World) -> list[Callable[[], Any]]:
    """The kinds of table to try on an update.

    `if state not in table` runs on an array or a list too, and goes on to wipe its rows. An update
    that asks this question gets dicts only.
    """
    kinds, questions = list(table_kinds(world)), []
    if not entry.takes(*_TABLES):
        return kinds[:1]

    class Listening(np.ndarray):
        def __contains__(self, key: object) -> bool:
            questions.append(self.ndim)
            return super().__contains__(key)

    supplies = Supplies(stage, world, Run(0), [])
    supplies.add_tables(lambda: kinds[0]().view(Listening))
    with contextlib.suppress(Exception):
        update = supplies.bind(
            entry.signature, entry.instantiate(supplies)[1], SUPPLIED | set(_NULL)
        )
        update(supplies.values | _NULL)
    return [kind for kind in kinds if isinstance(kind(), dict) or max(questions, default=0) < 2]
