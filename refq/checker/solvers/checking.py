"""The parent's side: run the check in a child process, and make a report of what it sends."""

from dataclasses import replace
from typing import Any

from refq.checker.options import Options
from refq.checker.report import WORST_FIRST, Check, Counterexample, Finding, Report
from refq.checker.run import Subject, run

_HARMLESS = "In the script's own environment, terminal states loop for nothing."
_NOT_THE_POLICYS = "The values are not those of the policy that it was given."


def check_solver(
    subject: Subject, options: Options, name: str | None = None, method: str | None = None
) -> Report:
    """Try a function, class or method on small models, and compare it with their exact values.

    `name` picks a definition of a file or module. Of a class that offers several algorithms, the
    report is that of the worst.
    """
    if options.algorithm:
        reason = f"It is a solver, which reads the model, and not {options.algorithm}."
        return Report("inconclusive", reason=reason)
    subject = replace(subject, name=name or subject.name)
    arguments = {"method": method, "gamma": options.gamma}
    ending = run("refq.checker.solvers.task:check", subject, arguments, options.timeout)
    # A later message on an algorithm replaces an earlier one.
    reports = {algorithm: _report(**fields) for algorithm, fields in dict(ending.messages).items()}
    report = min(
        reports.values(), key=lambda r: WORST_FIRST.index(r.verdict), default=Report("inconclusive")
    )
    facts = [*report.facts, *ending.stand_ins]
    if len(reports) > 1:
        verdicts = ", ".join(f"{name} ({r.verdict})" for name, r in reports.items())
        facts.insert(0, f"The class offers {verdicts}.")
    if ending.status != "finished":
        reason = f"{report.reason or ''} {ending.reason}".strip()
        report = replace(report, reason=reason, traceback=ending.traceback)
        if report.verdict != "fail":
            is_error = ending.users_fault or ending.status == "bad target"
            report = replace(report, verdict="error" if is_error else "inconclusive")
    return replace(report, facts=facts)


def _report(doubt: str | None, checks: Any = (), findings: Any = (), **fields: Any) -> Report:
    doubts = [Check("solver-evidence", "inconclusive", doubt)] if doubt else []
    all_checks = [Check(*check) for check in checks] + doubts
    report = Report.from_checks(all_checks, [_finding(**found) for found in findings], **fields)
    return replace(report, reason=doubt or report.reason)


def _finding(
    example: dict[str, Any] | None = None, evaluates: bool = False, **fields: Any
) -> Finding:
    finding = Finding.of(counterexample=Counterexample(**example) if example else None, **fields)
    if evaluates and finding.id == "solver-values-wrong":
        return replace(finding, message=f"{_NOT_THE_POLICYS} {fields['detail']}".strip())
    return finding


def excuse_termination(report: Report) -> Report:
    """Ignoring `terminated` is only a note where the script's environment cannot show it."""
    if report.faults != ["solver-ignores-terminated"] or report.traceback:
        return report
    findings = [replace(finding, severity="note", reproduction=None) for finding in report.findings]
    checks = [
        Check(check.id, "not-exercised", _HARMLESS) if check.status == "fail" else check
        for check in report.checks
    ]
    return Report.from_checks(checks, findings, facts=report.facts)
