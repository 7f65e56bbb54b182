"""A program that makes one planning update after each real one.

With only one, the table shows both: take the real update out, and one value has moved. The
transition that moves it so is handed to the judge.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from refq.checker.history import Transition, Update
from refq.checker.judge import judge
from refq.checker.logs.steps import FLOAT32_ERROR
from refq.checker.logs.verdict import is_named
from refq.checker.options import Options
from refq.checker.programs.judging import amended, in_doubt, judge_steps, named
from refq.checker.programs.matching import AT_ONCE, changes, pair_of, steps_of
from refq.checker.programs.playing import Play
from refq.checker.report import Report
from refq.learners.rules import td_target, td_update

_UNKNOWN = (
    "It updates other pairs than the one just taken, but not as Dyna-Q does from a step that it "
    "remembers. A bonus, an averaged model or a schedule would do that."
)


class Outcome(NamedTuple):
    reward: float
    next_state: Any
    terminated: bool = False
    truncated: bool = False


def plans_once(play: Play) -> bool:
    found = [change for change in changes(play, AT_ONCE) if change.due]
    both = sum((change.before != change.after).sum() == 2 for change in found if change.strays)
    is_single = all(len(change.strays) <= 1 for change in found)
    return play.shape[0] == 1 and not play.has_state_values and is_single and both > len(found) / 2


def judge_planning(play: Play, options: Options) -> Report:
    # On these steps, planning touched nothing that the real update reads or writes.
    apart = [
        change.due[0]
        for change in changes(play, AT_ONCE)
        if change.due and change.strays
        if min(change.strays)[0] != play.transitions[change.due[0]].next_state
    ]
    steps = steps_of(play, AT_ONCE)
    real = judge_steps(
        play, steps.select(np.isin(steps.step, apart)), replace(options, algorithm=None)
    )
    updates = [step.update for step in play.transitions if step.update]
    if real.algorithm == "q-learning" and is_named(real):
        return named(real, "dyna-q", play.history(updates), options.algorithm)
    if is_named(real):
        return real
    if not (real and real.algorithm == "q-learning") or (planned := _planned(play)) is None:
        return in_doubt(real, _UNKNOWN)
    history = replace(play.history(updates + planned), other_steps=())
    report = judge(history, options.algorithm)
    if "planning-from-unseen-transition" in report.faults:
        # Some made-up transitions look like a real one with the wrong ending, by chance.
        report = amended(report, [c for c in real.checks if c.id in ("termination", "truncation")])
    fact = f"{len(planned):,} of the updates replay earlier steps."
    return replace(report, facts=[fact, *report.facts])


def _planned(play: Play) -> list[Update] | None:
    """None if some change is that of no transition that refq can think of."""
    alpha, gamma, precision = play.settings["alpha"], play.settings["gamma"], play.precision
    seen: dict[Any, dict[Outcome, None]] = defaultdict(dict)
    planned = []
    for change in (change for change in changes(play, AT_ONCE) if change.due):
        step: Any = play.transitions[change.due[0]]
        table, after = change.before[0].copy(), change.after[0]
        now = Outcome(step.reward, step.next_state, step.terminated, step.truncated)
        seen[pair_of(step)][now] = None
        size = np.abs([table, after]).max()
        tolerance = 3 * precision.rounding(np.array([size]))[0]
        tolerance += 3 * FLOAT32_ERROR * (size + abs(now.reward))

        def updated(pair: Any, used: Outcome, table: Any = table) -> Any:
            target = td_target(used.reward, table[used.next_state].max(), used.terminated, gamma)
            return td_update(table[pair], target, alpha)

        table[pair_of(step)] = updated(pair_of(step), now)
        moved = [tuple(pair) for pair in np.argwhere(abs(after - table) > tolerance).tolist()]
        if len(moved) > 1:
            return None
        for pair in moved:
            outcomes = _outcomes(list(seen[pair])[::-1], now, pair[0], len(table))
            fits = (
                o for o, used in outcomes if abs(updated(pair, used) - after[pair]) <= tolerance
            )
            if (outcome := next(fits, None)) is None:
                return None
            replay = Transition(pair[0], pair[1], *outcome)
            rows = play.row(table[pair[0]]), play.row(table[outcome.next_state])
            numbers = float(table[pair]), float(after[pair]), outcome.reward, alpha, gamma
            planned.append(Update(replay, pair[0], pair[1], *numbers, *rows, tolerance))
    return planned


def _outcomes(
    seen: Sequence[Outcome], now: Outcome, state: int, n_states: int
) -> Iterator[tuple[Outcome, Outcome]]:
    """What a pair may have been replayed as, and how that was learned. The right ones are first."""
    yield from ((each, each) for each in seen)
    for each in seen:
        if each.terminated or each.truncated:
            yield each, each._replace(terminated=not each.terminated)
    states = [state, *range(n_states)]
    made_up = [
        *(each._replace(reward=now.reward) for each in seen),
        now,
        *(Outcome(each.reward, now.next_state) for each in seen),
        *(Outcome(r, s) for r in (0.0, *(each.reward for each in seen)) for s in states),
        *(Outcome(each.reward, now.next_state, True) for each in seen),
    ]
    yield from ((each, each) for each in made_up)
