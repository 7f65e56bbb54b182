"""Gain and bias, against every deterministic policy solved at a discount next to 1."""

import random
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest

import refq
from refq import MDP, RefusalError, worlds
from refq.oracle import bellman, discounted
from tests.benchmarks import oracle_families as families
from tests.oracle.brute_force import BruteForce, loopy_model, policies
from tests.oracle.helpers import certain

both = pytest.mark.parametrize("exact", [False, True])


def continuing_model(seed):
    """A tiny model with no end, often periodic or with several recurrent classes."""
    rng = random.Random(seed)
    n, splits = rng.randint(1, 5), [["1"], ["1"], ["1/2", "1/2"], ["1/3", "2/3"]]
    table = {
        s: {
            a: [(p, rng.randrange(n), rng.randint(-2, 3), False) for p in rng.choice(splits)]
            for a in range(rng.randint(1, 2))
        }
        for s in range(n)
    }
    return MDP.from_table(table)


MODELS = [*map(continuing_model, range(120)), *map(loopy_model, range(60))]


def error(found, exact):
    pairs = zip([*found.gain, *found.bias], [*exact.gain, *exact.bias], strict=True)
    return max(abs(Fraction(x) - truth) for x, truth in pairs)


def test_brute_force_agrees_and_every_optimal_policy_attains_both():
    multichain = 0
    for mdp in MODELS:
        solution, truth = refq.solve_average(mdp, exact=True), BruteForce(mdp, 1)
        every = {policy: truth.gain_and_bias(policy) for policy in policies(mdp.available)}
        best = [max(column) for column in zip(*every.values(), strict=True)]
        assert list(zip(solution.gain, solution.bias, strict=True)) == best
        assert all(every[policy] == best for policy in policies(solution.optimal))
        assert every[tuple(solution.policy)] == best
        multichain += len(set(solution.gain)) > 1
    assert multichain >= 20


@pytest.mark.parametrize("small_states", [bellman.SMALL_STATES, 0], ids=["small", "compiled"])
def test_floats_are_within_their_bound_or_refuse(floats_alone, monkeypatch, small_states):
    answers = [refq.solve_average(mdp, exact=True) for mdp in MODELS]
    monkeypatch.setattr(bellman, "SMALL_STATES", small_states)
    proven = 0
    for mdp, exact in zip(MODELS, answers, strict=True):
        with suppress(RefusalError):
            found = refq.solve_average(mdp)
            assert error(found, exact) <= found.error_bound <= 1e-6
            attained = BruteForce(mdp, 1).gain_and_bias(found.policy)
            assert attained == list(zip(exact.gain, exact.bias, strict=True))
            proven += 1
    assert proven >= 120


def test_a_slightly_wrong_solver_gets_a_refusal(floats_alone, monkeypatch):
    right = discounted.solve_small
    noise = np.random.default_rng(0)
    monkeypatch.setattr(discounted, "solve_small", lambda e: right(e) + noise.normal(0, 1e-4, 3))
    with pytest.raises(RefusalError):
        refq.solve_average(worlds.forest())


@both
def test_the_forest(exact):
    solution = refq.solve_average(worlds.forest(), exact=exact)
    assert abs(solution.gain - Fraction(81, 25)).max() <= solution.error_bound
    assert solution.optimal_actions == [["wait"]] * 3


@both
def test_a_periodic_cycle_beside_a_poorer_trap(exact):
    cycle = {"a": {"on": ("b", 2), "off": ("trap", 100)}, "b": {"on": ("a", 0)}}
    solution = refq.solve_average(certain(cycle | {"trap": {"on": ("trap", -1)}}), exact=exact)
    assert solution.gain.tolist() == [1, 1, -1, 0]
    assert solution.bias.tolist() == [0.5, -0.5, 0, 0]


@both
def test_of_two_policies_with_one_gain_the_better_bias_is_chosen(exact):
    """Both actions satisfy the usual optimality equation, but one collects its reward sooner."""
    table = {0: {"late": (1, 0), "steady": (0, 2), "early": (2, 4)}, 1: {"on": (0, 4)}}
    rows = table | {2: {"on": (0, 0)}}
    mdp = MDP.from_table({s: {a: [(1, *m, False)] for a, m in r.items()} for s, r in rows.items()})
    solution = refq.solve_average(mdp, exact=exact)
    assert (solution.optimal_actions[0], solution.bias[0]) == (["early"], 1)


@both
def test_where_episodes_end_the_bias_is_the_total_reward(exact):
    solution = refq.solve_average(worlds.line(), exact=exact)
    assert not solution.gain.any()
    assert solution.bias.tolist() == pytest.approx([7, 8, 9, 10, 0])


def test_a_model_too_large_for_fractions_agrees_with_the_stationary_distribution():
    P, R = families.garnet(1200, np.random.default_rng(0))
    solution = refq.solve_average(MDP.from_arrays(P, R))
    states = np.arange(len(R))
    chain = P[states * R.shape[1] + solution.policy]
    stationary = np.full(len(R), 1 / len(R))
    for _ in range(200):
        stationary = stationary @ chain
    assert solution.gain == pytest.approx(stationary @ R[states, solution.policy], abs=1e-9)
    assert stationary @ solution.bias == pytest.approx(0, abs=1e-8)
    best = (R + (P @ solution.bias).reshape(R.shape)).max(axis=1)
    assert best == pytest.approx(solution.gain + solution.bias, abs=1e-8)


def test_values_that_are_all_infinite_have_no_error():
    assert refq.solve(worlds.forest(), 1).error_bound == 0
