"""Running a learner until its error bound is as small as a property needs.

Derived: the bound is that of `refq.learners.bounds`, which no right learner exceeds.
Statistical: only the bound on the sampling noise, which a right run breaks with probability at
most `FAILURE_PROBABILITY`.
Calibrated: only `STEP_CAP`. That the bound gets small is certain in the limit, but no probability
is proven for its doing so within the cap.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from hypothesis import Phase, currently_in_test_context, event, given, settings

import refq
from refq.learners.bounds import Envelope, envelope

#: For one run. Summed over the million runs that the deep profile stays under, it is 1e-9.
FAILURE_PROBABILITY = 1e-15
STEP_CAP = 2**24


@dataclass(frozen=True)
class Trial:
    q: Any
    history: Any
    envelope: Envelope
    #: Each entry's distance from the fixed point, and the most that a right learner's can be.
    error: Any
    bound: Any


class Unsettled(Exception):
    """The bound stayed wide, so the run shows nothing."""


def running(algorithm=None):
    """A learner for `follow`: this name or step function, or else the case's own algorithm."""

    def learner(case, steps):
        options = case.options | {"steps": steps, "history": True, "compiled": True}
        run = refq.learn(case.mdp, algorithm or case.algorithm, gamma=case.gamma, **options)
        return run.q, run.history

    return learner


def follow(case, steps, learner=None):
    q, history = (learner or running())(case, steps)
    bounds = envelope(
        case.mdp,
        history,
        case.algorithm,
        gamma=case.gamma,
        epsilon=case.epsilon,
        initial=case.options.get("initial", 0),
        failure_probability=FAILURE_PROBABILITY,
    )
    error = np.where(case.mdp.available, abs(q - case.q.astype(float)), 0)
    return Trial(q, history, bounds, error, bounds.final_bound)


def settle(case, within, learner=None, *, where=True, cap=STEP_CAP):
    """Run longer and longer, until a right learner must be `within` this of the fixed point.

    The stopping rule looks at the bound and never at the error. The noise bound holds at all
    steps at once, so choosing when to stop costs it nothing.
    """
    steps = min(2 ** int(np.log2(256 * case.mdp.available.sum())), cap)
    while (trial := follow(case, steps, learner)).bound.max(where=where, initial=0) > within:
        if steps == cap:
            raise Unsettled(f"after {cap} steps the bound is {trial.bound.max()}: {case}")
        steps = min(4 * steps, cap)
    if currently_in_test_context():
        event("steps", steps)
    return trial


def assert_refuted(claim, strategy, learner, message):
    """Hypothesis finds a case on which the claim fails for this learner, with this message."""

    @settings(phases=[Phase.generate], report_multiple_bugs=False)
    @given(strategy)
    def test(case):
        claim(case, learner)

    with pytest.raises(AssertionError, match=message):
        test()
