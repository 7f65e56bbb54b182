"""The engine's episodes, traces and models, seen through the learners that use them."""

import numpy as np
import pytest

import refq
from refq.learners import replay
from refq.learners.interface import Model
from tests.learners.helpers import ragged
from tests.learners.test_loop import assert_frequency
from tests.learners.test_replaying import transitions


@pytest.mark.parametrize("first_visit", [True, False])
def test_monte_carlo_with_one_over_n_is_the_mean_of_the_returns(first_visit):
    line = refq.worlds.line(slip=0.2, max_episode_steps=10**6)
    options = {"alpha": 1, "alpha_power": 1, "first_visit": first_visit, "policy": "uniform"}
    run = refq.learn(line, "monte-carlo", gamma=0.8, episodes=50, history=True, **options)
    returns = {}
    for episode in range(50):
        steps = run.history[run.history.episode == episode]
        pairs = steps[["state", "action"]].tolist()
        for t, pair in enumerate(pairs):
            gain = steps.reward[t:] @ 0.8 ** np.arange(len(steps) - t)
            counts = pair not in pairs[:t] or not first_visit
            assert steps.target[t] == pytest.approx(gain) if counts else np.isnan(steps.target[t])
            returns.setdefault(pair, []).extend([gain] * counts)
    assert {pair: run.q[pair] for pair in returns} == pytest.approx(
        {pair: np.mean(gains) for pair, gains in returns.items()}
    )


@pytest.mark.parametrize("n", [1, 4, 5, 100])
def test_n_step_sarsa_keeps_its_last_steps_in_a_world_without_an_end(n):
    options = {"gamma": 0.9, "alpha": 0.1, "n": n}
    forest = refq.load("forest")
    run = refq.learn(forest, "n-step-sarsa", steps=700, seeds=range(3), history=True, **options)
    steps = run.history[2]
    assert replay("n-step-sarsa", [[0, 0]] * 3, transitions(steps), **options) == run.q[2].tolist()
    assert np.isnan(steps.q).sum() == n - 1
    assert steps.q[: 701 - n] == pytest.approx((0.9 * steps.old + 0.1 * steps.target)[: 701 - n])


def test_dyna_plans_from_a_random_state_then_a_random_action_and_its_last_outcome():
    mdp, last, drawn = ragged(), {}, []

    def watching(agent, env, state, model: Model):
        action = agent.choose(state)
        next_state, reward, terminated, _ = env.step(action)
        model.remember(state, action, reward, next_state, terminated)
        last[state, action] = (state, action, reward, next_state, terminated)
        sample = model.sample()
        assert sample == last[sample[:2]]
        if len(last) == mdp.available.sum():
            drawn.append(sample[:2])

    refq.learn(mdp, watching, gamma=0.9, epsilon=1, steps=20_000, compiled=False)
    for state, action in last:
        hits = [pair == (state, action) for pair in drawn]
        assert_frequency(hits, 1 / 3 / mdp.available[state].sum())


@pytest.mark.parametrize("algorithm", ["monte-carlo", "n-step-sarsa", "q-lambda", "dyna-q"])
def test_unavailable_actions_are_never_learned_from(algorithm):
    """With every value negative, an unavailable action's 0 would lead."""
    table = {0: {"b": [(1, 1, -1, False)]}, 1: {"a": [(1, 2, -2, True)]}, 2: {}}
    run = refq.learn(refq.MDP.from_table(table), algorithm, gamma=0.5, alpha=0.5, episodes=100)
    assert run.q[np.isfinite(run.q)] == pytest.approx([-2, -2])
