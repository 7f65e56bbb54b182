"""Reading a policy from a file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from refq.errors import InputError
from refq.model.formats import naming, read_npy
from refq.model.json_format import read_document
from refq.model.mdp import MDP
from refq.model.pair_tables import Floats, from_data, read_pair_table
from refq.model.pair_text import read_choices
from refq.model.states import finder


def read_policy(mdp: MDP, source: str) -> Floats:
    """Each action's probability, from `uniform` or a file with an action or a row per state."""
    if source == "uniform":
        return mdp.available / np.maximum(mdp.available.sum(axis=1, keepdims=True), 1)
    path = Path(source)
    match path.suffix.lower():
        case ".npy":
            weights = naming(path, _from_data)(mdp, read_npy(path).tolist())
        case ".json":
            weights = naming(path, _from_data)(mdp, read_document(path))
        case ".csv" | ".tsv" | ".txt" if (choices := read_choices(mdp, path)) is not None:
            weights = choices
        case _:
            weights = read_pair_table(mdp, path)
    return np.where(np.isnan(weights) | ~mdp.available.any(axis=1, keepdims=True), 0, weights)


def _from_data(mdp: MDP, data: Any) -> Floats:
    if isinstance(data, list) and not any(isinstance(row, list | dict) for row in data):
        if len(data) != mdp.n_states:
            raise InputError(f"the policy has {len(data)} actions for {mdp.n_states} states")
        find, live = finder(mdp.actions, "action"), mdp.available.any(axis=1)
        weights = np.zeros(mdp.available.shape)
        for s in np.flatnonzero(live).tolist():
            weights[s, find(_whole(data[s]))] = 1
        return weights
    if isinstance(data, dict):
        data = {
            state: row if isinstance(row, list | dict) else {_whole(row): 1}
            for state, row in data.items()
            if row is not None
        }
    return from_data(mdp, data)


def _whole(action: Any) -> Any:
    return int(action) if isinstance(action, float) and action.is_integer() else action
