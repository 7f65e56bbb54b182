"""One run's verdict: fit its settings, have the judge replay every row, and weigh the result."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from refq.checker.judge import judge
from refq.checker.logs.evidence import TOO_FEW, weighed
from refq.checker.logs.fits import Fit
from refq.checker.logs.fitting import fit_with_start
from refq.checker.logs.histories import history_of
from refq.checker.logs.runs import LoggedRun
from refq.checker.logs.steps import Ints, Steps, spread
from refq.checker.options import Options
from refq.checker.report import Check, Report

#: The most rows, and rows times actions, that are fitted or judged at once.
CHUNK_ROWS, _CHUNK_CELLS = 10_000, 500_000
#: So many updates that changed a value are judged with each chunk, to hold all to one rule.
_ANCHORS = 200

_UNKNOWN_START = (
    "The rows whose values the log shows follow the rule. The others do not, from any one initial "
    "value, so a fault at first visits cannot be ruled out."
)


class Verdict(NamedTuple):
    report: Report
    fit: Fit | None = None
    #: The first row that the fit misses.
    miss: int | None = None


def undecided(reason: str) -> Report:
    return Report.from_checks([Check("update-rule", "inconclusive", reason)], [])


def is_named(report: Report) -> bool:
    """Do known faults account for all that is wrong?"""
    return bool(report.faults) and "update-mismatch" not in report.faults


def _chunks(run: LoggedRun) -> Iterator[Ints]:
    rows = run.rows
    size = max(min(CHUNK_ROWS, _CHUNK_CELLS // len(rows.actions)), 1)
    return (np.arange(start, min(start + size, len(rows))) for start in range(0, len(rows), size))


def _first_miss(run: LoggedRun, fit: Fit) -> int | None:
    for chunk in _chunks(run):
        if (misses := np.abs(fit.residuals(run.steps(chunk))) > 1).any():
            return int(chunk[misses.argmax()])
    return None


def judge_run(run: LoggedRun, options: Options) -> Verdict:
    """Fit a sample of the rows, and again with those around the first that the fit misses."""
    size = len(next(_chunks(run)))
    index = spread(np.arange(len(run.rows)), 2 * size)
    fit = fit_with_start(steps := run.steps(index), options)
    miss = _first_miss(run, fit) if fit else None
    if miss is not None and len(index) < len(run.rows):
        around = np.arange(max(miss - size // 2, 0), min(miss + size // 2, len(run.rows)))
        fit = fit_with_start(steps := run.steps(np.union1d(index, around)), options)
        miss = _first_miss(run, fit) if fit else None
    if fit is None:
        return Verdict(undecided(TOO_FEW))
    if not len(known := steps.select(~np.isnan(fit.residuals(steps)))):
        return Verdict(undecided(TOO_FEW))
    report, doubt = weighed(partial(_judged, run, fit, options), fit, known, options)
    if doubt:
        report = undecided(doubt)
    elif report.verdict == "pass" and len(known) < len(steps):
        report = undecided(f"{_UNKNOWN_START} {_how_to_show_the_start(run)}")
    elif report.verdict == "pass" and len(steps) < len(run.rows):
        report = _judge_every_chunk(run, known, fit, report, options)
    return Verdict(report, fit, miss)


def _how_to_show_the_start(run: LoggedRun) -> str:
    if run.rows.q_old is None:
        return "Add a column q_old, with the pair's value before the update."
    return "Some pairs are read and never updated. Log more steps, or start at one constant."


def _judged(run: LoggedRun, fit: Fit, options: Options, steps: Steps) -> Report:
    history = history_of(steps, fit, options)
    for update, line in zip(history.updates, run.rows.line[steps.step].tolist(), strict=True):
        update.place = f"{run.rows.source}:{line}"
    return judge(history, options.algorithm)


def _judge_every_chunk(
    run: LoggedRun, sample: Steps, fit: Fit, report: Report, options: Options
) -> Report:
    """A sample of the rows has passed. So must all of them, under the same rule."""
    anchors = spread(
        sample.step[sample.is_inner & (sample.new != fit.filled(sample.old))], _ANCHORS
    )
    held = replace(options, algorithm=report.algorithm)
    judged = partial(_judged, run, fit, held)
    checks = {check.id: check for check in report.checks}
    for chunk in _chunks(run):
        steps = run.steps(np.union1d(anchors, chunk))
        if np.isnan(fit.residuals(steps)).any():
            return undecided(f"{_UNKNOWN_START} {_how_to_show_the_start(run)}")
        if (part := judged(steps)).verdict != "pass":
            part, doubt = weighed(judged, fit, steps, held)
            return undecided(doubt) if doubt else part
        checks |= {check.id: check for check in part.checks if check.status == "pass"}
    # The judge's counts are those of one chunk.
    passed = [replace(c, detail="") if c.status == "pass" else c for c in checks.values()]
    return replace(report, checks=passed)
