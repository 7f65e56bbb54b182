"""Lining up the rows and labels of a user's table with a model's states and actions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError
from refq.model.labels import finder
from refq.model.mdp import MDP
from refq.model.validation import name_pair

Floats = NDArray[np.float64]


def from_array(mdp: MDP, array: NDArray[Any]) -> Floats:
    """Rows are states. A grid may have a row for every cell, and terminal states may have none."""
    n_states, n_actions = mdp.available.shape
    given = array.shape
    if array.ndim == 3 and (len(array) == 1 or (mdp.layout and given[:2] == mdp.layout.shape)):
        array = array.reshape(given[0] * given[1], given[2])
    if array.shape == (n_actions, n_states) and n_actions not in (n_states, n_live(mdp)):
        array = array.T
    table = np.full((n_states, n_actions), np.nan)
    if array.shape == table.shape:
        table[:] = array
    elif mdp.layout and array.shape == (mdp.layout.letters.size, n_actions):
        table[:] = array[mdp.layout.cells]
    elif array.shape == (n_live(mdp), n_actions):
        table[mdp.available.any(axis=1)] = array
    else:
        raise InputError(
            f"the table has shape {given}, and the model has {n_states} states and "
            f"{n_actions} actions; give a row per state and a column per action"
        )
    return table


def n_live(mdp: MDP) -> int:
    return int(mdp.available.any(axis=1).sum())


def finders(mdp: MDP) -> tuple[Callable[[Any], int], Callable[[Any], int]]:
    directions = mdp.layout.directions if mdp.layout else ()
    find = finder(mdp.states, "state")

    def find_state(label: Any) -> int:
        # With walls, a number could count the cells or the states.
        walled = mdp.layout and mdp.layout.letters.size != mdp.n_states
        if walled and isinstance(mdp.states[0], tuple) and str(label).isdigit():
            raise InputError(f"the map has walls, so name the state {label} as (row, column)")
        return find(label)

    return find_state, finder(mdp.actions, "action", directions)


def filled(mdp: MDP, pairs: NDArray[Any], values: Floats, place: Callable[[int], str]) -> Floats:
    firsts = np.unique(pairs, return_index=True)[1]
    if len(firsts) < len(pairs):
        entry = int(np.setdiff1d(np.arange(len(pairs)), firsts)[0])
        s, a = divmod(int(pairs[entry]), mdp.n_actions)
        pair = name_pair(mdp.states[s], mdp.actions[a])
        raise InputError(f"{place(entry)}: {pair} is given twice; keep one")
    table = np.full(mdp.available.size, np.nan)
    table[pairs] = values
    return table.reshape(mdp.available.shape)
