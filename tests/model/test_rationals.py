import math
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from refq import InputError
from refq.model.rationals import RECOVERY_ULPS, recover, to_float, to_fraction


@pytest.mark.parametrize(
    ("number", "exact", "recovered"),
    [
        (0.1, F(1, 10), False),
        ("0.1", F(1, 10), False),
        (" -1 / 3 ", F(-1, 3), False),
        ("1e-3", F(1, 1000), False),
        ("0e9999", 0, False),
        (np.int64(7), 7, False),
        (2**60 + 1, 2**60 + 1, False),
        (0.3333, F(3333, 10000), False),
        (1 / 3, F(1, 3), True),
        ((1 - 1 / 3) / 2, F(1, 3), True),
        (1 - 0.9, F(1, 10), True),
        ("0.33333333333333337", F(1, 3), True),
        ("0.333333333333333", F(1, 3), True),
        ("1.000000000000000056e-01", F(1, 10), True),
        ("0.10000000000000000000001", F(10**22 + 1, 10**23), False),
        ("9007199254740993", 2**53 + 1, False),
    ],
)
def test_a_number_is_read_as_what_it_stands_for(number, exact, recovered):
    assert recover(number) == (exact, recovered)


@pytest.mark.parametrize(
    "number",
    [
        *("", "nan", "inf", "1/0", "1_000", "0x10", "1,5", "1e400", "1e-400", "1e999999999"),
        *(math.nan, math.inf, None, [1], F(1, 10**400)),
        pytest.param("1" * 10**6, id="a million digits"),
        pytest.param(10**400, id="too large"),
    ],
)
def test_what_floats_cannot_hold_is_refused(number):
    with pytest.raises(InputError):
        to_float(number)


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_recovery_stays_within_its_ulps(value):
    for number in (value, repr(value), f"{value:.18e}"):
        assert abs(to_fraction(number) - F(value)) <= RECOVERY_ULPS * F(math.ulp(value))
