"""Does a learner explore as often as the epsilon it was given?

Decay, softmax and noise can imitate a wrong rate. So a rate is judged only from runs in which
refq set epsilon low and high, and only if the learner responds to that.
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

#: Rates within this of the given one are not told apart from it.
_MARGIN = 0.1
_OPENING = 300


class RateRuns(NamedTuple):
    """Runs of fresh learners, given the low and the high epsilon."""

    low: Trace
    high: Trace
    #: For many fresh agents that act by the high epsilon: was the first choice exploring?
    first_choices: Sequence[bool] = ()


def exploration_rate(runs: RateRuns) -> tuple[Check, list[Finding]]:
    low, high = Choices.of(History(runs.low)), Choices.of(History(runs.high))
    n_actions = low.history.n_actions
    detail = (
        f"It passed over the best action on {share(low.explored)} at epsilon {LOW_EPSILON}, "
        f"and on {share(high.explored)} at {HIGH_EPSILON}."
    )
    if at_least(low.explored) > at_most(high.explored):
        return Check("exploration-rate", "fail"), [Finding.of("epsilon-inverted", detail)]
    responds = at_least(high.explored) > at_most(low.explored)
    response = high.explored.mean() - low.explored.mean() if responds else 0
    # Exploring picks among all actions or among the others, which gives this range.
    least = HIGH_EPSILON * (n_actions - 1) / n_actions
    is_too_high = at_least(_late(low.explored)) > LOW_EPSILON + _MARGIN
    # Softmax and noise rarely reach the worst action, and a uniform draw does.
    is_too_high &= at_least(low.took_worst) > LOW_EPSILON / (n_actions - 1)
    is_too_low = at_most(high.explored) < least - _MARGIN
    first = np.array(runs.first_choices, bool)
    # No decay has had time to act on a first choice, and none shows later.
    is_low_from_birth = (
        is_too_low
        and at_most(first) < least - _MARGIN
        and _late(high.explored).mean() > 0.7 * first.mean() - 0.02
    )
    if is_low_from_birth or (
        responds
        and (
            (is_too_high and _drift(low.explored) < response / 2)
            or (is_too_low and _is_low_throughout(high.explored, least))
        )
    ):
        return Check("exploration-rate", "fail"), [Finding.of("exploration-rate-wrong", detail)]
    if not responds or is_too_high or is_too_low:
        reason = f"{detail} Decay or another policy may explain that."
        return Check("exploration-rate", "not-exercised", reason), []
    return Check("exploration-rate", "pass", detail), []


def _late(trials: Flags) -> Flags:
    return trials[len(trials) // 2 :]


def _drift(trials: Flags) -> float:
    return float(abs(trials[: len(trials) // 2].mean() - _late(trials).mean()))


def _is_low_throughout(explored: Flags, least: float) -> bool:
    """Is the rate low from the start, and no lower at the end, so that no decay explains it?"""
    opening = explored[:_OPENING]
    return at_most(opening) < least and at_least(_late(explored)) > 0.6 * opening.mean()
