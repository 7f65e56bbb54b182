"""A number for each state and action, in delimited text."""

from __future__ import annotations

import re
import reprlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError
from refq.model.mdp import MDP
from refq.model.readers import delimited
from refq.model.readers.alignment import (
    Floats,
    action_finder,
    filled,
    finders,
    from_array,
    in_full,
    n_live,
    names_all,
)
from refq.model.readers.cells import is_number, read_label
from refq.model.readers.delimited import trimmed
from refq.model.readers.formats import naming
from refq.model.readers.frames import counts_cells

_LONG = ("state", "action", "q")
_ALIASES = {"s": "state", "a": "action"} | dict.fromkeys(("value", "q_value", "probability"), "q")
_STATE_HEADINGS = ("s", "state", "states")
_Q_OF = re.compile(r"^q[\s_(]+(s,)?", re.IGNORECASE)


def _positions(column: delimited.Column, find: Callable[[Any], int]) -> NDArray[np.int64]:
    return np.array(column.convert(lambda text: find(read_label(text))), np.int64)[column.codes]


def from_text(mdp: MDP, path: Path) -> Floats:
    """Either a row per pair under the headings state, action and q, or a row per state."""
    try:
        columns = delimited.read_columns(path, _LONG, numeric=["q"], aliases=_ALIASES)
    except delimited.NoHeadingsError:
        return _from_wide_text(mdp, path)
    values = columns["q"].floats(finite=False)
    return filled(mdp, _pairs(mdp, columns), values, columns["state"].place)


def _from_wide_text(mdp: MDP, path: Path) -> Floats:
    rows, delimiter = delimited.read_rows(path)
    first = _first_data_row(mdp, path, rows)
    line, cells = rows[first - 1] if first else (0, [])
    headings = delimited.uncommented(cells)
    # numpy.savetxt puts its header in a comment, and that may be a title.
    is_title = cells[:1] and cells[0].startswith("#") and not _name_actions(mdp, headings)
    headings = headings if len(headings) >= max(mdp.n_actions, 2) and not is_title else []
    width = max(len(headings), *(len(trimmed(cells)) for _, cells in rows[first:]))
    # R leaves out the heading above its row names.
    headings = [""] * (width - len(headings)) + headings
    state, actions = _column_roles(mdp, headings, f"{path}, line {line}")
    numeric = {f"column {position + 1}": position for position in actions}
    wanted = numeric if state is None else numeric | {"state": state}
    columns = delimited.to_columns(path, rows[first:], width, wanted, numeric, delimiter)
    array = np.column_stack([columns[name].floats(finite=False) for name in numeric])
    if (
        state is None
        or len(actions) != mdp.n_actions
        or counts_cells(mdp, columns["state"].texts())
    ):
        return naming(path, from_array)(mdp, array)
    states = _positions(columns["state"], finders(mdp)[0])
    pairs = (states[:, None] * mdp.n_actions + np.arange(mdp.n_actions)).ravel()
    return filled(mdp, pairs, array.ravel(), lambda i: columns["state"].place(i // mdp.n_actions))


def _name_actions(mdp: MDP, words: list[str]) -> bool:
    """Whether these words are headings: half of them name an action, or one is a state's."""
    find = action_finder(mdp)
    actions = sum(names_all(find, [_Q_OF.sub("", word)]) for word in words)
    is_of_states = len(words) > mdp.n_actions and words[0].casefold() in _STATE_HEADINGS
    return 2 * actions >= max(len(words), mdp.n_actions) or is_of_states


def _first_data_row(mdp: MDP, path: Path, rows: list[delimited.Row]) -> int:
    """Skip titles and headings. Headings may be the actions' numbers, as pandas writes them."""
    numbering = [*map(str, range(mdp.n_actions))], [*map(str, mdp.actions)]
    for first, (line, cells) in enumerate(rows):
        texts = [cell.strip() for cell in trimmed(cells)]
        numbers = [is_number(text) for text in texts]
        if texts[0].startswith("#") or not (numbers[0] or sum(numbers) > len(numbers) / 3):
            continue
        below, counts = len(rows) - first - 1, {mdp.n_states, n_live(mdp)}
        if texts in numbering and not first and {below, below + 1} == counts:
            raise InputError(f"{path}, line {line}: headings or values? Add a column of states")
        if texts in numbering:
            return first + (below in counts and below + 1 not in counts and below > 0)
        if texts[1:] in numbering and delimited.heading_key(texts[0]) in ("", *_STATE_HEADINGS):
            return first + (below > 0)
        if not texts[0] and texts[1:] == [*map(str, range(1, mdp.n_actions + 1))]:
            raise InputError(
                f"{path}, line {line}: the headings count from 1; use the model's own labels for "
                "states and actions, or leave out the headings and the column of states"
            )
        return first
    raise InputError(f"{path}: no row of numbers; give a row per state and a column per action")


def _column_roles(mdp: MDP, headings: list[str], place: str) -> tuple[int | None, list[int]]:
    """The column of the states, if there is one, and the column of each action."""
    find, named = finders(mdp)[1], []
    for position, heading in enumerate(headings):
        name = _Q_OF.sub("", heading)
        with suppress(InputError):
            label = read_label(name) if name.casefold() == "s" else in_full(mdp, name)
            named.append((find(label), position))
    # Only headings that count the columns may go unread where the actions have names.
    words = [h for h in headings[-mdp.n_actions :] if re.fullmatch(r"\D+", h)]
    is_misnamed = isinstance(mdp.actions[0], str) and words and words[0] not in _STATE_HEADINGS
    if (named or is_misnamed) and sorted(a for a, _ in named) != list(range(mdp.n_actions)):
        names = ", ".join(map(reprlib.repr, mdp.actions[:12]))
        raise InputError(f"{place}: the headings must name each action once: {names}")
    actions = [position for _, position in sorted(named)]
    others = [position for position in range(len(headings)) if position not in actions]
    states = [p for p in others if delimited.heading_key(headings[p]) in _STATE_HEADINGS]
    if not states and (others[:1] == [0] if named else len(headings) == mdp.n_actions + 1):
        states = [0]
    state = states[0] if states else None
    return state, actions or [position for position in others if position != state]


def _pairs(mdp: MDP, columns: dict[str, delimited.Column]) -> NDArray[np.int64]:
    find_state, find_action = finders(mdp)
    states = _positions(columns["state"], find_state)
    return states * mdp.n_actions + _positions(columns["action"], find_action)
