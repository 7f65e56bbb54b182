"""Where on-policy learners end up: short of Q* at a fixed epsilon, and at Q* when it decays.

Each run that is checked fails with probability at most 1e-15, through the bound on its noise.
"""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import refq
from refq import strategies
from tests.learners.properties import claims
from tests.learners.properties.cases import OPTIONS, Case, cases
from tests.learners.properties.plain import plain_learner

pytestmark = pytest.mark.parametrize("algorithm", ["sarsa", "expected-sarsa"])
STEPS = {"alpha": 1.0, "alpha_power": 0.7}


def distance_from_q_star(case, q):
    q_star = refq.solve(case.mdp, case.gamma, exact=True).q
    return abs(q[case.mdp.available] - q_star[case.mdp.available]).max()


def held_apart(algorithm, mdp, gamma, options):
    """A case whose bound must fall to a quarter of its fixed point's distance from Q*."""
    case = Case(algorithm, mdp, gamma, options | STEPS, 0, options["epsilon"])
    return replace(case, goal=float(distance_from_q_star(case, case.q)) / 4)


@st.composite
def costly_exploration(draw, algorithm):
    """Lines on which a random move loses something, so that the two fixed points differ."""
    mdp = refq.worlds.line(
        draw(st.integers(2, 6)),
        slip=draw(st.sampled_from([0, 0.1])),
        step_reward=draw(st.integers(-3, 0)),
        goal_reward=draw(st.integers(1, 10)),
    )
    options = draw(OPTIONS) | {"epsilon": draw(st.sampled_from([0.3, 0.5, 1.0]))}
    return held_apart(
        algorithm, mdp, draw(strategies.discounts(min_value=0.6, max_value=0.9)), options
    )


def assert_short_of_q_star(trial):
    # By the triangle inequality: the fixed points are 4 goals apart, and the table is within 1.
    distance = distance_from_q_star(trial.case, trial.q)
    assert distance >= 3 * trial.case.goal > 0, "the table is near Q*"


@given(data=st.data())
def test_fixed_epsilon_does_not_reach_q_star(algorithm, data):
    trial = claims.settle(data.draw(costly_exploration(algorithm)))
    claims.assert_converged(trial)
    assert_short_of_q_star(trial)


def test_q_learning_in_disguise_does_reach_q_star(algorithm):
    options = {"epsilon": 0.5, "max_episode_steps": 2, "seed": 0}
    case = held_apart(algorithm, refq.worlds.line(), 0.9, options)
    with pytest.raises(AssertionError, match="near Q"):
        assert_short_of_q_star(claims.settle(case, plain_learner("wrong-algorithm")))


def test_fixed_epsilon_is_greedy_for_its_own_fixed_point(algorithm):
    """From state 1 the far goal is best, but not for a walker who stumbles on the way."""
    mdp, gamma = refq.worlds.two_goal_line(), 0.85
    options = {"epsilon": 0.5, "exploring_starts": True} | STEPS
    case = Case(algorithm, mdp, gamma, options, 0, 0.5)
    trial = claims.settle(replace(case, goal=0.49 * case.gap))
    claims.assert_greedy_optimal(trial)
    assert mdp.actions[trial.q[1].argmax()] == "left"
    assert list(refq.solve(mdp, gamma, exact=True).optimal_actions[1]) == ["right"]


@given(data=st.data())
def test_decaying_exploration_reaches_q_star(algorithm, data):
    """A state's n-th action explores with chance epsilon / sqrt(n): ever less, but for ever."""
    trial = claims.settle(data.draw(cases(algorithm, decaying=True)))
    assert trial.case.epsilon == 0
    claims.assert_converged(trial)
    claims.assert_greedy_optimal(trial)
    claims.assert_untaken_accurate(trial)


def from_the_start(algorithm, **decay):
    """No exploring starts, so the left moves are learned by exploration alone."""
    options = {"epsilon": 1.0, "alpha": 1.0, "alpha_power": 0.6} | decay
    return Case(algorithm, refq.worlds.line(), 0.9, options, goal=0.1)


def test_decaying_exploration_needs_no_exploring_starts(algorithm):
    trial = claims.settle(from_the_start(algorithm, epsilon_power=0.5))
    claims.assert_converged(trial)
    published = [[3.122, 4.58], [3.122, 6.2], [4.58, 8], [6.2, 10]]
    assert np.abs(trial.q[:4] - published).max() <= trial.case.goal


@pytest.mark.parametrize("decay", [{"epsilon_decay": 0.5}, {"epsilon": 0.2}])
def test_exploration_that_ends_or_never_fades_does_not_reach_q_star(algorithm, decay):
    with pytest.raises(claims.Unsettled):
        claims.settle(from_the_start(algorithm, **decay), cap=2**18)
