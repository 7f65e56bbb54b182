"""The whole check of a solver, from its signature to the report."""

from __future__ import annotations

import inspect
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from refq.checker.options import Options
from refq.checker.report import WORST_FIRST, Check, Report
from refq.checker.solvers import trials
from refq.checker.solvers.calls import Caller
from refq.checker.solvers.conclusion import conclude
from refq.checker.solvers.convention import NotUnderstood, find_convention
from refq.checker.solvers.diagnosis import (
    DOES_NOT_STOP,
    Judge,
    Trial,
)
from refq.checker.solvers.explanation import explain
from refq.checker.solvers.models import Model
from refq.checker.solvers.signature import Signature, solving_methods, takes_model
from refq.checker.solvers.watchdog import OutOfTime

_ADAPTER = """Wrap it in a function that takes a Gymnasium table, or P and R arrays:
    def solver(P, gamma):
        return {name}(...)  # V, Q or a policy"""
_SAMPLED = (
    "Its values are wrong by an amount that changes with the random seed. If it learns from "
    "samples, check it as a learner. If it starts from random values, it stops too early."
)


def examine(subject: Any, options: Options, method: str | None) -> Report:
    """Of a class that offers several algorithms, the report is that of the worst."""
    methods = solving_methods(subject) if inspect.isclass(subject) and not method else []
    if len(methods) < 2:
        return _examine(Signature.of(subject, method), options)
    share = replace(options, timeout=options.timeout / len(methods))
    reports = {name: _examine(Signature.of(subject, name), share) for name in methods}
    worst = min(reports.values(), key=lambda report: WORST_FIRST.index(report.verdict))
    verdicts = ", ".join(f"{name} ({report.verdict})" for name, report in reports.items())
    return replace(worst, facts=[f"The class offers {verdicts}.", *worst.facts])


def _examine(signature: Signature, options: Options) -> Report:
    if obstacle := _obstacle(signature, options):
        return Report("inconclusive", reason=obstacle)
    tolerance = signature.stated("tolerance") or 0.0
    caller = Caller(signature, options.timeout)
    try:
        convention = find_convention(caller, options.gamma, tolerance)
    except NotUnderstood as failure:
        return _not_understood(failure, signature, options)
    except OutOfTime:
        return Report("inconclusive", reason=_out_of_time(caller))
    judge = Judge(caller, convention, tolerance)
    done, doubt = _run(judge)
    return conclude(judge, done, doubt)


def _obstacle(signature: Signature, options: Options) -> str | None:
    """Why the signature alone rules out a verdict."""
    unknown = [
        argument.parameter.name
        for argument in signature.arguments
        if argument.is_required and argument.role in (None, "other")
    ]
    if options.algorithm:
        return f"It is a solver, which reads the model, and not {options.algorithm}."
    needs_horizon = any(a.is_required and a.role == "horizon" for a in signature.arguments)
    has_horizon = "horizon" in signature.roles and 0 < (signature.stated("horizon") or 0) < math.inf
    if needs_horizon or has_horizon:
        return "It takes a horizon, and refq checks only solvers that plan without one."
    if unknown or not takes_model(signature):
        known = [
            f"{a.parameter.name} as {a.role}"
            for a in signature.arguments
            if a.role not in (None, "other")
        ]
        return (
            f"refq does not know what to pass for {', '.join(unknown) or 'the model'}. "
            f"It understood {', '.join(known).replace('_', ' ') or 'no argument'}. "
            + _ADAPTER.format(name=signature.name)
        )
    return None


def _not_understood(failure: NotUnderstood, signature: Signature, options: Options) -> Report:
    call, layout = failure.call, failure.layout
    facts = [f"refq passed {layout}."]
    if call.is_endless:
        gamma = options.gamma if options.gamma is not None else trials.introduction().gamma
        model = layout.fitted(trials.introduction()).at(gamma)
        finding = explain(Trial(model, call, "wrong", DOES_NOT_STOP), signature, layout, 0)
        checks = [Check("solver", "fail", "it never returned")]
        return Report("fail", findings=[finding], checks=checks, facts=facts)
    advice = "" if "--gamma" in failure.reason else _ADAPTER.format(name=signature.name)
    if call.error:
        reason = f"{failure.reason} If it expects another form of model, this may help.\n{advice}"
        return Report("error", reason=reason, traceback=call.traceback, facts=facts)
    return Report("inconclusive", reason=f"{failure.reason} {advice}".strip(), facts=facts)


def _out_of_time(caller: Caller) -> str:
    return f"It needed more than {caller.seconds:.3g} s. Allow more time with --timeout."


def _models(judge: Judge) -> Iterator[Model]:
    """Gamma 1 is tried only on a solver that claims it. Many right ones need a discount."""
    gamma, layout = judge.convention.gamma, judge.convention.layout
    claims_one = (judge.caller.signature.stated("gamma") if gamma is None else gamma) == 1

    def planned() -> Iterator[Model]:
        for model in (trials.introduction(), *trials.hostile()):
            yield model if gamma is None else model.at(gamma)
        yield from trials.generated(gamma)
        if not layout.size[0]:
            yield trials.many_ties() if gamma is None else trials.many_ties().at(gamma)
        if claims_one:
            yield from trials.undiscounted()

    for model in planned():
        is_expressible = layout.has_flags or not model.needs_flags
        if is_expressible and (fitted := layout.fitted(model)).is_solvable:
            yield fitted


def _run(judge: Judge) -> tuple[list[Trial], str | None]:
    """The trials, and why they stopped short if they did."""
    done: list[Trial] = []
    try:
        for model in _models(judge):
            if done and done[-1].fault == DOES_NOT_STOP:
                return done, "The models after the one on which it did not stop were not tried."
            if done and done[-1].outcome == "sampled":
                return done[-1:], _SAMPLED
            if time.monotonic() > judge.caller.deadline:
                raise OutOfTime
            done.append(judge.trial(model))
    except OutOfTime:
        return done, _out_of_time(judge.caller)
    return done, None
