"""Which reading of a log decides its verdict."""

from collections.abc import Iterator
from dataclasses import replace

from refq.checker.logs.fits import initial_constant
from refq.checker.logs.readings import (
    CAUTIOUS,
    SPARSE,
    UNAVAILABLE,
    UNKNOWN,
    ZERO,
    Log,
    Reading,
)
from refq.checker.report import Finding, Report

#: These show only in the rows that read an initial value, which a cautious reading skips.
_INITIAL_FAULTS = {"first-visit-stores-reward", "max-ignores-untried-actions"}
#: In a shorter log, a fault may fit by chance once initial values are assumed.
_ENOUGH_ROWS = 200


def decide(log: Log) -> tuple[Reading, Report]:
    """Pass if some reading explains the log. Fail only on what no initial values could excuse."""
    readings = []
    for reading in _readings(log):
        report = log.judged(reading)
        if reading == SPARSE:
            if report.faults and set(report.faults) <= _INITIAL_FAULTS:
                return reading, report
        elif report.verdict == "pass" and not report.findings:
            if _hides_sparse_maximum(log, report):
                return SPARSE, log.judged(SPARSE)
            return reading, report
        else:
            readings.append(reading)
    reading = _most_telling(log, readings)
    return reading, log.judged(reading)


def _hides_sparse_maximum(log: Log, report: Report) -> bool:
    """Expected SARSA is allowed any average of a row with ties, which untried actions make."""
    is_in_doubt = report.algorithm == "expected-sarsa" and len(log.rows) >= _ENOUGH_ROWS
    return is_in_doubt and log.judged(SPARSE).faults == ["max-ignores-untried-actions"]


def _readings(log: Log) -> Iterator[Reading]:
    """From the one that judges the most rows to the one that assumes the least."""
    yield ZERO
    has_untried = log.untried.any()
    if has_untried:
        yield Reading(0, UNAVAILABLE)
    if constant := initial_constant(log.trace(CAUTIOUS), log.options.algorithm):
        yield Reading(constant, constant)
        if has_untried:
            yield Reading(constant, UNAVAILABLE)
    if constant is not None and len(log.rows) >= _ENOUGH_ROWS:
        yield SPARSE
    if has_untried:
        yield Reading(UNKNOWN, UNAVAILABLE)
    yield CAUTIOUS


def _most_telling(log: Log, readings: list[Reading]) -> Reading:
    reports = {reading: log.judged(reading) for reading in readings}
    # A right rule reproduces every update, and what remains is a note or a doubt.
    for verdict in ("pass", "inconclusive"):
        for reading, report in reports.items():
            if report.verdict == verdict and report.facts:
                return reading
    is_wrong = reports[CAUTIOUS].verdict == "fail"
    named = [reading for reading in readings if is_named(reports[reading])]
    # A known fault that reproduces every update bears out the reading's initial values.
    if named and (is_wrong or len(log.rows) >= _ENOUGH_ROWS):
        return min(named, key=lambda reading: len(reports[reading].faults))
    for reading in readings if is_wrong else ():
        row = first_bad_row(log, reports[reading])
        is_earlier = 0 < row < first_bad_row(log, reports[CAUTIOUS])
        if is_earlier and log.select(slice(row)).judged(reading).verdict == "pass":
            return reading
    return CAUTIOUS


def is_named(report: Report) -> bool:
    """Do known faults account for all that is wrong?"""
    return bool(report.faults) and "update-mismatch" not in report.faults


def _row_of(log: Log, finding: Finding) -> int:
    if finding.location is None:
        return len(log.rows)
    return int(log.rows.line.searchsorted(int(finding.location.rpartition(":")[2])))


def first_bad_row(log: Log, report: Report) -> int:
    """The earliest row that a finding points at, or the number of rows if none does."""
    return min((_row_of(log, finding) for finding in report.findings), default=len(log.rows))


def in_row_order(log: Log, report: Report) -> Report:
    return replace(report, findings=sorted(report.findings, key=lambda f: _row_of(log, f)))
