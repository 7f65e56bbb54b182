"""Models as a table with one row per outcome."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError
from refq.model.cells import Column, loosely, read_label
from refq.model.delimited import read_columns
from refq.model.mdp import MDP
from refq.model.tables import ordered
from refq.model.validation import check_size
from refq.model.written import Coded, EntryError

COLUMNS = ("state", "action", "next_state", "probability", "reward", "terminated")
_ALIASES = {
    "s": "state",
    "a": "action",
    "s'": "next_state",
    "p": "probability",
    "prob": "probability",
    "r": "reward",
    "done": "terminated",
    "terminal": "terminated",
}


def read_csv(path: Path) -> MDP:
    """A state with no rows is terminal, and episodes start in the first row's state."""
    columns = read_columns(path, COLUMNS, numeric=("probability", "reward"), aliases=_ALIASES)
    states, (state, next_state) = _numbered(columns["state"], columns["next_state"])
    actions, (action,) = _numbered(columns["action"])
    check_size(len(states), len(actions))
    terminated = columns["terminated"].flags()
    _refuse_near_misses(states, state, next_state, terminated, columns["next_state"])
    pair = state.astype(np.int64) * len(actions) + action
    order = np.argsort(pair, kind="stable")
    counts = np.bincount(pair, minlength=len(states) * len(actions))
    fields: dict[str, Any] = {
        "states": states,
        "actions": actions,
        "offsets": np.concatenate([[0], np.cumsum(counts)]),
        "next_state": next_state[order],
        "terminated": terminated[order],
        "start": np.eye(1, len(states), state[0])[0],
    }
    for name in ("probability", "reward"):
        fields[name] = Coded(columns[name].values, columns[name].codes[order])
    try:
        return MDP(**fields)
    except EntryError as error:
        line = columns["state"].lines[order[error.entry]]
        raise InputError(f"{path}, line {line}: {error}") from None


def _numbered(*columns: Column) -> tuple[list[Hashable], list[NDArray[np.int32]]]:
    """The labels that the columns share, and each column as indices into them."""
    read = [column.convert(read_label) for column in columns]
    labels = ordered(label for distinct in read for label in distinct)
    index = {label: position for position, label in enumerate(labels)}
    return labels, [
        np.array([index[label] for label in distinct], np.int32)[column.codes]
        for distinct, column in zip(read, columns, strict=True)
    ]


def _refuse_near_misses(
    states: Sequence[Hashable],
    state: NDArray[np.int32],
    next_state: NDArray[np.int32],
    terminated: NDArray[np.bool_],
    column: Column,
) -> None:
    """A live state typed in another way would otherwise be taken for a new, terminal one."""
    live = np.zeros(len(states), bool)
    live[state] = True
    rows = np.flatnonzero(~live[next_state] & ~terminated)
    if not len(rows):
        return
    spelled = {loosely(states[s]): states[s] for s in np.flatnonzero(live).tolist()}
    for row in rows[np.unique(next_state[rows], return_index=True)[1]]:
        label = states[next_state[row]]
        if loosely(label) in spelled:
            raise InputError(
                f"{column.place(row)}: {reprlib.repr(label)} has no rows, but "
                f"{reprlib.repr(spelled[loosely(label)])} has; "
                "spell them alike, or mark this row terminated"
            )
