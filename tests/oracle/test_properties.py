"""What the theory says of any model, tried on lines, grids and arbitrary sparse models."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import refq
from refq import MDP, strategies
from tests.oracle.brute_force import BruteForce
from tests.oracle.helpers import assert_bounded

models = strategies.lines() | strategies.grids() | strategies.mdps()
tiny_models = strategies.lines(max_length=5) | strategies.mdps(max_states=4)
discounted = strategies.discounts(exact=True)
gammas = discounted | st.just(Fraction(1))
epsilons = st.sampled_from([0, 0, Fraction(1, 10), 1])
horizons = st.none() | st.integers(1, 12)


def exactly(mdp, gamma, **options):
    return refq.solve(mdp, gamma, exact=True, **options)


def rewritten(mdp, reward):
    """The model with `reward(state, r, next_state, terminated)` for each outcome."""
    table = {
        s: {a: [(p, t, reward(s, r, t, end), end) for p, t, r, end in o] for a, o in row.items()}
        for s, row in mdp.to_table(exact=True).items()
    }
    return MDP.from_table(table, actions=mdp.actions)


@given(models, gammas, epsilons, horizons)
def test_floats_are_within_their_bound_of_the_exact_values(mdp, gamma, epsilon, horizon):
    found = refq.solve(mdp, gamma, epsilon=epsilon, horizon=horizon)
    exact = exactly(mdp, gamma, epsilon=epsilon, horizon=horizon)
    assert_bounded(found, exact)
    assert (found.optimal >= exact.optimal).all()
    chosen = found.optimal[np.arange(mdp.n_states), found.policy]
    assert (chosen == mdp.available.any(axis=1)).all()


@given(st.data(), models, gammas, epsilons, horizons)
def test_so_are_a_policys_values(data, mdp, gamma, epsilon, horizon):
    policy = data.draw(strategies.policies(mdp, stochastic=True, exact=True))
    options = {"epsilon": epsilon, "horizon": horizon}
    exact = refq.evaluate(mdp, policy, gamma, exact=True, **options)
    assert_bounded(refq.evaluate(mdp, policy.astype(float), gamma, **options), exact)
    assert (exact.v <= exactly(mdp, gamma, **options).v).all()


@given(tiny_models, gammas, epsilons)
def test_brute_force_agrees(mdp, gamma, epsilon):
    solution = exactly(mdp, gamma, epsilon=epsilon)
    assert (solution.v.tolist(), solution.q.tolist()) == BruteForce(mdp, gamma, epsilon).optimum()


@given(strategies.planted_worlds())
def test_a_planted_solution_is_found(world):
    found = refq.solve(world.mdp, world.gamma, epsilon=world.epsilon)
    np.testing.assert_allclose(found.q, world.q.astype(float), atol=1e-9)


@given(models, gammas, epsilons)
def test_any_mix_of_optimal_actions_attains_the_values(mdp, gamma, epsilon):
    solution = exactly(mdp, gamma, epsilon=epsilon)
    mix = solution.optimal / np.maximum(solution.optimal.sum(axis=1, keepdims=True), 1)
    assert (refq.evaluate(mdp, mix, gamma, epsilon=epsilon, exact=True).v == solution.v).all()


@given(st.data(), models, gammas)
def test_relabelling_states_permutes_the_answer(data, mdp, gamma):
    order, table = data.draw(st.permutations(range(mdp.n_states))), mdp.to_table(exact=True)
    shuffled = {mdp.states[s]: table[mdp.states[s]] for s in order}
    before, after = (
        exactly(mdp, gamma),
        exactly(MDP.from_table(shuffled, actions=mdp.actions), gamma),
    )
    assert after.q.tolist() == before.q[order].tolist()
    assert (after.optimal == before.optimal[order]).all()


@given(models, gammas, st.fractions("1/9", 9, max_denominator=9))
def test_scaling_rewards_scales_the_values(mdp, gamma, factor):
    before = exactly(mdp, gamma)
    after = exactly(rewritten(mdp, lambda s, r, t, end: factor * r), gamma)
    assert (after.v == factor * before.v).all()
    assert (after.optimal == before.optimal).all()


@given(st.data(), models, discounted)
def test_shaping_by_a_potential_shifts_the_values(data, mdp, gamma):
    live = mdp.available.any(axis=1).tolist()
    height = {s: data.draw(st.integers(-5, 5)) * on for s, on in zip(mdp.states, live, strict=True)}
    shaped = rewritten(mdp, lambda s, r, t, end: r + gamma * height[t] * (not end) - height[s])
    before, after = exactly(mdp, gamma), exactly(shaped, gamma)
    assert (after.v == before.v - list(height.values())).all()
    assert (after.optimal == before.optimal).all()


@given(models, discounted, st.integers(1, 30))
def test_a_horizon_approaches_the_discounted_values(mdp, gamma, horizon):
    v = exactly(mdp, gamma).v
    assert abs(exactly(mdp, gamma, horizon=horizon).v - v).max() <= gamma**horizon * abs(v).max()


@given(st.data(), models, gammas, st.integers(1, 6))
def test_a_step_limited_return_is_the_sum_over_the_steps(data, mdp, gamma, steps):
    policy, table = data.draw(strategies.policies(mdp)), mdp.to_table(exact=True)
    action = {s: mdp.actions[a] for s, a in zip(mdp.states, policy, strict=True)}
    chance, total = dict(zip(mdp.states, mdp.exact.start, strict=True)), 0
    for step in range(steps):
        now, chance = chance, dict.fromkeys(chance, 0)
        for s in now:
            for p, t, r, end in table[s].get(action[s], ()):
                total += gamma**step * now[s] * p * r
                chance[t] += now[s] * p * (not end)
    options = {"gamma": gamma, "max_steps": steps}
    assert refq.expected_return(mdp, policy, exact=True, **options) == total
    assert refq.expected_return(mdp, policy, **options) == pytest.approx(total, abs=1e-9)


def _understates_its_error(solve, mdp, gamma, **options):
    return replace(solve(mdp, gamma, **options), error_bound=0.0)


def _ignores_termination(solve, mdp, gamma, **options):
    return solve(replace(mdp, terminated=np.zeros_like(mdp.terminated)), gamma, **options)


def _shortens_the_discount(solve, mdp, gamma, **options):
    return solve(mdp, gamma * Fraction(99, 100), **options)


def _prefers_first_state(solve, mdp, gamma, **options):
    return solve(replace(mdp, reward=mdp.reward + (mdp.next_state == 0)), gamma, **options)


def _calls_everything_optimal(solve, mdp, gamma, **options):
    return replace(solve(mdp, gamma, **options), optimal=mdp.available)


@pytest.mark.parametrize(
    ("wrong", "holds", "inputs"),
    [
        (
            _understates_its_error,
            test_floats_are_within_their_bound_of_the_exact_values,
            (models, gammas, epsilons, horizons),
        ),
        (_ignores_termination, test_brute_force_agrees, (tiny_models, gammas, epsilons)),
        (_shortens_the_discount, test_a_planted_solution_is_found, (strategies.planted_worlds(),)),
        (
            _calls_everything_optimal,
            test_any_mix_of_optimal_actions_attains_the_values,
            (models, gammas, epsilons),
        ),
        (
            _prefers_first_state,
            test_relabelling_states_permutes_the_answer,
            (st.data(), models, gammas),
        ),
        (
            _prefers_first_state,
            test_scaling_rewards_scales_the_values,
            (models, gammas, st.just(2)),
        ),
        (
            _shortens_the_discount,
            test_shaping_by_a_potential_shifts_the_values,
            (st.data(), models, discounted),
        ),
    ],
)
def test_the_properties_fail_on_wrong_solvers(monkeypatch, wrong, holds, inputs):
    solve = refq.solve
    monkeypatch.setattr(refq, "solve", lambda *given, **options: wrong(solve, *given, **options))

    @settings(max_examples=200, phases=[Phase.generate], report_multiple_bugs=False)
    @given(st.tuples(*inputs))
    def attempt(drawn):
        holds.hypothesis.inner_test(*drawn)

    with pytest.raises(AssertionError):
        attempt()
