"""Checking a log, from the file to the report."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from refq.checker.logs.doubts import doubt_about_log, line_of
from refq.checker.logs.episodes import idle_rows
from refq.checker.logs.evidence import TOO_FEW, UNSETTLED
from refq.checker.logs.fits import Fit
from refq.checker.logs.rows import LogRows, read_log
from refq.checker.logs.runs import LoggedRun
from refq.checker.logs.steps import Ints
from refq.checker.logs.verdict import Verdict, is_named, judge_run, undecided
from refq.checker.options import Options
from refq.checker.report import WORST_FIRST, Report
from refq.learners.algorithms import VALUE_LEARNERS

_OF_CHOICES = ("greedy-choice", "exploration-coverage", "exploration-rate")
_NO_CHOICES = "A log does not show how actions were chosen."


@np.errstate(all="ignore")
def check_log(path: Path, options: Options) -> Report:
    """Judge a file that has a row for each update. Its verdict is that of its worst run."""
    rows = read_log(path)
    if reason := _why_not_checkable(rows, options):
        return replace(undecided(reason), target=str(path))
    runs, reports = _runs(rows), []
    for index in runs:
        reports.append(_check_run(rows.select(index), options))
        if reports[-1].verdict == "fail":
            break
    report = min(reports, key=lambda report: WORST_FIRST.index(report.verdict))
    if len(runs) > 1:
        passed = sum(report.verdict == "pass" for report in reports)
        fact = (
            f"The log holds {len(runs):,} runs. Of the {len(reports):,} judged, {passed:,} passed. "
            f"This is the one that starts at line {rows.line[runs[reports.index(report)]][0]}."
        )
        report = replace(report, facts=[fact, *report.facts])
    return replace(report, target=str(path))


def _runs(rows: LogRows) -> list[slice] | list[Ints]:
    if rows.run is None:
        return [slice(None)]
    order = np.argsort(rows.run, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(rows.run[order])) + 1)
    return sorted(runs, key=lambda index: index[0])


def _why_not_checkable(rows: LogRows, options: Options) -> str | None:
    if options.algorithm not in (None, *VALUE_LEARNERS):
        return f"A log cannot show the updates of {options.algorithm}. Check the code itself."
    if options.algorithm == "double-q" and rows.n_tables == 1:
        return "A log of Double Q needs a column, table, that says which of the two was updated."
    return None


def _check_run(rows: LogRows, options: Options) -> Report:
    if (broken := np.isinf(rows.q)).any():
        end = int(broken.argmax())
        if end and (report := _check_run(rows.select(slice(end)), options)).faults:
            return report
        line = rows.line[end]
        return undecided(f"At line {line}, q is not a finite number. Check the rows before it.")
    run, facts = LoggedRun(rows), []
    verdict = judge_run(run, options)
    if verdict.report.verdict != "pass" and (retried := _without_evaluation(run, verdict, options)):
        run, verdict = retried
        facts.append("Episodes that change no value were taken for evaluation, and left out.")
    report = verdict.report
    if report.verdict != "pass" and (doubt := doubt_about_log(run, verdict, options)):
        report = undecided(doubt)
    elif report.reason in (TOO_FEW, UNSETTLED):
        report = undecided(f"{report.reason} {_remedy(run, verdict, options)}")
    facts += [_extent(run), *run.precision.facts(), *_assumed(verdict.fit), *report.facts]
    findings = sorted(report.findings, key=line_of)
    checks = [replace(c, detail=_NO_CHOICES) if c.id in _OF_CHOICES else c for c in report.checks]
    return replace(report, findings=findings, checks=checks, facts=facts)


def _without_evaluation(
    run: LoggedRun, verdict: Verdict, options: Options
) -> tuple[LoggedRun, Verdict] | None:
    """The run judged without its idle episodes, if that explains it."""
    idle = idle_rows(run.rows, run.episodes.episode)
    if is_named(verdict.report) or verdict.miss is None or not idle.any() or idle.all():
        return None
    retried = judge_run(training := LoggedRun(run.rows.select(~idle)), options)
    return (training, retried) if retried.miss is None or is_named(retried.report) else None


def _remedy(run: LoggedRun, verdict: Verdict, options: Options) -> str:
    """What would settle a log that the fitted settings leave open."""
    if verdict.report.reason == TOO_FEW or verdict.miss is None:
        return "Log more steps, with six digits or more."
    rows = run.rows
    asks = [f"Line {rows.line[verdict.miss]} is the first that the nearest rule misses."]
    if unstated := [f"--{n}" for n in ("algorithm", "gamma") if getattr(options, n) is None]:
        asks.append(f"State {' and '.join(unstated)}.")
    needed = {"alpha": None, "q_old": None, "epsilon": "expected-sarsa", "next_action": "sarsa"}
    lacking = [
        column if algorithm is None else f"{column} (for {algorithm})"
        for column, algorithm in needed.items()
        if getattr(rows, column) is None and len({algorithm, options.algorithm} - {None}) < 2
    ]
    asks.append(
        f"Add these columns: {', '.join(lacking)}." if lacking else "Check the code itself."
    )
    return " ".join(asks)


def _extent(run: LoggedRun) -> str:
    rows, episodes = run.rows, run.episodes.episode[-1] + 1
    return (
        f"Read {len(rows):,} rows, taking them to hold every update of the run: {episodes:,} "
        f"episodes, {len(rows.states):,} states and {len(rows.actions):,} actions."
    )


def _assumed(fit: Fit | None) -> Iterator[str]:
    if fit is None:
        return
    if math.isnan(fit.initial):
        yield "Rows that read a value which the log has not shown were not judged."
    else:
        yield f"A value that the log has not shown was taken to be {fit.initial + 0:g}."
    if fit.masks:
        yield "An action that a state never takes was read as unavailable there."
    yield from fit.facts()
