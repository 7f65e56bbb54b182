"""A program with eligibility traces.

On a pair's first visit in an episode its trace is 1, so those updates are judged as one-step ones.
That settles the error of each step, and each change over that error is a trace for the judge.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from refq.checker.history import History, Pair, Spread, Transition, Update
from refq.checker.judge.assessment import Assessment
from refq.checker.judge.methods import name_of
from refq.checker.judge.next_values import Q_LEARNING, SARSA, TD, NextValue
from refq.checker.judge.traces import check_traces
from refq.checker.logs.steps import FLOAT32_ERROR
from refq.checker.logs.verdict import is_named
from refq.checker.options import Options
from refq.checker.programs.judging import amended, in_doubt, judge_steps, named
from refq.checker.programs.matching import AT_ONCE, Change, changes, pair_of, steps_of
from refq.checker.programs.playing import Play
from refq.checker.report import Report
from refq.learners.rules import td_target

#: A change shows the traces if it is this many times the rounding in it.
_ABOVE_ROUNDING = 4000
_UNKNOWN = "One error moves several values, but not as the eligibility traces that refq knows do."
_NO_LAMBDA = (
    'It has traces. Add "takes":["lambda"] to its offer, so that refq can judge their decay.'
)


def has_traces(play: Play) -> bool:
    """Does the last step's pair often move by one share of what the pair just taken does?"""
    ratios = Counter[float]()
    for step, change in _moves(play):
        moved = (change.after - change.before)[0]
        if step.previous and pair_of(step.previous) != pair_of(step) and moved[pair_of(step)]:
            ratios[round(moved[pair_of(step.previous)] / moved[pair_of(step)], 2)] += 1
    del ratios[0]
    return play.shape[0] == 1 and max(ratios.values(), default=0) > len(play.transitions) / 20


def judge_traces(play: Play, options: Options) -> Report:
    steps, fresh = steps_of(play, AT_ONCE), _first_visits(play.transitions)
    steps = steps.select(np.array([play.transitions[n] in fresh for n in steps.step]))
    one_step = judge_steps(play, steps, replace(options, algorithm=None))
    rules = (TD,) if play.has_state_values else (SARSA, Q_LEARNING)
    rule = max(rules, key=lambda rule: _steadiness(_history(play, rule), fresh))
    history = _history(play, rule)
    assessment = Assessment(history, None, next_value=rule)
    check_traces(assessment)
    traces = assessment.report()
    # With a wrong error, the shares show which cells have traces and no more.
    is_settled = not is_named(one_step) and _steadiness(history, fresh) > 0.9
    if "trace-not-reset" in traces.faults or (traces.faults and is_settled):
        unjudged = one_step if one_step else in_doubt(one_step, _UNKNOWN)
        report = amended(unjudged, list(assessment.checks.values()), traces.findings)
    elif is_named(one_step):
        report = one_step
    elif not one_step or traces.faults or not _decays_evenly(history.updates):
        return in_doubt(one_step, _UNKNOWN)
    elif "lambda" not in play.settings:
        report = in_doubt(one_step, _NO_LAMBDA)
    else:
        report = amended(one_step, list(assessment.checks.values()))
        report = replace(report, facts=[*report.facts, *traces.facts[:-1]])
    base = one_step.algorithm or rule.algorithm or ""
    return named(report, name_of(base, history, None), history, options.algorithm)


def _moves(play: Play) -> list[tuple[Transition, Change]]:
    return [(play.transitions[c.due[0]], c) for c in changes(play, AT_ONCE) if c.due]


def _first_visits(transitions: Sequence[Transition]) -> set[Transition]:
    episodes = np.cumsum([step.first for step in transitions]).tolist()
    latest_first = list(zip(episodes, transitions, strict=True))[::-1]
    return set({(episode, pair_of(step)): step for episode, step in latest_first}.values())


def _history(play: Play, rule: NextValue) -> History:
    """Each step as an update by this rule, with the share of its error that each cell got."""
    alpha, gamma, precision = play.settings["alpha"], play.settings["gamma"], play.precision
    size = np.abs([shown.tables for shown in play.shown]).max(axis=(1, 2, 3))
    noise = precision.rounding(size) + FLOAT32_ERROR / 10 * size
    noise_at = dict(zip((shown.time for shown in play.shown), noise.tolist(), strict=True))
    updates = []
    for step, (before, after, due, _) in _moves(play):
        old, new = (float(tables[0][pair_of(step)]) for tables in (before, after))
        row, next_row = (play.row(before[0][state]) for state in (step.state, step.next_state))
        reward = step.reward or 0.0
        update = Update(step, step.state, step.action, old, new, reward, alpha, gamma, row, None, 0)
        step.update, update.next_row = update, next_row
        updates.append(update)
        values = {0.0} if step.terminated else set(rule.values(update, next_row))
        error = td_target(reward, values.pop(), False, gamma) - old
        if not values and abs(alpha * error) > _ABOVE_ROUNDING * noise_at[due[0] + 1]:
            moved: dict[Pair, tuple[float, float]] = {
                (s, play.actions[a]): (float(before[0, s, a]), float(after[0, s, a]))
                for s, a in np.argwhere(before[0] != after[0]).tolist()
            }
            update.spread = Spread(moved, {p: (b - a) / error for p, (a, b) in moved.items()})
    return replace(play.history(updates), has_traces=True)


def _share(update: Update | None, step: Transition) -> float:
    spread = update and update.spread
    return spread.shares.get(step.pair, 0.0) if spread else 0.0


def _steadiness(history: History, fresh: set[Transition]) -> float:
    """The part of the first visits that take one share of their error. By a right rule, all."""
    own = [_share(u, u.transition) for u in history.updates if u.spread and u.transition in fresh]
    return float(np.isclose(own, np.median(own), rtol=0.01).mean()) if own else 0.0


def _decays_evenly(updates: Sequence[Update]) -> bool:
    """A wrong error on a later visit would scale all of that step's shares."""
    ratios = [
        _share(update, before) / earlier
        for update in updates
        if (before := update.transition.previous) and pair_of(before) != pair_of(update.transition)
        if _share(update, before) and (earlier := _share(before.update, before))
    ]
    return not ratios or bool(np.allclose(ratios, np.median(ratios), rtol=0.01))
