"""The mistakes of other solvers."""

import math
from dataclasses import replace

import numpy as np
import pytest

import refq
from refq import MDP, InputError, RefusalError, worlds
from refq.oracle import discounted
from tests.oracle.helpers import assert_bounded, certain, maze

both = pytest.mark.parametrize("exact", [False, True])


def test_an_iteration_cap_is_a_refusal_and_never_a_result(monkeypatch, floats_alone):
    monkeypatch.setattr(discounted, "_MAX_POLICIES", 1)
    with pytest.raises(RefusalError, match="above the tolerance"):
        refq.solve(refq.load("gym:FrozenLake8x8-v1"), 0.999)


def test_a_small_span_does_not_pass_for_convergence():
    assert refq.solve(worlds.forest(), 0.96).v[0] == pytest.approx(74.65, abs=0.005)


@pytest.mark.parametrize(("p", "r"), [(1.0, math.nan), (0.9, 1.0)])
def test_a_broken_model_gets_no_answer(p, r):
    with pytest.raises(InputError, match="state 0, action 0"):
        refq.solve(MDP.from_arrays([[[p]]], [[r]]), 0.9)


@both
@pytest.mark.parametrize("reward", [0, 1, -3])
def test_equal_rewards_make_every_action_tie(exact, reward):
    P = np.random.default_rng(0).dirichlet(np.ones(6), (3, 6))
    solution = refq.solve(MDP.from_arrays(P, np.full((6, 3), reward)), 0.99, exact=exact)
    assert solution.v.tolist() == pytest.approx([100 * reward] * 6)
    assert solution.optimal.all()


@both
def test_exit_beats_a_loop_that_ties_with_it(exact):
    solution = refq.solve(certain({"a": {"stay": ("a", 0), "exit": ("end", 1)}}), 1, exact=exact)
    assert solution.q[0].tolist() == pytest.approx([1, 1])
    assert (solution.optimal_actions[0], solution.policy[0]) == (["exit"], 1)


@both
def test_staying_beats_a_path_that_gains_and_then_loses(exact):
    path = {"b": {"walk": ("c", 1)}, "c": {"walk": ("end", -2)}}
    solution = refq.solve(
        certain({"a": {"stay": ("a", 0), "walk": ("b", 0)}} | path), 1, exact=exact
    )
    assert solution.v.tolist() == pytest.approx([0, -1, -2, 0])
    assert solution.optimal_actions[0] == ["stay"]


@both
def test_a_profitable_cycle_is_worth_infinity(exact):
    mdp = certain({"a": {"exit": ("end", 9), "on": ("b", 2)}, "b": {"on": ("a", -1)}})
    solution = refq.solve(mdp, 1, exact=exact)
    assert solution.v.tolist() == [math.inf, math.inf, 0]
    assert (solution.q[0].tolist(), solution.optimal_actions[0]) == ([9, math.inf], ["on"])


@pytest.mark.parametrize(("name", "error"), [("CliffWalking-v1", 99), ("Taxi-v4", 935)])
def test_termination_ends_the_flow_of_value(name, error):
    mdp = refq.load(f"gym:{name}")
    ignored = replace(mdp, terminated=np.zeros_like(mdp.terminated))
    difference = refq.solve(ignored, 0.99).v - refq.solve(mdp, 0.99).v
    assert np.abs(difference).max() == pytest.approx(error, abs=1)


def test_true_ties_survive_rounding():
    mdp = worlds.grid(["S" + "." * 8] + ["." * 9] * 7 + ["." * 8 + "G"], slip=0.2)
    found, exact = (refq.solve(mdp, 0.99, exact=exact) for exact in (False, True))
    assert (found.optimal == exact.optimal).all()
    assert found.optimal_actions[0] == ["right", "down"]


@pytest.mark.parametrize("gamma", [0.9, 1])
def test_an_action_worse_by_far_less_than_the_tolerance_is_not_optimal(gamma):
    mdp = certain({"a": {"best": ("end", 1), "close": ("end", 1 - 1e-11)}})
    assert refq.solve(mdp, gamma).optimal_actions[0] == ["best"]


def test_tiny_rewards_do_not_make_everything_tie():
    usual, tiny = (worlds.grid(maze(150), slip=0.2, step_reward=r) for r in (-1, -1e-12))
    assert refq.solve(tiny, 0.99).optimal.sum() < 1.01 * refq.solve(usual, 0.99).optimal.sum()


@pytest.mark.parametrize("gamma", ["0.999999999999", "0." + "9" * 30])
def test_a_discount_next_to_one_is_not_taken_for_one(gamma):
    mdp = certain({"a": {"stay": ("a", "1e-30")}})
    assert_bounded(refq.solve(mdp, gamma), refq.solve(mdp, gamma, exact=True))
    assert math.isfinite(refq.solve(mdp, gamma).v[0])
