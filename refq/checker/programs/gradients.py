"""A program whose table holds logits, as REINFORCE's does."""

from typing import Any

import numpy as np

from refq.checker.history import Rollout
from refq.checker.judge.reinforce import judge_reinforce
from refq.checker.logs.verdict import undecided
from refq.checker.options import Options
from refq.checker.programs.matching import AT_ONCE, changes, episodes_of
from refq.checker.programs.playing import Play
from refq.checker.report import Report


def moves_logits(play: Play) -> bool:
    """A step along the gradient of a softmax moves a whole row, and keeps its sum."""
    if play.shape[0] == 2 or play.has_state_values:
        return False
    moves = np.diff([shown.tables[0] for shown in play.shown], axis=0)
    rows = moves[moves.any(axis=2)]
    is_balanced = abs(rows.sum(axis=1)) < abs(rows).sum(axis=1) / 100
    return bool(len(rows)) and bool(is_balanced.mean() > 0.5)


def judge_gradients(play: Play, options: Options) -> Report:
    inside = [c for c in changes(play, AT_ONCE) if c.due and not play.transitions[c.due[0]].last]
    if any((change.before != change.after).any() for change in inside):
        return undecided("Its logits move inside episodes, as an actor-critic's do.")
    rollouts = []
    for steps, *tables in episodes_of(play):
        rows: list[Any] = [dict(enumerate(map(play.row, table))) for table in tables]
        rounding = float(play.precision.rounding(np.ravel(tables)).max())
        rollouts.append(Rollout(steps, rows[0], rows[1], rounding=rounding))
    return judge_reinforce(rollouts, play.history([]).settings, options.algorithm)
