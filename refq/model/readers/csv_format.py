"""Models as a table with one row per outcome."""

from __future__ import annotations

import reprlib
from collections import defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError
from refq.model.exact_numbers import Coded, EntryError
from refq.model.labels import loosely
from refq.model.mdp import MDP
from refq.model.readers.cells import Column, numbered, read_label
from refq.model.readers.delimited import read_columns
from refq.model.validation import check_size

COLUMNS = ("state", "action", "next_state", "probability", "reward", "terminated")
_ALIASES = {
    "s": "state",
    "a": "action",
    "s'": "next_state",
    "p": "probability",
    "prob": "probability",
    "r": "reward",
    "done": "terminated",
    "terminal": "terminated",
}
#: A name with fewer different letters is likely a code, such as HTHH, and its neighbours real.
_WORD_LETTERS = 5


def read_csv(path: Path) -> MDP:
    """A state with no rows is terminal, and episodes start in the first row's state."""
    columns = read_columns(path, COLUMNS, numeric=("probability", "reward"), aliases=_ALIASES)
    states, (state, next_state) = numbered(
        (columns["state"], read_label), (columns["next_state"], read_label)
    )
    actions, (action,) = numbered((columns["action"], read_label))
    check_size(len(states), len(actions))
    terminated = columns["terminated"].flags()
    with_rows = np.unique(state)
    dead_end = ~np.isin(next_state, with_rows) & ~terminated
    _refuse_near_misses(states, next_state, dead_end, columns["next_state"])
    _refuse_slips(states, with_rows, next_state, dead_end, columns["next_state"])
    _refuse_near_misses(states, state, ~np.isin(state, next_state), columns["state"])
    pair = state * len(actions) + action
    order = np.argsort(pair, kind="stable")
    counts = np.bincount(pair, minlength=len(states) * len(actions))
    everywhere: Any = counts.reshape(len(states), -1)[with_rows].all(axis=0)
    _refuse_near_misses(actions, action, ~everywhere[action], columns["action"])
    fields: dict[str, Any] = {
        "states": states,
        "actions": actions,
        "offsets": np.concatenate([[0], np.cumsum(counts)]),
        "next_state": next_state[order],
        "terminated": terminated[order],
        "start": np.eye(1, len(states), state[0])[0],
    }
    for name in ("probability", "reward"):
        fields[name] = Coded(columns[name].values, columns[name].codes[order])
    try:
        return MDP(**fields)
    except EntryError as error:
        line = columns["state"].lines[order[error.entry]]
        raise InputError(f"{path}, line {line}: {error}") from None


def _refuse_near_misses(
    labels: Sequence[Hashable], codes: NDArray[np.int64], suspect: NDArray[np.bool_], column: Column
) -> None:
    """Refuse a suspect row whose label is another one typed differently: it changes the model."""
    if not suspect.any() or not any(isinstance(label, str) for label in labels):
        return
    spellings = defaultdict(list)
    for label in labels:
        spellings[loosely(label) if isinstance(label, str) else str(label)].append(label)
    twins = {
        label: alike[alike[0] == label]
        for alike in spellings.values()
        if len(alike) > 1
        for label in alike
    }
    suspect = suspect & np.array([label in twins for label in labels])[codes]
    if suspect.any():
        row = int(suspect.argmax())
        label = labels[codes[row]]
        raise InputError(
            f"{column.place(row)}: is {reprlib.repr(label)} the same as "
            f"{reprlib.repr(twins[label])}? Spell them alike, or rename one"
        )


def _refuse_slips(
    states: Sequence[Hashable],
    with_rows: NDArray[np.int64],
    next_state: NDArray[np.int64],
    dead_end: NDArray[np.bool_],
    column: Column,
) -> None:
    """Refuse a dead end that is a state's name less one letter, or with two letters swapped."""
    if not dead_end.any():
        return
    words = (states[s] for s in with_rows.tolist())
    meant = {
        slip: word
        for word in words
        if isinstance(word, str) and word.isalpha() and len(set(word)) >= _WORD_LETTERS
        for i in range(1, len(word) - 1)
        for slip in (word[:i] + word[i + 1 :], word[:i] + word[i + 1] + word[i] + word[i + 2 :])
    }
    suspect = dead_end & np.array([label in meant for label in states])[next_state]
    if suspect.any():
        label = states[next_state[row := int(suspect.argmax())]]
        raise InputError(
            f"{column.place(row)}: {reprlib.repr(label)} has no rows. Is "
            f"{reprlib.repr(meant[str(label)])} meant? If it is an end state, make terminated true"
        )
