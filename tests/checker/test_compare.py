import math
from fractions import Fraction as F

import gymnasium
import numpy as np
import pytest
from hypothesis import assume, given

from refq import MDP, InputError, RefusalError, compare_table, load, solve, strategies
from refq.model.states import acting, reachable

LINE = load("line")
LINE_Q = np.array([[3.122, 4.58], [3.122, 6.2], [4.58, 8], [6.2, 10], [0, 0]])


def test_the_optimal_table_passes():
    result = compare_table("line", LINE_Q, 0.9, tolerance=1e-6)
    assert (result.verdict, result.wrong_states, result.nearest.id) == ("pass", [], "optimal")
    assert result.max_error + result.value_lost < 1e-8


@given(strategies.mdps(), strategies.discounts(exact=True))
def test_the_oracles_own_table_never_raises_an_alarm(mdp, gamma):
    assume((acting(mdp) & reachable(mdp)).any())
    table = solve(mdp, gamma, exact=True).q.astype(float)
    assert compare_table(mdp, table, gamma, tolerance=1e-5).verdict == "pass"


def test_a_wrong_action_is_named_with_the_exact_value_lost():
    table = LINE_Q.copy()
    table[2, 0] = 9
    result = compare_table(LINE, table, 0.9, exact=True)
    assert (result.report.faults, result.wrong_states) == (["table-policy-not-optimal"], [2])
    # It paces between 1 and 2 for ever, at -1 / (1 - 0.9).
    assert (result.policy_value, result.value_lost) == (-10, F("14.58"))
    assert result.regret[:4] == pytest.approx([0, 0, 8 - 4.58, 0])
    assert result.error[2, 0] == result.max_error == pytest.approx(9 - 4.58)


def test_an_untrained_table_does_not_pass_by_the_order_of_the_actions():
    mdp = MDP.from_table({0: {"good": [(1, 1, 1, True)], "bad": [(1, 1, 0, True)]}, 1: {}})
    result = compare_table(mdp, np.zeros((2, 2)), 0.9)
    assert (result.verdict, result.value_lost) == ("fail", pytest.approx(0.5))


def test_values_fail_only_against_a_tolerance():
    assert compare_table(LINE, LINE_Q + 1, 0.9).verdict == "pass"
    assert compare_table(LINE, LINE_Q + 1, 0.9, tolerance=0.5).report.faults == [
        "table-values-wrong"
    ]
    assert compare_table(LINE, LINE_Q, 0.9, tolerance=0).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("name", "ignored"),
    [("gym:FrozenLake-v1", [5, 7, 11, 12, 15]), ("gym:CliffWalking-v1", range(37, 48))],
)
def test_terminal_and_unreachable_states_do_not_count(name, ignored):
    table = solve(load(name), 0.9).q.copy()
    table[ignored] = [99, math.nan, -math.inf, 0]
    result = compare_table(name, table, 0.9, tolerance=1e-5)
    assert result.verdict == "pass"
    assert np.flatnonzero(~result.counted).tolist() == list(ignored)


def test_an_absorbing_state_of_arrays_is_terminal():
    mdp = MDP.from_arrays([[[0, 1], [0, 1]]], [[1], [0]])
    assert compare_table(mdp, [[1], [50]], 0.9, tolerance=1e-6).verdict == "pass"


def test_the_nearest_fixed_point_is_named_with_its_setting():
    sarsa = [[2.13034, 3.62791], [2.13034, 5.47677], [3.62791, 7.59291], [5.47677, 10]]
    nearest = compare_table(LINE, sarsa, 0.9).nearest
    assert (nearest.id, nearest.epsilon) == ("epsilon-soft", 0.2)
    assert nearest.max_distance < 1e-5
    nearest = compare_table(LINE, LINE_Q, 0.99).nearest
    assert (nearest.id, nearest.gamma) == ("other-discount", 0.9)


def test_a_table_that_ignores_termination_is_recognised():
    endless = {
        s: {a: [(*outcome[:3], False) for outcome in row[a]] for a in row}
        for s, row in gymnasium.make("CliffWalking-v1").unwrapped.P.items()
    }
    table = solve(load(endless), 0.9).q
    assert compare_table("gym:CliffWalking-v1", table, 0.9).nearest.id == "termination-ignored"


def test_noise_is_not_explained_away():
    noise = np.random.default_rng(0).normal(size=(5, 2))
    assert compare_table(LINE, LINE_Q + noise / 20, 0.9).nearest.id == "optimal"
    assert "near no fixed point" in compare_table(LINE, 30 * noise, 0.9).report.facts[0]


def test_sarsas_table_is_held_to_its_own_fixed_point_when_asked():
    table = solve(load("cliff"), 0.9, epsilon=0.1).q
    assert compare_table("cliff", table, 0.9).verdict == "fail"
    assert compare_table("cliff", table, 0.9, epsilon=0.1, tolerance=1e-5).verdict == "pass"


def test_at_gamma_1_a_tie_is_harmless_unless_it_never_collects():
    mdp = MDP.from_table({0: {"stay": [(1, 0, 0, False)], "exit": [(1, 1, 1, True)]}, 1: {}})
    assert compare_table(mdp, [[1, 1]], 1, exact=True).verdict == "pass"
    looping = compare_table(mdp, [[1.001, 1]], 1, exact=True)
    assert (looping.verdict, looping.value_lost) == ("fail", 1)


def test_at_gamma_1_a_policy_that_never_ends_loses_everything():
    assert compare_table(LINE, -LINE_Q, 1).value_lost == math.inf
    with pytest.raises(RefusalError, match="infinite"):
        compare_table("forest", np.zeros((3, 2)), 1, exact=True)


def test_pairs_that_are_left_out_are_not_guessed():
    table = {(s, "right"): LINE_Q[s, 1] for s in range(4)}
    with pytest.raises(InputError, match=r"state 0, action 'left'.*--missing"):
        compare_table(LINE, table, 0.9)
    assert compare_table(LINE, table, 0.9, missing=0).max_error == pytest.approx(6.2)
