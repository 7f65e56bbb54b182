"""Which rule do the core updates follow? If none, is that certainly wrong?"""

from dataclasses import replace

import numpy as np

from refq.checker.judge.expectation import (
    fit_expectation,
    fit_wrong_weights,
    own_epsilon,
    rule_at,
    softmax_rules,
)
from refq.checker.judge.fitting import Fit, Fitter, allows, roundings
from refq.checker.judge.hypotheses import Rule, faulty_rules, open_rules, right_rules
from refq.checker.judge.schedules import implied_step_sizes
from refq.checker.trace import Flags

#: An error that shows at this many updates is no accident of a step size.
_MANY = 30


def plain_rules(fitter: Fitter, algorithm: str | None) -> list[Rule]:
    """The right rules that need no more fitting, the one asked for first."""
    rules = right_rules(fitter.updates)
    if (epsilon := own_epsilon(fitter)) is not None:
        rules.append(rule_at(fitter, epsilon))
    return sorted(rules, key=lambda rule: rule.algorithm != algorithm)


def explain(fitter: Fitter, algorithm: str | None) -> Fit | None:
    """The first rule that reproduces every core update: a right one before any fault."""
    plain = plain_rules(fitter, algorithm)
    for rule in plain:
        if fit := fitter.fit(rule):
            return fit
    if fit := fit_expectation(fitter):
        return fit
    for rule in softmax_rules(fitter):
        if fit := fitter.fit(rule):
            return fit
    for rule in faulty_rules(fitter.updates, plain):
        if fit := fitter.fit(rule):
            return fit
    for rule in open_rules(fitter.updates, own_epsilon(fitter)):
        if fit := _fit_open(fitter, rule):
            return fit
    return fit_wrong_weights(fitter)


def _fit_open(fitter: Fitter, rule: Rule) -> Fit | None:
    updates, core = fitter.updates, fitter.core
    if (core & updates.moved).sum() < _MANY:
        return None
    for alpha in fitter.anchors:
        # One choice in each row gives the true discount, so that is where the ratios crowd.
        discounted = updates.change / alpha.middle + updates.old - updates.reward
        ratios = np.sort((discounted[:, None] / rule.next_values)[core], axis=None)
        ratios, crowd = ratios[(ratios > 0) & (ratios < 1.01)], int(core.sum()) // 4
        estimates = []
        if len(ratios) > crowd:
            estimates.append(ratios[np.argmin(ratios[crowd:] - ratios[:-crowd]) + crowd // 2])
        for gamma in fitter.known_gamma + roundings(estimates):
            if allows(updates, rule, gamma, alpha)[core].all():
                return Fit(rule, gamma, alpha)
    return None


def refute(fitter: Fitter, algorithm: str | None) -> Flags | None:
    """Core updates that no right learner makes, whatever its settings. None if one might."""
    updates, core = fitter.updates, fitter.core
    anything = _any_right_rule(fitter, algorithm)
    for rule in plain_rules(fitter, algorithm):
        if fit := fitter.fit_most(rule):
            wrong = core & ~allows(updates, anything, fit.gamma, fit.alpha, slack=2)
            if wrong.any():
                return core & ~allows(updates, rule, fit.gamma, fit.alpha, slack=2)
    for alpha in [fitter.any_step, *fitter.anchors[:1]]:
        low, high = fitter.gamma_range(anything, core, alpha)
        if low > high:
            return core
    for gamma in fitter.known_gamma if fitter.anchors and algorithm != "sarsa" else []:
        # No sensible policy expects less than the mean, and resampled actions were ruled out.
        rows = updates.next_row
        sensible = anything.using(np.column_stack([rows.mean(axis=1), rows.max(axis=1)]))
        if (core & ~allows(updates, sensible, gamma, fitter.anchors[0], slack=2)).sum() >= _MANY:
            return core
    return core if _step_follows_error(fitter) or _never_learns(fitter) else None


def _any_right_rule(fitter: Fitter, algorithm: str | None) -> Rule:
    """A rule that allows every next value that some right learner could use."""
    updates, rule = fitter.updates, right_rules(fitter.updates)[0]
    if algorithm == "q-learning" or updates.history.n_tables == 2:
        return replace(rule, between=True)
    usable = np.where(np.isfinite(updates.next_row), updates.next_row, rule.next_values)
    return replace(rule.using(usable), between=True)


def _step_follows_error(fitter: Fitter) -> bool:
    """A step size is chosen before the reward is seen, so it cannot track the TD error."""
    updates = fitter.updates
    error = updates.reward - updates.old
    among = fitter.endings & (np.abs(error) > 1000 * updates.tolerance)
    if fitter.anchors or among.sum() < 3 * _MANY:
        return False
    implied = implied_step_sizes(updates, error)
    if any(fitter.schedule(implied, fitter.endings, order) for order in fitter.orderings):
        return False
    ranks = [x[among].argsort().argsort() for x in (implied.middle, error, np.abs(error))]
    return bool(np.abs(np.corrcoef(ranks)[0, 1:]).max() > 0.6)


def _never_learns(fitter: Fitter) -> bool:
    """Only the steps that end an episode are learned from, as when the update is unindented."""
    updates = fitter.updates
    due = fitter.core & (np.abs(updates.reward) > 1000 * updates.tolerance)
    return due.sum() >= _MANY and not updates.change[updates.interior].any()
