"""Reports as plain text, for a terminal or a failed assertion."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator

from refq.checker.findings import Counterexample, Finding, ReportFields
from refq.checker.output import naming, wording
from refq.checker.output.wording import printable_lines
from refq.display.text import printable

_WIDTH = 100


def render_text(report: ReportFields) -> str:
    """The verdict, then each finding as a teacher would explain it, then what was looked at."""
    sections = [
        _headline(report),
        *map(_finding, wording.causes(report)),
        _rule(report),
        _name(report),
        *map(_finding, wording.on_the_code(report)),
        _block("Traceback or last output:", report.traceback, 0),
        _checks(report),
        _facts(report),
    ]
    return "\n\n".join(filter(None, ("\n".join(section) for section in sections)))


def _headline(report: ReportFields) -> Iterator[str]:
    algorithm = f"({report.algorithm})" if report.algorithm else ""
    title = " ".join(filter(None, [report.verdict.upper(), printable(report.target), algorithm]))
    yield f"{title}: {wording.NOT_LEARNED}" if wording.falls_short(report) else title
    if outcome := wording.outcome_line(report):
        yield from _prose(outcome, 2)
    if report.reason:
        yield from _prose(report.reason, 2)


def _rule(report: ReportFields) -> Iterator[str]:
    if report.update:
        yield f"  Your rule:  {printable(report.update)}"
        if report.textbook:
            yield f"  Textbook:   {report.textbook}"
        if wording.is_wrong_elsewhere(report):
            yield f"  {wording.WRONG_ELSEWHERE}"


def _name(report: ReportFields) -> Iterator[str]:
    if misnamed := naming.mismatch(report):
        yield from _prose(f"Note: {misnamed}", 0, 2)


def _finding(finding: Finding) -> Iterator[str]:
    yield f"{wording.label(finding).capitalize()}: {finding.id}"
    yield from _prose(finding.message, 2)
    if finding.waived:
        yield from _prose(f"Waived because: {finding.waived}", 2)
        return
    if finding.counterexample:
        yield from ["", *_counterexample(finding.counterexample), ""]
    if lines := wording.source_lines(finding):
        yield "  Where:"
        rows = [[printable(line["place"]), printable(line["code"])] for line in lines]
        yield from (f"    {line}" for line in aligned(rows))
    elif finding.location:
        yield f"  Where: {printable(finding.location)}"
    if finding.fix:
        yield from _prose(f"Fix: {finding.fix}", 2)
    yield f"  More: {wording.explain_command(finding)}"
    if finding.reproduction:
        yield from ["", *_block("To reproduce it:", finding.reproduction, 2)]


def _counterexample(example: Counterexample) -> Iterator[str]:
    if rows := wording.transition_rows(example):
        yield f"  {wording.transitions_caption(example)}"
        yield from (f"    {line}" for line in aligned(rows))
        yield ""
    if example.arithmetic:
        yield from (f"    {line}" for line in printable_lines(example.arithmetic))
    expected, observed = wording.both_values(example)
    yield f"    expected {expected}, observed {observed}"


def _checks(report: ReportFields) -> Iterator[str]:
    for status, heading in wording.CHECK_HEADINGS.items():
        checks = [check for check in report.checks if check.status == status]
        if checks:
            yield f"{heading}:"
        for check in checks:
            yield from _prose(": ".join(filter(None, [check.id, wording.describe(check)])), 2, 2)


def _facts(report: ReportFields) -> Iterator[str]:
    if report.facts:
        yield "Found and assumed:"
    for fact in report.facts:
        yield from _prose(fact, 2, 2)


def _prose(text: str, indent: int, hang: int = 0) -> Iterator[str]:
    """Wrapped sentences. Lines that come indented are code, and stay whole."""
    for line in printable_lines(text):
        if not line or line.startswith(" "):
            yield (" " * indent + line).rstrip()
            continue
        yield from textwrap.wrap(
            line,
            _WIDTH,
            initial_indent=" " * indent,
            subsequent_indent=" " * (indent + hang),
            break_long_words=False,
            break_on_hyphens=False,
        )


def _block(heading: str, text: str | None, indent: int) -> Iterator[str]:
    if text:
        yield " " * indent + heading
        yield from ((" " * (indent + 2) + line).rstrip() for line in printable_lines(text))


def aligned(rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
