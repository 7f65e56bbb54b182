"""State values or a policy's actions in delimited text: a list, a column of a table, or a map."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from refq.model.mdp import MDP
from refq.model.readers import delimited
from refq.model.readers.alignment import action_finder, box_shape, finders, fits_pairs, names_all
from refq.model.readers.cells import is_missing, is_number, plain_numbers, read_label
from refq.model.readers.delimited import Row, trimmed
from refq.model.readers.formats import naming
from refq.model.readers.frames import frame, role
from refq.model.readers.state_tables import Kind, StateTable, fits_states, from_frame, in_order

#: This many rows show a file's shape, so that a long Q-table is not read twice.
_FIRST_ROWS = 60
_DECIMAL_COMMA = re.compile(r"[+\u2212-]?\d+(,\d+([eE][+-]?\d+)?)?")


def from_text(mdp: MDP, path: Path, kind: Kind | None) -> StateTable | None:
    """The entries in a file, or None if it has several for each state."""
    rows, delimiter = delimited.read_rows(path, _FIRST_ROWS)
    first = next((i for i, (_, cells) in enumerate(rows) if _is_data(mdp, cells)), None)
    if first is None:
        return None
    line, sample = rows[first][0], [trimmed(cells) for _, cells in rows[first:]]
    headings = delimited.uncommented(rows[first - 1][1]) if first else []
    width, box = max(map(len, sample)), box_shape(mdp)

    def read(width: int, joined: bool = False) -> list[list[str]]:
        body = [row for row in delimited.read_rows(path)[0] if row[0] >= line]
        body = [(n, [",".join(trimmed(cells))]) for n, cells in body] if joined else body
        return _columns(path, body, width, delimiter if width > 1 else ",")

    is_split = delimiter == "," and _is_split_at_decimal_commas(headings, sample)
    if width == 1 or is_split:
        [entries] = read(1, joined=True)
        # pandas heads an unnamed column with 0.
        if entries[0] == "0" and not fits_states(mdp, len(entries)) and len(entries) > 1:
            entries = entries[fits_states(mdp, len(entries) - 1) :]
        heading = headings[0] if len(headings) == 1 else ""
        return naming(path, from_frame)(mdp, frame(mdp, {heading: entries}), kind)
    if len(headings) >= width and any(map(role, headings)):
        names = headings if any(role(h) == "state" for h in headings) else _with_state(headings)
        # The first rows are enough to tell a Q-table by its headings.
        if not _holds_pairs(names, kind):
            columns = dict(zip(names, read(len(names)), strict=True))
            return naming(path, from_frame)(mdp, frame(mdp, columns), kind)
    elif width == 2 and (mdp.n_actions != 2 or _counts_states(mdp, sample)):
        states, entries = read(2)
        is_transposed_q = len(states) == mdp.n_actions != 2 and fits_pairs(mdp, (len(states), 2))
        if box != (len(states), 2) and not is_transposed_q:
            table = frame(mdp, {"state": states, "": entries})
            return naming(path, from_frame)(mdp, table, kind)
    if len(sample) == 1 or (box and box[1:] == (width,)):
        cells = list(zip(*read(width), strict=True))
        is_map_or_row = len(cells) == 1 or (len(cells), width) == box
        if is_map_or_row and (kind == "v" or not fits_pairs(mdp, (len(cells), width))):
            return StateTable(naming(path, in_order)(mdp, [x for row in cells for x in row]))
    return None


def _is_data(mdp: MDP, cells: list[str]) -> bool:
    """Whether a row holds entries, and is no title or row of headings."""
    *others, last = texts = [cell.strip() for cell in trimmed(cells)]
    if all(len(text) == 1 for text in texts) and len(texts) > 2:
        return True  # A row of a map, which may hold walls and goals.
    if texts[0].startswith("#") or (others == [""] and last == "0"):
        return False
    if all(role(text) for text in texts) and not names_all(finders(mdp)[1], texts[-1:]):
        return False
    is_entry = is_number(last) or is_missing(last) or names_all(action_finder(mdp), [last])
    return is_entry and (len(others) != 1 or not _is_word(mdp, others[0]))


def _is_word(mdp: MDP, text: str) -> bool:
    is_label = names_all(finders(mdp)[0], [text]) or names_all(action_finder(mdp), [text])
    return not (is_label or is_number(text) or is_missing(text) or len(text) == 1 or "(" in text)


def _is_split_at_decimal_commas(headings: list[str], sample: list[list[str]]) -> bool:
    """In a file of one column, the comma of 4,58 looks like a separator."""
    is_one_column = [role(h) for h in headings] in (["v"], ["value"]) or 1 in map(len, sample)
    return is_one_column and all(_DECIMAL_COMMA.fullmatch(",".join(row)) for row in sample)


def _with_state(headings: list[str]) -> list[str]:
    """A first column with no heading holds the states."""
    return [headings[0] or "state", *headings[1:]]


def _holds_pairs(headings: list[str], kind: Kind | None) -> bool:
    roles = set(map(role, headings))
    if "action" in roles:
        return "q" in roles or ("value" in roles and kind != "v")
    return len(headings) > 2 and not roles & {"v", "value"}


def _counts_states(mdp: MDP, sample: list[list[str]]) -> bool:
    """Whether the first of two columns lists states in order, as no column of Q-values would."""
    firsts, find = [read_label(row[0].strip() or "?") for row in sample], finders(mdp)[0]
    if not names_all(find, firsts):
        return False
    if not all(is_number(row[0]) and is_number(row[-1]) for row in sample):
        return True
    live = np.flatnonzero(mdp.available.any(axis=1)).tolist()
    found = [*map(find, firsts)]
    return len(found) > 2 and found in (list(range(len(found))), live[: len(found)])


def _columns(path: Path, rows: list[Row], width: int, delimiter: str) -> list[list[str]]:
    """The cells by column, with every number that is no label respelled with a decimal point."""
    names = {f"column {position + 1}": position for position in range(width)}
    plain = delimited.to_columns(path, rows, width, names, (), delimiter)
    numeric = [c for c in plain.values() if sum(map(is_number, c.values)) * 2 >= len(c.values)]
    respelled = {column.name: column for column in plain_numbers(numeric, delimiter)}
    return [column.texts() for column in (plain | respelled).values()]
