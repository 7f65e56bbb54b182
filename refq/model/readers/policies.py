"""Reading a policy from a file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from refq.errors import InputError
from refq.model.labels import finder
from refq.model.mdp import MDP
from refq.model.readers.formats import naming, read_npy
from refq.model.readers.json_format import read_document
from refq.model.readers.q_tables import Floats, from_data, read_q_table
from refq.model.readers.text_tables import read_choices, read_list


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
        case ".csv" | ".tsv" | ".txt" if mdp.n_actions > 1 and (actions := read_list(path)):
            weights = naming(path, _from_list)(mdp, actions)
        case _:
            weights = read_q_table(mdp, path)
    return np.where(np.isnan(weights) | ~mdp.available.any(axis=1, keepdims=True), 0, weights)


def _from_data(mdp: MDP, data: Any) -> Floats:
    if isinstance(data, list) and not any(isinstance(row, list | dict) for row in data):
        return _from_list(mdp, data)
    if isinstance(data, dict) and {"states", "optimal_actions"} <= set(data):
        data = _from_solution(data)
    if isinstance(data, dict):
        data = {
            state: row if isinstance(row, list | dict) else {_whole(row): 1}
            for state, row in data.items()
            if row is not None
        }
    return from_data(mdp, data)


def _from_list(mdp: MDP, actions: list[Any]) -> Floats:
    """An action for each state: labels, or indices as in `Solution.policy`."""
    if len(actions) != mdp.n_states:
        raise InputError(f"the policy has {len(actions)} actions for {mdp.n_states} states")
    live = np.flatnonzero(mdp.available.any(axis=1))
    chosen = [_whole(actions[s]) for s in live.tolist()]
    are_indices = set(chosen) <= set(range(mdp.n_actions))
    if are_indices and set(chosen) <= set(mdp.actions) and any(mdp.actions[a] != a for a in chosen):
        raise InputError(
            "its numbers may be the actions' labels or their positions from 0; "
            "give labels, under the headings state and action"
        )
    weights = np.zeros(mdp.available.shape)
    weights[live, chosen if are_indices else [*map(finder(mdp.actions, "action"), chosen)]] = 1
    return weights


def _from_solution(result: dict[str, Any]) -> dict[str, Any]:
    """The first optimal action in each state of what `refq solve --json` prints."""
    try:
        rows = zip(result["states"], result["optimal_actions"], strict=True)
        return {str(state): str(best[0]) for state, best in rows if best}
    except (TypeError, ValueError, KeyError):
        raise InputError("'optimal_actions' must list some actions for each state") from None


def _whole(action: Any) -> Any:
    return int(action) if isinstance(action, float) and action.is_integer() else action
