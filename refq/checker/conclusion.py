"""From the learners that were read to one report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from refq.checker.catalogue import CATALOGUE, LEARNER_CHECKS
from refq.checker.judge import judge
from refq.checker.judge.assessment import MIN_PATTERN
from refq.checker.judge.evidence import shared_row
from refq.checker.judge.reinforce import judge_reinforce
from refq.checker.read.learner import Learner
from refq.checker.read.steps.methods import NO_STEPS, OUT_OF_ORDER
from refq.checker.report import WORST_FIRST, Check, Finding, Report


class Judged(NamedTuple):
    name: str
    report: Report

    def __str__(self) -> str:
        return f"{self.name} ({self.report.algorithm or 'unknown'}): {self.report.verdict}"


def judge_learners(learners: Sequence[Learner], algorithm: str | None) -> list[Judged]:
    """Those that may be no learners, and runs that were only glimpsed, count if none else does."""
    # Rows that do not keep their sums are logits only if the user says so.
    if algorithm != "reinforce":
        learners = [each for each in learners if not (each.rollouts and each.is_marginal)]
    learners = [learner for learner in learners if not learner.is_marginal] or learners
    judged = [(learner, _judge(learner, algorithm)) for learner in learners]
    # A study of the step size may try values that cannot work.
    passing = {learner.place for learner, report in judged if report.verdict == "pass"}
    judged = [(x, r) for x, r in judged if not (x.place in passing and _tries_a_step_size(x, r))]
    # So may one of an epsilon that is the chance of acting greedily.
    habits = {(f.id, f.location) for _, report in judged for f in report.findings}
    judged = [(x, r) for x, r in judged if not _tries_a_greedy_rate(r, habits)]
    decided: dict[str, int] = {}
    for learner in (each for each, report in judged if report.verdict != "inconclusive"):
        decided[learner.place] = max(decided.get(learner.place, 0), _updates_read(learner))
    return [
        Judged(f"{learner.name} at {learner.place}", report)
        for learner, report in judged
        if report.verdict != "inconclusive" or not decided or not _is_glimpse(learner, decided)
    ]


def _tries_a_step_size(learner: Learner, report: Report) -> bool:
    updates = learner.history.updates if learner.history else []
    is_constant = len({round(update.alpha, 6) for update in updates}) == 1
    return is_constant and report.faults == ["step-size-out-of-range"]


def _tries_a_greedy_rate(report: Report, found: set[tuple[str, str | None]]) -> bool:
    places = [finding.location for finding in report.findings if finding.id == "epsilon-inverted"]
    is_alone = report.faults == ["epsilon-inverted"]
    return is_alone and ("epsilon-is-greedy-rate", places[0]) in found


def is_proven(report: Report) -> bool:
    """Has it a fault that the rest of the run cannot explain, as part of a study of settings?"""
    return bool(set(report.faults) - {"step-size-out-of-range", "epsilon-inverted"})


def _is_glimpse(learner: Learner, decided: dict[str, int]) -> bool:
    """Was too little seen of it, or less than of another run of its code that has a verdict?"""
    is_brief = learner.history is not None and _updates_read(learner) < MIN_PATTERN
    is_lesser = _updates_read(learner) <= decided.get(learner.place, -1)
    return is_brief or (is_lesser and learner.doubt in (None, NO_STEPS, OUT_OF_ORDER))


def _updates_read(learner: Learner) -> int:
    return len(learner.history.updates or learner.history.returns) if learner.history else 0


def _judge(learner: Learner, algorithm: str | None) -> Report:
    if learner.rollouts:
        report = judge_reinforce(learner.rollouts, learner.settings, algorithm)
    elif learner.history is None:
        unseen = [Check(id, "not-exercised") for id in LEARNER_CHECKS]
        report = Report("inconclusive", checks=unseen, update=learner.update)
    else:
        report = judge(learner.history, algorithm)
    # A fault of the table itself makes every value that was read of it suspect.
    is_aliased = any(finding.id == "aliased-rows" for finding in learner.findings)
    findings = [_with_example(finding, learner) for finding in learner.findings]
    findings += [] if is_aliased else report.findings
    checks = {check.id: check for check in report.checks}
    if learner.departs and algorithm:
        id = "update-mismatch" if learner.history else "wrong-algorithm"
        detail = f"{algorithm} was asked for. {learner.doubt}"
        findings.append(Finding.of(id, detail, location=learner.place))
    elif learner.doubt and checks["update-rule"].status != "fail":
        checks["update-rule"] = Check("update-rule", "inconclusive", learner.doubt)
    for finding in findings:
        if finding.severity == "fault" and finding not in report.findings:
            check = CATALOGUE[finding.id].check
            checks[check] = Check(check, "fail")
    return Report.from_checks(
        list(checks.values()),
        findings,
        algorithm=report.algorithm,
        facts=[f"The table is `{learner.name}`.", *learner.facts, *report.facts],
        update=report.update or learner.update,
        textbook=report.textbook,
    )


def _with_example(finding: Finding, learner: Learner) -> Finding:
    if finding.id != "aliased-rows" or learner.history is None:
        return finding
    return replace(finding, counterexample=shared_row(learner.history))


def conclude(judged: Sequence[Judged], algorithm: str | None) -> Report:
    """Let the worst of a subject's learners decide."""
    # A file that compares algorithms is asked about one of them.
    asked_about = [part for part in judged if "wrong-algorithm" not in part.report.faults]
    if any(part.report.algorithm == algorithm for part in asked_about):
        judged = asked_about
    worst = min(judged, key=lambda part: WORST_FIRST.index(part.report.verdict))
    findings = {f.id: f for part in (*judged[::-1], worst) for f in part.report.findings}
    facts = worst.report.facts
    if len(listed := dict.fromkeys(map(str, judged))) > 1:
        facts = [f"It has several learners: {'; '.join(listed)}. Shown is {worst}.", *facts]
    return replace(worst.report, findings=list(findings.values()), facts=facts)
