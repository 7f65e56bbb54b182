"""The whole check of a solver, in the child process."""

from __future__ import annotations

import contextlib
import functools
import inspect
import math
import os
from typing import Any

from refq.checker.run.child.failures import BadTarget
from refq.checker.run.child.session import Session
from refq.checker.solvers import examples, loops
from refq.checker.solvers.convention import Convention, find_convention
from refq.checker.solvers.diagnosis import DOES_NOT_STOP, Trial, shrink, try_model
from refq.checker.solvers.recognition import Solver, solving_methods
from refq.checker.solvers.verdict import ADAPTER, proven_faults, report

#: What a model in the wrong form makes a right solver raise.
_FORM_ERRORS = (LookupError, TypeError, ValueError, AttributeError, AssertionError)
_NEVER_PASSED = (None, "state", "action", "alpha", "episodes")


def check(session: Session, method: str | None, gamma: float | None) -> None:
    """Send the fields of each algorithm's report. A crash of the solver's own is raised last."""
    session.rewrite = loops.rewrite
    try:
        with open(os.devnull, "w", encoding="utf-8") as sink, contextlib.redirect_stdout(sink):
            crashes = [_examine(session, solver, gamma) for solver in _load(session, method)]
        for crash in filter(None, crashes):
            raise crash
    except (NameError, BadTarget) as error:
        # A name may be missing because the statement that defines it failed.
        causes = [cause for cause in loops.COUNTER.script_errors if isinstance(cause, Exception)]
        raise next(iter(causes), error) from None


def _load(session: Session, method: str | None) -> list[Solver]:
    subject = session.load()
    for error in loops.COUNTER.script_errors[:1]:
        what = "was cut short" if isinstance(error, loops.Endless) else f"raised {error!r:.80}"
        session.note(f"On import, code outside the solver {what}.")
    *owners, last = str(session.name).split(".")
    owner = functools.reduce(getattr, owners, session.module)
    if inspect.isclass(owner) and not inspect.isclass(subject):
        subject, method = owner, last
    methods = solving_methods(subject) if inspect.isclass(subject) and not method else []
    return [Solver(subject, name) for name in methods] or [Solver(subject, method)]


def _examine(session: Session, solver: Solver, gamma: float | None) -> BaseException | None:
    """Send the report, and return what the solver raised on a model that it should solve."""

    def send(**fields: Any) -> None:
        session.send((solver.method, fields))

    if obstacle := _obstacle(solver):
        send(doubt=obstacle)
        return None
    convention = find_convention(solver, gamma)
    layout, first = convention.layout, convention.first
    if not (convention.parts or first.is_endless):
        if first.error and not (first.caveat or isinstance(first.error, _FORM_ERRORS)):
            return first.error
        traceback = first.error and session.describe(first.error)["traceback"]
        send(doubt=_why_unread(convention), facts=[f"refq passed {layout}."], traceback=traceback)
        return None
    # Gamma 1 is tried only on a solver that claims it. Many right ones need a discount.
    claims_one = (solver.stated("gamma") if convention.gamma is None else convention.gamma) == 1
    models = examples.all_models(convention.gamma, not layout.size[0], claims_one)
    trials: list[Trial] = []
    for model in filter(layout.can_express, models):
        trials.append(try_model(convention, layout.fitted(model)))
        if trials[-1] in (faults := proven_faults(convention, trials)):
            send(**report(session, convention, trials, faults))  # in case the time runs out
        if trials[-1].outcome in (DOES_NOT_STOP, "sampled"):
            break
    faults = [shrink(convention, trial) for trial in proven_faults(convention, trials)]
    send(**report(session, convention, trials, faults))
    return next((trial.call.error for trial in trials if trial.outcome == "crashed"), None)


def _why_unread(convention: Convention) -> str:
    reason = "Its answer holds no values or policy for each state."
    if convention.first.error:
        reason = "It raised an error on each form of model that refq knows."
    elif convention.gamma is None and not convention.solver.takes("gamma"):
        reason = "It takes no discount, and none explains its answer. Give its own with --gamma."
    return f"{reason} {ADAPTER.format(name=convention.solver.name)}"


def _obstacle(solver: Solver) -> str | None:
    """Why the signature alone rules out a verdict."""
    if solver.requires("horizon") or (
        solver.takes("horizon") and 0 < (solver.stated("horizon") or 0) < math.inf
    ):
        return "It takes a horizon, and refq checks only solvers that plan without one."
    never = _NEVER_PASSED if solver.evaluates else (*_NEVER_PASSED, "values")
    unknown = [p.name for p, role in solver.arguments if p.default is p.empty and role in never]
    if unknown or not solver.takes("transitions", "model", "env"):
        known = ", ".join(
            f"{p.name} as {role}" for p, role in solver.arguments if role not in never
        )
        return (
            f"refq does not know what to pass for {', '.join(unknown) or 'the model'}. "
            f"It understood {known.replace('_', ' ') or 'no argument'}. "
            + ADAPTER.format(name=solver.name)
        )
    return None
