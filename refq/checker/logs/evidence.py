"""Do the updates bear out a verdict that rests on fitted settings?"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from refq.checker.logs.fits import Fit
from refq.checker.logs.schedules import CLOCKS
from refq.checker.logs.steps import Flags, Steps
from refq.checker.options import Options
from refq.checker.report import Report

#: How many different updates must show their next value, for a pass and for a fault. Each
#: number that was fitted asks for a few more.
_TO_PASS, _TO_FAIL, _FOR_EACH_NUMBER = 10, 20, 3
#: In tolerances: a part of an update that shows, and an error that no misfit of settings gives.
_VISIBLE, _GROSS = 2, 5
#: The first misses are examined for one that no schedule explains, by so many updates a side.
_MISSES_EXAMINED, _NEIGHBOURS = 50, 10

TOO_FEW = "Too few updates show the rule."
UNSETTLED = (
    "No one rule with a usual schedule reproduces every update, and another schedule or policy "
    "might."
)


def weighed(
    judged: Callable[[Steps], Report], fit: Fit, steps: Steps, options: Options
) -> tuple[Report, str | None]:
    """The judge's report on these steps, and why it may be due to the settings that it was told."""
    report, is_miss = judged(steps), np.abs(fit.residuals(steps)) > 1
    telling = _telling(fit, steps.select(~is_miss))
    if report.verdict != "fail":
        return report, _doubt_about_pass(report, fit, steps, is_miss, telling)
    # Storing the last reward outright is right where a pair has one outcome.
    is_whole_step = steps.terminated & (np.abs(steps.new - steps.reward) <= steps.tolerance)
    if is_miss.any() and is_whole_step[is_miss].all():
        return report, UNSETTLED
    if "integer-table" in report.faults and is_miss.sum() >= _TO_FAIL:
        return report, None
    is_named = "update-mismatch" not in report.faults or not is_miss.any()
    if is_named and not fit.unexplained(steps).any():
        stated = replace(fit, gamma=fit.gamma if options.gamma is None else options.gamma)
        is_marginal = 0 < np.nanmax(np.abs(stated.residuals(steps))) < _GROSS
        is_marginal &= is_miss.any() or stated.gamma != fit.gamma
        return report, TOO_FEW if telling < _TO_FAIL or is_marginal else None
    is_proven = _is_impossible(fit, steps, options)
    if telling >= _TO_FAIL and fit.is_right:
        is_proven[_lone_miss(fit, steps, options)] = True
    # The example that the judge shows must be one that no other settings would excuse.
    if is_proven.any() and (proven := judged(steps.select(is_proven | ~is_miss))).faults:
        return proven, None
    return report, TOO_FEW if telling < _TO_FAIL and is_miss.mean() < 0.1 else UNSETTLED


def _doubt_about_pass(
    report: Report, fit: Fit, steps: Steps, is_miss: Flags, telling: int
) -> str | None:
    if is_miss.any() and report.verdict != "pass":
        return UNSETTLED if steps.is_inner.sum() >= _TO_FAIL else TOO_FEW
    if telling < _TO_PASS:
        return TOO_FEW
    if any(finding.id == "minimises-costs" for finding in report.findings):
        return (
            "The targets use the least next value, which is right only if the rewards are costs. "
            "If they are, negate both the rewards and the values."
        )
    if fit.epsilon and fit.epsilon.numbers == (0,):
        return "The targets fit an epsilon of 0, which is Q-learning. Add a column epsilon."
    return None


def _telling(fit: Fit, steps: Steps) -> int:
    """How many different updates show a next value, beyond those that the fit used up."""
    ahead = fit.alphas(steps) * np.abs(np.nan_to_num(fit.ahead(steps).valued)).max(axis=1)
    change = np.abs(steps.new - fit.filled(steps.old))
    shows = steps.is_inner & (ahead > _VISIBLE * steps.tolerance) & (change > steps.tolerance)
    distinct = np.unique(np.c_[steps.new, change, ahead][shows], axis=0)
    return len(distinct) - _FOR_EACH_NUMBER * (fit.n_numbers - 2)


def _is_rule_stated(fit: Fit, options: Options) -> bool:
    return options.algorithm == fit.rule and fit.epsilon is None


def _is_impossible(fit: Fit, steps: Steps, options: Options) -> Flags:
    """The updates that no step size, policy or unstated discount could give."""
    row = steps.next_row if steps.other_row is None else steps.other_row
    ends = np.where(steps.terminated, 0, [row.min(axis=1), row.max(axis=1)])
    if _is_rule_stated(fit, options):
        values = replace(fit, initial=np.nan, masks=False).next_values(steps).T
        is_plain = steps.terminated | steps.never_tried.any(axis=1)
        ends = np.where(is_plain, ends, [values.min(axis=0), values.max(axis=0)])
    gammas = (0, 1) if options.gamma is None else (options.gamma,)
    alphas = (0, 1) if steps.alpha is None else (steps.alpha,)
    changes = [a * (steps.reward + g * ends - steps.old) for a in alphas for g in gammas]
    change, margin = steps.new - steps.old, _GROSS * steps.tolerance
    low, high = np.min(changes, axis=(0, 1)), np.max(changes, axis=(0, 1))
    return (change < low - margin) | (change > high + margin)


def _lone_miss(fit: Fit, steps: Steps, options: Options) -> list[int]:
    """The first update that is far off, though most neighbours by every clock follow the fit."""
    errors, old = fit.residuals(steps), fit.filled(steps.old)
    due = np.abs((steps.new - old) / steps.tolerance - errors)
    cautious = replace(fit, initial=np.nan, masks=False)
    suspects = np.abs(cautious.residuals(steps)) > _GROSS
    if not _is_rule_stated(fit, options):
        # Another policy may give any next value between the least and the greatest.
        row = cautious.ahead(steps).valued
        low, high = (cautious.errors(steps, end(row, axis=1)) for end in (np.min, np.max))
        suspects &= steps.terminated | (low * high > 0) & (np.abs([low, high]) > 1).all(axis=0)
    orders = [np.argsort(getattr(steps, c), kind="stable") for c in (*CLOCKS, "age", "terminated")]
    for miss in np.flatnonzero(suspects)[:_MISSES_EXAMINED]:
        # A witness is an update that would have shown the same change of step size.
        is_witness = due * abs(errors[miss]) >= _VISIBLE * max(due[miss], 1)
        is_witness[miss] = True
        sides = []
        for order in orders:
            line = order[is_witness[order]]
            at = int((line == miss).argmax())
            sides += [line[:at][-_NEIGHBOURS:], line[at + 1 :][:_NEIGHBOURS]]
        if all((np.abs(errors[side]) <= 1).sum() > _NEIGHBOURS / 2 for side in sides):
            return [miss]
    return []
