"""Reading a program's lines. `protocol.schema.json` beside this file specifies them."""

import json
import math
import re
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from refq.checker.logs.steps import Floats

VERSION = 1
#: The longest line that a program may print. A table of 1,000 values takes 25 kB.
MAX_LINE_BYTES = 2**20
#: The further settings that a program may ask for.
TAKEN = ("n", "lambda", "planning_steps")

_QUOTED_CHARACTERS = 200
#: How C, Go, Rust and others print values that JSON has no word for.
_NOT_FINITE = re.compile(r"(?<=[\[,\s])[+-]?(?:nan(?:\(\w*\))?|inf(?:inity)?)(?=\s*[,\]])", re.I)


class BadLine(ValueError):
    """What is wrong with a line, and what to do about it."""


@dataclass(frozen=True)
class Offer:
    """What a program can do: `update` or `train`, on one table or two."""

    mode: str
    #: The keys of its tables: `q`, `q` and `q2`, or `v`.
    keys: tuple[str, ...]
    takes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Message:
    """A line after the offer. `tables` is (tables, states, actions)."""

    type: str
    tables: Floats
    action: int | None = None


def encode(type: str, **fields: Any) -> bytes:
    """One line, without spaces, so that searching for `"key":` finds a value."""
    return json.dumps({"type": type, **fields}, separators=(",", ":")).encode() + b"\n"


def quote(line: bytes) -> str:
    """The start of a line, safe to show on a terminal."""
    text = line.decode("utf-8", "replace").strip()
    shown = "".join(c if c.isprintable() else "?" for c in text[:_QUOTED_CHARACTERS])
    return f"`{shown}...`" if len(text) > _QUOTED_CHARACTERS else f"`{shown}`"


def read_offer(line: bytes) -> Offer:
    """The program's first line."""
    data = _read_object(line, ("offer",))
    version = _field(data, "protocol")
    if not _is_among(version, (VERSION,)):
        raise BadLine(f'"protocol" is {_show(version)}, and this refq speaks version {VERSION}.')
    if _field(data, "mode") not in ("update", "train"):
        raise BadLine('"mode" must be "update" or "train".')
    tables = data.get("tables", 1.0)
    if not _is_among(tables, (1, 2)):
        raise BadLine('"tables" must be 1, or 2 for Double Q-learning.')
    learns, takes = data.get("learns", "q"), data.get("takes", [])
    if learns not in ("q", "v") or (learns == "v" and tables == 2):
        raise BadLine('"learns" must be "q", or "v" for one table of state values.')
    if not (isinstance(takes, list) and all(name in TAKEN for name in takes)):
        raise BadLine(f'"takes" must be a list of some of {", ".join(map(json.dumps, TAKEN))}.')
    if takes and data["mode"] != "train":
        raise BadLine('"takes" needs "mode":"train", since these methods remember earlier steps.')
    keys = (learns, "q2")[: int(tables)]
    return Offer(data["mode"], keys, tuple(name for name in TAKEN if name in takes))


def read_message(
    line: bytes, types: Sequence[str], keys: Sequence[str], states: int, actions: int
) -> Message:
    """A line of one of these types, with a table under each of these keys."""
    data = _read_object(line, types)
    tables = np.array([_table(data, key, states, actions) for key in keys])
    if len(keys) == 1 and "q2" in data:
        raise BadLine('It holds a second table. Add "tables":2 to the offer.')
    if data["type"] != "step":
        return Message(data["type"], tables)
    action = _field(data, "action")
    if not _is_among(action, range(actions)):
        raise BadLine(f'"action" is {_show(action)}: use a whole number from 0 to {actions - 1}.')
    return Message("step", tables, int(action))


def _read_object(line: bytes, types: Sequence[str]) -> dict[str, Any]:
    if len(line) > MAX_LINE_BYTES:
        raise BadLine(f"It is longer than {MAX_LINE_BYTES:,} bytes. End each message with \\n.")
    text = line.decode("utf-8-sig", "replace")
    if not text.lstrip().startswith("{"):
        raise BadLine("It is not a JSON object. Print anything but messages to standard error.")
    try:
        data = json.loads(_NOT_FINITE.sub("null", text), parse_int=float)
    except json.JSONDecodeError as error:
        raise BadLine(
            f"It is not valid JSON ({error.msg}, at character {error.pos + 1}). "
            "Print each message whole, on a line of its own."
        ) from None
    except RecursionError:
        raise BadLine("It is nested too deeply. Messages hold only flat lists.") from None
    if _field(data, "type") not in types:
        expected = " or ".join(map(json.dumps, types))
        raise BadLine(f'"type" is {_show(data["type"])}, and refq expected {expected}.')
    return data


def _field(data: dict[str, Any], key: str) -> Any:
    if key == "q" and key not in data and "v" in data:
        raise BadLine('It holds state values. Add "learns":"v" to the offer.')
    if key not in data:
        raise BadLine(f'It has no "{key}".')
    return data[key]


def _table(data: dict[str, Any], key: str, states: int, actions: int) -> Floats:
    values = _field(data, key)
    if not (isinstance(values, list) and set(map(type, values)) <= {float, type(None)}):
        raise BadLine(f'"{key}" must be one flat list of numbers, row after row.')
    if key == "v" and len(values) != states:
        raise BadLine(f'"v" has {len(values):,} values, not one for each of {states} states.')
    if key != "v" and len(values) != states * actions:
        raise BadLine(
            f'"{key}" has {len(values):,} values, not the {states * actions:,} of {states} states '
            f"and {actions} actions. Use the sizes that refq sends, and a point in decimals."
        )
    # NaN stands for a value that was not shown, so a broken value is passed on as an infinite one.
    table = np.array(values, float).reshape(states, -1)
    return np.where(np.isnan(table), math.inf, table)


def _is_among(value: Any, numbers: Sequence[int]) -> bool:
    return isinstance(value, float) and value in numbers


def _show(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:g}"
    return (
        quote(json.dumps(value).encode())[1:-1] if isinstance(value, str) else reprlib.repr(value)
    )
