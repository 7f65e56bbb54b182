"""How much printing may have rounded some numbers, judged from the numbers themselves.

Their text cannot be trusted for this: trailing zeros are dropped by `round` and added by `%f`.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from refq.checker.logs.steps import Floats

#: From here on printing loses less than float32 does, which is allowed for anyway.
_AMPLE_DIGITS = 8
#: A short decimal that went through a float32 is this close to itself, relatively.
_FLOAT32 = 2.0**-24
_FLOAT64 = 2.0**-50
_SMALLEST = 1e-290


@dataclass(frozen=True)
class Precision:
    """The most decimals and significant digits that some printed values show.

    A format fixes one of the two (`%.3f`, `%.3g`). The values can only understate it, so the
    coarser of the two readings is a true bound whichever was used.
    """

    decimals: float
    digits: float

    @classmethod
    def of(cls, values: Floats) -> Precision:
        size = np.unique(_size(values))
        size = size[size > _SMALLEST]
        digits = _significant_digits(size)
        return cls((digits - 1 - _exponent(size)).max(initial=0), digits.max(initial=1))

    def facts(self) -> list[str]:
        """What to tell the user, if printing hides more than float32 would."""
        if self.digits >= _AMPLE_DIGITS - 1:
            return []
        return [
            f"Values show up to {self.decimals:g} decimals and {self.digits:g} significant digits. "
            "A fault smaller than their rounding cannot be seen."
        ]

    def rounding(self, values: Floats) -> Floats:
        """For each value, half a unit of its last printed place."""
        last_digit = _exponent(_size(values)) - self.digits + 1
        return 10.0 ** np.maximum(last_digit, -self.decimals) / 2


FULL = Precision(decimals=30, digits=17)


def are_whole(values: Floats) -> bool:
    """Whole numbers show nothing of the format: they may be exact, or printed with `%d`."""
    return bool((values == np.round(values))[np.isfinite(values)].all())


def _size(values: Floats) -> Floats:
    return np.clip(np.abs(np.nan_to_num(values, posinf=0, neginf=0)), _SMALLEST, 1 / _SMALLEST)


def _exponent(size: Floats) -> Floats:
    return np.floor(np.log10(size * (1 + _FLOAT32)))


def _significant_digits(size: Floats) -> Floats:
    with np.errstate(over="ignore"):
        slack = _FLOAT32 if (size.astype(np.float32) == size).all() else _FLOAT64
    mantissa = size / 10.0 ** _exponent(size)
    digits = np.full(len(size), float(_AMPLE_DIGITS))
    for count in range(_AMPLE_DIGITS - 1, 0, -1):
        digits[np.abs(mantissa.round(count - 1) - mantissa) <= slack * mantissa] = count
    return digits
