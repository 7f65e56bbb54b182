import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import refq
from refq import InputError, RefusalError, strategies, worlds
from tests.oracle.helpers import certain


def slope(mdp, logits, direction, gamma, max_steps):
    def value(step):
        weights = np.exp(logits + step * direction) * mdp.available
        policy = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
        return refq.expected_return(mdp, policy, gamma=gamma, max_steps=max_steps)

    return (value(1e-5) - value(-1e-5)) / 2e-5


@given(
    strategies.mdps() | strategies.grids(),
    strategies.discounts(max_value=0.9),
    st.none() | st.integers(1, 9),
    st.integers(0, 99),
)
def test_the_gradient_is_the_slope_of_the_return(mdp, gamma, max_steps, seed):
    logits, direction = np.random.default_rng(seed).normal(size=(2, *mdp.available.shape))
    gradient = refq.oracle.policy_gradient(mdp, logits, gamma, max_steps=max_steps)
    expected = slope(mdp, logits, direction, gamma, max_steps)
    assert (gradient * direction).sum() == pytest.approx(expected, rel=1e-5, abs=1e-6)
    assert not gradient[~mdp.available].any()


@pytest.mark.parametrize(
    "mdp", [worlds.line(), certain({"a": {0: ("a", -1), 1: ("rest", 3)}, "rest": {0: ("rest", 0)}})]
)
def test_gamma_one_without_a_limit(mdp):
    logits, direction = np.random.default_rng(0).normal(size=(2, *mdp.available.shape))
    found = (refq.oracle.policy_gradient(mdp, logits, 1) * direction).sum()
    assert found == pytest.approx(slope(mdp, logits, direction, 1, None), rel=1e-5)


def test_one_step_by_hand_whatever_the_size_of_the_logits():
    mdp = certain({"a": {0: ("end", 0), 1: ("end", 4)}})
    assert refq.oracle.policy_gradient(mdp, np.full((2, 2), 1e4), 1).tolist() == [[-1, 1], [0, 0]]


def test_an_endless_return_has_no_gradient():
    with pytest.raises(RefusalError, match="give max_steps"):
        refq.oracle.policy_gradient(worlds.five_by_five(), np.zeros((25, 4)), 1)


def test_bad_logits_are_named():
    with pytest.raises(InputError, match="state 0, action 'left': nan"):
        refq.oracle.policy_gradient(worlds.line(), np.full((5, 2), np.nan), 0.9)
    with pytest.raises(InputError, match=r"shape \(5,\)"):
        refq.oracle.policy_gradient(worlds.line(), np.zeros(5), 0.9)
