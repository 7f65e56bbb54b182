"""A number for each state and action, such as a Q-table or a policy, lined up with a model."""

from __future__ import annotations

import math
import os
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from refq.errors import InputError
from refq.model.mdp import MDP
from refq.model.readers.alignment import Floats as Floats
from refq.model.readers.alignment import filled, finders, from_array
from refq.model.readers.cells import read_any_float
from refq.model.readers.formats import naming, read_npy
from refq.model.readers.json_format import read_document
from refq.model.readers.text_tables import from_text
from refq.model.validation import name_pair


def read_q_table(mdp: MDP, source: Any) -> Floats:
    """An (S, A) array from a .npy, .csv or .json file, an array or a dict. Gaps are nan."""
    if not isinstance(source, str | os.PathLike):
        return from_data(mdp, source)
    path = Path(source)
    match path.suffix.lower():
        case ".npy":
            return naming(path, from_array)(mdp, read_npy(path))
        case ".json":
            return naming(path, from_data)(mdp, read_document(path))
        case ".csv" | ".tsv" | ".txt":
            return from_text(mdp, path)
    raise InputError(f"{path}: a table's name ends in .npy, .csv, .tsv, .txt or .json")


def from_data(mdp: MDP, data: Any) -> Floats:
    if (
        isinstance(data, Mapping)
        and "q" not in mdp.states[:1]
        and "q" in data
        and ("states" in data or len(data) == 1)
    ):
        return _from_result(mdp, data)
    if isinstance(data, Mapping) and _is_by_action(mdp, data):
        return _from_entries(mdp, ((s, a, value) for a, s, value in _entries(data)))
    if isinstance(data, Mapping):
        return _from_entries(mdp, _entries(data))
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError("the table's rows differ in length") from None
    if array.dtype.kind not in "biuf":
        array = np.array([_number(x) for x in np.array(data, object).flat]).reshape(array.shape)
    return from_array(mdp, array)


def _is_by_action(mdp: MDP, data: Mapping[Any, Any]) -> bool:
    """Does it hold a column for each action, as pandas writes? No state's row is that long."""
    return len(data) == mdp.n_actions and all(
        isinstance(column, Mapping) and len(column) > mdp.n_actions for column in data.values()
    )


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
            number = _number(value)
        except InputError as error:
            raise InputError(f"{name_pair(state, action)}: {error}") from None
        rows.append((find_state(state) * mdp.n_actions + column, number))
    pairs, values = np.array(rows).reshape(-1, 2).T
    return filled(mdp, pairs.astype(np.int64), values, lambda _: "the table")


def _number(value: Any) -> float:
    if isinstance(value, str):
        return read_any_float(value.strip())
    try:
        return math.nan if value is None else float(value)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{reprlib.repr(value)} is not a number") from None
