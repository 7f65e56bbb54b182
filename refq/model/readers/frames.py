"""Tables with named columns, as pandas writes them in JSON and as programs print their results."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from refq.errors import InputError
from refq.model.mdp import MDP
from refq.model.readers.alignment import finders, names_all
from refq.model.readers.delimited import heading_key

_HEADINGS = {
    "state": ("s", "state", "states"),
    "action": ("a", "action", "actions", "policy", "pi", "bestaction", "optimalaction"),
    "v": ("v", "v(s)", "v*", "v*(s)", "statevalue", "statevalues"),
    "q": ("q", "qvalue", "probability"),
    "value": ("value", "values"),
}
_ROLES = {heading: role for role, headings in _HEADINGS.items() for heading in headings}


class Frame(NamedTuple):
    #: The state of each row, or None if the rows are in the model's order.
    states: list[Any] | None
    columns: dict[Any, list[Any]]

    def column(self, *roles: str) -> list[Any] | None:
        """The first column that has one of these roles."""
        return next((c for heading, c in self.columns.items() if role(heading) in roles), None)


def role(heading: Any) -> str | None:
    """What a column holds: `state`, `action`, `v`, `q`, a `value` of either kind, or None."""
    return _ROLES.get(heading_key(str(heading)))


def frame(mdp: MDP, columns: dict[Any, list[Any]], index: list[Any] | None = None) -> Frame:
    """Take the states from their column, or else from an index that does more than count."""
    if len({*map(len, columns.values()), *([len(index)] if index else [])}) > 1:
        raise InputError("the table's columns differ in length")
    heading = next((heading for heading in columns if role(heading) == "state"), None)
    states = index if heading is None else columns.pop(heading)
    return Frame(None if states and counts_cells(mdp, states) else states, columns)


def counts_cells(mdp: MDP, labels: list[Any]) -> bool:
    """Whether the labels merely number all the states, or all the cells, of a map."""
    sizes = (mdp.n_states, mdp.layout.letters.size) if mdp.layout else ()
    return len(labels) in sizes and [*map(str, labels)] == [*map(str, range(len(labels)))]


def as_frame(mdp: MDP, data: Any) -> Frame | None:
    """The frame that pandas wrote as JSON, or None if the data is no frame."""
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        headings = dict.fromkeys(heading for row in data for heading in row)
        return frame(mdp, {heading: [row.get(heading) for row in data] for heading in headings})
    if not isinstance(data, Mapping) or not data:
        return None
    if {"columns", "data"} <= set(data) or set(data) == {"name", "index", "data"}:
        return _from_split(mdp, data)
    if all(isinstance(entries, Mapping) for entries in data.values()):
        inner = list(dict.fromkeys(key for entries in data.values() for key in entries))
        if _is_by_column(mdp, data):
            return frame(mdp, {h: [*map(column.get, inner)] for h, column in data.items()}, inner)
        is_headed = any(map(role, inner)) and not names_all(finders(mdp)[1], inner)
        if is_headed or (counts_cells(mdp, list(data)) and len(inner) == mdp.n_actions):
            return frame(mdp, {h: [row.get(h) for row in data.values()] for h in inner}, list(data))
    if all(map(is_sequence, data.values())) and not names_all(finders(mdp)[0], data):
        has_headings = any(map(role, data)) or names_all(finders(mdp)[1], data)
        if has_headings and all(len(column) > mdp.n_actions for column in data.values()):
            return frame(mdp, {heading: list(column) for heading, column in data.items()})
    return None


def _from_split(mdp: MDP, data: Mapping[str, Any]) -> Frame:
    try:
        index = list(data.get("index", [])) or None
        if "columns" in data:
            columns = zip(data["columns"], zip(*data["data"], strict=True), strict=True)
            named = {heading: list(column) for heading, column in columns}
        else:  # It is a Series.
            named = {str(data["name"]): list(data["data"])}
    except (TypeError, ValueError):
        raise InputError("'data' must have rows with a cell for each of 'columns'") from None
    return frame(mdp, named, index)


def is_sequence(data: Any) -> bool:
    return isinstance(data, list | tuple) or (isinstance(data, np.ndarray) and data.ndim > 0)


def _is_by_column(mdp: MDP, data: Mapping[Any, Mapping[Any, Any]]) -> bool:
    """Whether it is `{column: {state: value}}`, and not `{state: {action: value}}`."""
    find_state, find_action = finders(mdp)
    inner = {key for entries in data.values() for key in entries}
    could_be_by_state = names_all(find_state, data) and names_all(find_action, inner)
    has_actions = len(data) == mdp.n_actions and names_all(find_action, data)
    if not could_be_by_state:
        if any(map(role, inner)) and not names_all(find_state, inner):
            return False
        is_headed = any(map(role, data)) and not names_all(find_state, data)
        return has_actions or is_headed or (len(data) == 1 and len(inner) > mdp.n_actions)
    is_full = all(len(entries) == len(inner) for entries in data.values())
    if not (has_actions and is_full and names_all(find_state, inner)):
        return False
    # Both readings fit. A key that is not text comes from Python, where states are outermost.
    if not all(isinstance(key, str) for key in data):
        return False
    by_state = {(find_state(s), find_action(a)): x for s in data for a, x in data[s].items()}
    by_column = {(find_state(s), find_action(a)): x for a in data for s, x in data[a].items()}
    if by_state == by_column:
        return False
    raise InputError(
        "the outer keys may be states or actions, since the table is square; write a list of "
        'rows, as DataFrame.to_json(orient="values") or orient="split" does'
    )
