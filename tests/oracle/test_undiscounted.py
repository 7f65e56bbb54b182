"""Gamma 1, where values are the limits of the discounted ones."""

import math
from fractions import Fraction

import numpy as np
import pytest

import refq
from refq import MDP, RefusalError, worlds
from tests.oracle.brute_force import BruteForce, loopy_model, policies
from tests.oracle.helpers import assert_bounded, certain, maze

both = pytest.mark.parametrize("exact", [False, True])
BALANCED = {"a": {"on": ("b", 1)}, "b": {"on": ("a", -1)}}


@pytest.mark.parametrize("epsilon", [0, Fraction(1, 4), 1])
def test_brute_force_agrees_and_every_optimal_policy_attains_the_value(epsilon, floats_alone):
    proven, seeds = 0, range(60 if epsilon else 300)
    for seed in seeds:
        mdp = loopy_model(seed)
        truth, exact = BruteForce(mdp, 1, epsilon), refq.solve(mdp, 1, epsilon=epsilon, exact=True)
        v, q = truth.optimum()
        assert (exact.v.tolist(), exact.q.tolist()) == (v, q), seed
        assert all(truth.values(p) == v for p in [exact.policy, *policies(exact.optimal)]), seed
        try:
            found = refq.solve(mdp, 1, epsilon=epsilon)
        except RefusalError:
            continue
        proven += 1
        assert_bounded(found, exact)
        assert (found.optimal == exact.optimal).all(), seed
        assert truth.values(found.policy) == v, seed
    assert proven > 0.6 * len(seeds)


def test_the_brute_force_test_would_catch_keeping_every_tie():
    def falls_short(mdp):
        solution, truth = refq.solve(mdp, 1, exact=True), BruteForce(mdp, 1)
        tied = solution.q == solution.v[:, None]
        return any(truth.values(policy) != solution.v.tolist() for policy in policies(tied))

    assert any(falls_short(loopy_model(seed)) for seed in range(50))


@both
def test_a_balanced_cycle_is_worth_its_mean_partial_sum(exact):
    assert refq.solve(certain(BALANCED), 1, exact=exact).v.tolist() == [0.5, -0.5, 0]


@both
@pytest.mark.parametrize(("reward", "best"), [(-1, ["on"]), (0, ["exit"]), (-0.5, ["on", "exit"])])
def test_a_balanced_cycle_against_an_exit(exact, reward, best):
    mdp = certain(BALANCED | {"b": {"on": ("a", -1), "exit": ("end", reward)}})
    assert refq.solve(mdp, 1, exact=exact).optimal_actions[1] == best


@both
def test_endless_gains_and_losses_may_cancel(exact):
    table = {
        "toss": {"on": [("1/2", "win", 3, False), ("1/2", "lose", 3, False)]},
        "win": {"on": [(1, "win", 1, False)], "less": [(1, "win", "1/2", False)]},
        "lose": {"on": [(1, "lose", -1, False)]},
    }
    solution = refq.solve(MDP.from_table(table), 1, exact=exact)
    assert solution.v.tolist() == [3, math.inf, -math.inf]
    assert solution.optimal_actions[1] == ["on"]
    spread = MDP.from_table(table, {"win": 0.5, "lose": 0.5})
    assert refq.expected_return(spread, [0, 0, 0], exact=exact) == 0


@both
def test_a_policy_that_never_ends_loses_without_bound(exact, floats_alone):
    values = refq.evaluate(worlds.line(), [0, 0, 1, 1, 0], 1, exact=exact)
    assert values.v.tolist() == pytest.approx([-math.inf, -math.inf, 9, 10, 0])
    assert values.q[2].tolist() == pytest.approx([-math.inf, 9])
    assert refq.expected_return(worlds.line(), [0] * 5, exact=exact) == -math.inf


@both
def test_a_slower_way_to_the_same_total_is_optimal_too(exact):
    mdp = certain({"a": {"now": ("end", 1), "later": ("b", 0)}, "b": {"now": ("end", 1)}})
    assert refq.solve(mdp, 1, exact=exact).optimal_actions[0] == ["now", "later"]


@pytest.mark.parametrize(
    "name",
    [
        "4x3",
        "gym:CliffWalking-v1",
        "gym:CliffWalkingSlippery-v1",
        "gym:FrozenLake8x8-v1",
        "gym:Taxi-v4",
    ],
)
def test_floats_prove_the_usual_worlds(name, floats_alone):
    mdp = refq.load(name)
    found, exact = refq.solve(mdp, 1), refq.solve(mdp, 1, exact=True)
    assert_bounded(found, exact)
    assert found.error_bound < 1e-9
    assert (found.optimal == exact.optimal).all()


@pytest.mark.parametrize("rewards", [{}, {"step_reward": 0, "goal_reward": 1}])
def test_floats_prove_a_large_grid_and_any_mix_of_optimal_actions_attains_it(rewards):
    mdp = worlds.grid(maze(70), slip=0 if rewards else 0.2, **rewards)
    solution = refq.solve(mdp, 1)
    mix = solution.optimal / np.maximum(solution.optimal.sum(axis=1, keepdims=True), 1)
    np.testing.assert_allclose(refq.evaluate(mdp, mix, 1).v, solution.v, atol=1e-7)
    walled_in = np.isinf(solution.v).sum()
    assert (solution.v[0], walled_in) == (pytest.approx(1), 0) if rewards else 0 < walled_in < 20


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (BALANCED | {"b": {"on": ("a", -1), "exit": ("end", 0)}}, "add up to about zero"),
        ({"a": {"on": ("a", 1)}}, "may be infinite"),
    ],
)
def test_floats_say_why_they_cannot_prove_a_case(table, reason, floats_alone):
    with pytest.raises(RefusalError, match=f"{reason}.*--exact"):
        refq.solve(certain(table), 1)
