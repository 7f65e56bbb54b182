"""What the judge's fit says about a log beyond its verdict."""

import numpy as np

from refq.checker.judge.diagnosis import explain, plain_rules
from refq.checker.judge.fitting import Fitter
from refq.checker.judge.history import History
from refq.checker.judge.placement import placements
from refq.checker.judge.schedules import Span, decimals
from refq.checker.judge.updates import align
from refq.checker.trace import Trace

#: This many updates bear out one schedule for the whole run.
_MANY = 200
#: A step size that changes is known only roughly at a first visit.
_SCHEDULE_ERROR = 0.002


def _fitter(trace: Trace) -> Fitter:
    return Fitter(align(History(trace), placements(trace)[0]))


@np.errstate(all="ignore")
def initial_constant(trace: Trace, algorithm: str | None) -> float | None:
    """Solve the first visits for the table's initial value, if they agree on one."""
    fitter = _fitter(trace)
    updates, fit = fitter.updates, explain(fitter, algorithm)
    if fit is None:
        return None
    constant = fit.alpha.constant(fitter.core)
    span = fit.alpha if constant is None else Span.around(constant, len(trace))
    errors, alpha = fit.rule.errors(updates, fit.gamma), span.middle
    # The next value is known, or else it is the initial value too.
    is_untouched = updates.next_absent.all(axis=1) & (updates.history.n_tables == 1)
    first = (
        updates.interior & updates.old_absent & (is_untouched | ~updates.next_absent.any(axis=1))
    )
    first &= (np.ptp(errors, axis=1) == 0) & (span.high < 0.99)
    if not first.any():
        return None
    weight = 1 - alpha + alpha * fit.gamma * is_untouched
    values = ((updates.new - alpha * (errors[:, 0] + updates.old)) / weight)[first]
    estimate = np.median(values)
    noise = np.median((updates.tolerance / weight)[first]) + _SCHEDULE_ERROR * abs(estimate)
    if not np.mean(np.abs(values - estimate) <= noise) > 0.8:
        return None
    return next(value for value in (0, *decimals(estimate)) if abs(value - estimate) <= noise)


@np.errstate(all="ignore")
def rests_on_a_schedule(trace: Trace, algorithm: str | None, faults: list[str]) -> bool:
    """Do these faults stand only if a changing step size was fitted rightly?

    A free schedule can bend a wrong rule to fit, and the rows that it then misses prove nothing.
    """
    if len(trace) >= _MANY and not set(faults) <= {"update-mismatch", "wrong-algorithm"}:
        return False
    fitter = _fitter(trace)
    fit = explain(fitter, algorithm)
    if fit is None:
        # Expected SARSA with a changing step size may have no fit, and be near another rule.
        near = [fitter.fit_most(rule) for rule in plain_rules(fitter.updates, algorithm)]
        spans = [*fitter.anchors[:1], *(most.alpha for most in near if most)]
        changes = any(span.constant(fitter.core) is None for span in spans)
        return changes and algorithm in (None, "expected-sarsa")
    if fit.alpha.constant(fitter.core) is not None:
        return False
    is_strict = fit.alpha.name in [ordering.name for ordering in fitter.orderings[:2]]
    is_borne_out = is_strict and (fitter.core & fitter.updates.moved).sum() >= _MANY
    return "update-mismatch" in faults or not is_borne_out
