"""Replay one update through the reference learner's own file."""

from __future__ import annotations

from refq.checker.history import Row, Update
from refq.learners.replaying import Transition, replay


def reference_values(algorithm: str, update: Update, row: Row | None) -> list[float]:
    """What the reference stores, from the same values and with the same settings.

    `row` is the next state's, or None where the step terminated. There is a value for each choice
    that the reference has: among actions that tie, or where the next action was not seen.
    """
    actions, values = list(row or {None: 0.0}), list((row or {None: 0.0}).values())
    table: object = [update.old, values[0]] if algorithm == "td" else [[update.old], values]
    if algorithm == "double-q":
        other = update.other_row or {}
        table = table, [[0.0], [other.get(action, 0.0) for action in actions]]
    taken = update.transition.next_action
    choices = [actions.index(taken)] if algorithm == "sarsa" and taken in actions else None
    stored = []
    for choice in choices or range(len(actions) if algorithm in ("sarsa", "double-q") else 1):
        step = Transition(0, 0, update.reward, 1, row is None, next_action=choice)
        settings = {"gamma": update.gamma, "alpha": update.alpha, "epsilon": update.epsilon or 0}
        new = replay(algorithm, table, [step], **settings)
        while not isinstance(new, (int, float)):
            new = new[0]
        stored.append(float(new))
    return stored
