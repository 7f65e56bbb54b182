"""The exact number that a float, a text or an integer stands for."""

import math
import re
import reprlib
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from numbers import Rational
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError

Number = float | int | Fraction | str

#: A float this many units in the last place from a simple fraction is taken to mean it.
RECOVERY_ULPS = 8
#: The most characters in one written number.
MAX_NUMBER_LENGTH = 2000
_SIMPLE_DENOMINATOR = 10**5
_TYPED_DIGITS = 14
_NOT_DECIMAL = re.compile(r"[^0-9.eE+-]")
_SYNTAX = re.compile(r"[+-]?(?:\d+ ?/ ?\d+|(\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)", re.ASCII)


def to_float(number: Number) -> float:
    """The nearest float. Text is a decimal or a ratio; whatever floats cannot hold is refused."""
    if isinstance(number, str):
        return _parse(number.strip())
    try:
        value = float(number)
    except OverflowError:
        raise InputError("a number is too large for a float; rescale it") from None
    except (TypeError, ValueError):
        raise InputError(f"{reprlib.repr(number)} is not a number") from None
    if not math.isfinite(value):
        raise InputError(f"{value} is not a finite number")
    if value == 0 and number != 0:
        raise InputError("a number is too small for a float; rescale it or write 0")
    return value


def plain_floats(numbers: Sequence[Any]) -> NDArray[np.float64]:
    """What `to_float` gives, in bulk, where that is quick and sure; nan marks all the rest."""
    kinds = set(map(type, numbers))
    decimals = kinds == {str} and max(map(len, numbers)) <= MAX_NUMBER_LENGTH
    if kinds <= {int, float} or (decimals and not _NOT_DECIMAL.search("".join(numbers))):
        with suppress(ValueError, OverflowError):
            values = np.fromiter(map(float, numbers), float, len(numbers))
            return np.where(np.isfinite(values) & (values != 0), values, np.nan)
    return np.full(len(numbers), np.nan)


def _parse(text: str) -> float:
    if len(text) > MAX_NUMBER_LENGTH:
        raise InputError(
            f"a number has {len(text):,} characters; round it to {MAX_NUMBER_LENGTH:,} or fewer"
        )
    match = _SYNTAX.fullmatch(text)
    if not match:
        raise InputError(f"{reprlib.repr(text)} is not a finite number such as 0.25, 1e-3 or 1/3")
    if match[1] is None:
        numerator, denominator = map(int, text.split("/"))
        if denominator == 0:
            raise InputError(f"{reprlib.repr(text)} divides by zero")
        return to_float(Fraction(numerator, denominator))
    value = float(text)
    if math.isinf(value) or (value == 0 and match[1].strip("0.")):
        raise InputError(f"{reprlib.repr(text)} is outside the range of floats; rescale it")
    return value


def to_fraction(number: Number) -> Fraction:
    """Read `0.1` as a tenth, and both `1/3` and `(1 - 1/3) / 2` as a third."""
    return recover(number)[0]


def recover(number: Number) -> tuple[Fraction, bool]:
    """The fraction that a number stands for, and whether it differs from what is written."""
    if isinstance(number, Rational):
        return Fraction(int(number.numerator), int(number.denominator)), False
    value = to_float(number)
    if value == 0:
        return Fraction(0), False
    if isinstance(number, str) and "/" in number:
        return Fraction(number.replace(" ", "")), False
    written = Decimal(number if isinstance(number, str) else repr(value))
    if not _is_printed_float(written, value):
        return Fraction(written), False
    meant = Fraction(repr(value))
    if float(f"{value:.{_TYPED_DIGITS}g}") != value:
        simple = meant.limit_denominator(_SIMPLE_DENOMINATOR)
        if abs(simple - Fraction(value)) <= RECOVERY_ULPS * math.ulp(value):
            meant = simple
    return meant, meant != Fraction(written)


def _is_printed_float(written: Decimal, value: float) -> bool:
    """Whether these are the digits of a float in full, which nobody types and means exactly."""
    digits = len(written.as_tuple().digits)
    if digits <= _TYPED_DIGITS or written == written.to_integral_value():
        return False
    return written in (Decimal(repr(value)), Decimal(f"{value:.{digits - 1}e}"))
