"""Grid worlds from maps, built a whole array at a time."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from refq.errors import InputError
from refq.model.exact_numbers import Coded
from refq.model.layout import MOVES, WALL, Cells, Layout
from refq.model.rationals import to_fraction
from refq.model.validation import check_size

_LEGEND = "S start, G goal, # wall, H hole, . or F floor"
_NOT_A_CELL = re.compile(r"[^SGHF.#]", re.ASCII | re.IGNORECASE)


def parse_map(text: str | Sequence[str]) -> Layout:
    """Read a map. Blank lines, indentation, letter case and spaces between all cells are free."""
    lines = text.splitlines() if isinstance(text, str) else text
    rows: list[str] = []
    for number, line in enumerate(lines, 1):
        cells = line.split()
        if not cells:
            continue
        row = "".join(cells) if max(map(len, cells)) == 1 else line.strip()
        if stray := _NOT_A_CELL.search(row):
            raise InputError(f"line {number}: {stray[0]!r} is not a cell ({_LEGEND})")
        if rows and len(row) != len(rows[0]):
            raise InputError(
                f"line {number}: the row has {len(row)} cells, and the first has {len(rows[0])}"
            )
        rows.append(row.upper())
    if not any("S" in row for row in rows):
        raise InputError(f"the map has no start; mark at least one cell S ({_LEGEND})")
    check_size(sum(len(row) - row.count(WALL) for row in rows), len(MOVES))
    return Layout(tuple(rows))


def stored_layout(rows: list[Any], directions: list[Any]) -> Layout:
    """A layout from a saved model, where any letter may mark a cell."""
    texts = all(isinstance(x, str) and x.isascii() and x.isprintable() for x in rows + directions)
    if not texts or len({len(row) for row in rows}) != 1 or not rows[0]:
        raise InputError("the layout needs rows of letters of one length, and named directions")
    return Layout(tuple(rows), tuple(directions))


def read_slip(slip: Any) -> Any:
    """A chance of slipping as a fraction, so that its complement is exact. Symbols pass."""
    if getattr(slip, "free_symbols", None):
        return slip
    exact = to_fraction(slip)
    if not 0 <= exact <= 1:
        raise InputError(f"slip is {slip}; give a probability from 0 to 1")
    return exact


def grid_fields(
    layout: Layout, slip: Any, step_reward: Any, goal_reward: Any, hole_reward: Any
) -> dict[str, Any]:
    """The fields of a grid's model, in numbers of any type. A slip goes to either side."""
    slip = read_slip(slip)
    turns = [(turn, p) for turn, p in ((0, 1 - slip), (-1, slip / 2), (1, slip / 2)) if p != 0]
    letters = layout.letters.ravel()[layout.cells]
    # What arriving in each state pays, as an index into `rewards`.
    rewards = [step_reward, step_reward if goal_reward is None else goal_reward, hole_reward]
    arrival = ((letters == b"G") + 2 * (letters == b"H")).astype(np.uint8)
    live = arrival == 0
    n_pairs = len(MOVES) * int(live.sum())
    check_size(len(letters), len(MOVES), n_pairs * len(turns))
    headings = [(a + turn) % len(MOVES) for a in range(len(MOVES)) for turn, _ in turns]
    next_state = _neighbours(layout)[live].take(headings, axis=1).ravel()
    offsets = np.zeros(len(letters) * len(MOVES) + 1, np.int64)
    np.cumsum(np.repeat(live * np.uint8(len(turns)), len(MOVES)), out=offsets[1:])
    starts, arrived = letters == b"S", arrival[next_state]
    turn_codes = np.tile(np.arange(len(turns), dtype=np.uint8), n_pairs)
    return {
        "states": Cells(layout),
        "actions": tuple(MOVES),
        "offsets": offsets,
        "probability": Coded([p for _, p in turns], turn_codes),
        "next_state": next_state,
        "reward": Coded(rewards, arrived),
        "terminated": arrived > 0,
        "start": Coded([0, Fraction(1, int(starts.sum()))], starts.view(np.uint8)),
        "layout": layout,
    }


def _neighbours(layout: Layout) -> np.ndarray[Any, np.dtype[np.int32]]:
    """Where each move leads from each state. A wall or an edge leaves the state as it is."""
    height, width = layout.shape
    rows, columns = np.divmod(layout.cells, width)
    here = np.arange(len(rows), dtype=np.int32)
    state_at = np.full((height + 2, width + 2), -1, np.int32)
    state_at[rows + 1, columns + 1] = here
    there = [state_at[rows + 1 + down, columns + 1 + right] for down, right in MOVES.values()]
    return np.stack([np.where(state < 0, here, state) for state in there], axis=1)
