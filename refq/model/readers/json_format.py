"""Models as JSON: Gymnasium's table, and refq's own versioned form."""

from __future__ import annotations

import json
import math
import os
import reprlib
from collections import Counter
from collections.abc import Hashable
from numbers import Rational
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError, RefusalError
from refq.files import replacing
from refq.json_text import pieces
from refq.model.exact_numbers import Coded
from refq.model.fields import Samples
from refq.model.grids import stored_layout
from refq.model.mdp import MDP, check_model
from refq.model.rationals import MAX_NUMBER_LENGTH, to_float
from refq.model.readers.cells import read_label
from refq.model.readers.delimited import MAX_FILE_BYTES, read_text
from refq.model.tables import ordered
from refq.model.validation import check_size

FORMAT = "refq-mdp"
VERSION = 1
_OUTCOME_KEYS = ("state", "action", "next_state", "probability", "reward", "terminated")


def read_document(path: str | os.PathLike[str]) -> Any:
    """A JSON file's content. A key that is given twice is an error, since one would be lost."""
    text = read_text(path)
    try:
        return json.loads(text, object_pairs_hook=_unique_keys, parse_float=_decimal)
    except json.JSONDecodeError as error:
        place = f"{path}, line {error.lineno}, column {error.colno}"
        raise InputError(f"{place}: this is not valid JSON ({error.msg})") from None
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply to be a table") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except ValueError:
        raise InputError(f"{path}: an integer has thousands of digits; rescale it") from None


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise InputError(f"the key {reprlib.repr(key)} appears twice in one object; remove one")
    return result


def _decimal(text: str) -> float | str:
    """A float if that keeps every digit, and otherwise the text."""
    value = float(text)
    return value if (len(text) < 16 and "e" not in text.lower()) or repr(value) == text else text


def from_document(document: Any) -> MDP:
    """The model that either form describes."""
    if isinstance(document, dict) and isinstance(document.get("format"), str):
        return _from_versioned(document)
    if not isinstance(document, dict | list):
        raise InputError("expected an object that maps states to actions, and those to outcomes")
    return MDP.from_table({state: _row(row) for state, row in with_labels(document).items()})


def with_labels(entries: Any) -> Any:
    """Undo what JSON does to keys: whole numbers become integers again, in order."""
    if isinstance(entries, list):
        return dict(enumerate(entries))
    if not isinstance(entries, dict):
        return entries
    labelled = {_key(key): value for key, value in entries.items()}
    if len(labelled) < len(entries):
        raise InputError("two keys of one object spell the same number; remove one")
    return {label: labelled[label] for label in ordered(labelled)}


def _key(key: Any) -> Any:
    return read_label(key) if isinstance(key, str) and key else key


def _row(row: Any) -> Any:
    row = with_labels(row)
    for outcomes in row.values() if isinstance(row, dict) else ():
        for outcome in outcomes if isinstance(outcomes, list) else ():
            if isinstance(outcome, list) and len(outcome) == 4:
                outcome[1] = _key(outcome[1])
    return row


def _from_versioned(document: dict[str, Any]) -> MDP:
    if document["format"] != FORMAT:
        raise InputError(f"the format is {reprlib.repr(document['format'])}, not {FORMAT!r}")
    if document.get("version") != VERSION:
        raise InputError(
            f"the file has version {reprlib.repr(document.get('version'))}, "
            f"and this refq reads version {VERSION}; upgrade refq"
        )
    states, actions = ([*map(_label, _list(document, key))] for key in ("states", "actions"))
    check_size(len(states), len(actions))
    outcomes = {key: _list(document.get("outcomes"), key) for key in _OUTCOME_KEYS}
    if len({len(column) for column in outcomes.values()}) > 1:
        raise InputError("the lists under 'outcomes' differ in length")
    pair = _indices(outcomes, "state", len(states)) * len(actions)
    pair += _indices(outcomes, "action", len(actions))
    if any(flag not in (True, False) for flag in outcomes["terminated"]):
        raise InputError("'terminated' must hold only true and false")
    order = np.argsort(pair, kind="stable")
    counts = np.bincount(pair, minlength=len(states) * len(actions))
    probability, reward = Coded.of(outcomes["probability"]), Coded.of(outcomes["reward"])
    fields: dict[str, Any] = {
        "offsets": np.concatenate([[0], np.cumsum(counts)]),
        "probability": Coded(probability.values, probability.codes[order]),
        "next_state": _indices(outcomes, "next_state", len(states))[order],
        "reward": Coded(reward.values, reward.codes[order]),
        "terminated": np.array(outcomes["terminated"], bool)[order],
        "start": Coded.of(_list(document, "start")),
        "max_episode_steps": document.get("max_episode_steps"),
    }
    if (layout := document.get("layout")) is not None:
        fields["layout"] = stored_layout(_list(layout, "rows"), _list(layout, "directions"))
    if "samples" in document:
        if [type(count) for count in _list(document, "samples")] != [int] * 3:
            raise InputError("'samples' must hold three whole numbers")
        fields["samples"] = Samples(*document["samples"])
    return MDP(states, actions, **fields)


def _list(parent: Any, key: str) -> list[Any]:
    if not isinstance(parent, dict) or not isinstance(parent.get(key), list):
        raise InputError(f"the list {key!r} is missing")
    return parent[key]


def _indices(outcomes: dict[str, list[Any]], key: str, size: int) -> Any:
    for position, index in enumerate(outcomes[key]):
        if type(index) is not int or not 0 <= index < size:
            raise InputError(
                f"outcome {position}: unknown {key} {reprlib.repr(index)}; "
                f"expected an index from 0 to {size - 1}"
            )
    return np.array(outcomes[key], np.int64)


def _label(label: Any, depth: int = 0) -> Hashable:
    """A label that JSON can hold and give back. Lists stand for tuples."""
    if isinstance(label, np.generic):
        label = label.item()
    if isinstance(label, list | tuple) and depth < 20:
        return tuple(_label(part, depth + 1) for part in label)
    if isinstance(label, str | int | None) or (isinstance(label, float) and math.isfinite(label)):
        return label
    raise InputError(f"the label {reprlib.repr(label)} is not text, a number or a tuple of these")


def save(mdp: MDP, path: str | os.PathLike[str]) -> None:
    """Write a model as versioned JSON, which `load` reads back unchanged, exact values included."""
    check_model(mdp)
    if Path(path).suffix.lower() != ".json":
        raise InputError(f"cannot write {path}: models are saved as JSON, so end the name in .json")
    document = _document(mdp)
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8") as file:
        for position, (key, value) in enumerate(document.items()):
            file.write(f'{"," if position else "{"}\n "{key}": ')
            file.writelines(pieces(value))
        file.write("\n}\n")
        if (size := file.tell()) > MAX_FILE_BYTES:
            raise RefusalError(
                f"cannot write {path}: it would have {size:,} bytes, and refq reads back at most "
                f"{MAX_FILE_BYTES:,}; keep the model's source, or its arrays"
            )


def _document(mdp: MDP) -> dict[str, Any]:
    pair = np.repeat(np.arange(len(mdp.offsets) - 1, dtype=np.int32), np.diff(mdp.offsets))
    state, action = np.divmod(pair, mdp.n_actions)
    return {
        "format": FORMAT,
        "version": VERSION,
        "states": [_label(label) for label in mdp.states],
        "actions": [_label(label) for label in mdp.actions],
        "start": _numbers(mdp, "start"),
        "max_episode_steps": mdp.max_episode_steps and int(mdp.max_episode_steps),
        "layout": mdp.layout and {"rows": mdp.layout.rows, "directions": mdp.layout.directions},
        **({"samples": list(mdp.samples)} if mdp.samples else {}),
        "outcomes": {
            "state": state,
            "action": action,
            "next_state": mdp.next_state,
            "probability": _numbers(mdp, "probability"),
            "reward": _numbers(mdp, "reward"),
            "terminated": mdp.terminated,
        },
    }


def _numbers(mdp: MDP, name: str) -> NDArray[Any]:
    column = mdp.as_written(name)
    return np.fromiter(map(_number, column.values), object)[column.codes]


def _number(value: Any) -> int | float | str:
    if isinstance(value, str):
        return str(value)
    if not isinstance(value, Rational):
        return to_float(value)
    numerator, denominator = int(value.numerator), int(value.denominator)
    if numerator.bit_length() + denominator.bit_length() > 3 * MAX_NUMBER_LENGTH:
        raise InputError(f"a fraction is too long to save; keep to {MAX_NUMBER_LENGTH:,} digits")
    # Many readers of JSON round an integer that a float cannot hold.
    return (
        numerator if denominator == 1 and abs(numerator) < 2**53 else f"{numerator}/{denominator}"
    )
