"""A Q-table, a V-table or a policy, from a file or from Python, and which of them it is."""

from __future__ import annotations

import os
import reprlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from refq.errors import InputError
from refq.model.mdp import MDP
from refq.model.readers import q_tables, state_tables, state_text, text_tables
from refq.model.readers.alignment import Floats
from refq.model.readers.formats import naming, read_npy
from refq.model.readers.json_format import read_document
from refq.model.readers.state_tables import Kind, StateTable
from refq.model.states import acting

T = TypeVar("T")


def read_table(
    mdp: MDP, source: Any, kind: Kind | None, interpret: Callable[[StateTable | Floats], T]
) -> T:
    """Read an entry for each state or a number for each pair, and hand it to `interpret`."""

    def from_data(data: Any) -> T:
        table = None if kind == "q" else state_tables.from_data(mdp, data, kind)
        return interpret(table or q_tables.from_data(mdp, data, actions_too=kind != "q"))

    if not isinstance(source, str | os.PathLike):
        return from_data(source)
    path = Path(source)
    match path.suffix.lower():
        case ".npy":
            return naming(path, from_data)(read_npy(path))
        case ".json":
            return naming(path, from_data)(read_document(path))
        case ".csv" | ".tsv" | ".txt":
            table = None if kind == "q" else state_text.from_text(mdp, path, kind)
            return naming(path, interpret)(table or text_tables.from_text(mdp, path))
    raise InputError(f"{path}: a table's name ends in .npy, .csv, .tsv, .txt or .json")


def state_values(mdp: MDP, table: StateTable) -> Floats:
    """The entries as numbers. Gaps are nan, and so is what a terminal state holds."""
    v = np.full(mdp.n_states, np.nan)
    for s in np.flatnonzero(acting(mdp)).tolist():
        try:
            v[s] = q_tables.number(table.entries[s])
        except InputError as error:
            raise InputError(f"state {reprlib.repr(mdp.states[s])}: {error}") from None
    return v
