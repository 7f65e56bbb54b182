"""Tables with one entry for each state: state values, or a policy's actions."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from refq.errors import InputError
from refq.model.mdp import MDP
from refq.model.readers.alignment import as_label, box_shape, finders, fits_pairs, n_live, names_all
from refq.model.readers.frames import Frame, as_frame, frame, is_sequence, role

Kind = Literal["q", "v", "policy"]


class StateTable(NamedTuple):
    #: For each state a number, a text, or None.
    entries: list[Any]
    #: What a heading says that the entries are.
    kind: Kind | None = None
    #: Whether the table named its states. If so, it names its actions by their labels too.
    is_labelled: bool = False


def from_data(mdp: MDP, data: Any, kind: Kind | None) -> StateTable | None:
    """The entries in an array, a list or a dict, or None if it has several for each state."""
    if isinstance(data, Mapping) and (result := _from_result(mdp, data, kind)):
        return result
    if not (isinstance(data, Mapping) and "q" in data) and (columns := as_frame(mdp, data)):
        return from_frame(mdp, columns, kind)
    if isinstance(data, Mapping):
        is_flat = not any(isinstance(x, Mapping) or is_sequence(x) for x in data.values())
        are_pairs = all(isinstance(key, tuple) or "," in str(key) for key in data)
        if is_flat and (not are_pairs or names_all(finders(mdp)[0], data)):
            return from_frame(mdp, frame(mdp, {"": list(data.values())}, list(data)), kind)
        return None
    try:
        array = np.asarray(data)
    except ValueError:
        return None
    if array.ndim == 0 or (fits_pairs(mdp, array.shape) and kind in (None, "policy")):
        return None
    if array.squeeze().ndim > 1 and array.shape != box_shape(mdp):
        return None
    entries = array if array.dtype.kind in "biuf" else np.array(data, object)
    return StateTable(in_order(mdp, entries.ravel().tolist()))


def _from_result(mdp: MDP, result: Mapping[Any, Any], kind: Kind | None) -> StateTable | None:
    """One part of a dict such as `{"v": ..., "policy": ...}`, or of refq's own JSON."""
    if names_all(finders(mdp)[0], result) or (kind is None and "q" in result):
        return None
    parts: dict[Kind, Any] = {}
    for key, part in result.items():
        if key == "optimal_actions" and part is not None:
            if not is_sequence(part) or not all(map(is_sequence, part)):
                raise InputError("'optimal_actions' must list some actions for each state")
            parts["policy"] = [str(best[0]) if len(best) else None for best in part]
        elif role(key) in ("v", "value") or key in ("policy", "pi"):
            parts["policy" if role(key) == "action" else "v"] = part
    chosen = kind or ("v" if "v" in parts else "policy")
    # In a frame, the index is no state and a column of actions makes `value` a Q-value.
    if chosen not in parts or any(key in ("state", "action") for key in result):
        return None
    part, states = parts[chosen], result.get("states", ())
    if is_sequence(part) and len(part) == 1 and is_sequence(part[0]):
        part = part[0]  # The values of a run's only seed.
    if is_sequence(states) and is_sequence(part) and len(states) == len(part):
        part = dict(zip(map(str, states), part, strict=True))
    table = from_data(mdp, part, chosen)
    return table and table._replace(kind=chosen)


def from_frame(mdp: MDP, table: Frame, kind: Kind | None) -> StateTable | None:
    """The column of values or of actions, or None if the frame holds a Q-table."""
    values, actions = table.column("v", "value"), table.column("action")
    if actions and (table.column("q") or (table.column("value") and kind != "v")):
        return None
    named = [h for h in table.columns if names_all(finders(mdp)[1], [h])]
    if len(named) >= max(mdp.n_actions, 2) and not (kind == "v" and values):
        return None
    found: Kind | None
    if values and not (actions and kind == "policy"):
        column, found = values, "v"
    elif actions:
        column, found = actions, "policy"
    elif len(table.columns) == 1:
        [column], found = table.columns.values(), None
    else:
        return None
    if table.states is None:
        return StateTable(in_order(mdp, column), found)
    return StateTable(_by_label(mdp, table.states, column), found, is_labelled=True)


def in_order(mdp: MDP, entries: Sequence[Any]) -> list[Any]:
    """An entry for each state, for each cell of a map, or for each state that is not terminal."""
    if len(entries) == mdp.n_states:
        return list(entries)
    if mdp.layout and len(entries) == mdp.layout.letters.size:
        return [entries[cell] for cell in mdp.layout.cells.tolist()]
    if len(entries) != n_live(mdp):
        raise InputError(
            f"the table has {len(entries):,} entries for {mdp.n_states:,} states; give a value "
            f"or an action for each state, or a row of {mdp.n_actions:,} for each"
        )
    remaining = iter(entries)
    return [next(remaining) if live else None for live in map(any, mdp.available.tolist())]


def fits_states(mdp: MDP, count: int) -> bool:
    return count in (mdp.n_states, n_live(mdp), math.prod(box_shape(mdp) or [-1]))


def _by_label(mdp: MDP, states: Sequence[Any], column: Sequence[Any]) -> list[Any]:
    find_state, found = finders(mdp)[0], {}
    for state, entry in zip(states, column, strict=True):
        if (s := find_state(as_label(state))) in found:
            raise InputError(f"state {reprlib.repr(state)} is given twice; keep one")
        found[s] = entry
    return [found.get(s) for s in range(mdp.n_states)]
