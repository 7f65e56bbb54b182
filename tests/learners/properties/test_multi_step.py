"""Convergence of TD, Monte Carlo, n-step SARSA, traces and Dyna, where a theorem gives it.

The on-policy learners follow a fixed policy, and are held to its values. No error bound is derived
for these learners. So the accuracy is fixed first, and every one of several seeds must reach it.
Only the cap on the run's length is calibrated.

A slip in the traces leaves the fixed point where it is, so it takes an identity to show one.
"""

import numpy as np
import pytest
from hypothesis import assume, event, given
from hypothesis import strategies as st

import refq
from refq import strategies
from tests.learners.helpers import mutant
from tests.learners.properties.cases import DISCOUNTS, OPTIONS, worlds
from tests.learners.properties.runs import assert_refuted

SEEDS, STEP_CAP = 4, 2**21
DECAYING_STEPS = {"alpha": 0.5, "alpha_power": 0.7}
TRACES = {"lambda_": st.sampled_from([0.5, 0.9, 1]), "replacing": st.booleans()}
VARIANTS = {
    "td": {},
    "monte-carlo": {"first_visit": st.booleans()},
    "n-step-sarsa": {"n": st.sampled_from([2, 3, 8])},
    "sarsa-lambda": TRACES,
    "q-lambda": TRACES,
    "dyna-q": {"planning_steps": st.sampled_from([1, 5])},
}


@st.composite
def problems(draw, algorithm, slippery=None):
    """A model, the options of a run in it, the oracle's table, and the accuracy demanded."""
    mdp, gamma = draw(worlds(slippery)), draw(DISCOUNTS)
    options = draw(OPTIONS) | draw(st.fixed_dictionaries(VARIANTS[algorithm])) | {"gamma": gamma}
    options["seeds"] = options.pop("seed") + np.arange(SEEDS)
    if algorithm in ("q-lambda", "dyna-q"):
        options |= {"epsilon": 0.5} | (DECAYING_STEPS if slippery else {"alpha": 0.1})
        truth = refq.solve(mdp, gamma, exact=True).q
    else:
        policy = draw(strategies.policies(mdp, stochastic=True, exact=True))
        options |= {"policy": policy, "ties": "random"} | DECAYING_STEPS
        values = refq.evaluate(mdp, policy, gamma, exact=True)
        truth = values.v if algorithm == "td" else values.q
    learned = mdp.available.any(axis=1) if algorithm == "td" else mdp.available
    truth = truth[learned].astype(float)
    # It excludes every constant table, the initial one among them.
    tolerance = 1e-8 if slippery is False else np.ptp(truth) / 5
    assume(np.ptp(truth) > 0)
    return algorithm, mdp, options, learned, truth, tolerance


def assert_converges(problem, learner=None):
    algorithm, mdp, options, learned, truth, tolerance = problem
    steps = STEP_CAP // 4**5
    while steps <= STEP_CAP:
        run = refq.learn(mdp, learner or algorithm, steps=steps, compiled=True, **options)
        if (error := abs(run.learned[:, learned] - truth).max()) <= tolerance:
            event("steps", steps)
            return
        steps *= 4
    raise AssertionError(f"the table is {error} from the oracle's, and not within {tolerance}")


@pytest.mark.parametrize("algorithm", ["td", "monte-carlo", "n-step-sarsa", "sarsa-lambda"])
@given(data=st.data())
def test_on_policy_learners_reach_a_fixed_policys_values(algorithm, data):
    assert_converges(data.draw(problems(algorithm)))


@pytest.mark.parametrize("slippery", [False, True])
@given(data=st.data())
def test_watkins_reaches_q_star(slippery, data):
    assert_converges(data.draw(problems("q-lambda", slippery)))


@given(problems("dyna-q", slippery=False))
def test_dyna_reaches_q_star_in_a_deterministic_world(problem):
    assert_converges(problem)


@pytest.mark.parametrize(
    ("algorithm", "right", "wrong"),
    [
        ("td", "next_value, terminated, agent.gamma", "next_value, terminated, 1"),
        ("monte-carlo", "gain = 0 if terminated else", "gain = 0 if True else"),
        ("n-step-sarsa", "agent.gamma * gain", "agent.gamma**2 * gain"),
        ("sarsa-lambda", "agent.choose_next(next_state)", "agent.greedy(q, next_state)"),
        ("q-lambda", "q_learning_value(q[next_state])", "q[next_state][agent.choose(next_state)]"),
        (
            "dyna-q",
            "reward, next_state, terminated)\n    for",
            "reward, state, terminated)\n    for",
        ),
    ],
)
def test_a_wrong_learner_does_not_converge(algorithm, right, wrong):
    strategy = problems(algorithm, {"dyna-q": False, "q-lambda": True}.get(algorithm))
    assert_refuted(assert_converges, strategy, mutant(algorithm, right, wrong), "from the oracle")
