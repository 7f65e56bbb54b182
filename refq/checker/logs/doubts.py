"""Reasons to think that the fault is the log's, and not the learner's."""

from dataclasses import replace

import numpy as np

from refq.checker.logs.episodes import sign_of_missing_rows
from refq.checker.logs.fitting import fit_with_start
from refq.checker.logs.precision import Precision, are_whole
from refq.checker.logs.rows import LogRows
from refq.checker.logs.runs import LoggedRun
from refq.checker.logs.steps import UNSEEN
from refq.checker.logs.verdict import CHUNK_ROWS, Verdict, is_named
from refq.checker.options import Options
from refq.checker.report import Finding

#: An action that is taken less often than this suggests that another may not have been taken.
_RARE = 5
#: Fewer pairs than this may share their first value by chance.
_FEW_PAIRS = 6
#: A restart needs so many rows before it, and so many past a miss that fit a fresh table.
_NEW_RUN_ROWS = 60


def doubt_about_log(run: LoggedRun, verdict: Verdict, options: Options) -> str | None:
    """What about the log itself could have kept a right learner from passing."""
    rows, report = run.rows, verdict.report
    if not is_named(report) and (slip := _slip_in_writing(run, verdict, options)):
        return slip
    if not is_named(report) and (sign := sign_of_missing_rows(rows)):
        return f"{sign} Rows seem to be missing. Log every step of one run."
    if are_whole(rows.q):
        if rows.q.any() and not (rows.shows_decimals and (options.alpha or 1) < 1):
            return (
                "Every q is a whole number: the table holds integers, or the log drops the "
                "decimals. Print decimals, and give the step size with --alpha."
            )
    elif run.precision.digits <= 2:
        return "The values have too few digits to tell a wrong update from rounding. Print six."
    if report.verdict != "fail":
        is_sarsa = report.algorithm == "sarsa" and rows.next_action is None
        if is_sarsa and np.mean(run.episodes.next_action[~rows.terminated] == UNSEEN) > 0.5:
            return "The rows do not show which action came next. Add a column next_action."
        return None
    if verdict.miss == len(rows) - 1:
        return f"Only the last row, line {rows.line[-1]}, is off. If it was cut short, remove it."
    if rows.has_single_flag and "bootstraps-past-terminal" in report.faults:
        return (
            "A row that is done still bootstraps, which is right only at a time limit. "
            "Log terminated and truncated apart."
        )
    if np.bincount(rows.action).min() < _RARE and "max-starts-at-zero" in report.faults:
        return "The log may not show every action, and an untried one is worth 0. Log more steps."
    if verdict.fit and verdict.miss is not None and not are_whole(rows.reward):
        steps = run.steps(np.arange(verdict.miss, min(verdict.miss + CHUNK_ROWS, len(rows))))
        loose = steps.tolerance + Precision.of(rows.reward).rounding(steps.reward)
        is_off = np.abs(verdict.fit.residuals(replace(steps, tolerance=loose))) > 1
        if not is_named(report) and not is_off.any():
            return "The updates are off by no more than the rewards' rounding. Log those in full."
    return None


def _slip_in_writing(run: LoggedRun, verdict: Verdict, options: Options) -> str | None:
    rows = run.rows
    changes = rows.changes()
    first = np.isnan(changes)
    if not np.ptp(rows.q) and rows.reward.any() and len(rows) >= _FEW_PAIRS:
        return f"Every q is {rows.q[0]:g}, though there are rewards: no row shows any learning."
    if first.sum() >= _FEW_PAIRS and np.ptp(rows.q[first]) == 0 < np.ptp(rows.reward[first]):
        return (
            f"Every pair's first q is {rows.q[0]:g}, whatever the reward, so q seems to be the "
            "value before the update. Log the value after it."
        )
    if verdict.miss is not None and (row := _restart_row(run, verdict, options)):
        return (
            f"The table seems to start afresh at line {rows.line[row]}, as when a run is appended "
            "to an older log. Log one run, or number the runs in a column headed run."
        )
    if rows.q_old is not None:
        gaps = np.abs(rows.q - changes - rows.q_old) > 2 * run.precision.rounding(rows.q_old)
        if gaps.any():
            return (
                f"At line {rows.line[gaps.argmax()]}, q_old is not the pair's last q, so some "
                "update has no row. Log every update of one run."
            )
    return None


def _restart_row(run: LoggedRun, verdict: Verdict, options: Options) -> int | None:
    """Where a right run is followed by another on a fresh table, as in a file opened to append."""
    rows, episode = run.rows, run.episodes.episode
    lines = [line_of(finding) for finding in verdict.report.findings]
    miss = max([verdict.miss or 0, *rows.line.searchsorted(lines).tolist()])

    # A new run is noticed only when it reads a value of the old one, which may take an episode.
    for start in episode.searchsorted(episode[miss] - np.arange(2)).tolist():
        fresh = rows.select(slice(start, miss + _NEW_RUN_ROWS))
        if start >= _NEW_RUN_ROWS and _starts_afresh(fresh, options):
            return int(start)
    return None


def _starts_afresh(rows: LogRows, options: Options) -> bool:
    steps = LoggedRun(rows).steps(np.arange(len(rows)))
    fit = fit_with_start(steps, options, right_only=True)
    return bool(fit and (np.abs(fit.residuals(steps)) <= 1).all())


def line_of(finding: Finding) -> int:
    return int((finding.location or "0").rpartition(":")[2])
