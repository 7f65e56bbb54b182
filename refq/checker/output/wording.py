"""The words and cells that every form of a report shares."""

import linecache
import os
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from refq.checker.catalogue import CATALOGUE, LEARNER_CHECKS
from refq.checker.findings import Check, Counterexample, Finding, ReportFields
from refq.checker.output import naming
from refq.display.text import printable

#: A counterexample shows this many transitions, from its end. The JSON holds them all.
MAX_SHOWN_TRANSITIONS = 24

#: The headings under which a report lists its checks.
CHECK_HEADINGS = {
    "fail": "Failed",
    "inconclusive": "Undecided",
    "pass": "Checked and right",
    "not-exercised": "Not exercised",
}

NOT_LEARNED = "the update is right, but the task was not learned"
WRONG_ELSEWHERE = "This formula is right for a step inside an episode. The fault lies elsewhere."


def causes(report: ReportFields) -> list[Finding]:
    """The notes on the outcome."""
    outcome_ids = {id for id, entry in CATALOGUE.items() if entry.check == "outcome"}
    return [f for f in report.findings if f.id in outcome_ids and not f.waived]


def on_the_code(report: ReportFields) -> list[Finding]:
    """The other findings: faults, then notes, then what is waived."""
    findings = [finding for finding in report.findings if finding not in causes(report)]
    return sorted(findings, key=lambda f: (bool(f.waived), f.severity != "fault"))


def is_wrong_elsewhere(report: ReportFields) -> bool:
    """Does it fail under a rule that reads like the textbook's?"""
    is_right = any(c.id == "update-rule" and c.status == "pass" for c in report.checks)
    return is_right and bool(report.faults)


def falls_short(report: ReportFields) -> bool:
    """Is it a pass that must not read as a plain one?"""
    return report.verdict == "pass" and bool(causes(report))


def outcome_line(report: ReportFields) -> str:
    """Where the code did not pass, an unknown outcome is not worth a line."""
    outcome = report.outcome
    if outcome is None or (outcome.status == "unknown" and report.verdict != "pass"):
        return ""
    # It may be optimal for rewards that are wrong.
    is_hollow = causes(report) and outcome.status in ("optimal", "near-optimal")
    return f"Outcome: {'' if is_hollow else f'{outcome.status}. '}{outcome.summary}"


def printable_lines(text: str) -> list[str]:
    """The lines of a block of text, each made printable."""
    lines = text.replace("\r\n", "\n").strip("\n").split("\n")
    return [printable(line.expandtabs(4)) for line in lines]


def label(finding: Finding) -> str:
    """`fault`, `note`, or either after `waived`."""
    return f"waived {finding.severity}" if finding.waived else finding.severity


def explain_command(finding: Finding) -> str:
    """The command that teaches a finding."""
    return f"refq explain {finding.id}"


def source_lines(finding: Finding) -> list[dict[str, str]]:
    """The lines that made the value, or else the one at the finding's place in a Python file."""
    if finding.lines or not (place := re.fullmatch(r"(.+\.py):(\d+)", finding.location or "")):
        return finding.lines
    # linecache would look for a relative path along sys.path too.
    path = os.path.abspath(place[1])
    linecache.checkcache(path)
    code = linecache.getline(path, int(place[2])).strip()
    return [{"place": place[0], "code": code}] if code else []


def describe(check: Check) -> str:
    """What a check has shown, and on what evidence."""
    shown = LEARNER_CHECKS.get(check.id, "") if check.status == "pass" else ""
    if shown and check.detail:
        return f"{shown} ({check.detail.removesuffix('.')})"
    return shown or check.detail


def gist(report: ReportFields) -> str:
    """Why the report has its verdict, in one line."""
    if report.faults:
        return ", ".join(report.faults)
    parts = [printable_lines(report.reason)[0]] if report.reason else []
    if misnamed := naming.mismatch(report):
        parts.append(f"note: {misnamed.name} is {report.algorithm}")
    return "; ".join(parts + [f"{label(finding)}: {finding.id}" for finding in report.findings])


def tally(reports: Sequence[ReportFields]) -> str:
    """Such as `3 checked: 2 pass, 1 fail`."""
    counts: Counter[str] = Counter(report.verdict for report in reports)
    order = ("pass", "fail", "inconclusive", "error")
    short = sum(map(falls_short, reports))
    notes = {"pass": f" ({short:,} without learning the task)" * bool(short)}
    return f"{len(reports):,} checked: " + ", ".join(
        f"{counts[verdict]:,} {verdict}{notes.get(verdict, '')}"
        for verdict in order
        if counts[verdict]
    )


def common_faults(reports: Sequence[ReportFields]) -> list[tuple[str, list[str]]]:
    """Each fault with the targets that have it, most frequent first."""
    targets: dict[str, list[str]] = {}
    for report in reports:
        for id in dict.fromkeys(report.faults):
            targets.setdefault(id, []).append(report.target)
    return sorted(targets.items(), key=lambda item: -len(item[1]))


def transition_rows(example: Counterexample) -> list[list[str]]:
    """A heading row, and a row for each transition shown."""
    shown = example.transitions[-MAX_SHOWN_TRANSITIONS:]
    keys = list(dict.fromkeys(key for transition in shown for key in transition))
    rows = [[_cell(transition.get(key)) for key in keys] for transition in shown]
    return [[printable(key).replace("_", " ") for key in keys], *rows] if rows else []


def transitions_caption(example: Counterexample) -> str:
    """What the transitions are: a solver's model, or a learner's experience."""
    count = len(example.transitions)
    if any("probability" in transition for transition in example.transitions):
        caption = "On this model"
    elif count == 1:
        caption = "On this transition"
    else:
        caption = f"On the last of these {count:,} transitions"
    is_cut = count > MAX_SHOWN_TRANSITIONS
    return caption + (f" (the last {MAX_SHOWN_TRANSITIONS} are shown):" if is_cut else ":")


def both_values(example: Counterexample) -> tuple[str, str]:
    """The expected and the observed value, with enough digits to tell them apart."""
    for digits in (6, 9, 12, 17):
        expected, observed = f"{example.expected:.{digits}g}", f"{example.observed:.{digits}g}"
        if expected != observed or example.expected == example.observed:
            break
    return expected, observed


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.6g}"
    return "-" if value is None else printable(value)
