"""The confidence limits hold at their stated level, computed exactly."""

import numpy as np
import pytest
from scipy.stats import binom

from refq.checker.judge.confidence import LEVEL, at_least, at_most


@pytest.mark.parametrize(("n", "rate"), [(40, 0.25), (300, 0.5), (1000, 0.05)])
def test_a_limit_is_wrong_less_often_than_the_level_and_is_not_idle(n, rate):
    counts = np.arange(n + 1)
    chance = binom.pmf(counts, n, rate)
    is_low = np.array([at_most(np.arange(n) < hits) < rate for hits in counts])
    is_high = np.array([at_least(np.arange(n) < hits) > rate for hits in counts])
    assert chance[is_low].sum() <= LEVEL
    assert LEVEL / 1e5 < chance[is_high].sum() <= LEVEL


def test_no_trials_say_nothing():
    assert (at_least(np.zeros(0, bool)), at_most(np.zeros(0, bool))) == (0, 1)
