"""Where on-policy learners end up: short of Q* at a fixed epsilon, and at Q* when it decays.

Each run that is checked fails with probability at most 1e-15, through the bound on its noise.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import refq
from refq import strategies
from tests.learners.properties.cases import OPTIONS, Case, cases
from tests.learners.properties.plain import plain_learner
from tests.learners.properties.runs import Unsettled, settle
from tests.learners.properties.test_convergence import assert_converges
from tests.learners.properties.test_greedy_optimality import assert_greedy_is_optimal

pytestmark = pytest.mark.parametrize("algorithm", ["sarsa", "expected-sarsa"])
STEPS = {"alpha": 1.0, "alpha_power": 0.7}


def distance_from_q_star(case, q):
    q_star = refq.solve(case.mdp, case.gamma, exact=True).q
    return abs(q[case.mdp.available] - q_star[case.mdp.available]).max()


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
    gamma = draw(strategies.discounts(min_value=0.6, max_value=0.9))
    return Case(algorithm, mdp, gamma, options | STEPS, options["epsilon"])


def assert_short_of_q_star(case, learner=None):
    """By the triangle inequality, from a table that is near its own fixed point."""
    apart = float(distance_from_q_star(case, case.q))
    q = settle(case, apart / 4, learner).q
    assert distance_from_q_star(case, q) >= 3 / 4 * apart > 0, "the table is near Q*"


@given(data=st.data())
def test_fixed_epsilon_does_not_reach_q_star(algorithm, data):
    assert_short_of_q_star(data.draw(costly_exploration(algorithm)))


def test_q_learning_in_disguise_does_reach_q_star(algorithm):
    options = {"epsilon": 0.5, "max_episode_steps": 2, "seed": 0}
    case = Case(algorithm, refq.worlds.line(), 0.9, options | STEPS, 0.5)
    with pytest.raises(AssertionError, match="near Q"):
        assert_short_of_q_star(case, plain_learner("wrong-algorithm"))


def test_fixed_epsilon_is_greedy_for_its_own_fixed_point(algorithm):
    """From state 1 the far goal is best, but not for a walker who stumbles on the way."""
    mdp, gamma = refq.worlds.two_goal_line(), 0.85
    options = {"epsilon": 0.5, "exploring_starts": True} | STEPS
    case = Case(algorithm, mdp, gamma, options, 0.5)
    assert_greedy_is_optimal(case)
    assert mdp.actions[case.q[1].argmax()] == "left"
    assert list(refq.solve(mdp, gamma, exact=True).optimal_actions[1]) == ["right"]


@given(data=st.data())
def test_decaying_exploration_reaches_q_star(algorithm, data):
    """A state's n-th action explores with chance epsilon / sqrt(n): ever less, but for ever."""
    case = data.draw(cases(algorithm, decaying=True))
    assert case.epsilon == 0
    assert_converges(case)


def from_the_start(algorithm, **decay):
    """No exploring starts, so the left moves are learned by exploration alone."""
    options = {"epsilon": 1.0, "alpha": 1.0, "alpha_power": 0.6} | decay
    return Case(algorithm, refq.worlds.line(), 0.9, options)


def test_decaying_exploration_needs_no_exploring_starts(algorithm):
    trial = settle(from_the_start(algorithm, epsilon_power=0.5), 0.1)
    trial.envelope.check()
    published = [[3.122, 4.58], [3.122, 6.2], [4.58, 8], [6.2, 10]]
    assert np.abs(trial.q[:4] - published).max() <= 0.1


@pytest.mark.parametrize("decay", [{"epsilon_decay": 0.5}, {"epsilon": 0.2}])
def test_exploration_that_ends_or_never_fades_does_not_reach_q_star(algorithm, decay):
    with pytest.raises(Unsettled):
        settle(from_the_start(algorithm, **decay), 0.1, cap=2**18)
