"""The one judge: replay a trace through the reference rules, and report."""

from dataclasses import replace

import numpy as np

from refq.checker.catalogue import CATALOGUE, LEARNER_CHECKS
from refq.checker.judge import exploration
from refq.checker.judge.choices import Choices
from refq.checker.judge.evidence import stray_finding
from refq.checker.judge.gradient import assess_gradient, moves_logits
from refq.checker.judge.history import History
from refq.checker.judge.placement import (
    MOST,
    Placement,
    best_placement,
    extension_seen,
    has_aliased_rows,
    leaks,
    misdirected,
    placements,
    strays,
)
from refq.checker.judge.rate import RateRuns, exploration_rate
from refq.checker.judge.reshaping import reshaped
from refq.checker.judge.updates import Updates, align
from refq.checker.judge.values import Assessment, assess, assess_integers, undecided
from refq.checker.report import Check, Finding, Report
from refq.checker.trace import Flags, Trace


def judge(trace: Trace, algorithm: str | None = None, rate_runs: RateRuns | None = None) -> Report:
    """Judge one run, and its rate of exploration if there are runs for that."""
    # Division by a zero TD error, and a subject's infinities, are expected and masked.
    with np.errstate(all="ignore"):
        assessment = _assess_run(History(trace), algorithm)
        if rate_runs and assessment.fit:
            check, findings = exploration_rate(rate_runs)
            if not any(finding.id == "greedy-choice-wrong" for finding in assessment.findings):
                assessment.checks.append(check)
                assessment.findings += findings
    findings = list({finding.id: finding for finding in reversed(assessment.findings)}.values())[
        ::-1
    ]
    return Report.from_checks(
        _every_check(assessment.checks, findings),
        findings,
        algorithm=assessment.algorithm or algorithm,
        facts=assessment.facts,
    )


def _every_check(checks: list[Check], findings: list[Finding]) -> list[Check]:
    by_id = {id: Check(id, "not-exercised") for id in LEARNER_CHECKS}
    by_id |= {check.id: check for check in checks}
    faults = {finding.id for finding in findings if finding.severity == "fault"}
    for id in sorted(faults):
        # Some faults are found by more than one check, and the check that did has said so.
        is_claimed = id in ("update-mismatch", "last-transition-dropped", "step-size-ignored")
        if not (is_claimed and any(check.status == "fail" for check in checks)):
            by_id[CATALOGUE[id].check] = Check(CATALOGUE[id].check, "fail")
    return list(by_id.values())


def _assess_run(history: History, algorithm: str | None) -> Assessment:
    trace = history.trace
    if not history.changes.any() and not (trace.logged and len(trace)):
        return Assessment([Check("update-rule", "not-exercised", "The table never changed.")])
    if not trace.logged and moves_logits(history):
        assessment = assess_gradient(history)
        if algorithm not in (None, "reinforce"):
            assessment.findings.append(
                Finding.of("wrong-algorithm", f"They are reinforce, not {algorithm}.")
            )
        return assessment
    placement, stray = best_placement(history)
    if algorithm == "reinforce":
        as_values = _assess_values(history, placement, stray, None)
        if as_values.fit is None:
            return assess_gradient(history)
        detail = f"They are {as_values.algorithm}, not reinforce."
        as_values.findings.append(Finding.of("wrong-algorithm", detail))
        return as_values
    return _assess_values(history, placement, stray, algorithm)


def _assess_values(
    history: History, placement: Placement, stray: Flags, algorithm: str | None
) -> Assessment:
    trace, updates, findings = history.trace, align(history, placement), []
    if placement.fault:
        findings.append(
            stray_finding(updates, placement.fault, strays(history, placements(trace)[0]))
        )
    if leaks(trace, stray):
        findings.append(stray_finding(updates, "episodes-leak", stray))
        updates = replace(updates, clear=updates.clear & ~trace.first & ~trace.last)
    elif stray.any() and has_aliased_rows(history):
        findings.append(stray_finding(updates, "aliased-rows", stray))
    elif stray.sum() > (1 - MOST) * history.changes.sum():
        return _assess_strays(updates, stray, algorithm)
    elif stray.any():
        findings.append(stray_finding(updates, "update-mismatch", stray))
    assessment = _best_reading(updates, algorithm)
    if findings:
        named = [finding for finding in assessment.findings if finding.id != "update-mismatch"]
        assessment.findings = findings + named
    if assessment.fit and "sarsa-resamples-action" in assessment.fit.rule.findings:
        assessment.findings += exploration.resampled_actions(updates, assessment.fit)
    # Actions chosen for another state than the probe's say nothing about exploration.
    if trace.chose_actions and not trace.logged and not findings:
        _add_exploration(assessment, Choices.of(history), placement)
    return assessment


def _best_reading(updates: Updates, algorithm: str | None) -> Assessment:
    readings = [assess(updates, algorithm)]
    if any(readings[0].badness) and updates.placement.timing == "at the end of the episode":
        backwards = align(updates.history, updates.placement, backwards=True)
        readings.append(assess(backwards, algorithm))
    best = min(readings, key=lambda reading: reading.badness)
    if best.fit is None and (integers := assess_integers(updates, algorithm)):
        return integers
    if not updates.trace.logged and any(best.badness) and (found := reshaped(updates, algorithm)):
        shaped = assess(found[0], algorithm)
        if shaped.badness < best.badness and not any(shaped.badness[:2]):
            shaped.findings.append(Finding.of("rewards-reshaped", found[1]))
            return shaped
    return best


def _assess_strays(updates: Updates, stray: Flags, algorithm: str | None) -> Assessment:
    """Many changes are to other pairs than the one just taken."""
    history, trace = updates.history, updates.trace
    where = misdirected(history, stray)
    if where and not trace.plain_layout and stray.sum() > MOST * history.changes.sum():
        return undecided("Its table is indexed by a code for the state that refq cannot follow.")
    if where:
        finding = stray_finding(updates, "updates-wrong-cell", stray, where)
        return Assessment([Check("update-rule", "fail")], [finding])
    seen = f"It also changes pairs other than the one just taken, as {extension_seen(history, stray)} would."
    if algorithm is None or not trace.plain_layout:
        return undecided(f"{seen} refq checks one-step learning only.")
    finding = stray_finding(updates, "update-mismatch", stray, seen)
    return Assessment([Check("update-rule", "fail")], [finding])


def _add_exploration(assessment: Assessment, choices: Choices, placement: Placement) -> None:
    for check, findings in (exploration.greedy_choice(choices), exploration.coverage(choices)):
        assessment.checks.append(check)
        assessment.findings += findings
    assessment.findings += exploration.carried_action(choices) + exploration.first_of_ties(choices)
    if assessment.algorithm == "q-learning":
        is_late = placement.timing == "one step late"
        late = (
            [Finding.of("acts-before-updating")] if is_late else exploration.stale_choice(choices)
        )
        assessment.findings += late
