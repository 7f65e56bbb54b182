"""The parent's side of checking Python code: start the runs, and put their answers together."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

from refq.checker.options import Options
from refq.checker.report import WORST_FIRST, Report
from refq.checker.run import Subject, run

_LOWERED = "No episode that refq saw met the time limit, so it ran again with a short one."


def check_python(subject: Subject, options: Options) -> Report:
    is_file = subject.path is not None and subject.name is None and subject.pickled is None
    task = "check_file" if is_file else "check_part"
    arguments = {"algorithm": options.algorithm, "stated": options.stated}
    ending = run(f"refq.checker.tasks:{task}", subject, arguments, options.timeout)
    if not ending.messages:
        from refq.checker.program import ended_by

        return replace(ended_by(asdict(ending)), facts=ending.stand_ins)
    answer = ending.messages[-1]
    if "solvers" in answer:
        return _check_solvers(subject, options, answer)
    report = Report.from_dict(answer["report"])
    if answer["has_limit"] and _needs_a_time_limit(report):
        report = _with_time_limit(report, subject, task, options)
    return replace(report, facts=[*report.facts, *ending.stand_ins])


def _needs_a_time_limit(report: Report) -> bool:
    """Code with no mask at all cannot drop the next value at a time limit."""
    is_unseen = any(c.id == "truncation" and c.status == "not-exercised" for c in report.checks)
    ids = {finding.id for finding in report.findings}
    is_unmasked = ids & {"relies-on-zero-terminal-rows", "bootstraps-past-terminal"}
    has_one_flag = any("one flag" in check.detail for check in report.checks)
    return report.verdict == "pass" and is_unseen and not (is_unmasked or has_one_flag)


def _with_time_limit(report: Report, subject: Subject, task: str, options: Options) -> Report:
    arguments = {"task": task, "stated": options.stated}
    ending = run("refq.checker.tasks:check_time_limit", subject, arguments, options.timeout)
    again = Report.from_dict(ending.messages[-1]["report"]) if ending.messages else report
    seen = [c for c in again.checks if c.id == "truncation" and c.status in ("pass", "fail")]
    if not seen:
        return report
    found = [f for f in again.findings if f.id == "truncation-treated-as-terminal"]
    return replace(
        report,
        verdict="fail" if found else "pass",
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
