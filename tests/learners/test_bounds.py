"""The envelope and the noise bound: their arithmetic, their validity, and what they refuse."""

import math
import subprocess
import sys

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import refq
from refq import strategies
from refq.learners.bounds import envelope, follow, recursions

ALGORITHMS = ("q-learning", "sarsa", "expected-sarsa", "double-q")
#: One state. Its action pays 0 and stays, or pays 3 and ends, so at gamma 1/2 it is worth 2.
COIN = refq.MDP.from_table({0: {0: [(0.5, 0, 0, False), (0.5, 0, 3, True)]}})
BY_HAND = {
    "state": [0, 0],
    "action": [0, 0],
    "reward": [3, 0],
    "next_state": [0, 0],
    "terminated": [True, False],
    "alpha": [0.5, 0.5],
    "q": [1.5, 1.125],
}


def learned(mdp, algorithm, gamma=0.9, **options):
    options = {"steps": 2000, "exploring_starts": True, "max_episode_steps": 3} | options
    return refq.learn(mdp, algorithm, gamma=gamma, history=True, compiled=True, **options)


def test_two_updates_by_hand():
    bounds = envelope(COIN, BY_HAND, gamma=0.5)
    # The noise is +1 and then -1. D goes from 2 to 1, then to 1/2 + 1/4 (1 + 1/2).
    assert bounds.noise == pytest.approx([0.5, -0.25])
    assert bounds.bound == pytest.approx([1 + 0.5, 0.875 + 0.25])
    assert bounds.error == pytest.approx([0.5, 0.875])
    assert bounds.final_bound[0, 0] == pytest.approx(1.125)
    # The noise has width 2. M's variance goes from 1/4 to 5/4, which is in its third doubling.
    squares, shares = np.array([1 / 4, 5 / 16]), np.array([2 * 2, 2 * 12])
    expected = 1.061 * 2 * np.sqrt(squares * np.log(2 * shares / 1e-9) / 2)
    assert bounds.noise_bound == pytest.approx(expected)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@given(
    mdp=strategies.mdps(),
    gamma=strategies.discounts(),
    alpha=st.sampled_from([1, 0.5, 0.01, 0]),
    alpha_power=st.sampled_from([0, 0.6, 1]),
    epsilon_decay=st.sampled_from([1, 0.99]),
    limit=st.sampled_from([0, 0.3, 1]),
    seed=st.integers(0, 2**32),
)
def test_it_holds_on_any_model_and_schedule(algorithm, mdp, gamma, limit, seed, **options):
    """Around any epsilon's fixed point, even. It fails with probability at most 1e-15 a run."""
    initial = np.random.default_rng(seed).normal(0, 5, mdp.available.shape)
    run = learned(mdp, algorithm, gamma, epsilon=0.3, initial=initial, seed=seed, **options)
    given = {"gamma": gamma, "epsilon": limit, "initial": initial, "failure_probability": 1e-15}
    bounds = envelope(mdp, run.history, algorithm, **given)
    bounds.check()
    exact = refq.solve(mdp, gamma, epsilon=limit if "sarsa" in algorithm else 0, exact=True).q
    available = mdp.available
    assert (abs(run.q[available] - exact[available]) <= bounds.final_bound[available]).all()
    assert not bounds.final_bound[~available].any()


@pytest.mark.parametrize("algorithm", ["q-learning", "expected-sarsa"])
def test_without_noise_it_can_be_the_error_itself(algorithm):
    """When every value falls from above, no step of the proof gives anything away."""
    run = learned(refq.worlds.line(), algorithm, epsilon=0.2, initial=20)
    given = {"gamma": 0.9, "epsilon": 0.2, "initial": 20}
    bounds = envelope(refq.worlds.line(), run.history, algorithm, **given)
    assert bounds.bound == pytest.approx(bounds.error, abs=1e-8)
    assert bounds.noise_bound.max() < 1e-8


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_on_frozen_lake_it_gets_small_and_stays_near_the_error(algorithm):
    """The figures are calibrated: they describe how sharp the bound is, not whether it holds."""
    mdp = refq.load("gym:FrozenLake-v1")
    run = learned(mdp, algorithm, steps=10**6, max_episode_steps=1, alpha=1, alpha_power=0.65)
    bounds = envelope(mdp, run.history, algorithm, gamma=0.9, epsilon=0.1)
    q = refq.solve(mdp, 0.9, epsilon=0.1 if "sarsa" in algorithm else 0).q
    assert bounds.final_bound.max() < min(np.ptp(q) / 10, 10 * np.abs(run.q - q).max())


def test_the_learners_sample_the_model_to_within_two_percent():
    """At step sizes 1/n, W is the plain mean. It fails with probability at most 1e-9."""
    run = learned(COIN, "q-learning", 0.5, steps=100_000, alpha=1, alpha_power=1)
    bounds = envelope(COIN, run.history, gamma=0.5)
    bounds.check()
    assert bounds.noise_bound[-1] < 0.02 * 2


@numba.njit
def gamble(noise):
    """Step sizes that chase the noise: large while W is below zero, and tiny to keep a lead."""
    alpha, w = np.empty_like(noise), np.empty_like(noise)
    latest = 0.0
    for t in range(len(noise)):
        alpha[t] = 0.2 if latest <= 0 else 0.02
        latest = w[t] = (1 - alpha[t]) * latest + alpha[t] * noise[t]
    return alpha, w


def test_the_noise_bound_survives_adaptive_step_sizes_and_stopping():
    """Were the bound just valid, Hoeffding's inequality gives this a 1e-9 chance to fail."""
    runs, chance, rng = 500, 0.1, np.random.default_rng(0)
    noise_radius = follow._compiled(recursions.noise_radius)
    cell, log_odds = np.zeros(2000, np.int64), math.log(2 / chance)
    broken = broken_for_one_step = 0
    for _ in range(runs):
        alpha, w = gamble(rng.choice([-0.5, 0.5], len(cell)))
        broken += (abs(w) > noise_radius(cell, alpha, np.zeros((1, 5)), log_odds)).any()
        # Far above the shares, the odds leave the plain bound for one step fixed in advance.
        plain = noise_radius(cell, alpha, np.zeros((1, 5)), 1e12) * math.sqrt(log_odds / 1e12)
        broken_for_one_step += (abs(w) > plain).any()
    allowed = runs * chance + math.sqrt(runs * math.log(1e9) / 2)
    assert broken <= allowed < broken_for_one_step


@given(st.lists(st.sampled_from([1, 0.9, 0.5, 0.3, 0.01]), min_size=1, max_size=30))
def test_the_noise_radius_is_the_formula_of_the_derivation(alphas):
    alpha = np.array(alphas, float)
    radius = recursions.noise_radius(np.zeros(len(alpha), int), alpha, np.zeros((1, 5)), 7.0)
    restarts = np.flatnonzero(alpha[1:] == 1) + 1
    steps, m = np.split(alpha, restarts)[-1], len(restarts) + 1
    kept = np.cumprod([1, *(1 - steps[1:])])
    variance = np.sum((steps / kept) ** 2)
    # On the edge between two doublings, either is valid.
    j = 1 + np.floor(np.log2(variance / steps[0] ** 2) + np.array([-1e-9, 1e-9])).clip(0)
    expected = kept[-1] * np.sqrt(variance * (7 + np.log(m * (m + 1) * j * (j + 1))) / 2)
    assert np.isclose(radius[-1], 1.061 * expected, rtol=1e-9).any()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_interpreted_in_pieces_it_is_the_same(algorithm, monkeypatch):
    mdp = refq.load("4x3")
    history = learned(mdp, algorithm, steps=500).history
    whole = envelope(mdp, history, algorithm, gamma=0.9, epsilon=0.1)
    monkeypatch.setattr(follow, "_compiled", lambda recursion: recursion)
    monkeypatch.setattr(follow, "_PIECE", 100)
    for name, value in vars(envelope(mdp, history, algorithm, gamma=0.9, epsilon=0.1)).items():
        assert value == pytest.approx(getattr(whole, name), rel=1e-12)


def test_a_short_run_does_not_import_numba():
    code = (
        "import sys, refq; from refq.learners.bounds import envelope; line = refq.load('line');"
        "run = refq.learn(line, gamma=0.9, steps=1000, history=True);"
        "envelope(line, run.history, gamma=0.9).check(); assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_rounding_is_allowed_for_at_the_learners_precision():
    mdp = refq.worlds.line()
    history = learned(mdp, "q-learning", alpha=1).history
    columns = {name: history[name] for name in BY_HAND}
    single = history.q.astype(np.float32)
    envelope(mdp, columns | {"q": single}, gamma=0.9).check()
    envelope(mdp, columns | {"q": single.tolist()}, gamma=0.9, dtype=np.float32).check()
    with pytest.raises(AssertionError, match="from the fixed point"):
        envelope(mdp, columns | {"q": single.tolist()}, gamma=0.9).check()


@pytest.mark.parametrize("value", [0.8, math.nan, math.inf])
def test_a_failure_names_the_update(value):
    with pytest.raises(AssertionError, match=r"Update 1 left .* within 1\.125\."):
        envelope(COIN, BY_HAND | {"q": [1.5, value]}, gamma=0.5).check()


def test_an_empty_history_leaves_the_initial_error():
    bounds = envelope(COIN, {name: [] for name in BY_HAND}, gamma=0.5, initial=-1)
    bounds.check()
    assert bounds.final_bound[0, 0] == pytest.approx(3)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"q": [1]}, {}, "2 states but 1 of 'q'"),
        ({"state": ["a", "b"]}, {}, "indices, not labels"),
        ({"state": [[0], [0, 0]]}, {}, "one number per update"),
        ({"state": [0, 1]}, {}, "Update 1 has state 1"),
        ({"action": [-1, 0]}, {}, "Update 0 has action -1"),
        ({"next_state": [-1, 0.5]}, {}, "Update 1 has next_state 0.5"),
        ({"alpha": [0.5, 1.5]}, {}, "Update 1 has alpha 1.5"),
        ({"reward": [math.nan, 0]}, {}, "Update 0 has reward nan"),
        ({}, {"algorithm": "double-q"}, "has no 'table'"),
        ({}, {"algorithm": "reinforce"}, "no bound for 'reinforce'"),
        ({"next_epsilon": [0, 0]}, {"algorithm": "expected-sarsa"}, "depends on epsilon"),
        ({}, {"gamma": 1}, "below 1"),
        ({}, {"failure_probability": 0}, "failure_probability is 0"),
        ({}, {"dtype": int}, "type of float"),
        ({}, {"initial": [1, 2]}, "shape"),
    ],
)
def test_bad_input_is_named(columns, options, message):
    with pytest.raises(refq.InputError, match=message):
        envelope(COIN, BY_HAND | columns, **{"gamma": 0.5} | options)


def test_a_pair_that_the_model_lacks_is_refused():
    with pytest.raises(refq.InputError, match="available in its state"):
        envelope(refq.worlds.line(), BY_HAND | {"state": [0, 4]}, gamma=0.5)
    with pytest.raises(refq.InputError, match="unless terminated"):
        envelope(refq.worlds.line(), BY_HAND | {"next_state": [4, 4]}, gamma=0.5)
