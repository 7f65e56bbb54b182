"""The parent's side of checking Python code: start the runs, and put their answers together."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from refq.checker.options import Options
from refq.checker.report import WORST_FIRST, Outcome, Report
from refq.checker.run import Subject, run
from refq.checker.solvers.backups.checking import Solved, cannot_learn, check_backups

_LOWERED = "No episode that refq saw met the time limit, so it ran again with a short one."


def check_python(subject: Subject, options: Options) -> Report:
    is_file = subject.path is not None and subject.name is None and subject.pickled is None
    solved = check_backups(subject, options) if is_file and cannot_learn(subject) else None
    if solved and solved.report is not None and not solved.may_learn:
        if not solved.has_parts:
            return solved.report
        if solved.solvers:
            report = _check_solvers(subject, options, {"solvers": solved.solvers})
            return _with_backups(report, solved, [])
    task = "check_file" if is_file else "check_part"
    arguments: dict[str, Any] = {"algorithm": options.algorithm, "stated": options.stated}
    arguments |= {"timeout": options.timeout} if is_file else {}
    ending = run(f"refq.checker.tasks:{task}", subject, arguments, options.timeout)
    # What was learned comes in a message of its own, which a world that hangs may prevent.
    answer = {key: value for message in ending.messages for key, value in message.items()}
    if "snapshots" in answer:
        from refq.checker.programs.snapshots import judge_snapshots

        return judge_snapshots(answer["snapshots"], options)
    if not answer.keys() & {"report", "solvers"}:
        from refq.checker.program import ended_by

        return replace(ended_by(asdict(ending)), facts=ending.stand_ins)
    if "solvers" in answer:
        report = _check_solvers(subject, options, answer)
    else:
        report = _complete(Report.from_dict(answer["report"]), answer, subject, task, options)
        report = replace(report, facts=[*report.facts, *ending.stand_ins])
    if (updates := answer.get("may_sweep")) is None:
        return report
    return _with_backups(report, solved or check_backups(subject, options), updates)


def _with_backups(report: Report, solved: Solved, updates: list[str]) -> Report:
    """`updates` are the places of what was taken for learners, which may be a solver's backups."""
    if solved.report is None or not set(updates) <= set(solved.places):
        return report
    if not solved.has_parts or report.verdict in ("inconclusive", "error"):
        return solved.report
    if solved.rests_at_ends and report.faults == ["solver-ignores-terminated"]:
        from refq.checker.solvers import excuse_termination

        notes = excuse_termination(report).findings
        return replace(solved.report, findings=[*solved.report.findings, *notes])
    # A part that is right on refq's models may still be used wrongly by its script.
    return solved.report if solved.report.faults and report.verdict == "pass" else report


def _complete(
    report: Report, answer: dict[str, Any], subject: Subject, task: str, options: Options
) -> Report:
    if answer["has_limit"] and _needs_a_time_limit(report):
        report = _with_time_limit(report, subject, task, options)
    if "evidence" in answer:
        from refq.checker.outcome.explanation import explain

        report = explain(report, answer["evidence"])
    elif answer.get("unknown"):
        report = replace(report, outcome=Outcome.unknown(answer["unknown"]))
    return report


def _needs_a_time_limit(report: Report) -> bool:
    """Code with no mask at all cannot drop the next value at a time limit."""
    status = next((check.status for check in report.checks if check.id == "truncation"), None)
    is_unseen = (report.verdict, status) == ("pass", "not-exercised") or (
        report.verdict == status == "inconclusive"
    )
    ids = {finding.id for finding in report.findings}
    is_unmasked = ids & {"relies-on-zero-terminal-rows", "bootstraps-past-terminal"}
    has_one_flag = any("one flag" in check.detail for check in report.checks)
    bootstraps = report.algorithm != "monte-carlo"
    return is_unseen and bootstraps and not (is_unmasked or has_one_flag)


def _with_time_limit(report: Report, subject: Subject, task: str, options: Options) -> Report:
    arguments = {"task": task, "stated": options.stated}
    ending = run("refq.checker.tasks:check_time_limit", subject, arguments, options.timeout)
    again = Report.from_dict(ending.messages[0]["report"]) if ending.messages else report
    seen = [c for c in again.checks if c.id == "truncation" and c.status != "not-exercised"]
    if not seen or (seen[0].status != "fail" and report.verdict != "pass"):
        return report
    found = [f for f in again.findings if f.id == "truncation-treated-as-terminal"]
    reason = report.reason if report.verdict == "pass" else None
    return replace(
        report,
        verdict=again.verdict if seen[0].status != "pass" else "pass",
        reason=seen[0].detail if seen[0].status == "inconclusive" else reason,
        checks=[seen[0] if check.id == "truncation" else check for check in report.checks],
        findings=[*found, *report.findings],
        update=again.update if found else report.update,
        facts=[*report.facts, _LOWERED],
    )


def _check_solvers(subject: Subject, options: Options, answer: dict[str, Any]) -> Report:
    """`solvers` holds a name and a method for each, and the worst verdict counts."""
    from refq.checker.solvers import check_solver, excuse_termination

    reports = [check_solver(subject, options, name, method) for name, method in answer["solvers"]]
    if answer.get("rests_at_ends"):
        reports = list(map(excuse_termination, reports))
    worst = min(reports, key=lambda report: WORST_FIRST.index(report.verdict))
    findings = {f.id: f for report in (*reports, worst) for f in report.findings}
    return replace(worst, findings=list(findings.values()))
