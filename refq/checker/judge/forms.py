"""How an update combines the old value, the reward and the next value."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from refq.checker.history import Update
from refq.learners.rules import td_target, td_update

#: Factors agree to this, which allows for a table of float32.
FACTOR_ROUNDING = 1e-6


class Form(NamedTuple):
    """A formula of the old value, reward, next value, step size and discount."""

    fault: str | None
    formula: Callable[[float, float, float, float, float], float]

    def new_value(self, update: Update, next_value: float) -> float:
        return self.formula(update.old, update.reward, next_value, update.alpha, update.gamma)

    def uses(self, update: Update, next_value: float) -> bool:
        """Did the update use this next value? No next value counts as one of 0."""
        if update.reading is None:
            return abs(self.new_value(update, next_value) - update.new) <= update.tolerance
        used = update.reading.next_value or 0.0
        return used == next_value or abs(used - next_value) <= FACTOR_ROUNDING * abs(used)

    def is_read_in(self, update: Update) -> bool:
        """Is this the formula that was read? That shows even while every value is 0."""
        reading = update.reading
        assert reading
        kept = self.formula(1.0, 0.0, 0.0, update.alpha, update.gamma)
        new = self.new_value(update, reading.next_value or 0.0)
        computed = update.new if reading.computed is None else reading.computed
        is_off = abs(kept - reading.kept) > FACTOR_ROUNDING * abs(update.alpha) + 1e-12
        return not is_off and not abs(new - computed) > update.tolerance


def _reference(old: float, reward: float, value: float, alpha: float, gamma: float) -> float:
    return td_update(old, td_target(reward, value, False, gamma), alpha)


REFERENCE = Form(None, _reference)
FORMS = (
    REFERENCE,
    Form("wrong-sign", lambda q, r, v, alpha, gamma: q - alpha * (r + gamma * v - q)),
    Form("old-value-not-subtracted", lambda q, r, v, alpha, gamma: q + alpha * (r + gamma * v)),
    Form("misplaced-bracket", lambda q, r, v, alpha, gamma: q + alpha * (r + gamma * (v - q))),
)
