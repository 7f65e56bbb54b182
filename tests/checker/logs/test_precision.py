import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from refq.checker.logs.precision import Precision


@settings(max_examples=200)
@given(
    st.lists(st.floats(-1e9, 1e9, allow_subnormal=False), min_size=1, max_size=6),
    st.integers(0, 17),
    st.sampled_from("fge"),
)
def test_the_bound_holds_for_any_format(values, digits, style):
    printed = np.array([float(f"{value:.{digits}{style}}") for value in values])
    bound = Precision.of(printed).rounding(printed)
    assert (np.abs(printed - values) <= bound * (1 + 1e-6) + 1e-280).all()


def test_the_bound_is_tight():
    fixed, significant = np.array([0.0, 0.12, 41.125]), np.array([1.23e-5, 0.5, 412.0])
    assert np.allclose(Precision.of(fixed).rounding(fixed), 5e-4)
    assert np.allclose(Precision.of(significant).rounding(significant), [5e-8, 5e-4, 0.5], atol=0)


def test_short_decimals_are_seen_through_float32():
    assert Precision.of(np.float32([0.123, 4.56]).astype(float)) == Precision(3, 3)
