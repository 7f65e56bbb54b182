"""Off-policy accuracy: Q-learning values the actions that its greedy policy never takes.

Episodes start as the world says and run to their end, under a policy that is poor on purpose.
SARSA, given the very same transitions, learns what that policy is worth, and so misses Q*.
"""

import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import refq
from refq.model.states import reachable
from tests.learners.properties.cases import DISCOUNTS, SEEDS, Case, worlds
from tests.learners.properties.runs import assert_refuted, follow, running, settle


def behaving_poorly(algorithm, mdp, gamma, seed):
    """A case in which each state's worst action is twice as likely as any other."""
    worst = np.nan_to_num(refq.solve(mdp, gamma).q, nan=np.inf).argmin(axis=1)
    weights = mdp.available * (1 + np.eye(mdp.n_actions)[worst])
    policy = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)
    options = {"policy": policy, "max_episode_steps": math.inf, "alpha": 1, "alpha_power": 0.65}
    return Case(algorithm, mdp, gamma, options | {"seed": seed})


def untaken(case):
    """The pairs that an episode can reach, and the greedy policy never takes."""
    return (case.regret > 0) & reachable(case.mdp)[:, None]


def cost_of_behaviour(case):
    """How far the behaviour's own values are from Q*, at the untaken pair where that is most."""
    own = refq.evaluate(case.mdp, case.options["policy"], case.gamma, exact=True).q
    return float(max(case.q[untaken(case)] - own[untaken(case)], default=0))


@st.composite
def poor_cases(draw, algorithm):
    case = behaving_poorly(algorithm, draw(worlds()), draw(DISCOUNTS), draw(SEEDS))
    ends = refq.learn(case.mdp, gamma=0, steps=1000, **case.options).episodes > 0
    assume(ends and cost_of_behaviour(case) > 0)
    return case


def assert_untaken_actions_are_learned(case, learner=None):
    pairs, tolerance = untaken(case), cost_of_behaviour(case) / 3
    trial = settle(case, tolerance, learner, where=pairs)
    assert (trial.error <= trial.bound)[pairs].all(), "an untaken action has the wrong value"

    sarsa = follow(case, len(trial.history), running("sarsa"))
    assert sarsa.error[pairs].max() > tolerance, "the test cannot tell SARSA from Q-learning"
    return trial, sarsa


@given(poor_cases("q-learning"))
def test_q_learning_values_untaken_actions_and_sarsa_does_not(case):
    trial, sarsa = assert_untaken_actions_are_learned(case)
    for column in "state", "action", "next_state":
        assert (trial.history[column] == sarsa.history[column]).all()


@given(poor_cases("double-q"))
def test_double_q_values_untaken_actions_too(case):
    assert_untaken_actions_are_learned(case)


def test_on_the_line_every_left_is_learned():
    case = behaving_poorly("q-learning", refq.worlds.line(), 0.9, seed=0)
    q_learning, sarsa = (follow(case, 50_000, running(a)).q[:4, 0] for a in ("q-learning", "sarsa"))
    published = np.array([3.122, 3.122, 4.58, 6.2])
    assert q_learning == pytest.approx(published, abs=1e-3)
    assert (sarsa < published - 5).all()


def updates_only_the_greedy_action(agent, env, state):
    q, action = agent.q, agent.choose(state)
    next_state, reward, terminated, _ = env.step(action)
    target = reward if terminated else reward + agent.gamma * max(q[next_state])
    alpha = agent.step_size(state, action)
    if max(q[state][action], target) >= max(q[state]):
        q[state][action] += alpha * (target - q[state][action])


@pytest.mark.parametrize("wrong", ["sarsa", updates_only_the_greedy_action])
def test_a_learner_that_neglects_untaken_actions_fails(wrong):
    claim = assert_untaken_actions_are_learned
    assert_refuted(claim, poor_cases("q-learning"), running(wrong), "untaken action")
