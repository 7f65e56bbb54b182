"""Q-tables and policies in delimited text."""

from __future__ import annotations

import re
import reprlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError
from refq.model import delimited
from refq.model.alignment import Floats, filled, finders, from_array, n_live
from refq.model.cells import read_label
from refq.model.formats import naming
from refq.model.mdp import MDP

_LONG = ("state", "action", "q")
_ALIASES = {"s": "state", "a": "action"} | dict.fromkeys(("value", "q_value", "probability"), "q")
_NUMBER = re.compile(r"\s*[+\u2212-]?([\d.,]*\d[\d.,eE+/ %-]*|nan|inf)\s*", re.IGNORECASE)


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
    width = max(_width(cells) for _, cells in rows[first:])
    headings = [cell.lstrip("# ").strip() for cell in rows[first - 1][1]] if first else []
    headings = headings[: _width(headings)]
    if len(headings) < max(mdp.n_actions, 2):
        headings = []
    width = max(width, len(headings) - (delimiter == " " and headings[:1] == [""]))
    labelled = width == mdp.n_actions + 1
    wanted = {f"column {position + 1}": position for position in range(width)}
    numeric = list(wanted)[labelled:]
    columns = delimited.to_columns(path, rows[first:], width, wanted, numeric, delimiter)
    array = np.column_stack([columns[name].floats(finite=False) for name in numeric])
    if headings and len(numeric) == mdp.n_actions:
        place = f"{path}, line {rows[first - 1][0]}"
        array = array[:, np.argsort(_action_order(mdp, headings[-mdp.n_actions :], place))]
    if not labelled or _is_row_count(mdp, columns["column 1"]):
        return naming(path, from_array)(mdp, array)
    states = _positions(columns["column 1"], finders(mdp)[0])
    pairs = (states[:, None] * mdp.n_actions + np.arange(mdp.n_actions)).ravel()
    place_of = columns["column 1"].place
    return filled(mdp, pairs, array.ravel(), lambda entry: place_of(entry // mdp.n_actions))


def _is_row_count(mdp: MDP, column: delimited.Column) -> bool:
    """Whether the column merely numbers all the states, or all the cells, of a map."""
    if not mdp.layout or len(column) not in (mdp.n_states, mdp.layout.letters.size):
        return False
    return column.texts() == [*map(str, range(len(column)))]


def _width(cells: list[str]) -> int:
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width


def _first_data_row(mdp: MDP, path: Path, rows: list[delimited.Row]) -> int:
    """Skip titles and headings. Headings may be the actions' numbers, as pandas writes them."""
    for first, (line, cells) in enumerate(rows):
        filled = [cell.strip() for cell in cells[: _width(cells)]]
        numbers = [bool(_NUMBER.fullmatch(cell)) for cell in filled]
        if not (numbers[0] or sum(numbers) > len(numbers) / 3):
            continue
        numbering = [*map(str, range(mdp.n_actions))], [*map(str, mdp.actions)]
        if len(filled) == mdp.n_actions + 1 and not numbers[0] and filled[1:] in numbering:
            return first + (delimited.heading_key(filled[0]) in ("", "s", "state", "states"))
        below = len(rows) - first - 1
        if filled in numbering and below + 1 == mdp.n_states and below == n_live(mdp):
            raise InputError(f"{path}, line {line}: headings or values? Add a column of states")
        return first + (filled in numbering and below + 1 not in (mdp.n_states, n_live(mdp)))
    raise InputError(f"{path}: no row of numbers; give a row per state and a column per action")


def _action_order(mdp: MDP, headings: list[str], place: str) -> list[int]:
    """Each column's action. Headings that name no action at all leave the model's order."""
    find, order = finders(mdp)[1], []
    for heading in headings:
        try:
            order.append(find(read_label(re.sub(r"(?i)^q[\s_(]+(s,)?", "", heading))))
        except InputError:
            continue
    if order and sorted(order) != list(range(mdp.n_actions)):
        names = ", ".join(map(reprlib.repr, mdp.actions[:12]))
        raise InputError(f"{place}: the headings must name each action once: {names}")
    return order or list(range(mdp.n_actions))


def read_choices(mdp: MDP, path: Path) -> Floats | None:
    """A policy under the headings state and action alone, or None if the file is not that."""
    try:
        columns = delimited.read_columns(path, _LONG[:2], _LONG[2:], aliases=_ALIASES)
    except delimited.NoHeadingsError:
        return None
    if "q" in columns:
        return None
    return filled(mdp, _pairs(mdp, columns), np.ones(len(columns["state"])), columns["state"].place)


def _pairs(mdp: MDP, columns: dict[str, delimited.Column]) -> NDArray[np.int64]:
    find_state, find_action = finders(mdp)
    states = _positions(columns["state"], find_state)
    return states * mdp.n_actions + _positions(columns["action"], find_action)
