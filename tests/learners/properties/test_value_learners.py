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


@pytest.mark.parametrize("algorithm", ALGORITHMS)
# It draws three kinds of world, so it takes more than the quick profile's examples.
@settings(max_examples=max(settings().max_examples, 150))
@given(data=st.data())
def test_convergence_greedy_optimality_and_untaken_actions(algorithm, data):
    """The run is the costly part, so each is judged by all three properties.

    A right run fails with probability at most 1e-15, through the bound on its noise.
    """
    trial = claims.settle(data.draw(cases(algorithm)))
    claims.assert_converged(trial)
    claims.assert_greedy_optimal(trial)
    claims.assert_untaken_accurate(trial)
