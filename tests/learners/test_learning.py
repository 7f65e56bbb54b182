"""The options and results of `learn`."""

import math

import numpy as np
import pytest

import refq
from refq.errors import InputError, RefusalError
from refq.learners.engine import batches
from tests.learners.helpers import fork, ragged, trap

LINE = refq.worlds.line()


def test_only_seeds_adds_an_axis():
    one = refq.learn(LINE, gamma=0.9, steps=1e2, seed=3, history=True)
    many = refq.learn(LINE, "Q_Learning", gamma=0.9, steps=100, seeds=np.arange(4), history=True)
    assert (one.q.shape, many.q.shape, many.steps.tolist()) == ((5, 2), (4, 5, 2), [100] * 4)
    assert (len(one.history), len(many.history), many.policy.shape) == (100, 4, (4, 5))
    np.testing.assert_array_equal(many.q[3], one.q)
    np.testing.assert_array_equal(np.isnan(one.q), ~LINE.available)


def test_the_first_total_to_be_reached_stops_the_run():
    assert refq.learn(LINE, gamma=0.9, steps=30, episodes=1000).steps == 30
    assert refq.learn(LINE, gamma=0.9, steps=10**9, episodes=5).episodes == 5


def test_the_models_own_limit_is_the_default_and_can_be_lifted():
    options = {"gamma": 0.9, "alpha": 0, "epsilon": 0, "ties": "first", "steps": 100}
    limits = (None, 10, math.inf)
    assert [refq.learn(LINE, max_episode_steps=n, **options).episodes for n in limits] == [5, 10, 0]


def test_a_learned_table_can_start_another_run():
    first = refq.learn(ragged(), gamma=0.9, steps=50).q
    np.testing.assert_array_equal(refq.learn(ragged(), gamma=0.9, steps=0, initial=first).q, first)


def test_checkpoints_measure_the_table_and_the_returns():
    options = {"gamma": 0.9, "checkpoints": 4, "measure": np.nansum}
    run = refq.learn(LINE, episodes=40, history=True, **options)
    returns = np.bincount(run.history.episode, run.history.reward)
    assert (run.curves.unit, run.curves.at.tolist()) == ("episodes", [10, 20, 30, 40])
    np.testing.assert_allclose(run.curves.returns, returns.reshape(4, 10).mean(axis=1))
    assert run.curves.measured[1] == np.nansum(refq.learn(LINE, gamma=0.9, episodes=20).q)
    brief = refq.learn(LINE, steps=3, **options).curves
    assert brief.at.tolist() == [1, 2, 3] and np.isnan(brief.returns).all()


def test_a_policy_is_followed_and_only_what_it_reaches_is_counted():
    options = {"gamma": 0.9, "alpha": 1, "steps": 200, "history": True}
    run = refq.learn(LINE, "sarsa", policy=[1, 0, 1, 1, 0], **options)
    assert set(run.history.state) == {0, 1} and run.oracle[0, 1] == pytest.approx(-10)
    assert run.error < 1e-6
    # Q-learning is held to Q* whatever it follows.
    assert refq.learn(LINE, policy=[1, 0, 1, 1, 0], **options).error > 4


def test_progress_rises_to_one():
    seen = []
    refq.learn(LINE, gamma=0.9, steps=10**6, seeds=range(8), threads=1, progress=seen.append)
    assert seen == sorted(seen) and 0 < seen[0] < 0.5 and seen[-1] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "dqn"}, "one of q-learning, sarsa"),
        ({"gamma": 1.5}, "gamma must be a number from 0 to 1"),
        ({"alpha": math.nan}, "alpha must be"),
        ({"alpha": 2}, "alpha must be a number from 0 to 1"),
        ({"alpha": 10**400}, "alpha must be"),
        ({"epsilon": "high"}, "epsilon must be"),
        ({"epsilon_min": 0.5}, "above epsilon"),
        ({"steps": None}, "steps or episodes"),
        ({"steps": -1}, "whole number"),
        ({"steps": 2.5}, "whole number"),
        ({"max_episode_steps": 0}, "1 or more"),
        ({"ties": "last"}, "random, first"),
        ({"seeds": 5}, r"seeds=range\(5\)"),
        ({"seeds": []}, "empty"),
        ({"seed": 1, "seeds": [2]}, "not both"),
        ({"seed": 2**64}, "below"),
        ({"initial": np.zeros((2, 5))}, r"shape \(2, 5\)"),
        ({"initial": math.inf}, "state 0, action 'left'"),
        ({"initial": "zero"}, "table of numbers"),
        ({"in_place": True}, "does not apply to q-learning"),
        ({"algorithm": "reinforce", "epsilon_decay": 0.9}, "does not apply to reinforce"),
        ({"algorithm": "reinforce", "policy": "uniform"}, "follows its own"),
        ({"policy": [0, 1]}, "policy"),
        ({"measure": np.max}, "checkpoints"),
        ({"source": np.random.default_rng(0)}, "from a seed"),
        ({"source": np.random.default_rng, "compiled": True}, "interpreted"),
        ({"threads": 0}, "threads"),
        ({"mdp": "line"}, "refq.load"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(InputError, match=message):
        refq.learn(**{"mdp": LINE, "gamma": 0.9, "steps": 10} | options)


@pytest.mark.parametrize("options", [{"episodes": 1}, {"algorithm": "reinforce", "steps": 9}])
def test_a_world_without_an_end_needs_a_limit(options):
    with pytest.raises(InputError, match="max_episode_steps"):
        refq.learn(refq.load("forest"), gamma=0.9, **options)
    assert refq.learn(refq.load("forest"), gamma=0.9, max_episode_steps=9, **options).steps == 9


@pytest.mark.parametrize("algorithm", ["q-learning", "reinforce"])
def test_an_episode_that_does_not_end_is_reported(algorithm, monkeypatch):
    monkeypatch.setattr(batches, "MAX_EPISODE_LENGTH", 100_000)
    with pytest.raises(RefusalError, match="has not ended after 100,000 steps"):
        refq.learn(trap(), algorithm, gamma=0.9, episodes=100, seeds=range(9), compiled=True)


def test_reinforce_keeps_a_long_episode_whole():
    options = {"episodes": 1, "max_episode_steps": 50_000, "initial": [[0, -50], [0, 0]]}
    run = refq.learn(trap(), "reinforce", gamma=1, history=True, compiled=True, **options)
    np.testing.assert_array_equal(run.history.target[1:], np.arange(-49_999, 0))


def test_jobs_past_the_limits_are_refused(monkeypatch):
    with pytest.raises(RefusalError, match="history"):
        refq.learn(LINE, gamma=0.9, steps=10**9, history=True)
    with pytest.raises(RefusalError, match="seeds"):
        refq.learn(LINE, gamma=0.9, steps=1, seeds=range(10**12))
    with pytest.raises(RefusalError, match="split the seeds"):
        refq.learn(LINE, gamma=0.9, steps=10**5, seeds=range(10**4), checkpoints=10**5)
    monkeypatch.setattr(batches, "MAX_HISTORY_STEPS", 1000)
    with pytest.raises(RefusalError, match="history"):
        refq.learn(LINE, gamma=0.9, episodes=900, history=True)


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("algorithm", ["double-q", "reinforce"])
def test_overflow_is_an_error(algorithm, compiled):
    options = {"alpha": 1e300} if algorithm == "reinforce" else {"initial": 1e308}
    with pytest.raises(RefusalError, match="overflowed"):
        refq.learn(fork([-1e308] * 3), algorithm, gamma=1, steps=50, compiled=compiled, **options)
