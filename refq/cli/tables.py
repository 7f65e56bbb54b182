"""Plain text for the terminal. Users' labels stay text, and long results are summarised."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from decimal import ROUND_CEILING, Context
from fractions import Fraction
from typing import TYPE_CHECKING, Any

from refq.checker.output.wording import printable
from refq.json_text import fraction_text, pieces

if TYPE_CHECKING:
    from refq.model import MDP

#: Longer tables show only their first and last rows, and wider ones no column per action.
MAX_ROWS = 70
MAX_ACTIONS = 12
_EDGE_ROWS = 8
_MAX_CELL = 100
RECOVERED = (
    "Floats in the model were read as the fractions that they stand for, such as 1/3, "
    "with each row summing to 1."
)
ARROWS = {"up": "^", "right": ">", "down": "v", "left": "<"}


def plain(label: object, limit: int = 40) -> str:
    """A label on one short line, with control characters spelled out."""
    text = printable(str(label)[: limit + 1])
    return text if len(text) <= limit else text[: limit - 3] + "..."


def listed(labels: Iterable[object], limit: int = 60) -> str:
    return plain(", ".join(map(str, labels)), limit)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def number(value: Any, error_bound: float = 0) -> str:
    """A fraction in full, a float to six decimals or as many as are proven, or `-` for none."""
    if isinstance(value, Fraction):
        text = fraction_text(value)
        return text if len(text) <= _MAX_CELL else f"~{float(value):.12g}"
    if value is None or math.isnan(value):
        return "-"
    if math.isinf(value):
        return str(float(value))
    proven = math.floor(-math.log10(2 * error_bound)) if error_bound > 0 else 300
    rounded = round(float(value), proven) + 0.0
    if 0 < abs(rounded) < 1e-4 or abs(rounded) >= 1e15:
        return f"{rounded:.6g}"
    return f"{rounded:.6f}".rstrip("0").rstrip(".")


def with_decimal(value: Any, error_bound: float) -> str:
    """As `number`, with a fraction's decimal after it."""
    text = number(value, error_bound)
    return f"{text} ({number(float(value))})" if "/" in text else text


def setting(value: Fraction) -> str:
    """A number as it would be typed: 0.9, or 10/11."""
    decimal = f"{float(value):.15g}"
    return decimal if Fraction(decimal) == value else number(value)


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


def action_names(mdp: MDP) -> list[Hashable]:
    """The actions' labels, with the direction added where a grid only numbers them."""
    if mdp.layout is None or tuple(mdp.actions) == mdp.layout.directions:
        return list(mdp.actions)
    return [f"{a} {to}" for a, to in zip(mdp.actions, mdp.layout.directions, strict=True)]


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
