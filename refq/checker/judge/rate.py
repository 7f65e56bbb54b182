"""Does a learner explore as often as the epsilon it was given?

Decay, softmax and noise can imitate a wrong rate. So a rate is called wrong only after further
runs in which refq set epsilon low and high, and only where none of those explains them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from refq.checker.judge.choices import Choices
from refq.checker.judge.confidence import at_least, at_most
from refq.checker.judge.exploration import share
from refq.checker.judge.history import History
from refq.checker.report import Check, Finding
from refq.checker.trace import Flags, Trace

LOW_EPSILON, HIGH_EPSILON = 0.05, 0.9

_CHECK = "exploration-rate"
#: Rates within this of the given one are not told apart from it.
_MARGIN = 0.1
_OPENING = 500


class RateRuns(NamedTuple):
    """Runs of fresh learners, given the low and the high epsilon."""

    low: Trace
    high: Trace
    #: For many fresh agents that act by the high epsilon: was the first choice exploring?
    first_choices: Sequence[bool] = ()


def rate_looks_right(choices: Choices) -> bool:
    """Is the rate near the epsilon that refq gave? This only decides whether to look closer."""
    setting = choices.history.trace.settings.get("epsilon")
    if setting is None or setting.source != "given" or len(choices.explored) < _OPENING:
        return False
    epsilon = float(np.nanmean(setting.value))
    return bool(0.85 * _least(choices, epsilon) <= choices.explored.mean() <= 1.15 * epsilon)


def exploration_rate(choices: Choices, runs: RateRuns | None) -> tuple[Check, list[Finding]]:
    if rate_looks_right(choices):
        return Check(_CHECK, "pass", f"it explored on {share(choices.explored)}"), []
    if runs is None:
        return Check(_CHECK, "not-exercised", "refq could not set epsilon."), []
    low, high = Choices.of(History(runs.low)), Choices.of(History(runs.high))
    detail = (
        f"It passed over the best action on {share(low.explored)} at epsilon {LOW_EPSILON}, "
        f"and on {share(high.explored)} at {HIGH_EPSILON}."
    )
    if at_least(low.explored) > at_most(high.explored):
        return Check(_CHECK, "fail"), [Finding.of("epsilon-inverted", detail)]
    responds = at_least(high.explored) > at_most(low.explored)
    is_wrong = responds and (_is_too_high(low, high) or _is_too_low(high))
    if is_wrong or _is_too_low_at_birth(high, np.array(runs.first_choices, bool)):
        return Check(_CHECK, "fail"), [Finding.of("exploration-rate-wrong", detail)]
    return Check(_CHECK, "not-exercised", f"{detail} Decay or noise may explain that."), []


def _least(choices: Choices, epsilon: float) -> float:
    """An exploring draw among all actions lands on the best one at times."""
    return epsilon * (1 - 1 / choices.history.n_actions)


def _halves(trials: Flags) -> list[Flags]:
    return np.array_split(trials, 2)


def _is_too_high(low: Choices, high: Choices) -> bool:
    early, late = _halves(low.explored)
    # A decay towards epsilon drifts about as much as it responds to epsilon.
    is_steady = abs(early.mean() - late.mean()) < (high.explored.mean() - low.explored.mean()) / 2
    # Softmax and noise rarely reach the worst action, and a uniform draw does.
    is_uniform = at_least(low.took_worst) > LOW_EPSILON / (low.history.n_actions - 1)
    return bool(at_least(late) > LOW_EPSILON + _MARGIN and is_steady and is_uniform)


def _is_too_low(high: Choices) -> bool:
    """Low from the start, and hardly lower at the end, so that no decay explains it."""
    opening, late = high.explored[:_OPENING], _halves(high.explored)[1]
    is_low = at_most(opening) < _least(high, HIGH_EPSILON) - _MARGIN
    return bool(is_low and at_least(late) > 0.55 * opening.mean())


def _is_too_low_at_birth(high: Choices, first_choices: Flags) -> bool:
    """No decay has had time to act on a first choice, and none shows later."""
    limit = _least(high, HIGH_EPSILON) - _MARGIN
    is_low = at_most(first_choices) < limit and at_most(high.explored) < limit
    return bool(is_low and _halves(high.explored)[1].mean() > 0.7 * first_choices.mean() - 0.02)
