"""Each property fails on wrong learners, and the generated cases expose every fault."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import refq
from tests.learners.properties import claims
from tests.learners.properties.cases import ALGORITHMS, GAP_SHARE, Case, cases
from tests.learners.properties.plain import plain_learner

CLAIMS = (claims.assert_converged, claims.assert_greedy_optimal, claims.assert_untaken_accurate)
#: From state 1 the far goal leads narrowly, so a fault that bends the values bends the policy.
CLOSE_CALL = refq.worlds.two_goal_line()
ALL_COSTS = refq.worlds.line(goal_reward=-1)
#: The algorithm, its fault, and a world and initial value with which that fault matters.
FAULTS = [
    *[(algorithm, "wrong-algorithm", CLOSE_CALL, 0) for algorithm in ALGORITHMS],
    *[(algorithm, "truncation-treated-as-terminal", ALL_COSTS, 0) for algorithm in ALGORITHMS],
    ("q-learning", "bootstraps-past-terminal", CLOSE_CALL, 5),
    ("q-learning", "max-starts-at-zero", ALL_COSTS, 0),
    ("q-learning", "discounts-twice", CLOSE_CALL, 0),
    ("q-learning", "only-updates-the-leader", CLOSE_CALL, 0),
    ("expected-sarsa", "expectation-weights-wrong", CLOSE_CALL, 0),
]
NAMES = [fault[:2] for fault in FAULTS]


@pytest.mark.parametrize(("algorithm", "fault", "mdp", "initial"), FAULTS, ids=map("-".join, NAMES))
def test_every_property_fails(algorithm, fault, mdp, initial):
    """Even at the loosest tolerance that a settled run can have, which the right learner meets."""
    options = {"exploring_starts": True, "max_episode_steps": 1, "seed": 0, "initial": initial}
    options |= {"alpha": 1.0, "alpha_power": 0.65, "epsilon": 0.5}
    case = Case(algorithm, mdp, 0.85, options, 0, 0.5 if "sarsa" in algorithm else 0)
    case = replace(case, goal=GAP_SHARE * float(case.gap))
    right = claims.settle(case, plain_learner())
    wrong = claims.follow(case, len(right.history["q"]), plain_learner(fault))
    loosest = replace(wrong.envelope, final_bound=case.goal * mdp.available)
    for claim in CLAIMS:
        claim(right)
        with pytest.raises(AssertionError):
            claim(replace(wrong, envelope=loosest))


@pytest.mark.parametrize(("algorithm", "fault"), [*NAMES, ("double-q", "double-q-tables-mixed")])
def test_generated_cases_expose_the_fault(algorithm, fault):
    """Mixed tables reach Q* too. It is the envelope on the way there that they leave."""

    def leaves_the_envelope(case):
        envelope = claims.follow(case, 1000, plain_learner(fault)).envelope
        return (envelope.error > envelope.bound).any()

    limits = settings(max_examples=150, phases=[Phase.generate])
    assert find(cases(algorithm), leaves_the_envelope, settings=limits)


def line_case(algorithm, *, slip=0, epsilon=0.2, initial=0):
    options = {"exploring_starts": True, "max_episode_steps": 3, "seed": 0, "initial": initial}
    options |= {"alpha": 1.0, "alpha_power": 0.7, "epsilon": epsilon}
    limit = epsilon if "sarsa" in algorithm else 0
    return Case(algorithm, refq.worlds.line(slip=slip), 0.9, options, 0.5, limit)


def test_a_right_policy_can_hide_wrong_values():
    """SARSA passed off as Q-learning walks the line perfectly, and misjudges every left move."""
    trial = claims.settle(line_case("q-learning"), plain_learner("wrong-algorithm"))
    claims.assert_greedy_optimal(trial)
    with pytest.raises(AssertionError, match="untaken action"):
        claims.assert_untaken_accurate(trial)


@pytest.mark.parametrize(
    ("case", "fault"),
    [
        (line_case("q-learning", slip=0.25), "biased-sampler"),
        (line_case("sarsa", epsilon=0.1), "epsilon-inverted"),
    ],
)
def test_only_the_noise_bound_sees_unfair_draws(case, fault):
    """The update rule is right, so the envelope holds: W has simply absorbed the bias."""
    envelope = claims.follow(case, 2**16, plain_learner(fault)).envelope
    assert (envelope.error <= envelope.bound).all()
    with pytest.raises(AssertionError, match="sampling noise"):
        envelope.check()


@pytest.mark.parametrize(
    "change", [{"alpha": 1e-9}, {"exploring_starts": False, "epsilon": 0, "initial": -20}]
)
def test_a_run_that_learns_too_little_does_not_pass(change):
    case = line_case("q-learning")
    case.options.update(change)
    with pytest.raises(claims.Unsettled):
        claims.settle(case, cap=2**16)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@given(data=st.data(), dtype=st.sampled_from([float, np.float32]))
def test_the_plain_learner_is_right_without_a_fault(algorithm, data, dtype):
    """So it is the faults that fail above. A right run fails with probability at most 1e-15."""
    case = data.draw(cases(algorithm, decaying=data.draw(st.booleans())))
    trial = claims.follow(case, 1000, plain_learner(dtype=dtype))
    for claim in CLAIMS:
        claim(trial)
