"""A fit: a guess at a rule, with its settings, and the values that it predicts.

The guesses serve only to solve for the settings. That takes thousands of passes over the updates,
so they are on arrays, unlike the judge's. It is then told the settings, and finds the rule itself.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from refq.checker.judge.forms import REFERENCE, Form
from refq.checker.logs.schedules import Schedule
from refq.checker.logs.steps import UNSEEN, Flags, Floats, Steps
from refq.learners.algorithms import VALUE_LEARNERS


@dataclass(frozen=True)
class Ahead:
    """The rows that updates may read, with the initial value filled in."""

    steps: Steps
    row: Floats
    next_row: Floats
    #: The row whose values count: the other table's in Double Q, and else the next row.
    valued: Floats
    offered: Flags

    @cached_property
    def best(self) -> Floats:
        return _greatest(self.next_row, self.offered)

    @cached_property
    def shortfall(self) -> Floats:
        """What Expected SARSA adds to the best value, for each unit of epsilon."""
        return self.next_row.mean(axis=1, where=self.offered, keepdims=True) - self.best

    def at_best(self, values: Any) -> Floats:
        return _among(values + 0 * self.best, self.offered & (self.next_row == self.best))


def _greatest(values: Floats, among: Flags) -> Floats:
    return np.where(among, values, -np.inf).max(axis=1, keepdims=True)


def _at(values: Floats, action: Any) -> Floats:
    is_it = action[:, None] == np.arange(values.shape[1])
    return _among(values, is_it | (action == UNSEEN)[:, None])


def _among(values: Floats, allowed: Flags) -> Floats:
    """Each row's allowed values, with the first of them in place of the others."""
    first = np.take_along_axis(values, allowed.argmax(axis=1)[:, None], axis=1)
    return np.where(allowed, values, first)


def _best_tried(a: Ahead) -> Floats:
    tried = ~a.steps.untried
    return np.where(tried.any(axis=1, keepdims=True), _greatest(a.next_row, tried), a.best)


#: For each update, the next values that a rule allows. Ties may allow several.
NEXT_VALUES: dict[str, Callable[[Ahead], Floats]] = {
    "q-learning": lambda a: a.best,
    "sarsa": lambda a: _at(a.next_row, a.steps.next_action),
    "expected-sarsa": lambda a: a.best,
    "double-q": lambda a: a.at_best(a.valued),
    "argmax": lambda a: a.at_best(np.arange(a.row.shape[1])),
    "same action": lambda a: _at(a.valued, a.steps.action),
    "own table": lambda a: a.best,
    "other table": lambda a: _greatest(a.valued, a.offered),
    "from zero": lambda a: np.maximum(a.at_best(a.valued), 0),
    "tried only": _best_tried,
    "this state": lambda a: a.row.max(axis=1, keepdims=True),
    "this state's next action": lambda a: _at(a.row, a.steps.next_action),
    "least": lambda a: -_greatest(-a.next_row, a.offered),
}

#: The step size stands where the discount belongs.
ONE_FACTOR = Form(None, lambda q, r, v, alpha, _: REFERENCE.formula(q, r, v, alpha, alpha))


@dataclass(frozen=True)
class Fit:
    rule: str
    #: What a value is until it is shown. With NaN, updates that read such a value are left out.
    initial: float
    #: An action that a state never takes is unavailable there.
    masks: bool = False
    form: Form = REFERENCE
    gamma: float = 0.9
    #: None where the steps state it, or the rule has none.
    alpha: Schedule | None = None
    epsilon: Schedule | None = None

    @property
    def is_right(self) -> bool:
        return self.rule in VALUE_LEARNERS and self.form is REFERENCE

    @property
    def n_numbers(self) -> int:
        return 1 + sum(len(schedule.numbers) for schedule in (self.alpha, self.epsilon) if schedule)

    def filled(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), self.initial, values)

    def ahead(self, steps: Steps) -> Ahead:
        next_row = self.filled(steps.next_row)
        valued = next_row if steps.other_row is None else self.filled(steps.other_row)
        offered = ~(steps.never_tried & self.masks)
        return Ahead(steps, self.filled(steps.row), next_row, valued, offered)

    def alphas(self, steps: Steps) -> Any:
        return self.alpha.at(steps) if self.alpha else steps.alpha

    def epsilons(self, steps: Steps) -> Floats | None:
        if self.rule != "expected-sarsa":
            return None
        return self.epsilon.at(steps) if self.epsilon else steps.epsilon

    def next_values(self, steps: Steps, ahead: Ahead | None = None) -> Floats:
        ahead, epsilon = ahead or self.ahead(steps), self.epsilons(steps)
        values = NEXT_VALUES[self.rule](ahead)
        return values if epsilon is None else values + epsilon[:, None] * ahead.shortfall

    def errors(self, steps: Steps, next_values: Any) -> Floats:
        """Each stored value less the nearest that these next values give, in tolerances."""
        old, reward, alpha = self.filled(steps.old), steps.reward, self.alphas(steps)
        formula: Any = self.form.formula
        errors = steps.new - formula(old, reward, np.transpose(next_values), alpha, self.gamma)
        if errors.ndim > 1:
            errors = errors[np.abs(errors).argmin(axis=0), np.arange(len(steps))]
        return errors / steps.tolerance

    def residuals(self, steps: Steps) -> Floats:
        """The errors if episodes end rightly. NaN where a value that is needed was not shown."""
        values = self.next_values(steps)
        errors = self.errors(steps, np.where(steps.terminated[:, None], 0, values))
        return np.where(np.isnan(values).any(axis=1) & (np.abs(errors) > 1), np.nan, errors)

    def unexplained(self, steps: Steps) -> Flags:
        """The misses that no known fault at an episode's end or a first visit gives."""
        flipped = np.where(steps.terminated[:, None], self.next_values(steps), 0)
        is_flipped = np.abs(self.errors(steps, flipped)) <= 1
        is_ending_fault = ~steps.is_inner & (is_flipped | (steps.new == self.filled(steps.old)))
        is_reward = (steps.visit == 0) & (np.abs(steps.new - steps.reward) <= steps.tolerance)
        return (np.abs(self.residuals(steps)) > 1) & ~is_ending_fault & ~is_reward

    def facts(self) -> list[str]:
        schedules = {"The step size": self.alpha, "The epsilon in its targets": self.epsilon}
        facts = [f"{name} {s}." for name, s in schedules.items() if s and s.shape]
        if self.epsilon and not self.epsilon.shape:
            facts.append(f"The epsilon in its targets is {self.epsilon.numbers[0]:.4g}.")
        return facts
