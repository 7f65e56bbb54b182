"""Values from textbooks and other public sources, in floats and in exact rationals."""

from fractions import Fraction

import numpy as np
import pytest

import refq
from refq import worlds

pytestmark = pytest.mark.parametrize("exact", [False, True])


def near(values, expected, within):
    np.testing.assert_allclose(np.array(values, float), expected, rtol=0, atol=within)


def uniform(mdp):
    return np.full(mdp.available.shape, 1 / mdp.n_actions)


def test_line(exact):
    solution = refq.solve(worlds.line(), 0.9, exact=exact)
    near(solution.q[:4].T, [[3.122, 3.122, 4.58, 6.2], [4.58, 6.2, 8, 10]], 1e-12)
    assert solution.v[4] == 0
    assert solution.optimal_actions == [["right"]] * 4 + [[]]
    if exact:
        assert solution.q[0].tolist() == [Fraction(1561, 500), Fraction(229, 50)]


def test_line_at_other_discounts(exact):
    half = refq.solve(worlds.line(), "1/2", exact=exact)
    near(half.q[:4, 1], [-0.5, 1, 4, 10], 1e-12)
    assert half.policy[:4].tolist() == [1] * 4
    near(refq.solve(worlds.line(), 1, exact=exact).v[0], 7, 1e-12)


def test_sarsas_limit_on_the_line(exact):
    q = refq.solve(worlds.line(), 0.9, epsilon=0.2, exact=exact).q
    near(q[:4, 0], [2.13034, 2.13034, 3.62791, 5.47677], 5e-6)
    near(q[:4, 1], [3.62791, 5.47677, 7.59291, 10], 5e-6)


def test_return_while_exploring_on_the_line(exact):
    expected = Fraction(862371, 130321)
    for policy, epsilon in (([1] * 5, 0.1), ([[0.05, 0.95]] * 5, 0)):
        found = refq.expected_return(worlds.line(), policy, epsilon=epsilon, exact=exact)
        assert found == (expected if exact else pytest.approx(expected, abs=1e-12))


def test_second_goal_wins_only_below_its_breakpoint(exact):
    mdp = worlds.two_goal_line()
    assert refq.solve(mdp, 0.826, exact=exact).optimal_actions[1] == ["left"]
    assert refq.solve(mdp, 0.827, exact=exact).optimal_actions[1] == ["right"]
    near(refq.solve(mdp, 0.9, exact=exact).q[1], [5, 6.2], 1e-12)


def test_five_by_five(exact):
    mdp = worlds.five_by_five()
    near(refq.evaluate(mdp, uniform(mdp), 0.9, exact=exact).v[:5], [3.3, 8.8, 4.4, 5.3, 1.5], 0.05)
    near(refq.solve(mdp, 0.9, exact=exact).v[:5], [22.0, 24.4, 22.0, 19.4, 17.5], 0.05)


def test_four_by_four(exact):
    mdp = worlds.four_by_four()
    v = refq.evaluate(mdp, uniform(mdp), 1, exact=exact).v
    near(v[:8], [0, -14, -20, -22, -14, -18, -20, -20], 1e-10)


def test_windy_grid_takes_fifteen_steps(exact):
    mdp = worlds.windy()
    near(refq.expected_return(mdp, refq.solve(mdp, 1, exact=exact).policy, exact=exact), -15, 1e-10)


def test_the_cliffs_edge_is_best_only_without_exploration(exact):
    mdp = worlds.cliff()
    edge, safe = (refq.solve(mdp, 1, epsilon=e, exact=exact) for e in (0, 0.1))
    near(edge.v[mdp.start.argmax()], -13, 1e-10)
    above = mdp.states.index((2, 1))
    assert (edge.optimal_actions[above], safe.optimal_actions[above]) == (["right"], ["up"])
    earned = [refq.expected_return(mdp, s.policy, epsilon=0.1, exact=exact) for s in (edge, safe)]
    assert earned[0] < earned[1] - 10


def test_maximization_bias(exact):
    solution = refq.solve(worlds.maximization_bias(), 1, exact=exact)
    near(solution.q[0, :2], [-0.1, 0], 1e-12)
    assert solution.optimal_actions[0] == ["right"]
    assert len(solution.optimal_actions[1]) == 10


def test_four_by_three(exact):
    mdp = worlds.four_by_three()
    v = refq.solve(mdp, 1, exact=exact).v[mdp.available.any(axis=1)]
    near(v, [0.812, 0.868, 0.918, 0.762, 0.660, 0.705, 0.655, 0.611, 0.388], 5e-4)


def test_four_by_three_changes_policy_at_the_corrected_step_rewards(exact):
    def changes(reward):
        worlds_beside = (worlds.four_by_three(step_reward=reward + d) for d in (-1e-4, 1e-4))
        below, above = (refq.solve(mdp, 1, exact=exact) for mdp in worlds_beside)
        return below.optimal_actions != above.optimal_actions

    assert all(map(changes, [-1.6497, -0.7311, -0.4526, -0.0850]))
    assert not any(map(changes, [-1.6284, -0.4278]))


def test_putermans_example_ties_at_ten_elevenths(exact):
    def best(gamma):
        return refq.solve(worlds.puterman(), gamma, exact=exact).optimal_actions

    assert [best(0.909), best("10/11"), best(0.91)] == [[[1], [0]], [[0, 1], [0]], [[0], [0]]]


def test_forest(exact):
    near(refq.solve(worlds.forest(), 0.9, exact=exact).v, [26.244, 29.484, 33.484], 1e-10)


@pytest.mark.parametrize(
    ("name", "gamma", "horizon", "value", "within"),
    [
        ("FrozenLake-v1", 1, 100, 0.74, 5e-3),
        ("FrozenLake8x8-v1", 1, 200, 0.91, 5e-3),
        ("FrozenLake-v1", 0.99, None, 0.542, 5e-4),
        ("FrozenLake-v1", 1, None, 14 / 17, 1e-11),
        ("CliffWalking-v1", 0.99, None, -12.248, 5e-4),
    ],
)
def test_gymnasium(exact, name, gamma, horizon, value, within):
    mdp = refq.load(f"gym:{name}")
    near(refq.solve(mdp, gamma, horizon=horizon, exact=exact).v[mdp.start.argmax()], value, within)


def test_frozen_lake_changes_policy_at_two_discounts(exact):
    mdp = refq.load("gym:FrozenLake-v1")
    gammas = [0.1, 0.80878, 0.80879, 0.97831, 0.97832, 0.9999]
    best = [refq.solve(mdp, gamma, exact=exact).optimal_actions for gamma in gammas]
    assert best[0] == best[1] != best[2] == best[3] != best[4] == best[5]
