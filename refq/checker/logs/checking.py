"""Checking a log, and saying so when the fault may be the log's and not the learner's."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from refq.checker.logs.episodes import sign_of_missing_rows
from refq.checker.logs.precision import are_whole
from refq.checker.logs.readings import Log, Reading, reward_rounding, value_rounding
from refq.checker.logs.rows import Rows, read_log
from refq.checker.logs.verdict import decide, first_bad_row, in_row_order
from refq.checker.options import Options
from refq.checker.report import Check, Report

#: A long log's first rows are judged alone first, which is quick and finds nearly every fault.
_OPENING_ROWS = 20_000
#: An action that is taken less often than this suggests that another may not have been taken.
_RARE = 5


def check_log(path: Path, options: Options) -> Report:
    """Judge a file that has a row for each update."""
    rows, facts = _first_run(read_log(path))
    if reason := _why_not_checkable(rows, options):
        return Report("inconclusive", str(path), options.algorithm, reason=reason)
    log = Log(rows, options, value_rounding(rows) + reward_rounding(rows))
    log, reading, report = _judge(log)
    if report.verdict == "fail" and (doubt := _doubt_about_log(log, report)):
        checks = [Check("update-rule", "inconclusive", doubt)]
        report = Report("inconclusive", algorithm=options.algorithm, checks=checks, reason=doubt)
    facts += [_extent(log, rows), reading.fact]
    return replace(in_row_order(log, report), target=str(path), facts=facts + report.facts)


def _judge(log: Log) -> tuple[Log, Reading, Report]:
    """The part of the log that was judged, under which reading, and the result."""
    if len(log.rows) > 2 * _OPENING_ROWS:
        opening = log.head(_OPENING_ROWS)
        reading, report = decide(opening)
        if report.verdict == "fail":
            return opening, reading, report
        if report.verdict == "pass" and log.judged(reading).verdict == "pass":
            return log, reading, log.judged(reading)
    return log, *decide(log)


def _first_run(rows: Rows) -> tuple[Rows, list[str]]:
    if rows.run is None or (rows.run == rows.run[0]).all():
        return rows, []
    return rows.select(rows.run == rows.run[0]), ["The log holds several runs. The first was read."]


def _why_not_checkable(rows: Rows, options: Options) -> str | None:
    if options.algorithm == "reinforce":
        return "A log cannot show REINFORCE's updates. Check the code itself."
    if options.algorithm == "double-q" and rows.n_tables == 1:
        return "A log of Double Q needs a column, table, that says which of the two was updated."
    return None


def _doubt_about_log(log: Log, report: Report) -> str | None:
    """What about the log itself could have made a right learner fail."""
    rows = log.rows
    if sign := sign_of_missing_rows(rows):
        return (
            f"{sign} The updates do not add up, so rows may be missing. Log every step of one run."
        )
    if are_whole(rows.q) and not rows.shows_decimals:
        return "Every q is a whole number: the table holds integers, or the log drops the decimals."
    if rows.has_single_flag and "bootstraps-past-terminal" in report.faults:
        return (
            f"Line {rows.line[min(first_bad_row(log, report), len(rows) - 1)]} is done and still "
            "bootstraps, which is right only at a time limit. Log terminated and truncated apart."
        )
    if np.bincount(rows.action).min() < _RARE and "max-starts-at-zero" in report.faults:
        return "The log may not show every action, and an untried one is worth 0. Log more steps."
    return None


def _extent(log: Log, whole: Rows) -> str:
    rows, episodes = log.rows, log.episodes.episode[-1] + 1
    read = f"{len(rows):,}" if rows is whole else f"the first {len(rows):,} of {len(whole):,}"
    return (
        f"Read {read} rows as every update of one table: {episodes:,} episodes, "
        f"{len(rows.states):,} states and {len(rows.actions):,} actions."
    )
