"""The compiled methods, checked against plain value iteration and against the small methods."""

from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import refq
from refq import MDP, RefusalError, worlds
from refq.oracle import bellman, compiled, horizon
from refq.oracle.bellman import BellmanEquation
from refq.oracle.fast import banded, direct, methods
from tests.benchmarks import oracle_families as families
from tests.oracle.brute_force import loopy_model
from tests.oracle.helpers import assert_bounded, maze

SIZES = {
    "garnet": 1500,
    "grid": 45,
    "goalless_grid": 40,
    "lake": 35,
    "tandem": 35,
    "inventory": 300,
    "queue": 2000,
    "replacement": 2000,
    "torus": 11,
}


def arrays(family, size=None):
    rng = np.random.default_rng(0)
    P, R = getattr(families, family)(size or SIZES[family], rng)
    return families.renumbered(P, R, rng.permutation(len(R)))


@pytest.mark.parametrize("family", SIZES)
def test_plain_value_iteration_agrees(family):
    P, R = arrays(family)
    q = R
    for _ in range(300):
        q = R + 0.9 * (P @ q.max(axis=1)).reshape(R.shape)
    solution = refq.solve(MDP.from_arrays(P, R), 0.9)
    assert np.abs(solution.q - q).max() <= solution.error_bound + 1e-11
    assert solution.error_bound <= 1e-6


@pytest.mark.parametrize(
    ("family", "size", "method"),
    [
        ("garnet", 3000, "_jacobi"),
        ("grid", 200, "_sliding_window"),
        ("goalless_grid", 150, "_gauss_seidel"),
        ("queue", 20_000, "_solve_directly"),
    ],
)
def test_each_method_settles_the_models_that_it_is_for(monkeypatch, family, size, method):
    """The verifier hides a broken method, since a slower one takes over."""
    used = []
    for name in ("_jacobi", "_sliding_window", "_gauss_seidel", "_solve_directly"):

        def spy(*given, name=name, real=getattr(methods, name), **options):  # noqa: B008
            used.append(name)
            return real(*given, **options)

        monkeypatch.setattr(methods, name, spy)
    refq.solve(MDP.from_arrays(*arrays(family, size)), 0.99)
    assert (used[-1], used.count(method)) == (method, 1)


@pytest.mark.parametrize(("below", "above"), [(1, 1), (0, 3), (4, 0), (2, 7)])
def test_a_narrow_band_is_settled_by_elimination_alone(monkeypatch, below, above):
    rng, n = np.random.default_rng(0), 2000
    steps = rng.integers(-below, above + 1, (n, 3, 4))
    successors = np.clip(np.arange(n)[:, None, None] + steps, 0, n - 1)
    P, R = families.to_arrays(successors, rng.dirichlet(np.ones(4), (n, 3)), rng.random((n, 3)))
    mdp = MDP.from_arrays(P, R)
    with monkeypatch.context() as patch:
        patch.setattr(banded, "solve", lambda *_: None)
        swept = refq.solve(mdp, 0.9)
    monkeypatch.setattr(methods, "_jacobi", lambda *_: pytest.fail("elimination did not settle it"))
    found = refq.solve(mdp, 0.9)
    assert np.abs(found.q - swept.q).max() <= found.error_bound + swept.error_bound < 1e-9


@pytest.mark.parametrize("gamma", [0, "9/10", 1])
def test_the_large_methods_are_right_on_tiny_awkward_models(monkeypatch, floats_alone, gamma):
    models = [loopy_model(seed) for seed in range(60)]
    answers = [refq.solve(mdp, gamma, exact=True) for mdp in models]
    monkeypatch.setattr(bellman, "SMALL_STATES", 0)
    proven = 0
    for mdp, exact in zip(models, answers, strict=True):
        with suppress(RefusalError):
            found = refq.solve(mdp, gamma)
            assert_bounded(found, exact)
            assert (found.optimal == exact.optimal).all()
            proven += 1
    assert proven >= (40 if gamma == 1 else 60)


def test_a_lesser_reward_at_the_far_end_of_a_corridor_is_found():
    """RiverSwim: a prize far upstream, and a small sure reward downstream."""
    n, gamma = 20_000, 0.999
    successors = np.clip(np.arange(n)[:, None, None] + [[-1, -1, -1], [-1, 0, 1]], 0, n - 1)
    current, R = [0.05, 0.6, 0.35], np.zeros((n, 2))
    R[0, 0], R[-1, 1] = 0.005, 1
    solution = refq.solve(MDP.from_arrays(*families.to_arrays(successors, current, R)), gamma)
    downstream = 0.005 * gamma ** np.arange(3000) / (1 - gamma)
    assert np.abs(solution.v[:3000] - downstream).max() <= 1e-6
    assert solution.policy[-1000:].all()


def test_a_random_walk_is_too_slow_for_sweeps_and_is_solved_directly():
    side = 40
    mdp = worlds.grid(["S" + "." * (side - 2) + "G"] + ["." * (side - 1) + "G"] * (side - 1))
    v = refq.evaluate(mdp, np.full(mdp.available.shape, 0.25), 1).v.reshape(side, side)
    column = np.arange(side)
    assert np.abs(v + 2 * (side * (side - 1) - column * (column + 1))).max() < 1e-6


def test_a_tangled_model_that_sweeps_cannot_settle_is_refused(monkeypatch):
    monkeypatch.setattr(direct, "MAX_FILL", -1)
    monkeypatch.setattr(methods, "_NARROW", 0)
    monkeypatch.setattr(methods, "MAX_SWEEPS", 16)
    monkeypatch.setattr(methods, "_MAX_ROUNDS", 1)
    with pytest.raises(RefusalError, match="above the tolerance"):
        refq.solve(MDP.from_arrays(*arrays("goalless_grid", 60)), 0.9999)


def test_threads_do_not_change_the_answer(monkeypatch):
    mdp = MDP.from_arrays(*arrays("garnet"))
    alone = refq.solve(mdp, 0.99).q
    monkeypatch.setattr(compiled, "_PART_WORK", 5000)
    monkeypatch.setattr(compiled, "_LONG_WORK", 1)
    assert (refq.solve(mdp, 0.99).q == alone).all()


def test_a_compiled_horizon_agrees_with_numpy(monkeypatch):
    grid = BellmanEquation.of(worlds.grid(maze(40), slip=0.2), Fraction(1))
    plain, plain_bound = horizon.float_values(grid, 50)
    monkeypatch.setattr(horizon, "_INTERPRETED_WORK", 0)
    compiled, bound = horizon.float_values(grid, 50)
    assert np.abs(compiled - plain).max() <= bound + plain_bound < 1e-9


def test_rare_terminations_in_a_model_that_mixes_quickly():
    mdp = MDP.from_arrays(*arrays("garnet"))
    mdp = replace(mdp, reward=-np.ones(len(mdp.reward)), terminated=mdp.next_state == 0)
    solution = refq.solve(mdp, 1)
    np.testing.assert_allclose(refq.evaluate(mdp, solution.policy, 1).v, solution.v, atol=1e-6)


@pytest.mark.parametrize("reward", [1e308, -1e308, -1e99])
@pytest.mark.parametrize("gamma", [0.99, 1])
def test_huge_rewards_are_refused(reward, gamma):
    with pytest.raises(RefusalError):
        refq.solve(worlds.grid(maze(40), slip=0.2, step_reward=reward), gamma)
