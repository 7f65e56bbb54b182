"""Which reading of a log decides its verdict."""

import math
from collections.abc import Iterator
from dataclasses import replace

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

#: In a shorter log, a fault may fit by chance once initial values are assumed.
_ENOUGH_ROWS = 200


def decide(log: Log) -> tuple[Reading, Report]:
    """Pass if some reading explains the log. Fail only on what no initial values could excuse."""
    readings = []
    for reading in _readings(log):
        report = log.judged(reading)
        # A cautious reading would pass this fault, since it skips first visits.
        if report.faults == ["first-visit-stores-reward"]:
            return reading, report
        if report.verdict == "pass" and not report.findings:
            # Expected SARSA may take any average of a row with ties, which untried actions make.
            is_lenient = math.isnan(reading.tried) or report.algorithm == "expected-sarsa"
            if is_lenient and _ignores_untried_actions(log):
                return SPARSE, log.judged(SPARSE)
            return reading, report
        readings.append(reading)
    reading = _most_telling(log, readings)
    return reading, log.judged(reading)


def _ignores_untried_actions(log: Log) -> bool:
    """Does the table start at 0, while the best next value leaves those zeros out?"""
    if len(log.rows) < _ENOUGH_ROWS or log.initial_constant != 0:
        return False
    report = log.judged(SPARSE)
    return report.faults == ["max-ignores-untried-actions"] and report.algorithm != "sarsa"


def _readings(log: Log) -> Iterator[Reading]:
    """From the one that judges the most rows to the one that assumes the least."""
    yield ZERO
    has_untried = log.untried.any()
    if has_untried:
        yield Reading(0, UNAVAILABLE)
    if constant := log.initial_constant:
        yield Reading(constant, constant)
        if has_untried:
            yield Reading(constant, UNAVAILABLE)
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
        return min(named, key=lambda reading: len(reports[reading].findings))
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
