"""The rules on floats, fractions and symbols."""

from fractions import Fraction

import pytest
import sympy

from refq.learners import rules


@pytest.mark.parametrize("number", [float, Fraction, sympy.Rational])
def test_the_rules_run_on_any_kind_of_number(number):
    row, half, quarter = [number(-4), number(-2), number(-9)], number("0.5"), number("0.25")
    results = [
        rules.q_learning_value(row),
        rules.sarsa_value(row, 2),
        rules.expected_sarsa_value(row, quarter),
        rules.td_target(number(3), number(8), False, quarter),
        rules.td_target(number(3), number(8), True, quarter),
        rules.td_update(number(2), number(10), quarter),
        rules.reinforce_update(number(1), True, quarter, number(8), half),
        rules.reinforce_update(number(1), False, quarter, number(8), half),
    ]
    assert results == [number(x) for x in ("-2", "-9", "-2.75", "5", "3", "4", "4", "0")]
    assert all(isinstance(result, number) for result in results)


def test_an_update_on_symbols_is_the_textbook_formula():
    q, r, v, alpha, gamma = sympy.symbols("q r v alpha gamma")
    new = rules.td_update(q, rules.td_target(r, rules.sarsa_value([v], 0), False, gamma), alpha)
    assert sympy.expand(new - ((1 - alpha) * q + alpha * (r + gamma * v))) == 0


def test_reinforce_follows_the_derivative_of_the_log_softmax():
    logits = sympy.symbols("x y z")
    policy = [sympy.exp(x) / sum(map(sympy.exp, logits)) for x in logits]
    for action, logit in enumerate(logits):
        step = rules.reinforce_update(logit, action == 0, policy[action], 1, 1) - logit
        assert sympy.simplify(step - sympy.log(policy[0]).diff(logit)) == 0
