"""What the cells of a delimited file mean: numbers, flags and labels as people write them."""

from __future__ import annotations

import math
import re
import reprlib
import unicodedata
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError
from refq.model.exact_numbers import Coded
from refq.model.rationals import to_float
from refq.model.tables import ordered

T = TypeVar("T")

_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0"), False
)
_MISSING = ("", "-", "na", "n/a", "null", "none")
_LIKE_A_NUMBER = re.compile(r"\s*[+\u2212-]?([\d.,]*\d[\d.,eE+/ %-]*|nan|inf)\s*", re.IGNORECASE)
_NON_FINITE = re.compile(r"[+-]?(nan|inf|infinity)", re.IGNORECASE | re.ASCII)
#: Whole numbers, also as a table of floats prints them. 1.000 may be a thousand, so it is not one.
_INTEGER = re.compile(
    r"(0|-?[1-9]\d{0,17})(\.(0|00|0{4,30}))?|-?\d(\.\d{1,30})?[eE]\+\d\d", re.ASCII
)
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_MARKS = {".": ",", ",": "."}
#: By decimal mark: a number with that mark, whose thousands may be set off by the other one.
_STYLES = {
    mark: re.compile(
        rf"[+-]?([1-9]\d{{0,2}}([{other} \xa0\u202f]\d{{3}})+|\d*)([{mark}]\d*)?([eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, other in _MARKS.items()
}
_RESPELLINGS = {
    mark: str.maketrans(mark, ".", f"{other} \xa0\u202f") for mark, other in _MARKS.items()
}
_UNUSUAL = re.compile(r"[,%\u2212 \xa0\u202f]")
_PERCENT = re.compile(r"([+-]?\d{1,30}(?:[.,]\d{1,30})?)\s?%", re.ASCII)


@dataclass(frozen=True, eq=False)
class Column:
    """One column. Row `i` has the text `values[codes[i]]` and stands on line `lines[i]`."""

    source: str
    name: str
    values: list[str]
    codes: NDArray[np.int32]
    lines: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.codes)

    def place(self, row: int) -> str:
        """How messages name a cell."""
        return f"{self.source}, line {self.lines[row]}, {self.name}"

    def texts(self) -> list[str]:
        return [self.values[code] for code in self.codes.tolist()]

    def convert(self, read: Callable[[str], T]) -> list[T]:
        """Apply `read` to each of `values`. Its error is given the place of the first such cell."""
        converted = []
        try:
            for value in self.values:
                converted.append(read(value))
        except InputError as error:
            row = int(np.argmax(self.codes == len(converted)))
            raise InputError(f"{self.place(row)}: {error}") from None
        return converted

    def floats(self, *, finite: bool = True) -> NDArray[np.float64]:
        """The numbers. Unless `finite`, nan and inf pass, and an empty cell is nan."""
        read = to_float if finite else read_any_float
        return Coded(self.values, self.codes).floats(self.place, read)

    def flags(self) -> NDArray[np.bool_]:
        return np.array(self.convert(_read_flag), bool)[self.codes]


def is_number(text: str) -> bool:
    """Whether a cell looks like a number, in any of the spellings that are read."""
    return bool(_LIKE_A_NUMBER.fullmatch(text))


def is_missing(text: str) -> bool:
    return text.lower() in _MISSING


def read_any_float(text: str) -> float:
    """A number that may be missing or not finite."""
    if is_missing(text):
        return math.nan
    return float(text) if _NON_FINITE.fullmatch(text) else to_float(text)


def _read_flag(text: str) -> bool:
    if text.lower() not in _FLAGS:
        raise InputError(f"{reprlib.repr(text)} is neither true nor false; write one, or 1 or 0")
    return _FLAGS[text.lower()]


def read_label(text: str) -> Hashable:
    """The name of a state or an action."""
    if not text:
        raise InputError("the cell is empty; fill it in")
    if len(text) < 19 and text.isascii() and text.isdigit() and text[0] != "0":
        return int(text)
    if _INTEGER.fullmatch(text) and (number := Decimal(text)) == int(number):
        return int(number)
    return unicodedata.normalize("NFC", text)  # macOS may store an accent apart from its letter.


def numbered(
    *columns: tuple[Column, Callable[[str], Hashable]],
) -> tuple[list[Hashable], list[NDArray[np.int64]]]:
    """The labels that columns share, and each column as indices into them, with -1 for None.

    Each column comes with the function that reads its cells.
    """
    distinct = [column.convert(read) for column, read in columns]
    labels = ordered(label for found in distinct for label in found if label is not None)
    index = {None: -1} | {label: position for position, label in enumerate(labels)}
    return labels, [
        np.array([index[label] for label in found], np.int64)[column.codes]
        for found, (column, _) in zip(distinct, columns, strict=True)
    ]


def plain_numbers(columns: Sequence[Column], delimiter: str) -> list[Column]:
    """Respell numbers with a decimal point and no grouping, keeping their digits.

    A file has one decimal mark, which any number such as 0,5 gives away. Without such a number,
    1,234 is ambiguous, and so is 1.234 between semicolons.
    """
    if delimiter != ";" and not any(_UNUSUAL.search("".join(c.values)) for c in columns):
        return list(columns)
    columns = [replace(c, values=[*map(_without_symbols, c.values)]) for c in columns]
    marks: dict[str, str] = {}
    for column in columns:
        for mark in ".,":
            shown = (v for v in column.values if mark in v and _shows_mark(v, mark))
            if mark not in marks and (value := next(shown, None)):
                line = column.lines[np.argmax(column.codes == column.values.index(value))]
                marks[mark] = f"line {line} has {reprlib.repr(value)}"
    if len(marks) == 2:
        raise InputError(
            f"{columns[0].source}: {marks['.']} but {marks[',']}; use one decimal mark throughout"
        )

    def respell(text: str) -> str:
        if not marks and _AMBIGUOUS.fullmatch(text) and ("," in text or delimiter == ";"):
            raise InputError(
                f"{text!r} may be thousands or a decimal; "
                "write it with no separator, or with a fourth decimal"
            )
        for mark in marks or ".,":
            if _STYLES[mark].fullmatch(text):
                return text.translate(_RESPELLINGS[mark])
        return text

    return [replace(column, values=column.convert(respell)) for column in columns]


def _without_symbols(text: str) -> str:
    text = text.replace("\u2212", "-")
    if "%" in text and (percent := _PERCENT.fullmatch(text)):
        return text if _AMBIGUOUS.fullmatch(percent[1]) else percent[1] + "e-2"
    return text


def _shows_mark(text: str, mark: str) -> bool:
    return bool(_STYLES[mark].fullmatch(text)) and not _AMBIGUOUS.fullmatch(text)
