"""A number for each state and action, such as a Q-table or a policy, lined up with a model."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from refq.errors import InputError
from refq.model.mdp import MDP
from refq.model.readers.alignment import Floats as Floats
from refq.model.readers.alignment import (
    action_finder,
    as_label,
    filled,
    finders,
    from_array,
    names_all,
)
from refq.model.readers.cells import read_any_float
from refq.model.readers.frames import Frame, as_frame, is_sequence
from refq.model.validation import name_pair


def from_data(mdp: MDP, data: Any, actions_too: bool = False) -> Floats:
    """An (S, A) array, with nan in the gaps.

    With `actions_too`, a dict may give some states an action in place of a row of probabilities.
    """
    if (
        isinstance(data, Mapping)
        and "q" not in mdp.states[:1]
        and "q" in data
        and ("states" in data or len(data) == 1)
    ):
        return _from_result(mdp, data)
    if frame := as_frame(mdp, data):
        return _from_frame(mdp, frame)
    if isinstance(data, Mapping):
        if actions_too and any(isinstance(row, Mapping) for row in data.values()):
            data = {s: _as_row(row) for s, row in data.items() if row is not None}
        return _from_entries(mdp, _entries(data))
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError("the table's rows differ in length") from None
    if array.dtype.kind not in "biuf":
        array = np.array([number(x) for x in np.array(data, object).flat]).reshape(array.shape)
    return from_array(mdp, array)


def _as_row(entry: Any) -> Any:
    return entry if isinstance(entry, Mapping) or is_sequence(entry) else {as_label(entry): 1}


def _from_frame(mdp: MDP, frame: Frame) -> Floats:
    """Either a row for each pair, or a column for each action."""
    actions, values = frame.column("action"), frame.column("q", "value")
    if frame.states and actions and values:
        labels = map(as_label, frame.states), map(as_label, actions)
        return _from_entries(mdp, zip(*labels, values, strict=True))
    find = action_finder(mdp)
    named = {find(h): column for h, column in frame.columns.items() if names_all(find, [h])}
    if len(named) < mdp.n_actions:
        names = ", ".join(map(reprlib.repr, mdp.actions[:12]))
        raise InputError(f"the table must have a column for each action: {names}")
    if frame.states is None:
        return from_data(mdp, [*zip(*(named[a] for a in range(mdp.n_actions)), strict=True)])
    rows = enumerate(map(as_label, frame.states))
    return _from_entries(mdp, ((s, _Position(a), named[a][i]) for i, s in rows for a in named))


def _from_result(mdp: MDP, result: Mapping[str, Any]) -> Floats:
    """What `refq solve --json` prints."""
    if "states" not in result:
        return from_data(mdp, result["q"])
    try:
        entries = [
            (str(state), str(action), value)
            for state, row in zip(result["states"], result["q"], strict=True)
            for action, value in zip(result.get("actions", mdp.actions), row, strict=True)
        ]
    except (TypeError, ValueError):
        raise InputError("'q' must have a row per state and a number per action") from None
    return _from_entries(mdp, entries)


def _entries(table: Mapping[Any, Any]) -> Iterator[tuple[Any, Any, Any]]:
    for key, row in table.items():
        if isinstance(row, Mapping):
            yield from ((key, action, value) for action, value in row.items())
        elif isinstance(row, list | tuple | np.ndarray):
            yield from ((key, _Position(action), value) for action, value in enumerate(row))
        elif isinstance(key, tuple) and len(key) == 2:
            yield key[0], key[1], row
        elif isinstance(key, str) and "," in key:
            state, _, action = key.rpartition(",")
            yield state, action, row
        else:
            raise InputError(f"state {reprlib.repr(key)} has one entry; give one for each action")


class _Position(int):
    """An action named by its place in a row."""


def _from_entries(mdp: MDP, entries: Iterable[tuple[Any, Any, Any]]) -> Floats:
    find_state, find_action = finders(mdp)
    rows = []
    for state, action, value in entries:
        if isinstance(action, _Position) and action >= mdp.n_actions:
            raise InputError(f"state {reprlib.repr(state)} has more than {mdp.n_actions} entries")
        column = action if isinstance(action, _Position) else find_action(action)
        try:
            entry = number(value)
        except InputError as error:
            raise InputError(f"{name_pair(state, action)}: {error}") from None
        rows.append((find_state(state) * mdp.n_actions + column, entry))
    pairs, values = np.array(rows).reshape(-1, 2).T
    return filled(mdp, pairs.astype(np.int64), values, lambda _: "the table")


def number(value: Any) -> float:
    if isinstance(value, str):
        return read_any_float(value.strip())
    try:
        return math.nan if value is None else float(value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{reprlib.repr(value)} is not a number") from None
