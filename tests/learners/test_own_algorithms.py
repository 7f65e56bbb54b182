"""A user's step function in place of a learner's name."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy import full

import refq
from refq.errors import InputError
from refq.learners import FixedPoint, algorithm
from refq.learners.interface import Episode, StateTable, TwoTables
from tests.learners.helpers import ragged

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
LINE = refq.worlds.line()
BOTH_WAYS = pytest.mark.parametrize("compiled", [False, True])
SCALE = 1.0


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))[name]


def test_a_variant_is_held_to_the_oracle():
    hysteretic, options = example("hysteretic_q"), {"gamma": 0.9, "epsilon": 1, "steps": 20_000}
    plain = refq.learn(ragged(), hysteretic, ratio=1, **options)
    np.testing.assert_array_equal(plain.q, refq.learn(ragged(), **options).q)
    assert (plain.algorithm, plain.options) == ("hysteretic-q", {"ratio": 1})
    assert refq.learn(LINE, hysteretic, **options).error < 1e-5

    slippery = refq.learn(refq.worlds.line(slip=0.2), hysteretic, seeds=range(2), **options)
    assert slippery.error.shape == (2,) and (slippery.q > slippery.oracle)[:, :4].all()


def test_numpy_code_gives_the_same_run_interpreted_and_compiled():
    options = {"gamma": 0.9, "steps": 500, "seeds": range(3), "history": True, "bonus": 3}
    one, other = (refq.learn(ragged(), example("ucb_q"), compiled=c, **options) for c in (0, 1))
    np.testing.assert_array_equal(one.q, other.q)
    for field in "action", "old", "target", "alpha", "q":
        assert np.isfinite(one.history[2][field]).all()
        np.testing.assert_array_equal(one.history[2][field], other.history[2][field])


def scaled(reward):
    return SCALE * full(1, reward)[0]


def last_reward(agent, env, state):
    action = agent.choose(state)
    agent.q[state][action] = scaled(env.step(action)[1])


def test_compiled_code_follows_its_helpers_and_their_globals(monkeypatch):
    options = {"gamma": 0.9, "epsilon": 1, "steps": 500, "compiled": True}
    assert refq.learn(LINE, last_reward, **options).q[3, 1] == 10
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert refq.learn(LINE, last_reward, **options).q[3, 1] == 30


def test_what_cannot_be_compiled_is_interpreted():
    seen = {}

    def counting(agent, env, state):
        seen[state] = seen.get(state, 0) + 1
        env.step(1)

    with pytest.warns(UserWarning, match="interpreted"):
        refq.learn(LINE, counting, gamma=0.9, steps=160_000)
    assert seen == dict.fromkeys(range(4), 40_000)
    with pytest.raises(InputError, match="counting cannot be compiled"):
        refq.learn(LINE, counting, gamma=0.9, steps=1, compiled=True)


def careless(agent, env, state, tables: TwoTables, seen: StateTable, episode: Episode, slip=0):
    if slip == 1:
        return
    next_state, _, _, _ = env.step(2 if slip == 2 else 1)
    if slip == 3:
        env.step(1)
    elif slip == 4:
        agent.q[state][0] = max(agent.q[next_state])
    elif slip == 5:
        agent.q[state][2] = 1
    elif slip == 6:
        seen[state + 5] = 1
    elif slip == 7:
        tables[2][state][0] = 1
    elif slip == 8:
        episode.reward(len(episode))
    elif slip == 9:
        agent.v[state] = 1


@BOTH_WAYS
@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (1, "without calling env.step"),
        (2, "not a position"),
        (3, "twice"),
        (4, "terminal state"),
        (5, "out of bounds"),
        (6, "not an index"),
        (7, "two tables"),
        (8, "episode keeps"),
        (9, "out of bounds"),
    ],
)
def test_a_slip_is_an_error_and_never_a_wrong_table(compiled, slip, message):
    with pytest.raises((IndexError, RuntimeError), match=message):
        refq.learn(LINE, careless, gamma=0.9, steps=9, slip=slip, compiled=compiled)


@algorithm("mean-return", FixedPoint.STATE_VALUES)
def mean_return(agent, env, state, episode: Episode):
    if env.step(agent.choose(state))[2]:
        gain = 0.0
        for t in range(len(episode) - 1, -1, -1):
            gain = episode.reward(t) + agent.gamma * gain
            s, _ = episode.credit(t, gain)
            agent.v[s] += agent.step_size(s) * (gain - agent.v[s])


@BOTH_WAYS
def test_state_values_of_a_policy(compiled):
    options = {"policy": [1] * 5, "alpha": 1, "initial": 7, "history": True, "compiled": compiled}
    run = refq.learn(LINE, mean_return, gamma=0.9, episodes=1, **options)
    assert run.v == pytest.approx([4.58, 6.2, 8, 10, 0]) and run.error < 1e-6
    assert (run.history.old == 7).all() and (run.history.q == run.v[:4]).all()


@pytest.mark.parametrize(
    ("step", "options", "message"),
    [
        (lambda q, state: None, {}, r"\(agent, env, state\)"),
        (lambda agent, env, state, memory: None, {}, "memory .* needs"),
        (lambda agent, env, state, alpha=0.5: None, {}, "rename"),
        (dict, {}, "plain function"),
        (example("hysteretic_q"), {"ratio": 2}, "ratio must be a number from 0 to 1"),
        (example("hysteretic_q"), {"rate": 1}, "its own are ratio"),
        (careless, {"slip": 0.5}, "whole number"),
    ],
)
def test_a_bad_declaration_or_option_is_named(step, options, message):
    with pytest.raises(InputError, match=message):
        refq.learn(LINE, step, gamma=0.9, steps=1, **options)
