"""Reading a log's columns into arrays."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from refq.checker.logs.steps import Columns, Flags, Floats, Ints
from refq.errors import InputError, RefusalError
from refq.model.readers.cells import Column, numbered, read_label
from refq.model.readers.delimited import read_columns

#: The most rows, and the most rows times actions, of a log. Check a log's beginning instead.
MAX_LOG_ROWS = 5_000_000
MAX_LOG_CELLS = 50_000_000

_REQUIRED = ("state", "action", "reward", "next_state", "q")
_OPTIONAL = ("terminated", "truncated", "done", "next_action", "episode", "table", "run")
_STATED = ("q_old", "alpha", "epsilon")
_AFTER = ("new_q", "q_new", "q_after")
_ALIASES = {
    heading: name
    for name, headings in {
        "state": ("s", "obs", "observation"),
        "action": ("a",),
        "reward": ("r",),
        "next_state": ("new_state", "next_obs", "next_observation", "s'", "s2"),
        "next_action": ("a'", "a2"),
        "terminated": ("terminal",),
        "q": ("q_value", *_AFTER),
        "q_old": ("old_q", "q_before"),
        "alpha": ("step_size",),
        "run": ("seed",),
    }.items()
    for heading in headings
}
#: How people write that there is no next action.
_NO_ACTION = ("", "-", "-1", "-1.0", "na", "n/a", "nan", "nil", "none", "null", "undefined")


@dataclass(frozen=True)
class LogRows(Columns):
    """A log. None is a missing column."""

    source: str
    line: Ints
    q: Floats
    q_old: Floats | None
    #: Which of Double Q's tables `q` belongs to; 0 for the other algorithms.
    table: Ints
    n_tables: int
    truncated: Flags | None
    next_action: Ints | None
    episode: Ints | None
    run: Ints | None
    #: `terminated` was read from a `done` column alone, and so may mark time limits too.
    has_single_flag: bool
    #: `q` is printed with decimals, even if they are all zero.
    shows_decimals: bool

    def changes(self) -> Floats:
        """How far each row moved its pair's value. NaN at a pair's first row."""
        pair = (self.table * len(self.states) + self.state) * len(self.actions) + self.action
        order = np.argsort(pair, kind="stable")
        changes = np.full(len(self), np.nan)
        with np.errstate(all="ignore"):
            changes[order[1:]] = np.where(np.diff(pair[order]), np.nan, np.diff(self.q[order]))
        return changes


def read_log(path: Path) -> LogRows:
    numeric, optional = ("reward", "q", *_AFTER, *_STATED), _OPTIONAL + _AFTER + _STATED
    columns = read_columns(path, _REQUIRED, optional, numeric=numeric, aliases=_ALIASES)
    # Beside a column such as q_new, q is the value before the update.
    columns["q"] = next((columns[name] for name in _AFTER if name in columns), columns["q"])
    terminated, truncated = _flags(path, columns)
    states, (state, next_state) = numbered(
        (columns["state"], read_label),
        (columns["next_state"], lambda text: read_label(text or "None")),
    )
    readers = [(columns["action"], read_label)]
    if "next_action" in columns:
        readers.append((columns["next_action"], _next_action_reader(columns["action"])))
    actions, (action, *next_action) = numbered(*readers)
    _check_size(path, len(state), len(states), len(actions))
    table, n_tables = _tables(columns.get("table"), len(state))
    return LogRows(
        source=str(path),
        states=states,
        actions=actions,
        line=columns["q"].lines,
        state=state,
        action=action,
        reward=columns["reward"].floats(),
        next_state=next_state,
        q=_values(columns["q"]),
        **{name: _stated(columns.get(name)) for name in _STATED},
        terminated=terminated,
        table=table,
        n_tables=n_tables,
        truncated=truncated,
        next_action=next_action[0] if next_action else None,
        episode=_numbers(columns["episode"]) if "episode" in columns else None,
        run=_numbers(columns["run"]) if "run" in columns else None,
        has_single_flag="terminated" not in columns and truncated is None,
        shows_decimals=any("." in text for text in columns["q"].values),
    )


def _flags(path: Path, columns: dict[str, Column]) -> tuple[Flags, Flags | None]:
    flags = {k: columns[k].flags() for k in ("terminated", "truncated", "done") if k in columns}
    if "terminated" in flags:
        ended_otherwise = flags["done"] & ~flags["terminated"] if "done" in flags else None
        return flags["terminated"], flags.get("truncated", ended_otherwise)
    if "done" not in flags:
        raise InputError(f"{path}: no column is headed terminated; add one, with true or false")
    if "truncated" in flags and (flags["done"] & flags["truncated"]).any():
        raise InputError(
            f"{path}: where done and truncated are both true, the step may or may not have "
            "terminated; log terminated in place of done"
        )
    return flags["done"], flags.get("truncated")


def _next_action_reader(taken: Column) -> Any:
    def read(text: str) -> Hashable:
        return None if text.lower() in _NO_ACTION and text not in taken.values else read_label(text)

    return read


def _numbers(column: Column) -> Ints:
    """A counter's values or, where they are not all whole numbers, a number for each text."""
    labels = column.convert(lambda text: read_label(text or "-"))
    if all(isinstance(label, int) and abs(label) < 2**62 for label in labels):
        return np.array(labels, np.int64)[column.codes]
    return column.codes.astype(np.int64)


def _values(column: Column) -> Floats:
    """NaN stands for a value that was not shown, so a broken one is passed on as infinite."""
    column.convert(read_label if "" in column.values else str)  # Refuses an empty cell.
    values = column.floats(finite=False)
    return np.where(np.isnan(values), np.inf, values)


def _stated(column: Column | None) -> Any:
    """A column with gaps settles nothing, and may have been written for another purpose."""
    values = None if column is None else column.floats(finite=False)
    return values if values is not None and np.isfinite(values).all() else None


def _tables(column: Column | None, size: int) -> tuple[Ints, int]:
    if column is None:
        return np.zeros(size, np.int64), 1
    labels, (table,) = numbered((column, read_label))
    if len(labels) > 2:
        raise InputError(
            f"{column.place(int((table > 1).argmax()))}: this is a third table; "
            "the column says which of Double Q's two was updated"
        )
    return table, len(labels)


def _check_size(path: Path, rows: int, states: int, actions: int) -> None:
    if rows > MAX_LOG_ROWS or max(rows, states) * actions > MAX_LOG_CELLS:
        raise RefusalError(
            f"{path} has {rows:,} rows and {actions:,} actions; the limits are {MAX_LOG_ROWS:,} "
            f"rows and {MAX_LOG_CELLS:,} rows times actions. Check its first rows instead"
        )
