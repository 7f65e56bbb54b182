"""Reading a policy."""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np

from refq.errors import InputError
from refq.model.mdp import MDP
from refq.model.readers.alignment import Floats, action_finder, as_label, names_all
from refq.model.readers.any_table import read_table
from refq.model.readers.state_tables import StateTable
from refq.model.states import acting, uniform_policy


def read_policy(mdp: MDP, source: Any) -> Floats:
    """Each action's probability, from `uniform` or a table with an action or a row per state."""
    if isinstance(source, str) and source == "uniform":
        return uniform_policy(mdp)

    def interpret(table: StateTable | Floats) -> Floats:
        return chosen_actions(mdp, table) if isinstance(table, StateTable) else table

    weights = read_table(mdp, source, "policy", interpret)
    return np.where(np.isnan(weights) | ~mdp.available.any(axis=1, keepdims=True), 0, weights)


def chosen_actions(mdp: MDP, table: StateTable) -> Floats:
    """1 for each state's action, and otherwise 0. A list may hold labels or indices."""
    find, matters = action_finder(mdp), acting(mdp)
    live: list[int] = np.flatnonzero(mdp.available.any(axis=1)).tolist()
    labels = {s: as_label(table.entries[s]) for s in live}
    # Where an episode has ended, tables hold anything, such as a map's letter.
    labels = {s: x for s, x in labels.items() if matters[s] or names_all(find, [x])}
    states = [s for s, label in labels.items() if label is not None]
    given = [labels[s] for s in states]
    readings = [[*map(find, given)]] if names_all(find, set(given)) else []
    if not table.is_labelled and set(given) <= set(range(mdp.n_actions)) and given not in readings:
        readings.append(given)
    if not readings:
        for s in states:
            try:
                find(labels[s])
            except InputError as error:
                raise InputError(f"state {reprlib.repr(mdp.states[s])}: {error}") from None
    possible = [actions for actions in readings if mdp.available[states, actions].all()]
    if len(possible) > 1:
        raise InputError(
            "its numbers may be the actions' labels or their positions from 0; "
            "give labels, under the headings state and action"
        )
    weights = np.zeros(mdp.available.shape)
    weights[states, (possible or readings)[0]] = 1
    unsaid = ~matters & mdp.available.any(axis=1) & ~weights.any(axis=1)
    weights[unsaid, mdp.available[unsaid].argmax(axis=1)] = 1
    return weights
