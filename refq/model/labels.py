"""Finding a state or an action by its label, as someone typed it."""

from __future__ import annotations

import re
import reprlib
import unicodedata
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any

from refq.errors import InputError

_DECIMAL = re.compile(r"-?\d+\.\d+", re.ASCII)


def loosely(label: Any) -> str:
    """A label without what typing changes: case, spaces, brackets, last zeros, unseen marks."""
    text = unicodedata.normalize("NFKC", str(label)).casefold()
    if not text.isprintable():
        text = "".join(filter(str.isprintable, text))
    text = text.rstrip("0") if _DECIMAL.fullmatch(text) else text
    return re.sub(r"[\s()\[\]'\"]|\.$", "", text)


def finder(labels: Sequence[Hashable], kind: str, also: Sequence[str] = ()) -> Callable[[Any], int]:
    """A function from a label, as someone typed it, to its position.

    Where no label is a number, a number is a position. `also` gives each label a second name.
    """
    index = {label: position for position, label in enumerate(labels)}

    @cache
    def spellings() -> dict[str, int | None]:
        found: dict[str, int | None] = {}
        for position, label in [*enumerate(labels), *enumerate(also)]:
            key = loosely(label)
            found[key] = position if found.get(key, position) == position else None
        if not any(key.lstrip("-").isdigit() for key in found):
            found |= {str(position): position for position in range(len(labels))}
        return found

    def find(label: Any) -> int:
        position = index[label] if label in index else spellings().get(loosely(label))
        if position is None:
            examples = ", ".join(map(reprlib.repr, labels[:4]))
            raise InputError(
                f"the model has no {kind} {reprlib.repr(label)}; its {kind}s begin {examples}"
            )
        return position

    return find
