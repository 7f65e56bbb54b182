"""The judge's verdict on a program whose every update is of one step."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from refq.checker.catalogue import CATALOGUE
from refq.checker.history import History, Update
from refq.checker.judge import judge
from refq.checker.judge.methods import textbook_rule
from refq.checker.logs.evidence import weighed
from refq.checker.logs.fits import Fit
from refq.checker.logs.fitting import best_fit
from refq.checker.logs.histories import updates_of
from refq.checker.logs.schedules import Schedule
from refq.checker.logs.steps import Steps
from refq.checker.logs.verdict import undecided
from refq.checker.options import Options
from refq.checker.programs.matching import TIMINGS, Change, changes, pair_of, steps_of, timings_of
from refq.checker.programs.playing import Play
from refq.checker.report import Check, Finding, Report
from refq.learners.algorithms import VALUE_LEARNERS

_OF_UPDATES = ("update-rule", "termination", "truncation")


def judge_one_step(play: Play, options: Options) -> Report:
    """Judge it under each timing that accounts for every change, and take the one that fits."""
    timely = timings_of(play)
    if (timing := next(timely, None)) is None:
        return _judge_strays(play, options)
    timings = [timing, next(timely)] if timing.lag > 1 else [timing]
    reports = [(t, judge_steps(play, steps_of(play, t), options)) for t in timings]
    timing, report = min(reports, key=lambda each: _distance(each[1]))
    facts = [f"It learns from each step {timing.fact}."] * (timing.lag > 0)
    if timing.lag > 0:
        facts.append("Updates whose values were overwritten between two messages were not judged.")
    is_one_step = options.algorithm in (*VALUE_LEARNERS, "td")
    may_use_returns = timing.lag > 1 or (timing.lag and options.algorithm)
    if may_use_returns and "update-mismatch" in report.faults and not is_one_step:
        doubt = (
            "It fits no one-step rule, and no return that refq knows. If it is meant to be a "
            "one-step method, state --algorithm."
        )
        report = in_doubt(report, doubt)
    return replace(report, facts=facts + report.facts)


def _distance(report: Report) -> tuple[bool, bool]:
    """How far the updates are from having been accounted for."""
    return report.checks[0].status == "inconclusive", "update-mismatch" in report.faults


def judge_steps(play: Play, steps: Steps, options: Options) -> Report:
    """With the settings that it was given or, if no rule fits those, with its own."""
    others = [] if steps.other_row is None else [steps.other_row]
    is_hidden = np.isnan(np.column_stack([steps.old, steps.new, steps.next_row, *others]))
    steps = steps.select(~is_hidden.any(axis=1))

    def judged(fit: Fit, steps: Steps) -> Report:
        updates = updates_of(steps, [play.transitions[n] for n in steps.step], fit, options)
        return judge(play.history(updates), options.algorithm)

    alpha, epsilon = (Schedule((play.settings[name],)) for name in ("alpha", "epsilon"))
    given = Fit(
        "expected-sarsa", np.nan, gamma=play.settings["gamma"], alpha=alpha, epsilon=epsilon
    )
    first = judged(given, steps)
    if not any(_distance(first)) or (fit := best_fit(steps, [np.nan], options)) is None:
        return first
    report, doubt = weighed(partial(judged, fit), fit, steps, options)
    if doubt:
        return first if _distance(first)[0] else in_doubt(report, doubt)
    if "update-mismatch" in report.faults and first.faults and fit.unexplained(steps).mean() > 0.5:
        return first  # Settings that fit so little are no better than those that it was given.
    if fit.epsilon and not fit.epsilon.shape and not report.faults:
        return _held_to_epsilon(play, report, fit.epsilon.numbers[0])
    return report


def _held_to_epsilon(play: Play, report: Report, fitted: float) -> Report:
    """Expected SARSA must average over the policy that it was told of, or else over its own."""
    given, n = play.settings["epsilon"], play.shape[2]
    if np.isclose(fitted, [given, given * n / (n - 1)], rtol=0.01).any():
        return report
    detail = f"It was given epsilon = {given:g}, and its targets fit {fitted:.3g}."
    explores_so = any(c.id == "exploration-rate" and c.status == "pass" for c in report.checks)
    if explores_so or play.mode == "update":
        finding = Finding.of("expectation-weights-wrong", detail)
        return amended(report, [Check("update-rule", "fail")], [finding])
    return in_doubt(report, detail)


def amended(report: Report, checks: Sequence[Check], findings: Sequence[Finding] = ()) -> Report:
    """The report with these checks, and their findings, in place of its own."""
    new = {check.id: check for check in checks}
    kept = [finding for finding in report.findings if CATALOGUE[finding.id].check not in new]
    return Report.from_checks(
        [new.get(check.id, check) for check in report.checks],
        [*kept, *findings],
        algorithm=report.algorithm,
        facts=report.facts,
        textbook=report.textbook,
    )


def in_doubt(report: Report, doubt: str) -> Report:
    unjudged = [Check(id, "not-exercised", "The rule was not settled.") for id in _OF_UPDATES[1:]]
    report = amended(report, [Check("update-rule", "inconclusive", doubt), *unjudged])
    return replace(report, facts=[])


def named(report: Report, name: str, history: History, asked: str | None) -> Report:
    """A report on the one-step updates in a longer method, as one on that method."""
    findings, checks = report.findings, report.checks
    if asked not in (None, name):
        findings = [*findings, Finding.of("wrong-algorithm", f"They are {name}, not {asked}.")]
        checks = [Check("update-rule", "fail"), *checks[1:]]
    textbook = textbook_rule(asked or name, history)
    return Report.from_checks(
        checks, findings, algorithm=name, facts=report.facts, textbook=textbook
    )


def _likeliest_changes(play: Play) -> list[Change]:
    return min(
        (list(changes(play, t)) for t in TIMINGS[:2]),
        key=lambda cs: sum(bool(c.strays) for c in cs),
    )


def has_aliased_rows(play: Play) -> bool:
    moves = [(c, c.before != c.after) for c in _likeliest_changes(play) if c.strays]
    return bool(moves) and all(
        moved.any(axis=(0, 2)).all() and moved.any(axis=(0, 1)).sum() <= len(c.due)
        for c, moved in moves
    )


def _judge_strays(play: Play, options: Options) -> Report:
    """Some values change that no step was due to change."""
    found = _likeliest_changes(play)
    moves = [(change, change.before != change.after) for change in found if change.strays]
    if any(moved.sum() > len(change.due) for change, moved in moves) or all(
        change.strays <= _episode_so_far(play, change.due[0]) for change, _ in moves
    ):
        return undecided(
            "A step changes several values, or earlier ones, and not by any n-step return, trace "
            'or planning that refq knows. A planner must add "takes":["planning_steps"] to its '
            "offer, and each must use the step size that it is given."
        )
    updates, alpha, gamma = [], play.settings["alpha"], play.settings["gamma"]
    for change in (change for change in found if len(change.due) == 1):
        for table, state, action in np.argwhere(change.before != change.after).tolist():
            step = play.transitions[change.due[0]]
            old, new = (float(q[table, state, action]) for q in (change.before, change.after))
            reward = step.reward or 0.0
            step.update = Update(
                step, state, play.actions[action], old, new, reward, alpha, gamma, None, None, 0
            )
            updates.append(step.update)
    return judge(play.history(updates), options.algorithm)


def _episode_so_far(play: Play, n: int) -> set[tuple[int, int]]:
    start = next(m for m in range(n, -1, -1) if play.transitions[m].first)
    return set(map(pair_of, play.transitions[start:n]))
