"""The verifier accepts right candidates and rejects wrong ones, whoever made them."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import refq
from refq import MDP, RefusalError, strategies, worlds
from refq.oracle import discounted, verifier
from refq.oracle.bellman import BellmanEquation, rationals
from tests.oracle.helpers import certain

LINE = np.array([7.0, 8, 9, 10, 0])
LIVE = np.array([1.0, 1, 1, 1, 0])
STEPS = np.array([4.0, 3, 2, 1, 0])


def ties(mdp, gamma, *terms):
    equation = BellmanEquation.of(mdp, Fraction(gamma), exact=True)
    terms = [rationals(map(Fraction, term)) for term in terms]
    return verifier.exact_ties(equation, terms, verifier.exact_backup(equation, terms))


@given(st.data(), strategies.mdps(), strategies.discounts(exact=True))
def test_rounding_bounds_hold_for_any_candidate(data, mdp, gamma):
    v = np.array([data.draw(st.floats(-1e9, 1e9)) for _ in mdp.states]) * mdp.available.any(axis=1)
    step = verifier.backup(BellmanEquation.of(mdp, gamma), v)
    equation, exact_v = BellmanEquation.of(mdp, gamma, exact=True), rationals(map(Fraction, v))
    q = equation.backup(exact_v)
    residual, rounding = equation.best(q) - exact_v, rationals([Fraction(step.rounding)])[0]
    assert (rationals(map(Fraction, step.low)) <= residual).all()
    assert (residual <= rationals(map(Fraction, step.high))).all()
    found = rationals(map(Fraction, step.q[mdp.available]))
    assert (abs(found - q[mdp.available]) <= rounding).all()
    truth = refq.solve(mdp, gamma, exact=True).q[mdp.available]
    error = max(abs(Fraction(x) - t) for x, t in zip(step.q[mdp.available], truth, strict=True))
    assert error <= verifier.discounted_bound(BellmanEquation.of(mdp, gamma), step)


@pytest.mark.parametrize("shift", [1e-3, -1e-3])
def test_the_bound_is_tight_for_a_shifted_candidate(shift):
    equation = BellmanEquation.of(worlds.forest(), Fraction(9, 10))
    step = verifier.backup(equation, np.array([26.244, 29.484, 33.484]) + shift)
    assert 0.9e-3 <= verifier.discounted_bound(equation, step) <= 0.9e-3 + 1e-11


def test_a_residual_that_rounds_to_zero_is_not_taken_for_zero():
    mdp = MDP.from_table({0: {0: [(1, 0, "1/3", True)]}})
    equation = BellmanEquation.of(mdp, Fraction(1, 2))
    step = verifier.backup(equation, np.array([1 / 3]))
    assert step.low[0] < 0 < step.high[0]
    assert verifier.discounted_bound(equation, step) >= abs(Fraction(1 / 3) - Fraction(1, 3))


def test_long_sums_get_a_wider_bound():
    def rounding(n):
        mdp = MDP.from_table({0: {0: [(Fraction(1, n), 0, 1, True)] * n}})
        return verifier.backup(BellmanEquation.of(mdp, Fraction(0)), np.zeros(1)).rounding

    assert rounding(1) > 3 * refq.model.validation.STORED_ERROR
    assert rounding(1001) - rounding(1) > 1000 * verifier.EPS


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e308])
@pytest.mark.parametrize("gamma", [0, 0.9, 1])
def test_a_candidate_that_overflowed_is_rejected(monkeypatch, floats_alone, value, gamma):
    monkeypatch.setattr(discounted, "solve_small", lambda _: np.array([7, value, 9, 10, 0]))
    with pytest.raises(RefusalError):
        refq.solve(worlds.line(), gamma)


@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize("error", [1e-5, -1e-5])
def test_a_slightly_wrong_method_gets_a_refusal(monkeypatch, floats_alone, gamma, error):
    right = discounted.solve_small
    monkeypatch.setattr(discounted, "solve_small", lambda equation: right(equation) + error * LIVE)
    with pytest.raises(RefusalError, match="tolerance"):
        refq.solve(worlds.line(), gamma)


def test_an_enclosure_must_hold_on_both_sides():
    equation, margin = BellmanEquation.of(worlds.line(), Fraction(1)), 1e-9 * STEPS
    assert verifier.encloses(equation, LINE - margin, LINE + margin)
    assert not verifier.encloses(equation, LINE + margin, LINE + 2 * margin)
    assert not verifier.encloses(equation, LINE - 2 * margin, LINE - margin)
    assert not verifier.encloses(equation, LINE - margin, LINE + margin - [0, 0, 1e-6, 0, 0])
    assert not verifier.encloses(equation, LINE, LINE)


def test_a_free_loop_cannot_be_enclosed():
    """Every value from 1 up solves this equation, so a small residual proves nothing."""
    equation = BellmanEquation.of(
        certain({"a": {"stay": ("a", 0), "exit": ("end", 1)}}), Fraction(1)
    )
    assert not verifier.encloses(equation, np.array([4.0, 0]), np.array([6.0, 0]))


def test_exact_candidates_must_be_right_to_the_last_digit():
    right = ["229/50", "31/5", 8, 10, 0]
    assert ties(worlds.line(), "9/10", right)[0][:4].tolist() == [[False, True]] * 4
    for error in (Fraction(1, 10**50), Fraction(-1, 10**50)):
        assert ties(worlds.line(), "9/10", [Fraction(right[0]) + error, *right[1:]]) is None


def test_at_gamma_one_a_fixed_point_is_not_enough():
    mdp = certain({"a": {"stay": ("a", 0), "exit": ("end", 1)}})
    assert ties(mdp, 1, [0, 0], [1, 0], [-1, 0])[2][0].tolist() == [False, True]
    for w in range(-6, 7):
        assert ties(mdp, 1, [0, 0], [5, 0], [w, 0]) is None
    mdp = certain({"a": {"stay": ("a", 0), "exit": ("end", -1)}})
    assert ties(mdp, 1, [0, 0], [-1, 0], [1, 0]) is None


def test_at_gamma_one_the_gain_must_be_right():
    mdp = certain({"a": {"stay": ("a", 2)}})
    assert ties(mdp, 1, [2, 0], [0, 0], [0, 0]) is not None
    assert ties(mdp, 1, [0, 0], [0, 0], [0, 0]) is None
    assert ties(mdp, 1, [3, 0], [0, 0], [0, 0]) is None
