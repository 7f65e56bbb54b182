"""A model's numbers as they were given, kept cheaply until an exact mode asks for them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError
from refq.model.rationals import plain_floats, recover, to_float


class EntryError(InputError):
    """A fault at one entry of a column, which a reader can trace back to its line."""

    def __init__(self, message: str, entry: int = 0) -> None:
        super().__init__(message)
        self.entry = entry


@dataclass(frozen=True)
class ExactNumbers:
    """A model's numbers as fractions. Each pair's probabilities sum to exactly 1."""

    probability: Sequence[Fraction]
    reward: Sequence[Fraction]
    start: Sequence[Fraction]
    #: Some float was read as a nearby fraction, or a row was rescaled to sum to 1.
    recovered: bool = False


@dataclass(frozen=True, eq=False)
class Coded:
    """A column of numbers of any type: entry `i` is `values[codes[i]]`."""

    values: Sequence[Any]
    codes: NDArray[np.integer[Any]]

    @classmethod
    def of(cls, numbers: Iterable[Any]) -> Coded:
        """Keep each distinct number once."""
        if isinstance(numbers, np.ndarray) and numbers.dtype.kind == "f":
            values, inverse = np.unique(numbers, return_inverse=True)
            return cls(values.tolist(), inverse)
        numbers = list(numbers)
        if set(map(type, numbers)) == {float}:
            return cls.of(np.array(numbers))
        # The type is part of the key, because a float may stand for another number than it equals.
        index: dict[tuple[type, Any], int] = {}
        try:
            codes = [index.setdefault((type(x), x), len(index)) for x in numbers]
        except TypeError as error:
            raise InputError(f"expected a single number: {error}") from None
        return cls([number for _, number in index], np.array(codes, np.int32))

    def floats(
        self, place: Callable[[int], str], read: Callable[[Any], float] = to_float
    ) -> NDArray[np.float64]:
        """Every entry as a float. `place` names an entry that `read` refuses."""
        values = plain_floats(self.values)
        for code in np.flatnonzero(np.isnan(values)).tolist():
            try:
                values[code] = read(self.values[code])
            except InputError as error:
                entry = int(np.argmax(self.codes == code))
                raise EntryError(f"{place(entry)}: {error}", entry) from None
        return values[self.codes]

    def fractions(self) -> tuple[list[Fraction], bool]:
        """Every entry as a fraction, and whether any had to be recovered from a float."""
        codes = self.codes.tolist()
        read = {code: recover(self.values[code]) for code in set(codes)}
        return [read[code][0] for code in codes], any(changed for _, changed in read.values())

    def tolist(self) -> list[Any]:
        return [self.values[code] for code in self.codes.tolist()]


def exact_numbers(
    probability: Coded, reward: Coded, start: Coded, offsets: Sequence[int]
) -> ExactNumbers:
    """Turn the columns into fractions, with every distribution summing to exactly 1."""
    (p, r, s), recovered = zip(*(c.fractions() for c in (probability, reward, start)), strict=True)
    rescaled = [_rescale(p, offsets), _rescale(s, [0, len(s)])]
    return ExactNumbers(tuple(p), tuple(r), tuple(s), any([*recovered, *rescaled]))


def _rescale(probability: list[Fraction], offsets: Sequence[int]) -> bool:
    rescaled = False
    for first, last in pairwise(offsets):
        total = sum(probability[first:last])
        if first < last and total != 1:
            probability[first:last] = [p / total for p in probability[first:last]]
            rescaled = True
    return rescaled
