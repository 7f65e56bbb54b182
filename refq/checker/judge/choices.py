"""Each action beside the values that it was chosen from."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

from refq.checker.history import Choice, Row, Transition
from refq.checker.judge.assessment import Assessment
from refq.checker.judge.next_values import best_actions


class Ranked(NamedTuple):
    """A step, with the actions that were certainly available to it ranked by value."""

    step: Transition
    choice: Choice
    #: Costs are negated, so that the best action has the highest value.
    row: Row
    #: The actions that are best in some row that a right learner may act on.
    best: frozenset[Hashable]

    @property
    def took_best(self) -> bool:
        return self.step.action in self.best

    @property
    def is_telling(self) -> bool:
        """Was there a worse action to take? First steps are left out, for exploring starts."""
        return len(self.best) < len(self.row) and not self.step.first


def ranked_steps(assessment: Assessment) -> list[Ranked]:
    history, sign = assessment.history, -1 if assessment.on_costs else 1
    ranked = []
    for step in history.transitions:
        if (choice := step.choice) is None or step.action not in choice.rows[0]:
            continue
        available = choice.compared
        if available is None:
            is_open = history.world == "probe" and not choice.explored
            available = frozenset(choice.rows[0] if is_open else history.actions_taken[step.state])
        rows = [
            {a: sign * value for a, value in row.items() if a in available or a == step.action}
            for row in choice.rows
        ]
        if all(rows) and all(value == value for value in rows[0].values()):
            best = frozenset(action for row in rows for action in best_actions(row))
            ranked.append(Ranked(step, choice, rows[0], best))
    return ranked


def best_of(row: Row | None) -> Hashable | None:
    """The one best action, if there is no tie."""
    best = best_actions(row) if row else []
    return best[0] if len(best) == 1 else None
