"""The operators of the equation, on a model small enough to work by hand."""

from fractions import Fraction

import numpy as np
import pytest

from refq import MDP, RefusalError
from refq.oracle import bellman as module
from refq.oracle.bellman import BellmanEquation, rationals

TABLE = {
    0: {
        0: [("1/4", 0, 4, False), ("3/4", 1, -8, False)],
        1: [("1/2", 1, 2, True), ("1/2", 2, 6, False)],
        2: [(1, 0, 1, False)],
    },
    1: {1: [(1, 0, -3, False)], 2: [(1, 1, -5, True)]},
    2: {},
}


@pytest.fixture(params=[False, True], ids=["floats", "exact"])
def equation(request):
    return BellmanEquation.of(MDP.from_table(TABLE), Fraction(1, 2), exact=request.param)


def numbers(equation, values):
    values = np.array(values, float)
    exact = rationals(map(Fraction, values.flat)).reshape(values.shape)
    return exact if equation.is_exact else values


def floats(values):
    return values.astype(float).tolist()


def backed_up(equation):
    return floats(equation.backup(numbers(equation, [8, 16, 0])))


def loops(n_states, n_actions, outcomes_each):
    """An equation of this size in which only the first pair has outcomes."""
    offsets = np.minimum(np.arange(n_states * n_actions + 1), 1) * outcomes_each
    return BellmanEquation(n_actions, offsets, *[np.zeros(outcomes_each)] * 4, Fraction(1))


def test_an_equation_is_in_floats_unless_asked():
    mdp = MDP.from_table(TABLE)
    floating, exact = (
        BellmanEquation.of(mdp, Fraction(1, 3)),
        BellmanEquation.of(mdp, Fraction(1, 3), True),
    )
    assert (floating.is_exact, exact.is_exact) == (False, True)
    assert (floating.discount, str(exact.discount)) == (1 / 3, "1/3")


def test_the_layout(equation):
    assert (equation.n_states, equation.n_outcomes) == (3, 7)
    assert equation.available.tolist() == [[1, 1, 1], [0, 1, 1], [0, 0, 0]]
    assert equation.live.tolist() == [True, True, False]
    assert equation.pair.tolist() == [0, 0, 1, 1, 2, 4, 5]
    assert equation.pair.itemsize == 4
    outcomes, counts = equation.outcomes_of(np.array([5, 3, 1, 0]))
    assert (outcomes.tolist(), counts.tolist()) == ([6, 2, 3, 0, 1], [1, 0, 2, 2])
    assert loops(2, 2, 1).live.tolist() == [True, False]


def test_each_measure_of_size_can_make_an_equation_large():
    states, outcomes = module.SMALL_STATES, module.SMALL_OUTCOMES
    assert loops(states, 1, outcomes).is_small
    assert not loops(states + 1, 1, 1).is_small
    assert not loops(1, 1, outcomes + 1).is_small
    assert loops(1, 4 * outcomes + 2, 1).is_small
    assert not loops(1, 4 * outcomes + 3, 1).is_small


def test_a_backup_ignores_the_value_after_a_termination(equation):
    assert floats(equation.expected_reward) == [[-5, 4, 1], [0, -3, -5], [0, 0, 0]]
    expected = equation.expect(numbers(equation, [8, 16, 0]))
    assert floats(expected) == [[14, 0, 8], [0, 8, 0], [0, 0, 0]]
    assert backed_up(equation) == [[2, 4, 5], [0, 1, -5], [0, 0, 0]]


def test_exact_values_never_pass_through_floats():
    equation = BellmanEquation.of(MDP.from_table(TABLE), Fraction(1, 3), exact=True)
    q = equation.backup(rationals([Fraction(1, 7), Fraction(0), Fraction(0)]))
    assert (str(q[0, 2]), str(equation.best(q)[1])) == ("22/21", "-62/21")


def test_the_best_action_is_the_first_available_one_of_the_largest_value(equation):
    q = numbers(equation, [[1, 3, 3], [-2, -7, -2], [9, 9, 9]])
    assert floats(equation.best(numbers(equation, [[0] * 3, [9, 1, 2], [0] * 3]))) == [0, 2, 0]
    assert floats(equation.best(q)) == [3, -2, 0]
    assert equation.greedy(q).tolist() == [1, 2, 0]


def test_action_values_for_too_few_states_are_an_error(equation):
    with pytest.raises(ValueError):
        equation.best(numbers(equation, [[1, 2, 3], [4, 5, 6]]))


def test_a_termination_enters_no_state(equation):
    entering = equation.may_enter(np.array([False, True, False]))
    assert (entering.dtype, np.argwhere(entering).tolist()) == (bool, [[0, 0]])
    assert np.argwhere(equation.may(equation.terminated)).tolist() == [[0, 1], [1, 2]]


def test_a_restriction_keeps_the_allowed_pairs_as_they_were(equation):
    restricted = equation.restricted(np.array([[1, 0, 1], [1, 0, 1], [0, 1, 0]], bool))
    assert restricted.available.tolist() == [[1, 0, 1], [0, 0, 1], [0, 0, 0]]
    assert backed_up(restricted) == [[2, 0, 5], [0, 0, -5], [0, 0, 0]]


def test_following_a_policy_averages_its_actions_and_drops_the_rest(equation):
    chain = equation.following(numbers(equation, [[0.25, 0, 0.75], [0, 0, 1], [0, 0, 0]]))
    assert chain.offsets.tolist() == [0, 3, 4, 4]
    assert backed_up(chain) == [[0.25 * 2 + 0.75 * 5], [-5], [0]]


@pytest.mark.parametrize("epsilon", [Fraction(3, 8), Fraction(1)])
def test_softening_mixes_each_action_with_the_mean_of_the_available_ones(equation, epsilon):
    soft, q = equation.softened(epsilon), np.array(backed_up(equation))
    mixed = float(1 - epsilon) * q + float(epsilon) * np.array([[11 / 3], [-2], [0]])
    assert np.array(backed_up(soft)) == pytest.approx(mixed * equation.available)
    assert (soft.available == equation.available).all()
    assert (soft.probability > 0).all()


def test_exploring_is_shared_among_the_available_actions(equation):
    assert floats(equation.share(Fraction(3, 4))) == [[0.25], [0.375], [0.75]]


def test_softening_is_refused_just_past_its_limit(equation, monkeypatch):
    size = equation.softened(Fraction(1, 2)).n_outcomes
    monkeypatch.setattr(module, "MAX_SOFT_OUTCOMES", size)
    equation.softened(Fraction(1, 2))
    monkeypatch.setattr(module, "MAX_SOFT_OUTCOMES", size - 1)
    with pytest.raises(RefusalError, match=f"makes {size} outcomes and the limit is {size - 1}"):
        equation.softened(Fraction(1, 2))


def test_expectations_stay_in_the_equations_own_kind_of_number(equation):
    assert equation.expect(equation.zeros()).dtype == equation.probability.dtype


def test_rounding_is_four_steps_of_the_largest_float_and_nothing_if_exact(equation):
    rounding = equation.rounding(numbers(equation, [1, -8, 0]))
    assert rounding == (0 if equation.is_exact else 4 * 8 * 2.0**-52)
