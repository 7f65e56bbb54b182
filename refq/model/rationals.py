"""The exact number that a float, a text or an integer stands for."""

import math
from fractions import Fraction
from numbers import Rational

Number = float | int | Fraction | str

#: A float this many units in the last place from a simple fraction is taken to mean it.
RECOVERY_ULPS = 8
_SIMPLE_DENOMINATOR = 10**5


def to_fraction(number: Number) -> Fraction:
    """Read `0.1` as a tenth, and both `1/3` and `(1 - 1/3) / 2` as a third."""
    if isinstance(number, str | Rational):
        return Fraction(number)
    value = float(number)
    written = Fraction(repr(value))
    if float(f"{value:.14g}") == value:
        return written
    simple = written.limit_denominator(_SIMPLE_DENOMINATOR)
    return simple if abs(simple - written) <= RECOVERY_ULPS * math.ulp(value) else written
