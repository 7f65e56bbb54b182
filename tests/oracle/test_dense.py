"""Models in which every action can lead to every state."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import refq
from refq import MDP
from refq.oracle import discounted, verifier
from refq.oracle.bellman import BellmanEquation, rationals
from refq.oracle.fast import dense
from tests.oracle.helpers import assert_bounded


def model(seed, n=6, stay=0.0):
    """Rewards of both signs and many sizes, per transition or with unavailable actions."""
    rng = np.random.default_rng(seed)
    P = (1 - stay) * rng.dirichlet(np.ones(n), (3, n)) + stay * np.eye(n)
    R = rng.normal(size=(3, n, n) if seed % 2 else (n, 3)) * 10.0 ** rng.integers(-3, 4)
    if R.ndim == 2:
        R[::2, 1] = -np.inf
    return MDP.from_arrays(P, R)


@pytest.mark.parametrize("seed", range(20))
def test_the_rounding_bounds_hold_for_any_candidate(seed):
    mdp, rng, gamma = model(seed), np.random.default_rng(seed), Fraction(99, 100)
    v = 10.0 ** rng.integers(9) + rng.normal(size=6) * 10.0 ** rng.integers(-3, 6)
    step = verifier.dense_backup(BellmanEquation.of(mdp, gamma), mdp.dense_rewards, v)
    exact, candidate = BellmanEquation.of(mdp, gamma, exact=True), rationals(map(Fraction, v))
    q = exact.backup(candidate)
    low, high = (rationals(map(Fraction, bounds)) for bounds in (step.low, step.high))
    assert ((low <= exact.best(q) - candidate) & (exact.best(q) - candidate <= high)).all()
    error = abs(rationals(map(Fraction, step.q[mdp.available])) - q[mdp.available]).max()
    assert 0 < float(error) <= step.rounding


@pytest.mark.parametrize("stay", [0, 0.99], ids=["mixes quickly", "mixes slowly"])
@pytest.mark.parametrize("gamma", [0, 0.9, 0.999])
def test_the_dense_method_alone_is_within_its_bound(monkeypatch, floats_alone, stay, gamma):
    models = [model(seed, stay=stay) for seed in range(8)]
    answers = [refq.solve(mdp, gamma, exact=True) for mdp in models]
    monkeypatch.setattr(discounted, "_CHEAP_OUTCOMES", 0)
    monkeypatch.delattr(discounted, "search")
    for mdp, exact in zip(models, answers, strict=True):
        assert_bounded(refq.solve(mdp, gamma, tolerance=1e-3), exact)


def test_a_wrong_dense_method_is_not_believed(monkeypatch):
    mdp = model(0, n=300)
    right = refq.solve(mdp, 0.9)
    monkeypatch.setattr(dense, "_evaluate", lambda chain, reward, *_: reward)
    assert refq.solve(mdp, 0.9).v == pytest.approx(right.v, abs=2e-6)


def test_full_rows_in_another_order_or_with_a_termination_are_not_dense():
    mdp = model(1)
    assert mdp.dense_rewards is not None
    assert replace(mdp, next_state=mdp.next_state[::-1]).dense_rewards is None
    assert replace(mdp, terminated=mdp.next_state == 0).dense_rewards is None
