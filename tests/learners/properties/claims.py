"""The three core properties, and the run that they are asserted on.

Derived: every tolerance is the bound of `refq.learners.bounds`, which no right learner exceeds.
Statistical: only the bound on the sampling noise, which a right run breaks with probability at
most `FAILURE_PROBABILITY`.
Calibrated: only `STEP_CAP`. That the bound reaches a case's goal is certain in the limit, but no
probability is proven for reaching it within the cap.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import currently_in_test_context, event

import refq
from refq.learners.bounds import Envelope, envelope
from tests.learners.properties.cases import Case

#: For one run. Summed over the million runs that the deep profile stays under, it is 1e-9.
FAILURE_PROBABILITY = 1e-15
STEP_CAP = 2**24


@dataclass(frozen=True)
class Trial:
    case: Case
    q: Any
    history: Any
    envelope: Envelope

    @property
    def bound(self):
        return self.envelope.final_bound

    @property
    def error(self):
        return np.where(self.case.mdp.available, abs(self.q - self.case.q.astype(float)), 0)

    @property
    def greedy(self):
        """Every action that the learned table could choose, under any tie rule."""
        return self.q == np.fmax.reduce(self.q, axis=1, keepdims=True)


def reference_learner(case, steps):
    options = case.options | {"steps": steps, "history": True, "compiled": True}
    run = refq.learn(case.mdp, case.algorithm, gamma=case.gamma, **options)
    return run.q, run.history


def follow(case, steps, learner=reference_learner):
    q, history = learner(case, steps)
    bounds = envelope(
        case.mdp,
        history,
        case.algorithm,
        gamma=case.gamma,
        epsilon=case.epsilon,
        initial=case.options.get("initial", 0),
        failure_probability=FAILURE_PROBABILITY,
    )
    return Trial(case, q, history, bounds)


def settle(case, learner=reference_learner, cap=STEP_CAP):
    """Run longer and longer, until the bound is small enough to mean something.

    The stopping rule looks at the bound and never at the error. The noise bound holds at all
    steps at once, so choosing when to stop costs it nothing.
    """
    steps = min(2 ** int(np.log2(256 * case.mdp.available.sum())), cap)
    while (trial := follow(case, steps, learner)).bound.max() > case.goal:
        if steps == cap:
            raise Unsettled(f"after {cap} steps the bound is {trial.bound.max()}: {case}")
        steps = min(4 * steps, cap)
    if currently_in_test_context():
        event("steps", steps)
        event("bound is under half the gap", bool(2 * trial.bound.max() < case.gap))
    return trial


class Unsettled(AssertionError):
    """The bound stayed above the goal, so the run shows nothing."""


def assert_converged(trial):
    """Every update stayed inside the envelope, the noise was fair, and the table has arrived."""
    trial.envelope.check()
    assert (trial.error <= trial.bound).all(), "the table is not at the fixed point"


def assert_greedy_optimal(trial):
    """Acting on the learned table is worth the fixed point's value, in exact arithmetic.

    An action can pass the best one only if their two errors cover its regret. So once the bound
    is under half the gap nothing is lost, and before that at most those errors at each step.
    """
    case = trial.case
    best = case.mdp.available & (case.regret == 0)
    allowed = trial.bound + trial.bound.min(axis=1, keepdims=True, where=best, initial=np.inf)
    assert (case.regret <= allowed)[trial.greedy].all(), "a greedy action loses too much"

    # Among tied greedy actions, judge the worst.
    policy = np.where(trial.greedy, case.regret, -1).argmax(axis=1)
    value = refq.evaluate(case.mdp, policy, case.gamma, epsilon=case.epsilon, exact=True).v
    lost = (case.exact.v - value).max()
    if 2 * trial.bound.max() < case.gap:
        assert lost == 0, "the greedy policy is not optimal"
    else:
        assert lost <= 2 * trial.bound.max() / (1 - case.gamma), "the greedy policy loses too much"


def assert_untaken_accurate(trial):
    """The actions that the greedy policy never takes are valued as well as those that it does."""
    untaken = trial.case.mdp.available & (~trial.greedy | (trial.case.regret > 0))
    assert (trial.error <= trial.bound)[untaken].all(), "an untaken action has the wrong value"
