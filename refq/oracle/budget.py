"""The limits of exact arithmetic, whose cost grows with the length of the numbers."""

from __future__ import annotations

from typing import Any

from refq.errors import RefusalError

MAX_EXACT_STATES = 20_000
MAX_EXACT_OUTCOMES = 500_000
#: The most decimal digits in the numerator or denominator of any number along the way.
MAX_EXACT_DIGITS = 30_000
#: The most arithmetic in one answer, in operations on short fractions: about a minute.
MAX_EXACT_WORK = 40_000_000
_ADVICE = "use floats, whose error bound is proven too"


def check_size(n_states: int, n_outcomes: int) -> None:
    _refuse_above(n_states, MAX_EXACT_STATES, "states")
    _refuse_above(n_outcomes, MAX_EXACT_OUTCOMES, "outcomes")


class Budget:
    """Counts work before it is done, so that a refusal comes as early as it can."""

    def __init__(self, limit: float = MAX_EXACT_WORK) -> None:
        self.limit, self.spent = limit, 0.0

    def foresee(self, operations: float, bits: float) -> float:
        """The work in so many operations on fractions of this length, if there is room for it."""
        work = operations * (1 + bits / 700) ** 1.5
        _refuse_above(int(bits * 0.301), MAX_EXACT_DIGITS, "digits in a number, by estimate,")
        _refuse_above(int(self.spent + work), int(self.limit), "operations or more, by estimate,")
        return work

    def spend(self, operations: int, *numbers: Any) -> None:
        """Count operations on fractions as long as the longest of these."""
        self.spent += self.foresee(operations, length(*numbers))


def length(*numbers: Any) -> int:
    """The bits in the longest numerator or denominator."""
    return max((number.height_bits() for number in numbers), default=0)


def _refuse_above(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise RefusalError(
            f"exact arithmetic would take {count:,} {what} and its limit is {limit:,}; {_ADVICE}"
        )
