"""Which reading of a log decides its verdict."""

from collections.abc import Iterator
from dataclasses import replace

from refq.checker.logs.readings import CAUTIOUS, UNAVAILABLE, UNKNOWN, ZERO, Log, Reading
from refq.checker.report import Finding, Report

#: These show only in the rows that read an initial value, which a cautious reading skips.
_INITIAL_FAULTS = {"first-visit-stores-reward"}


def decide(log: Log) -> tuple[Reading, Report]:
    """Pass if some reading explains the log. Fail only on what no initial values could excuse."""
    readings = []
    for reading in _readings(log):
        report = log.judged(reading)
        if report.verdict == "pass" or set(report.faults) == _INITIAL_FAULTS:
            return reading, report
        readings.append(reading)
    reading = _most_telling(log, readings)
    return reading, log.judged(reading)


def _readings(log: Log) -> Iterator[Reading]:
    """From the one that judges the most rows to the one that assumes the least."""
    yield ZERO
    has_untried = log.untried.any()
    if has_untried:
        yield Reading(0, UNAVAILABLE)
    if constant := log.initial_constant():
        yield Reading(constant, constant)
        if has_untried:
            yield Reading(constant, UNAVAILABLE)
    if has_untried:
        yield Reading(UNKNOWN, UNAVAILABLE)
    yield CAUTIOUS


def _most_telling(log: Log, readings: list[Reading]) -> Reading:
    reports = {reading: log.judged(reading) for reading in readings}
    for reading, report in reports.items():
        # A rule reproduces every update, and only its settings or the log's length leave a doubt.
        if report.verdict == "inconclusive" and report.facts:
            return reading
    # A known fault that reproduces every update bears out the reading's initial values.
    named = [
        r for r in readings if reports[r].faults and "update-mismatch" not in reports[r].faults
    ]
    if named:
        return min(named, key=lambda reading: len(reports[reading].faults))
    if reports[CAUTIOUS].verdict == "fail":
        latest = first_bad_row(log, reports[CAUTIOUS])
        for reading in readings[:-1]:
            row = first_bad_row(log, reports[reading])
            if row < latest and log.head(row).judged(reading).verdict == "pass":
                return reading
    return CAUTIOUS


def row_of(log: Log, finding: Finding) -> int:
    """The row that a finding points at, or the number of rows if it points at none."""
    if finding.location is None:
        return len(log.rows)
    return int(log.rows.line.searchsorted(int(finding.location.rpartition(":")[2])))


def first_bad_row(log: Log, report: Report) -> int:
    return min((row_of(log, finding) for finding in report.findings), default=len(log.rows))


def in_row_order(log: Log, report: Report) -> Report:
    return replace(report, findings=sorted(report.findings, key=lambda f: row_of(log, f)))
