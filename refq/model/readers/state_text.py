"""State values or a policy's actions in delimited text: a list, a column of a table, or a map."""

from __future__ import annotations

import re
from itertools import takewhile
from pathlib import Path

import numpy as np

from refq.errors import InputError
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
    above = list(takewhile(lambda row: not _is_data(mdp, row[1]), rows))
    line, headings = _headings(above)
    sample = [trimmed(cells) for n, cells in rows if n > line]
    if len(headings) > 1 and sample and _are_headings(mdp, headings, sample):
        if _holds_pairs(headings, kind):
            return None
        names = [headings[0] or "state", *headings[1:]]
        columns = _columns(path, _rows_below(path, line), len(names), delimiter)
        table = frame(mdp, dict(zip(names, columns, strict=True)))
        return naming(path, from_frame)(mdp, table, kind)
    if len(headings) != 1:
        headings, line = [], above[-1][0] if above else 0
    if not (sample := [trimmed(cells) for n, cells in rows if n > line]):
        return None
    width = max(map(len, sample))
    if width == 1 or (delimiter == "," and _is_split_at_decimal_commas(headings, sample)):
        if above and [*map(role, trimmed(above[-1][1]))] == ["state"]:
            raise InputError(f"{path}: it lists only states; add a column headed v or action")
        table = frame(mdp, {"".join(headings): _list(mdp, path, line, bool(headings))})
        return naming(path, from_frame)(mdp, table, kind)
    if sample := [trimmed(cells) for _, cells in rows[len(above) :]]:
        return _without_headings(mdp, path, rows[len(above)][0] - 1, sample, delimiter, kind)
    return None


def _list(mdp: MDP, path: Path, line: int, is_headed: bool) -> list[str]:
    """The entries of a file with one column."""
    rows = [(n, [",".join(trimmed(cells))]) for n, cells in _rows_below(path, line)]
    [entries] = _columns(path, rows, 1, ",")
    count, live = len(entries), np.flatnonzero(mdp.available.any(axis=1))
    if entries[0] == "0" and not fits_states(mdp, count) and fits_states(mdp, count - 1):
        return entries[1:]  # pandas heads an unnamed column with 0.
    if entries[0] == "0" and count - 1 == mdp.n_states and not is_headed:
        raise InputError(
            f"{path}, line {rows[0][0]}: a heading or a cell's entry? Head the column v or action"
        )
    # A line that was skipped as blank or as a title could be a state's, and would shift the rest.
    top = rows[-1][0] - mdp.n_states
    if count == len(live) < mdp.n_states and top == (line if is_headed else 0):
        skipped = {*(live + top + 1).tolist()} - {n for n, _ in rows}
        if skipped and not delimited.read_text(path).startswith("# "):
            raise InputError(
                f"{path}, line {min(skipped)}: this is no value or action, but it may be a "
                "state's line; correct it, or remove it"
            )
    return entries


def _without_headings(
    mdp: MDP, path: Path, line: int, sample: list[list[str]], delimiter: str, kind: Kind | None
) -> StateTable | None:
    """One row, a map, or a column of states beside one of entries."""
    width, box = max(map(len, sample)), box_shape(mdp)
    is_keyed = width == 2 and (mdp.n_actions != 2 or _counts_states(mdp, sample))
    if not (is_keyed or len(sample) == 1 or (box and box[1:] == (width,))):
        return None
    columns = _columns(path, _rows_below(path, line), width, delimiter)
    shape = len(columns[0]), width
    could_be_q = fits_pairs(mdp, shape) and kind != "v"
    if (shape == box or shape[0] == 1) and not could_be_q:
        cells = [cell for row in zip(*columns, strict=True) for cell in row]
        return StateTable(naming(path, in_order)(mdp, cells))
    if is_keyed and (mdp.n_actions == 2 or not could_be_q):
        table = frame(mdp, {"state": columns[0], "": columns[1]})
        return naming(path, from_frame)(mdp, table, kind)
    return None


def _rows_below(path: Path, line: int) -> list[Row]:
    return [row for row in delimited.read_rows(path)[0] if row[0] > line]


def _headings(rows: list[Row]) -> tuple[int, list[str]]:
    """The last of these rows that names a column of values or actions, and its line."""
    for line, cells in reversed(rows):
        if {"v", "value", "action"} & {*map(role, headings := delimited.uncommented(cells))}:
            return line, headings
    return 0, []


def _are_headings(mdp: MDP, words: list[str], sample: list[list[str]]) -> bool:
    """Words such as `Value table` may be the title of a Q-table."""
    if not words[0] or "state" in map(role, words):
        return True
    is_q_row = len(sample[0]) == mdp.n_actions and all(map(is_number, sample[0]))
    return len(sample[0]) == len(words) and not is_q_row


def _is_data(mdp: MDP, cells: list[str]) -> bool:
    """Whether a row holds entries, and is no title or row of headings."""
    *others, last = texts = [cell.strip() for cell in trimmed(cells)]
    if all(len(text) == 1 for text in texts) and len(texts) > 2:
        return True  # A row of a map, which may hold walls and goals.
    if texts[0].startswith("#") or (others == [""] and last == "0"):
        return False
    if all(role(text) for text in texts) and not names_all(finders(mdp)[1], [last]):
        return False
    is_entry = is_number(last) or is_missing(last) or names_all(action_finder(mdp), [last])
    return is_entry and (len(others) != 1 or not _is_word(mdp, others[0]))


def _is_word(mdp: MDP, text: str) -> bool:
    if is_number(text) or is_missing(text) or len(text) == 1 or "(" in text:
        return False
    return not (names_all(finders(mdp)[0], [text]) or names_all(action_finder(mdp), [text]))


def _is_split_at_decimal_commas(headings: list[str], sample: list[list[str]]) -> bool:
    """In a file of one column, the comma of 4,58 looks like a separator."""
    is_one_column = bool(headings) or 1 in map(len, sample)
    return is_one_column and all(_DECIMAL_COMMA.fullmatch(",".join(row)) for row in sample)


def _holds_pairs(headings: list[str], kind: Kind | None) -> bool:
    roles = set(map(role, headings))
    return "action" in roles and ("q" in roles or ("value" in roles and kind != "v"))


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
