"""The envelope holds a second, plain learner, and the generated cases expose each of its faults."""

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st

import refq
from refq.learners.algorithms import VALUE_LEARNERS
from tests.learners.properties.cases import Case, cases
from tests.learners.properties.plain import plain_learner
from tests.learners.properties.runs import Unsettled, follow, settle

FAULTS = [
    *[(algorithm, "wrong-algorithm") for algorithm in VALUE_LEARNERS],
    *[(algorithm, "truncation-treated-as-terminal") for algorithm in VALUE_LEARNERS],
    ("q-learning", "bootstraps-past-terminal"),
    ("q-learning", "max-starts-at-zero"),
    ("q-learning", "discounts-twice"),
    ("q-learning", "only-updates-the-leader"),
    ("expected-sarsa", "expectation-weights-wrong"),
    ("double-q", "double-q-tables-mixed"),
]


@pytest.mark.parametrize(("algorithm", "fault"), FAULTS)
def test_generated_cases_expose_the_fault(algorithm, fault):
    """Mixed tables reach Q* too. It is the envelope on the way there that they leave."""

    def leaves_the_envelope(case):
        envelope = follow(case, 1000, plain_learner(fault)).envelope
        return (envelope.error > envelope.bound).any()

    limits = settings(max_examples=150, phases=[Phase.generate])
    assert find(cases(algorithm), leaves_the_envelope, settings=limits)


def line_case(algorithm, *, slip=0, epsilon=0.2, initial=0):
    options = {"exploring_starts": True, "max_episode_steps": 3, "seed": 0, "initial": initial}
    options |= {"alpha": 1.0, "alpha_power": 0.7, "epsilon": epsilon}
    limit = epsilon if "sarsa" in algorithm else 0
    return Case(algorithm, refq.worlds.line(slip=slip), 0.9, options, limit)


@pytest.mark.parametrize(
    ("case", "fault"),
    [
        (line_case("q-learning", slip=0.25), "biased-sampler"),
        (line_case("sarsa", epsilon=0.1), "epsilon-inverted"),
    ],
)
def test_only_the_noise_bound_sees_unfair_draws(case, fault):
    """The update rule is right, so the envelope holds: W has simply absorbed the bias."""
    envelope = follow(case, 2**16, plain_learner(fault)).envelope
    assert (envelope.error <= envelope.bound).all()
    with pytest.raises(AssertionError, match="sampling noise"):
        envelope.check()


@pytest.mark.parametrize(
    "change", [{"alpha": 1e-9}, {"exploring_starts": False, "epsilon": 0, "initial": -20}]
)
def test_a_run_that_learns_too_little_does_not_pass(change):
    case = line_case("q-learning")
    case.options.update(change)
    with pytest.raises(Unsettled):
        settle(case, 0.5, cap=2**16)


@pytest.mark.parametrize("algorithm", VALUE_LEARNERS)
@given(data=st.data(), dtype=st.sampled_from([float, np.float32]))
def test_the_plain_learner_is_right_without_a_fault(algorithm, data, dtype):
    """So it is the faults that fail above. A right run fails with probability at most 1e-15."""
    case = data.draw(cases(algorithm, decaying=data.draw(st.booleans())))
    trial = follow(case, 1000, plain_learner(dtype=dtype))
    trial.envelope.check()
    assert (trial.error <= trial.bound).all()
