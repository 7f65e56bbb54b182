"""Does a program explore as often as the epsilon that it was given?

Decay, softmax and noise can imitate a wrong rate. So a rate is called wrong only after further
runs at a low and a high epsilon, and only where none of those explains them.
"""

from collections.abc import Sequence

from refq.checker.judge.assessment import Assessment
from refq.checker.judge.choices import Ranked, ranked_steps
from refq.checker.judge.confidence import above, below, differ, rate_of, share
from refq.checker.programs.judging import amended
from refq.checker.programs.playing import Play
from refq.checker.report import Check, Finding, Report

LOW_EPSILON, HIGH_EPSILON = 0.05, 0.9

_CHECK = "exploration-rate"
#: Rates within this of the given one are not told apart from it.
_MARGIN = 0.1
_OPENING = 500


def is_rate_open(report: Report) -> bool:
    return any(c.id == _CHECK and c.status == "not-exercised" for c in report.checks)


def with_rate(report: Report, low_run: Play, high_run: Play) -> Report:
    """The report with what the two further runs show."""
    low, high = _telling_steps(low_run), _telling_steps(high_run)
    at_low, at_high = ([not ranked.took_best for ranked in steps] for steps in (low, high))
    detail = (
        f"It passed over the best action on {share(at_low)} at epsilon {LOW_EPSILON}, "
        f"and on {share(at_high)} at {HIGH_EPSILON}."
    )
    n_actions = low_run.shape[2]
    if differ(at_low, at_high):
        id = "epsilon-inverted"
    elif differ(at_high, at_low) and (
        _is_too_high(low, at_low, at_high, n_actions) or _is_too_low(at_high, n_actions)
    ):
        id = "exploration-rate-wrong"
    else:
        why = f"{detail} Decay or noise may explain that."
        return amended(report, [Check(_CHECK, "not-exercised", why)])
    return amended(report, [Check(_CHECK, "fail")], [Finding.of(id, detail)])


def _telling_steps(play: Play) -> list[Ranked]:
    steps = ranked_steps(Assessment(play.history([]), None))
    return [ranked for ranked in steps if ranked.is_telling and len(ranked.best) == 1]


def _is_too_high(
    low: Sequence[Ranked], at_low: Sequence[bool], at_high: Sequence[bool], n_actions: int
) -> bool:
    early, late = at_low[: len(low) // 2], at_low[len(low) // 2 :]
    # A decay towards epsilon drifts about as much as it responds to epsilon.
    is_steady = abs(rate_of(early) - rate_of(late)) < (rate_of(at_high) - rate_of(at_low)) / 2
    # Softmax and noise rarely reach the worst action, and a uniform draw does.
    took_worst = [ranked.row[ranked.step.action] == min(ranked.row.values()) for ranked in low]
    is_uniform = above(took_worst, LOW_EPSILON / (n_actions - 1))
    return above(late, LOW_EPSILON + _MARGIN) and is_steady and is_uniform


def _is_too_low(at_high: Sequence[bool], n_actions: int) -> bool:
    """Low from the start, and hardly lower at the end, so that no decay explains it."""
    opening, late = at_high[:_OPENING], at_high[len(at_high) // 2 :]
    # An exploring draw among all actions lands on the best one at times.
    least = HIGH_EPSILON * (1 - 1 / n_actions)
    return below(opening, least - _MARGIN) and above(late, 0.55 * rate_of(opening))
