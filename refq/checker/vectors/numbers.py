"""How numbers are written in the vectors, and how far a right answer may be from them."""

from fractions import Fraction
from typing import Any

import numpy as np

from refq.model.rationals import to_fraction

#: Over 32 float32 roundings of 2^-24. An update makes at most 24, counting those of its inputs
#: and weighing each by the size of its operand; a fused multiply-add only saves one.
ERROR_PER_UPDATE = Fraction(2, 10**6)

exact = np.frompyfunc(to_fraction, 1, 1)


def as_floats(values: Any) -> Any:
    """Nested lists of the nearest floats."""
    return np.asarray(values, dtype=float).tolist()


def as_text(values: Any) -> Any:
    """Nested lists of fractions such as `"229/50"`."""
    return np.frompyfunc(str, 1, 1)(values).tolist()


def tolerance(largest: Fraction, updates: Fraction | int) -> float:
    """An update never enlarges an earlier error, so errors at most add up."""
    return float(ERROR_PER_UPDATE * largest * updates)
