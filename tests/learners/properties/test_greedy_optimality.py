"""Greedy optimality: acting on the learned table is worth exactly the fixed point's value.

The run goes on until a right learner is within half the gap between the best action and the next.
Where targets are random, a drawn world's gap can be too small for any run to resolve, so those
worlds are planted with a gap of 1 or more.
"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import refq
from refq.learners.algorithms import VALUE_LEARNERS
from tests.learners.properties.cases import cases
from tests.learners.properties.runs import assert_refuted, running, settle

RESOLVABLE = [(algorithm, "planted") for algorithm in VALUE_LEARNERS] + [
    (algorithm, "deterministic") for algorithm in VALUE_LEARNERS if algorithm != "sarsa"
]


def assert_greedy_is_optimal(case, learner=None):
    q = settle(case, 0.49 * case.gap, learner).q
    greedy = q == np.fmax.reduce(q, axis=1, keepdims=True)
    policy = np.where(greedy, case.regret, -1).argmax(axis=1)  # Of those that tie, the worst.
    value = refq.evaluate(case.mdp, policy, case.gamma, epsilon=case.epsilon, exact=True).v
    assert (value == case.exact.v).all(), "the greedy policy is not optimal"


@pytest.mark.parametrize(("algorithm", "kind"), RESOLVABLE)
@given(data=st.data())
def test_the_greedy_policy_is_optimal(algorithm, kind, data):
    assert_greedy_is_optimal(data.draw(cases(algorithm, kind)))


def looks_ahead_from_the_same_state(agent, env, state):
    q, action = agent.q, agent.choose(state)
    next_state, reward, terminated, _ = env.step(action)
    if not terminated:
        agent.choose_next(next_state)
    target = reward if terminated else reward + agent.gamma * max(q[state])
    q[state][action] += agent.step_size(state, action) * (target - q[state][action])


@pytest.mark.parametrize("algorithm", ["q-learning", "sarsa"])
def test_a_learner_that_looks_ahead_from_the_same_state_acts_badly(algorithm):
    wrong = running(looks_ahead_from_the_same_state)
    assert_refuted(assert_greedy_is_optimal, cases(algorithm, "planted"), wrong, "not optimal")
