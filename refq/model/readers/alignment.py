"""Lining up the rows and labels of a user's table with a model's states and actions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError
from refq.model.labels import finder
from refq.model.layout import MOVES
from refq.model.mdp import MDP
from refq.model.readers.cells import read_label
from refq.model.validation import name_pair

Floats = NDArray[np.float64]
_ARROWS = dict(zip("^>v<↑→↓←", 2 * tuple(MOVES), strict=True))


def from_array(mdp: MDP, array: NDArray[Any]) -> Floats:
    """Rows are states. A grid may have a row for every cell, and terminal states may have none."""
    n_states, n_actions = mdp.available.shape
    given = array.shape
    if array.ndim > 2 and given[:-1] in (box_shape(mdp), (1, given[1])):
        array = array.reshape(math.prod(given[:-1]), given[-1])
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


def fits_pairs(mdp: MDP, shape: tuple[int, ...]) -> bool:
    """Whether `from_array` takes an array of this shape."""
    rows = (mdp.n_states, n_live(mdp), mdp.layout.letters.size if mdp.layout else None)
    if len(shape) == 2:
        is_by_state = shape[1] == mdp.n_actions and shape[0] in rows
        return is_by_state or shape == (mdp.n_actions, mdp.n_states)
    return shape[:-1] == box_shape(mdp) and shape[-1] == mdp.n_actions


def box_shape(mdp: MDP) -> tuple[int, ...] | None:
    """The shape of a map, or of the box that states such as (cars, cars) fill in order."""
    if mdp.layout:
        return mdp.layout.shape
    if not isinstance(mdp.states[0], tuple):
        return None
    labels: list[Any] = [label for label in mdp.states if isinstance(label, tuple)]
    sides = [list(dict.fromkeys(parts)) for parts in zip(*labels, strict=False)]
    shape = tuple(map(len, sides))
    return shape if math.prod(shape) == len(labels) and [*product(*sides)] == labels else None


def n_live(mdp: MDP) -> int:
    return int(mdp.available.any(axis=1).sum())


def finders(mdp: MDP) -> tuple[Callable[[Any], int], Callable[[Any], int]]:
    directions = mdp.layout.directions if mdp.layout else ()
    # A map may have millions of labels, which are indexed only if one is looked up.
    states = cache(lambda: finder(mdp.states, "state"))

    def find_state(label: Any) -> int:
        # With walls, a number could count the cells or the states.
        walled = mdp.layout and mdp.layout.letters.size != mdp.n_states
        if walled and isinstance(mdp.states[0], tuple) and str(label).isdigit():
            raise InputError(f"the map has walls, so name the state {label} as (row, column)")
        return states()(label)

    return find_state, finder(mdp.actions, "action", directions)


def action_finder(mdp: MDP) -> Callable[[Any], int]:
    """Finds an action by its label, by the beginning of its name, or by an arrow."""
    find = finders(mdp)[1]

    @cache
    def find_action(label: Any) -> int:
        if names_all(find, [label]) or not isinstance(label, str):
            return find(label)
        return find(_ARROWS.get(label) or in_full(mdp, label))

    return find_action


def in_full(mdp: MDP, text: str) -> Any:
    """The action of which a text such as `L` is the beginning, or else the text's label."""
    names = mdp.layout.directions if mdp.layout else mdp.actions
    begun = [name for name in names if str(name).casefold().startswith(text.casefold())]
    return begun[0] if len(begun) == 1 and text.isalpha() else read_label(text)


def as_label(entry: Any) -> Any:
    """The label in a cell: 2.0 and "2" are 2, a list is a tuple, and a gap is None."""
    if isinstance(entry, str):
        return read_label(entry.strip()) if entry.strip() else None
    if isinstance(entry, float | np.floating):
        return None if np.isnan(entry) else int(entry) if float(entry).is_integer() else entry
    if isinstance(entry, list):
        return tuple(map(as_label, entry))
    if isinstance(entry, dict):
        return str(entry)
    return int(entry) if isinstance(entry, bool) else entry


def names_all(find: Callable[[Any], int], labels: Iterable[Any]) -> bool:
    try:
        for label in labels:
            find(label)
    except InputError:
        return False
    return True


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
