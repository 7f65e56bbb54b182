"""A program's run as a `History`, and the judge's verdict on it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from refq.checker.catalogue import CATALOGUE
from refq.checker.history import History, Setting, Update
from refq.checker.judge import judge
from refq.checker.logs.evidence import weighed
from refq.checker.logs.fits import Fit
from refq.checker.logs.fitting import best_fit
from refq.checker.logs.histories import updates_of
from refq.checker.logs.schedules import Schedule
from refq.checker.logs.steps import Steps
from refq.checker.logs.verdict import undecided
from refq.checker.options import Options
from refq.checker.programs.matching import TIMINGS, changes, pair_of, steps_of
from refq.checker.programs.playing import Play
from refq.checker.report import Check, Finding, Report

_OF_UPDATES = ("update-rule", "termination", "truncation")


@np.errstate(all="ignore")
def judge_play(play: Play, options: Options) -> Report:
    """Judge it under each timing that accounts for every change, and take the one that fits."""
    if all((shown.tables == play.shown[0].tables).all() for shown in play.shown):
        return undecided("The table never changed. Send it as it stands with every message.")
    options = replace(options, alpha=play.settings["alpha"], gamma=play.settings["gamma"])
    timely = (t for t in TIMINGS if not any(change.strays for change in changes(play, t)))
    if (timing := next(timely, None)) is None:
        return _judge_strays(play, options)
    timings = [timing, next(timely)] if timing.lag > 1 else [timing]
    reports = [(t, _judge_steps(play, steps_of(play, t), options)) for t in timings]
    timing, report = min(reports, key=lambda each: _distance(each[1]))
    facts = [f"It learns from each step {timing.fact}."] * (timing.lag > 0)
    if timing.lag > 0:
        facts.append("Updates whose values were overwritten between two messages were not judged.")
    if timing.lag > 1 and "update-mismatch" in report.faults and not options.algorithm:
        doubt = "It fits no one-step rule, and may learn from whole returns. State --algorithm."
        report = _in_doubt(report, doubt)
    return replace(report, facts=facts + report.facts)


def history_of(play: Play, updates: list[Update]) -> History:
    settings = {name: Setting(value) for name, value in play.settings.items()}
    return History(play.transitions, updates, "probe", settings)


def _distance(report: Report) -> tuple[bool, bool]:
    """How far the updates are from having been accounted for."""
    return report.checks[0].status == "inconclusive", "update-mismatch" in report.faults


def _judge_steps(play: Play, steps: Steps, options: Options) -> Report:
    """With the settings that it was given or, if no rule fits those, with its own."""
    others = [] if steps.other_row is None else [steps.other_row]
    is_hidden = np.isnan(np.column_stack([steps.old, steps.new, steps.next_row, *others]))
    steps = steps.select(~is_hidden.any(axis=1))

    def judged(fit: Fit, steps: Steps) -> Report:
        updates = updates_of(steps, [play.transitions[n] for n in steps.step], fit, options)
        return judge(history_of(play, updates), options.algorithm)

    alpha, epsilon = (Schedule((play.settings[name],)) for name in ("alpha", "epsilon"))
    given = Fit(
        "expected-sarsa", np.nan, gamma=play.settings["gamma"], alpha=alpha, epsilon=epsilon
    )
    first = judged(given, steps)
    if not any(_distance(first)) or (fit := best_fit(steps, [np.nan], options)) is None:
        return first
    report, doubt = weighed(partial(judged, fit), fit, steps, options)
    if doubt:
        return first if _distance(first)[0] else _in_doubt(report, doubt)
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
    if explores_so or play.process.offer.mode == "update":
        finding = Finding.of("expectation-weights-wrong", detail)
        return amended(report, [Check("update-rule", "fail")], [finding])
    return _in_doubt(report, detail)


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


def _in_doubt(report: Report, doubt: str) -> Report:
    unjudged = [Check(id, "not-exercised", "The rule was not settled.") for id in _OF_UPDATES[1:]]
    report = amended(report, [Check("update-rule", "inconclusive", doubt), *unjudged])
    return replace(report, facts=[])


def _judge_strays(play: Play, options: Options) -> Report:
    """Some values change that no step was due to change."""
    found = min(
        (list(changes(play, t)) for t in TIMINGS[:2]),
        key=lambda cs: sum(bool(c.strays) for c in cs),
    )
    moves = [(change, change.before != change.after) for change in found if change.strays]
    if all(
        moved.any(axis=(0, 2)).all() and moved.any(axis=(0, 1)).sum() <= len(c.due)
        for c, moved in moves
    ):
        return Report.from_checks([Check("update-rule", "fail")], [Finding.of("aliased-rows")])
    if any(moved.sum() > len(change.due) for change, moved in moves) or all(
        change.strays <= _episode_so_far(play, change.due[0]) for change, _ in moves
    ):
        return undecided(
            "A step changes several values, or earlier ones, as traces, n-step methods, planning "
            "and policy gradients do. Through the protocol, refq judges one-step rules."
        )
    updates, alpha, gamma = [], play.settings["alpha"], play.settings["gamma"]
    for change in (change for change in found if len(change.due) == 1):
        for table, state, action in np.argwhere(change.before != change.after).tolist():
            step = play.transitions[change.due[0]]
            old, new = (float(q[table, state, action]) for q in (change.before, change.after))
            reward = step.reward or 0.0
            step.update = Update(step, state, action, old, new, reward, alpha, gamma, None, None, 0)
            updates.append(step.update)
    return judge(history_of(play, updates), options.algorithm)


def _episode_so_far(play: Play, n: int) -> set[tuple[int, int]]:
    start = next(m for m in range(n, -1, -1) if play.transitions[m].first)
    return set(map(pair_of, play.transitions[start:n]))
