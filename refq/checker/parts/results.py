"""An update may change its table, return a new one, or return the value, target or TD error."""

from __future__ import annotations

import random
from collections.abc import Mapping
from typing import Any

from refq.checker.arguments import FLAGS
from refq.checker.names import is_table_name
from refq.checker.parts.entry import Entry
from refq.checker.parts.hooks import Hooks
from refq.checker.parts.supplies import TABLES, Call, Supplies
from refq.checker.read.events import Sweep, Write
from refq.checker.read.expressions import KINDS, is_number
from refq.checker.read.terms import Expansion

#: Pieces of the table that an update may take in its place.
PIECES = ("row", "next_row", "value", "next_value")

_LEARNED = (*TABLES, "state_values")

Values = Mapping[str, Any]


class Results:
    """Calls the update, and stores what it returns if it does not store that itself."""

    def __init__(self, entry: Entry, supplies: Supplies, update: Call, hooks: Hooks) -> None:
        self._entry, self._supplies, self._update, self._hooks = entry, supplies, update, hooks
        self._takes_pieces = entry.signature.takes(*PIECES)
        roles = ["table"] if self._takes_pieces else filter(entry.signature.takes, _LEARNED)
        self._tables = {role: supplies[role] for role in roles}
        used = (value for name, value in entry.variables_used.items() if is_table_name(name))
        self._global_table = next((t for t in used if KINDS[type(t)] == "array"), None)
        self._order, self._coin = list(self._tables), random.Random(0)
        self._traces: dict[str, Any] = {}
        #: Whether it stores its own result. Code that cannot be read is taken to.
        self._stores = supplies.probe.watch is not None
        #: `value`, `target`, `change`, `error` or `negated error`, once that has been read.
        self._returns = ""

    @property
    def tables(self) -> Values:
        """By role, as they stand."""
        return self._tables

    def clear_traces(self) -> None:
        """Traces that are passed in are the caller's, who makes new ones for each episode."""
        if self._entry.signature.takes("traces"):
            self._traces = {"traces": self._supplies.zeros()}

    def call(self, transition: Values) -> Any:
        # Double Q's coin may be the caller's to flip.
        if "second_table" in self._tables and self._coin.random() < 0.5:
            self._order.reverse()
        tables = {role: self._tables[own] for role, own in zip(self._tables, self._order)}
        pieces = self._pieces(transition) if self._takes_pieces else {}
        events = self._hooks.recording.stream.events
        start = len(events)
        result = self._update({**tables, **self._traces, **transition, **pieces})
        self._stores = self._stores or any(isinstance(e, (Write, Sweep)) for e in events[start:])
        if not is_number(result):
            self._adopt(result if isinstance(result, tuple) else (result,))
        elif not self._stores and "reward" in transition:
            self._store(transition, result)
        return result

    def _pieces(self, transition: Values) -> Values:
        hooks, table = self._hooks, self._tables["table"]
        row, next_row = (hooks.load(table, transition[key]) for key in ("state", "next_state"))
        if transition["terminated"] and not self._entry.signature.takes(*FLAGS):
            # The mask is then the caller's to apply.
            next_row = [0.0] * len(row) if isinstance(row, list) else next_row * 0
            next_row, best = next_row.copy(), 0.0
        else:
            best = hooks.read(max, "max(Q[next_state])")(next_row)
        return dict(zip(PIECES, (row, next_row, hooks.load(row, transition["action"]), best)))

    def _adopt(self, returned: tuple[Any, ...]) -> None:
        if self._traces:
            # What it returns beside a table that it changed in place is its traces.
            others = [new for new in returned if all(new is not t for t in self._tables.values())]
            others = [new for new in others if _is_alike(new, self._traces["traces"])]
            if others and (self._stores or others[1:]):
                self._traces["traces"] = others[-1]
                returned = tuple(others[:-1])
        for role, new in zip(self._order, returned):
            if _is_alike(new, self._tables[role]):
                self._tables[role] = new

    def _store(self, transition: Values, result: Any) -> None:
        hooks, table = self._hooks, self._tables.get("table", self._global_table)
        table = self._tables.get("state_values", table)
        if table is None or len(self._tables) > 1:
            return
        state, action = transition["state"], transition["action"]
        is_sparse = isinstance(table, dict) and state not in table
        if "state_values" in self._tables:
            row, key = table, state
        else:
            row, key = (table, (state, action)) if is_sparse else (hooks.load(table, state), action)
        old = (
            hooks.read(row.get, "Q[state, action]")(key, 0.0) if is_sparse else hooks.load(row, key)
        )
        self._returns = returns = self._returns or self._meaning(old, result)
        if returns == "target":
            result = hooks.binary("Sub", result, old, "target", "Q[state, action]")
        if returns not in ("value", "change"):
            result = hooks.binary("Mult", self._supplies.take("alpha"), result, "alpha", "error")
        if returns != "value":
            sign = "Sub" if returns == "negated error" else "Add"
            result = hooks.binary(sign, old, result, "Q[state, action]", "change")
        hooks.store(row, key, result)

    def _meaning(self, old: Any, result: Any) -> str:
        """The factor on the old value tells: a change subtracts it, and a new value keeps some."""
        recording = self._hooks.recording
        cell: Any = recording.node(old)
        expansion = Expansion(cell.tables, cell)
        expansion.add(recording.node(result))
        kept = sum(t.weight for t in expansion.values if getattr(t.node, "path", ()) == cell.path)
        has_alpha = self._entry.takes("alpha")
        if kept < 0:
            return "change" if has_alpha and kept != -1 else "error"
        if kept == 1 and any(term.weight == -1 for term in expansion.addends):
            return "negated error"
        is_target = self._entry.short_name.lower().endswith("target")
        return "target" if is_target and not self._entry.signature.takes("alpha") else "value"


def _is_alike(new: Any, old: Any) -> bool:
    return type(new) is type(old) and getattr(new, "shape", 0) == getattr(old, "shape", 0)
