"""The core properties of the four value learners, on deterministic, planted and slippery worlds.

Q-learning and Double Q are held to Q*. SARSA and Expected SARSA are held to the fixed point of
their own exploration rate. `claims` says what is derived, what is statistical, and what is
calibrated.
"""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.learners.properties import claims
from tests.learners.properties.cases import ALGORITHMS, cases

pytestmark = pytest.mark.parametrize("algorithm", ALGORITHMS)
# Each test draws three kinds of world, so it takes more than the quick profile's examples.
thorough = settings(max_examples=max(settings().max_examples, 100))


@thorough
@given(data=st.data())
def test_convergence(algorithm, data):
    """A right run fails with probability at most 1e-15, through the bound on its noise."""
    claims.assert_converged(claims.settle(data.draw(cases(algorithm))))


@thorough
@given(data=st.data())
def test_greedy_optimality(algorithm, data):
    claims.assert_greedy_optimal(claims.settle(data.draw(cases(algorithm))))


@thorough
@given(data=st.data())
def test_accuracy_on_untaken_actions(algorithm, data):
    claims.assert_untaken_accurate(claims.settle(data.draw(cases(algorithm))))
