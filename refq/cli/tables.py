"""Plain text for the terminal. Users' labels stay text, and long results are summarised."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from decimal import ROUND_CEILING, Context
from typing import TYPE_CHECKING, Any

from refq.display.text import MAX_ACTIONS as MAX_ACTIONS
from refq.display.text import action_names as action_names
from refq.display.text import count as count
from refq.display.text import listed as listed
from refq.display.text import number as number
from refq.display.text import plain as plain
from refq.display.text import setting as setting
from refq.json_text import pieces

if TYPE_CHECKING:
    from refq.model import MDP

#: Longer tables show only their first and last rows.
MAX_ROWS = 70
_EDGE_ROWS = 8
RECOVERED = (
    "Floats in the model were read as the fractions that they stand for, such as 1/3, "
    "with each row summing to 1."
)
ARROWS = {"up": "^", "right": ">", "down": "v", "left": "<"}


def with_decimal(value: Any, error_bound: float) -> str:
    """As `number`, with a fraction's decimal after it."""
    text = number(value, error_bound)
    return f"{text} ({number(float(value))})" if "/" in text else text


def bound_text(bound: float) -> str:
    """A bound to two digits, rounded up so that it stays true."""
    return f"{Context(prec=2, rounding=ROUND_CEILING).create_decimal(float(bound)):.2g}"


def describe(name: str, mdp: MDP) -> str:
    return f"{plain(name, 80)}: {count(mdp.n_states, 'state')}, {count(mdp.n_actions, 'action')}"


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]], align: str = "") -> str:
    """Columns of text. `align` has `<` or `>` for each; by default only the first is left."""
    lines = [header, *rows]
    align = align or "<" + ">" * (len(header) - 1)
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(f"{c:{a}{w}}" for c, a, w in zip(line, align, widths, strict=True)).rstrip()
        for line in lines
    )


def summarised_table(
    header: Sequence[str], n_rows: int, row: Callable[[int], Sequence[str]], align: str = ""
) -> str:
    """A table whose rows are made on demand, since only the ends of a long one are shown."""
    if n_rows <= MAX_ROWS:
        return format_table(header, map(row, range(n_rows)), align)
    first, last = range(_EDGE_ROWS), range(n_rows - _EDGE_ROWS, n_rows)
    table = format_table(header, [*map(row, first), ["..."] * len(header), *map(row, last)], align)
    return f"{table}\n({n_rows - 2 * _EDGE_ROWS:,} more rows; --json gives them all)"


def policy_map(mdp: MDP, policy: Iterable[int], shown: Iterable[Any]) -> str:
    """A grid with an arrow in each `shown` state, and the map's own letter elsewhere."""
    assert mdp.layout is not None
    letters, width = list("".join(mdp.layout.rows)), mdp.layout.shape[1]
    for cell, action, arrow in zip(mdp.layout.cells, policy, shown, strict=True):
        if arrow:
            letters[cell] = ARROWS[mdp.layout.directions[action]]
    return "\n".join(" ".join(letters[i : i + width]) for i in range(0, len(letters), width))


def print_json(document: Any) -> None:
    """Print a document on one line, once all of it is encoded."""
    sys.stdout.writelines([*pieces(document), "\n"])


def print_text(*blocks: str) -> None:
    """Print paragraphs, whatever characters the terminal's encoding lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    print("\n\n".join(filter(None, blocks)).encode(encoding, "backslashreplace").decode(encoding))
