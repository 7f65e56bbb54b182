"""The whole check of a solver, from its signature to the report."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from refq.checker.options import Options
from refq.checker.report import Check, Finding, Report, Status
from refq.checker.solvers import trials
from refq.checker.solvers.calls import Caller
from refq.checker.solvers.convention import Convention, NotUnderstood, find_convention
from refq.checker.solvers.diagnosis import (
    DOES_NOT_STOP,
    IGNORES_TERMINATED,
    STOPS_EARLY,
    VALUES_WRONG,
    Judge,
    Trial,
)
from refq.checker.solvers.explanation import explain
from refq.checker.solvers.layouts import REQUESTED_TOLERANCE
from refq.checker.solvers.misses import LEAST_TOLERANCE
from refq.checker.solvers.models import Model
from refq.checker.solvers.signature import Signature, takes_model
from refq.checker.solvers.watchdog import OutOfTime

#: Past this stated tolerance, too much would pass for a pass to mean anything.
MAX_TOLERANCE = 0.1
_ADAPTER = """Wrap it in a function that takes a Gymnasium table, or P and R arrays:
    def solver(P, gamma):
        return {name}(...)  # V, Q or a policy"""
_KINDS = {"v": "V", "q": "Q", "policy": "the policy"}


def examine(subject: Any, options: Options) -> Report:
    signature = Signature.of(subject)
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
    return _report(judge, done, doubt)


def _obstacle(signature: Signature, options: Options) -> str | None:
    """Why the signature alone rules out a verdict."""
    unknown = [
        argument.parameter.name
        for argument in signature.arguments
        if argument.is_required and argument.role in (None, "other")
    ]
    if options.algorithm:
        return f"It is a solver, which reads the model, and not {options.algorithm}."
    if "horizon" in signature.roles and (
        signature.stated("horizon")
        or any(a.is_required and a.role == "horizon" for a in signature.arguments)
    ):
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
            if time.monotonic() > judge.caller.deadline:
                raise OutOfTime
            done.append(judge.trial(model))
    except OutOfTime:
        return done, _out_of_time(judge.caller)
    return done, None


def _first_of_each_fault(done: list[Trial]) -> list[Trial]:
    """Wrong values spoil a policy, and the simplest model says best why they are wrong."""
    first: dict[str, Trial] = {}
    for trial in done:
        if trial.fault:
            is_apart = trial.fault in (IGNORES_TERMINATED, DOES_NOT_STOP)
            is_of_values = trial.fault in (STOPS_EARLY, VALUES_WRONG)
            if is_apart or is_of_values or VALUES_WRONG not in first:
                first.setdefault(VALUES_WRONG if is_of_values else trial.fault, trial)
    return list(first.values())


def _report(judge: Judge, done: list[Trial], doubt: str | None) -> Report:
    signature, layout = judge.caller.signature, judge.convention.layout
    faults = _first_of_each_fault(done)
    findings: list[Finding] = []
    if layout.size[0]:
        findings, doubt = _tied_to_one_world(faults, doubt)
        faults = []
    findings += [explain(judge.shrunk(t), signature, layout, judge.tolerance) for t in faults]
    doubt = doubt or _doubt(judge, done)
    crash = next((trial for trial in done if trial.outcome == "crashed"), None)
    checks = _checks(judge, done, bool(faults), doubt)
    report = Report.from_checks(checks, findings, facts=_facts(judge, done))
    if crash:
        n_states, n_actions = crash.model.shape
        reason = (
            f"It crashed on a valid model with {n_states} states and {n_actions} actions, "
            f"at gamma {crash.model.gamma:g}."
        )
        verdict = report.verdict if faults else "error"
        return replace(report, verdict=verdict, reason=reason, traceback=crash.call.traceback)
    return report


def _tied_to_one_world(faults: list[Trial], doubt: str | None) -> tuple[list[Finding], str | None]:
    """Code with a fixed size may know more of its world, so a wrong answer here proves nothing."""
    notes = [
        Finding.of("relies-on-zero-terminal-rows") for t in faults if t.fault == IGNORES_TERMINATED
    ]
    if len(notes) < len(faults):
        doubt = (
            "It runs at one size only, and is wrong on other models of that size. "
            "Make it take its sizes and terminal states from the model, and check it again."
        )
    return notes, doubt


def _doubt(judge: Judge, done: list[Trial]) -> str | None:
    if judge.convention.layout.is_transposed:
        return (
            f"It reads the model as {judge.convention.layout}, with the next state before the "
            "state. If that is meant, check a wrapper that swaps the two axes. If not, it is a bug."
        )
    if any(trial.outcome == "unreadable" for trial in done):
        return "On some models its answer had no value or no valid action for a state."
    if 2 * sum(trial.outcome == "declined" for trial in done) > len(done):
        return "It declined most of the models."
    if judge.tolerance > MAX_TOLERANCE:
        return (
            f"Its tolerance is so loose that it excuses wrong answers. Use {MAX_TOLERANCE} or less."
        )
    return None


def _checks(judge: Judge, done: list[Trial], has_fault: bool, doubt: str | None) -> list[Check]:
    def check(id: str, tried: list[Trial], meaning: str, otherwise: str) -> Check:
        judged = [trial for trial in tried if trial.outcome in ("right", "wrong")]
        right = sum(trial.outcome == "right" for trial in judged)
        if not judged:
            return Check(id, "not-exercised", otherwise)
        status: Status = "pass"
        if right < len(judged):
            status = "fail" if has_fault else "not-exercised"
        return Check(id, status, f"right on {right} of {len(judged)} {meaning}")

    flagged = [trial for trial in done if trial.model.needs_flags]
    plain = [trial for trial in done if not trial.model.needs_flags]
    checks = [
        check("solver", plain, "hostile and generated models", "no model was answered"),
        check(
            "solver-termination",
            flagged,
            "models whose goal has moves of its own",
            "this form of model has no terminated flag",
        ),
        check(
            "solver-undiscounted",
            [t for t in plain if t.model.gamma == 1],
            "models at gamma 1",
            "gamma 1 is tried if it is the solver's default, or with --gamma 1",
        ),
    ]
    return checks + ([Check("solver-evidence", "inconclusive", doubt)] if doubt else [])


def _facts(judge: Judge, done: list[Trial]) -> list[str]:
    signature, convention = judge.caller.signature, judge.convention
    called = f"{signature.name}(...).{signature.method}" if signature.method else signature.name
    read = ", ".join(f"{_KINDS[part.kind]} from {part.path}" for part in convention.parts)
    facts = [f"refq called {called} with {convention.layout}.", f"It read {read}."]
    facts += _size_facts(convention)
    gammas = ", ".join(f"{gamma:g}" for gamma in sorted({trial.model.gamma for trial in done}))
    is_inner = "gamma" not in signature.roles
    facts.append(
        f"The discount is fixed in the code, and taken as {gammas}."
        if is_inner
        else f"Discounts tried: {gammas}."
    )
    if any(a.role == "tolerance" and a.is_required for a in signature.arguments):
        facts.append(f"refq asked for a tolerance of {REQUESTED_TOLERANCE:g}.")
    facts.append(
        f"It may stop at a change of {max(judge.tolerance, LEAST_TOLERANCE):g} per sweep. "
        "Terminal states are not judged."
    )
    if declined := [trial.call for trial in done if trial.outcome == "declined"]:
        why = declined[0].caveat or repr(declined[0].error)
        facts.append(f"It declined {len(declined)} of the models, which is no fault: {why}")
    return facts


def _size_facts(convention: Convention) -> list[str]:
    n_states, n_actions = convention.layout.size
    states = f"{n_states} states and " if n_states else ""
    return [f"It runs only with {states}{n_actions} actions."] if n_actions else []
