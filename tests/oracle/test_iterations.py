"""Value iteration and policy iteration, against brute force and the textbooks."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
import sympy

import refq
from refq import InputError, RefusalError, worlds
from refq.oracle.bellman import BellmanEquation
from tests.oracle.brute_force import BruteForce, loopy_model
from tests.oracle.helpers import certain, maze

GAMMA = sympy.Symbol("gamma")
both = pytest.mark.parametrize("solver", [refq.value_iteration, refq.policy_iteration])


def distance(result, v, q):
    pairs = zip([*result.v, *result.q.flat], [*v, *(x for row in q for x in row)], strict=True)
    return max(abs(Fraction(found) - true) for found, true in pairs if true is not None)


@both
@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("gamma", ["0", "1/2", "9/10"])
def test_both_reach_the_optimum_that_brute_force_finds(solver, exact, gamma):
    for mdp in map(loopy_model, range(30)):
        result, truth = solver(mdp, gamma, exact=exact), BruteForce(mdp, Fraction(gamma))
        v, q = truth.optimum()
        assert distance(result, v, q) <= result.error_bound <= 1e-6
        assert truth.values(result.policy) == v
        assert isinstance(result.v[0], Fraction if exact else float)


@both
@pytest.mark.parametrize("gamma", [1, Fraction(1)])
def test_at_gamma_one_they_are_right_or_refuse(solver, gamma):
    answered = 0
    for mdp in map(loopy_model, range(80)):
        truth = BruteForce(mdp, 1)
        v, q = truth.optimum()
        try:
            result = solver(mdp, gamma)
        except RefusalError:
            continue
        assert distance(result, v, q) <= result.error_bound <= 1e-6
        assert truth.values(result.policy) == v
        answered += 1
    assert answered >= 40


def test_sweeps_that_settle_on_values_that_no_policy_earns_are_refused():
    path = {"b": {"walk": ("c", 1)}, "c": {"walk": ("end", -2)}}
    with pytest.raises(RefusalError, match="from the optimal values"):
        refq.value_iteration(certain({"a": {"stay": ("a", 0), "walk": ("b", 0)}} | path), 1)


@both
def test_a_wrong_backup_gets_a_refusal(solver, monkeypatch):
    def past_termination(self, v):
        return self.expected_reward + self.discount * self.per_pair(np.add, v[self.next_state])

    monkeypatch.setattr(BellmanEquation, "backup", past_termination)
    with pytest.raises(RefusalError):
        solver(refq.load("gym:CliffWalking-v1"), 0.9)


@both
def test_the_line_in_floats_fractions_and_symbols(solver):
    line = worlds.line()
    assert solver(line, 0.9).v.tolist() == pytest.approx([4.58, 6.2, 8, 10, 0])
    exact = solver(line, Fraction(9, 10))
    assert (exact.v[0], exact.q[4, 0], exact.error_bound) == (Fraction(229, 50), None, 0)
    assert solver(line, GAMMA).v[0] == 10 * GAMMA**3 - GAMMA**2 - GAMMA - 1


def test_a_formula_says_from_which_discount_it_holds():
    [(_, condition)] = refq.policy_iteration(worlds.puterman(), GAMMA).v[0].args
    assert str(condition) == "gamma >= 10/11"


@pytest.mark.parametrize("sweeps", [None, 3])
def test_formulas_are_right_wherever_they_claim_to_be(sweeps):
    claimed = 0
    for mdp in map(loopy_model, range(25)):
        if sweeps:
            formulas = refq.value_iteration(mdp, GAMMA, sweeps=sweeps).v
        else:
            formulas = refq.policy_iteration(mdp, GAMMA).v
        for gamma in Fraction(1, 7), Fraction(3, 5), Fraction(999, 1000):
            found = [formula.subs(GAMMA, gamma) for formula in formulas]
            if sympy.nan not in found:
                assert found == refq.solve(mdp, gamma, horizon=sweeps, exact=True).v.tolist()
                claimed += 1
    assert 50 <= claimed < 75


def test_sweep_n_is_the_best_return_in_n_steps_and_its_bound_is_true():
    forest, gamma = worlds.forest(), Fraction(24, 25)
    result = refq.value_iteration(forest, gamma, sweeps=6)
    for n, step in enumerate(result.history, 1):
        assert (step.v == refq.solve(forest, gamma, horizon=n, exact=True).v).all()
    optimum = refq.solve(forest, gamma, exact=True)
    assert 50 < distance(result, optimum.v, optimum.q) <= result.error_bound


def test_sweeps_go_on_past_a_fixed_point():
    result = refq.value_iteration(worlds.line(), 0.9, sweeps=9)
    assert (result.iterations, len(result.history)) == (9, 9)


def test_each_policy_improves_on_the_last():
    history = refq.policy_iteration(worlds.four_by_three(), Fraction(9, 10)).history
    assert len(history) > 2
    for before, after in pairwise(history):
        assert (after.v >= before.v).all() and (after.v > before.v).any()


@both
@pytest.mark.parametrize("gamma", [0.99, 1])
def test_a_large_grid_with_many_ties(solver, gamma):
    mdp = worlds.grid(["S" + "." * 39] + ["." * 40] * 38 + ["." * 39 + "G"], slip=0.2)
    assert solver(mdp, gamma).v == pytest.approx(refq.solve(mdp, gamma).v, abs=2e-6)


@pytest.mark.parametrize("gamma", [1, Fraction(1)])
def test_a_first_policy_that_never_ends_is_refused_at_gamma_one(gamma):
    with pytest.raises(RefusalError, match="never ends"):
        refq.policy_iteration(worlds.line(), gamma, policy=[0] * 5)


def test_bad_input_and_long_jobs_get_a_message():
    with pytest.raises(InputError, match="one action in each state"):
        refq.policy_iteration(worlds.line(), 0.9, policy=np.full((5, 2), 0.5))
    with pytest.raises(InputError, match="gamma"):
        refq.value_iteration(worlds.line(), 1.5)
    with pytest.raises(InputError, match="sweeps is 0"):
        refq.value_iteration(worlds.line(), 0.9, sweeps=0)
    with pytest.raises(RefusalError, match="limit for this model"):
        refq.value_iteration(worlds.grid(maze(50)), 0.9, sweeps=10**5)
    with pytest.raises(RefusalError, match="fewer `sweeps`"):
        refq.value_iteration(worlds.forest(), GAMMA)
    with pytest.raises(RefusalError, match="too large"):
        refq.value_iteration(certain({"a": {"on": ("a", 1e307)}}), 0.999)
    with pytest.raises(RefusalError, match="infinite"):
        refq.value_iteration(worlds.forest(), 1)
