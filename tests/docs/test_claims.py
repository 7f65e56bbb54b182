"""Claims of the derivations that no test of the product already holds."""

import math
from fractions import Fraction

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import refq
from refq import strategies, symbolic, worlds
from refq.learners import rules


def back_up(mdp, q, gamma, epsilon):
    rows = {
        s: list(row[offered]) for s, row, offered in zip(mdp.states, q, mdp.available, strict=True)
    }
    return np.array(
        [
            sum(
                p * (r if end else r + gamma * rules.expected_sarsa_value(rows[to], epsilon))
                for p, to, r, end in outcomes
            )
            for row in mdp.to_table(exact=True).values()
            for outcomes in row.values()
        ]
    )


@given(strategies.mdps(), strategies.discounts(exact=True), st.fractions(0, 1), st.data())
def test_a_backup_is_a_contraction(mdp, gamma, epsilon, data):
    """Epsilon 0 is the optimality backup. The others are SARSA's."""
    tables = arrays(object, mdp.available.shape, elements=st.fractions(-9, 9, max_denominator=9))
    first, second = data.draw(tables), data.draw(tables)
    before = np.abs(first - second)[mdp.available].max()
    for rate in (Fraction(0), epsilon):
        after = np.abs(back_up(mdp, first, gamma, rate) - back_up(mdp, second, gamma, rate)).max()
        assert after <= gamma * before


@given(strategies.mdps(max_states=4))
def test_values_at_one_are_the_limit(mdp):
    solution = refq.solve(mdp, 1, exact=True)
    near_one = symbolic.over_discount(mdp).blackwell.v
    limits = [sympy.limit(value, symbolic.gamma, 1, "-") for value in near_one]
    assert list(map(sympy.S, solution.v)) == limits
    assert list(refq.evaluate(mdp, solution.policy, 1, exact=True).v) == list(solution.v)


@pytest.mark.parametrize(("faulty", "discount"), [(False, 0.9), (True, 0.9 * (1 - 1 / 10))])
def test_a_cut_taken_for_an_end_lowers_the_discount(faulty, discount):
    value, alpha = 0.0, 0.002
    for step in range(1, 50_001):
        truncated = step % 10 == 0
        value = rules.td_update(value, rules.td_target(1, value, faulty and truncated, 0.9), alpha)
    # A cut moves the value by at most alpha times itself, and the steps between move it back.
    assert math.isclose(value, 1 / (1 - discount), rel_tol=alpha)


@pytest.mark.parametrize("n", [2, 5, 20])
def test_the_time_to_a_first_reward(n):
    plain = worlds.line_table(n, step_reward=1, goal_reward=1)  # So the return counts the steps.
    harsh = {s: row and row | {"left": [(1, 0, 1, False)]} for s, row in plain.items()}
    at_random = [[0.5, 0.5]] * n
    assert symbolic.evaluate(plain, at_random, gamma=1).v[0] == n * (n - 1)
    assert symbolic.evaluate(harsh, at_random, gamma=1).v[0] == 2**n - 2
