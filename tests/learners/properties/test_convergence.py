"""Convergence: the learned table arrives at the algorithm's fixed point.

That is Q* for Q-learning and Double Q, and the epsilon-soft fixed point for the two SARSAs.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from refq.learners.algorithms import VALUE_LEARNERS
from tests.learners.properties.cases import KINDS, cases
from tests.learners.properties.runs import assert_refuted, running, settle


def tolerance(case):
    """Small enough to exclude the table that the run starts with, and every constant table."""
    if case.noiseless:
        return 1e-8
    q = case.q[case.mdp.available].astype(float)
    return min(np.ptp(q), abs(q - case.options["initial"]).max()) / 5


def assert_converges(case, learner=None):
    trial = settle(case, tolerance(case), learner)
    assert (trial.error <= trial.bound).all(), "the table is not at the fixed point"
    trial.envelope.check()  # Nor did any update on the way stray.


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("algorithm", VALUE_LEARNERS)
@given(data=st.data())
def test_the_table_converges_to_its_fixed_point(algorithm, kind, data):
    assert_converges(data.draw(cases(algorithm, kind)))


def takes_truncation_for_termination(agent, env, state):
    q, action = agent.q, agent.choose(state)
    next_state, reward, terminated, truncated = env.step(action)
    target = reward if terminated or truncated else reward + agent.gamma * max(q[next_state])
    q[state][action] += agent.step_size(state, action) * (target - q[state][action])


def test_a_learner_that_takes_truncation_for_termination_does_not_converge():
    wrong = running(takes_truncation_for_termination)
    assert_refuted(assert_converges, cases("q-learning"), wrong, "fixed point")


def test_sarsa_does_not_converge_to_q_star():
    assert_refuted(assert_converges, cases("q-learning"), running("sarsa"), "fixed point")
