"""The verifier's margins are what its error analysis asks for, and its inequalities are strict.

Real rounding stays far inside the margins, so no comparison with exact values can show this.
"""

import math
from fractions import Fraction

import numpy as np
import pytest

from refq import MDP
from refq.oracle import bellman as equations
from refq.oracle import compiled, verifier
from refq.oracle.bellman import BellmanEquation, rationals
from refq.oracle.verifier import EPS, LARGEST, TERM_ERROR, UNDERFLOW, Backup
from tests.oracle.helpers import certain

TABLE = {
    0: {0: [(1, 0, 0, True)]},
    1: {1: [("1/4", 0, -12, False), ("3/4", 1, 20, True)]},
    2: {},
}
V = np.array([0.0, 8, 0])


def equation_at(gamma):
    return BellmanEquation.of(MDP.from_table(TABLE), Fraction(gamma))


def step_with(low=0.0, high=0.0, rounding=0.0):
    return Backup(None, None, rounding, np.array([low]), np.array([high]))


def test_a_backup_gives_the_values_and_marks_what_is_unavailable():
    step = verifier.backup(equation_at("3/4"), V)
    np.testing.assert_array_equal(step.q, [[0, np.nan], [np.nan, 12], [np.nan, np.nan]])
    assert step.v.tolist() == [0, 12, 0]
    assert (step.low[2], step.high[2]) == (0, 0)


def test_the_margin_grows_with_each_term_that_is_summed():
    step = verifier.backup(equation_at("3/4"), V)
    leaked, terms = 8 / 4, (12 + 8) / 4 + (20 + 8) * 3 / 4
    margin = (TERM_ERROR + 2 * 2 * EPS) * (2 * leaked + terms)
    assert (step.low[1], step.high[1]) == (4 - margin, 4 + margin)
    assert step.rounding == margin + 12 * EPS


def test_a_sum_of_zeros_keeps_a_margin_for_underflow():
    step = verifier.backup(equation_at("3/4"), V)
    assert (step.low[0], step.high[0]) == (-UNDERFLOW, UNDERFLOW)


def test_a_large_equation_is_backed_up_in_parts_to_the_same_result(monkeypatch):
    whole = verifier.backup(equation_at("3/4"), V + 1)
    monkeypatch.setattr(equations, "SMALL_STATES", 0)
    monkeypatch.setattr(compiled, "_PART_WORK", 1)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    monkeypatch.setattr(compiled, "compile_loop", lambda loop: loop)
    monkeypatch.setattr(np, "empty", lambda shape: np.full(shape, -1.0))
    np.testing.assert_equal(tuple(verifier.backup(equation_at("3/4"), V + 1)), tuple(whole))


def test_a_part_leaves_the_states_of_other_parts_alone():
    q, out = np.full((3, 2), -1.0), np.full((3, 3), -1.0)
    verifier._back_up(1, 2, *compiled.outcome_arrays(equation_at("3/4")), 0.75, 0.25, V, q, out)
    assert out[0].tolist() == [-1, 12, -1]


def test_values_that_might_overflow_prove_nothing():
    equation = equation_at("1/2")
    assert verifier.backup(equation, np.array([0, -LARGEST, 0])).rounding == math.inf
    assert verifier.backup(equation, np.array([0, LARGEST / 2, 0])).rounding < LARGEST
    assert verifier.discounted_bound(equation, step_with(rounding=2 * LARGEST)) == math.inf
    assert verifier.discounted_bound(equation, step_with(rounding=LARGEST)) < math.inf


def dense_step(v):
    """Two states, of which the first has only its second action."""
    row = [("1/4", 0, -12, False), ("3/4", 1, 8, False)]
    mdp = MDP.from_table({0: {1: row}, 1: {0: row, 1: row}})
    equation = BellmanEquation.of(mdp, Fraction(3, 4))
    return verifier.dense_backup(equation, mdp.dense_rewards, np.array(v, float))


def test_a_dense_backup_gives_the_values_and_marks_what_is_unavailable():
    step = dense_step([24, 8])
    np.testing.assert_array_equal(step.q, [[np.nan, 12], [12, 12]])
    assert step.v.tolist() == [12, 12]


def test_the_dense_margin_counts_the_rewards_the_spread_and_the_level():
    step = dense_step([24, 8])
    reward, spread, leaked = 12, 24 - 8, 16 / 4
    margin = (TERM_ERROR + 2 * 2 * EPS) * (reward + spread + leaked)
    assert (step.low[1], step.high[1]) == (4 - margin, 4 + margin)
    assert step.rounding == margin + 12 * EPS


def test_a_dense_sum_of_zeros_keeps_a_margin_for_underflow():
    mdp = MDP.from_table({0: {0: [(1, 0, 0, False)]}})
    equation = BellmanEquation.of(mdp, Fraction(3, 4))
    step = verifier.dense_backup(equation, mdp.dense_rewards, np.zeros(1))
    assert (step.low[0], step.high[0]) == (-UNDERFLOW, UNDERFLOW)


def test_dense_values_or_margins_that_might_overflow_prove_nothing(monkeypatch):
    assert dense_step([0, -LARGEST]).rounding == math.inf
    assert dense_step([0, LARGEST / 2]).rounding < LARGEST
    monkeypatch.setattr(verifier, "UNDERFLOW", LARGEST)
    assert dense_step([0, 0]).rounding == math.inf


def test_a_discount_too_near_one_proves_nothing():
    leak = Fraction(1 / LARGEST)
    assert verifier.discounted_bound(equation_at(1 - leak), step_with()) == 0
    assert verifier.discounted_bound(equation_at(1 - leak * 3 / 4), step_with()) == math.inf


@pytest.mark.parametrize(("low", "high"), [(-2, 1), (-1, 2)])
def test_the_bound_is_the_contraction_bound_rounded_up(low, high):
    bound = verifier.discounted_bound(equation_at("3/4"), step_with(low, high, rounding=1))
    assert 3 * 2 + 1 < bound < 3 * 2 + 1 + 1e-12


@pytest.mark.parametrize(
    ("below", "above", "holds"),
    [
        (step_with(low=1e-300), step_with(high=-1e-300), True),
        (step_with(low=0), step_with(high=-1), False),
        (step_with(low=1), step_with(high=0), False),
        (step_with(low=1, rounding=LARGEST), step_with(high=-1), False),
        (step_with(low=1), step_with(high=-1, rounding=LARGEST), False),
    ],
)
def test_an_enclosure_needs_strict_signs_and_no_overflow(monkeypatch, below, above, holds):
    equation = BellmanEquation.of(MDP.from_table({0: TABLE[0]}), Fraction(1))
    monkeypatch.setattr(verifier, "backup", lambda _, step: step)
    assert verifier.encloses(equation, below, above) is holds


def test_exact_terms_of_different_lengths_are_an_error():
    equation = BellmanEquation.of(certain({"a": {"exit": ("end", 1)}}), Fraction(1, 2), exact=True)
    terms = [rationals([Fraction(1), Fraction(0)])]
    with pytest.raises(ValueError, match="zip"):
        verifier.exact_ties(equation, terms, 2 * verifier.exact_backup(equation, terms))
