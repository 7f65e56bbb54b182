"""The properties are tried on cases that a poor learner would get wrong."""

import numpy as np
import pytest
from hypothesis import given, settings

import refq
from tests.learners.properties.cases import KINDS, cases
from tests.learners.properties.test_convergence import tolerance
from tests.learners.properties.test_off_policy import poor_cases


def drawn(strategy):
    found = []

    @settings(max_examples=100)
    @given(strategy)
    def collect(case):
        found.append(case)

    collect()
    return found


def loses(case, policy):
    value = refq.evaluate(case.mdp, policy, case.gamma, epsilon=case.epsilon, exact=True).v
    return (value < case.exact.v).any()


def longest_episode(case):
    run = refq.learn(case.mdp, gamma=case.gamma, steps=1000, history=True, **case.options)
    return np.bincount(run.history.episode).max()


@pytest.mark.parametrize("kind", [*KINDS, "off-policy"])
def test_trivial_draws_are_rare(kind):
    sample = drawn(cases("q-learning", kind) if kind in KINDS else poor_cases("q-learning"))
    for case in sample:
        assert case.gamma >= 0.5 and case.mdp.available.any(axis=1).sum() >= 3
        assert loses(case, np.where(case.mdp.available, case.regret, -1).argmax(axis=1))
    shares = {
        "needs foresight": (lambda case: case.needs_foresight, 0.5),
        "long episodes": (lambda case: longest_episode(case) > 4, 0.5),
        "slippery": (
            lambda case: (case.mdp.probability < 1).any(),
            0.15 * (kind != "deterministic"),
        ),
        "a line": (lambda case: case.mdp.n_actions == 2, 0.2),
        "a grid": (lambda case: case.mdp.n_actions == 4, 0.2),
    }
    found = {name: np.mean(list(map(holds, sample))) for name, (holds, _) in shares.items()}
    assert all(found[name] >= least for name, (_, least) in shares.items()), found


@given(cases("sarsa"))
def test_the_tolerance_excludes_tables_that_have_learned_nothing(case):
    q = case.q[case.mdp.available].astype(float)
    for constant in case.options["initial"], (q.min() + q.max()) / 2:
        assert abs(q - constant).max() > 2 * tolerance(case) > 0
