"""When no known rule fits: are the updates certainly wrong, or only unfamiliar?"""

from dataclasses import replace

import numpy as np

from refq.checker.judge.diagnosis import plain_rules
from refq.checker.judge.fitting import MANY, Fitter, allows
from refq.checker.judge.hypotheses import Rule, right_rules
from refq.checker.judge.schedules import implied_step_sizes
from refq.checker.trace import Flags, Floats


def refute(fitter: Fitter, algorithm: str | None) -> Flags | None:
    """Updates among which some are made by no right learner. None if one might make them all."""
    updates, core = fitter.updates, fitter.core
    anything = _any_right_rule(fitter, algorithm)
    for rule in plain_rules(updates, algorithm):
        fit = fitter.fit_most(rule)
        if fit and (core & ~allows(updates, anything, fit.gamma, fit.alpha, slack=2)).any():
            return core & ~allows(updates, rule, fit.gamma, fit.alpha, slack=2)
    ranges = (fitter.gamma_range(anything, core, a) for a in [fitter.any_step, *fitter.anchors[:1]])
    if (
        any(low > high for low, high in ranges)
        or _expects_too_little(fitter, anything, algorithm)
        or _step_follows_error(fitter)
        or _ends_by_another_formula(fitter)
        or _learns_endings_only(fitter)
        or _skips_losses_or_gains(fitter)
    ):
        return core
    # With nothing to bootstrap from, every algorithm moves towards the reward.
    is_plain = fitter.endings & ~updates.next_row.any(axis=1) & ~updates.other_row.any(axis=1)
    wrong = is_plain & ~allows(updates, anything.masked(), 1, fitter.any_step, slack=2)
    return wrong | core if wrong.any() and not updates.trace.logged else None


def _any_right_rule(fitter: Fitter, algorithm: str | None) -> Rule:
    """A rule that allows every next value that some right learner could use."""
    updates, rule = fitter.updates, right_rules(fitter.updates)[0]
    if algorithm == "q-learning" or updates.history.n_tables == 2:
        return replace(rule, between=True)
    usable = np.where(np.isfinite(updates.next_row), updates.next_row, rule.next_values)
    return replace(rule.using(usable), between=True)


def _expects_too_little(fitter: Fitter, anything: Rule, algorithm: str | None) -> bool:
    """No sensible policy expects less than the row's mean. Sampled actions were ruled out."""
    if algorithm == "sarsa" or not (fitter.anchors and fitter.known_gamma):
        return False
    updates, rows = fitter.updates, fitter.updates.next_row
    sensible = anything.using(np.column_stack([rows.mean(axis=1), rows.max(axis=1)]))
    allowed = allows(updates, sensible, fitter.known_gamma[0], fitter.anchors[0], slack=2)
    return bool((fitter.core & ~allowed).sum() >= MANY)


def _step_follows_error(fitter: Fitter) -> bool:
    """A step size is chosen before the reward is seen, so it cannot track the TD error."""
    updates = fitter.updates
    error = updates.reward - updates.old
    among = fitter.endings & (np.abs(error) > 1000 * updates.tolerance)
    if fitter.anchors or among.sum() < 3 * MANY:
        return False
    implied = implied_step_sizes(updates, error)
    if any(fitter.schedule(implied, fitter.endings, order) for order in fitter.orderings):
        return False
    ranks = [x[among].argsort().argsort() for x in (implied.middle, error, np.abs(error))]
    return bool(np.abs(np.asarray(np.corrcoef(ranks))[0, 1:]).max() > 0.6)


def _ends_by_another_formula(fitter: Fitter) -> bool:
    """Are terminations an exact linear function of reward and old value, but not of their gap?"""
    updates = fitter.updates
    among = fitter.endings & updates.moved

    def fits(*terms: Floats) -> bool:
        residual = np.column_stack(terms) @ fitter.regress(list(terms), among) - updates.change
        return bool((np.abs(residual) <= 2 * updates.tolerance)[among].all())

    is_linear = among.sum() >= MANY and fits(updates.reward, updates.old, np.ones(len(among)))
    return bool(is_linear and not fits(updates.reward - updates.old))


def _learns_endings_only(fitter: Fitter) -> bool:
    """As when the update stands after the loop, not in it."""
    updates = fitter.updates
    due = fitter.core & (np.abs(updates.reward) > 1000 * updates.tolerance)
    return bool(due.sum() >= MANY and not updates.change[updates.interior].any())


def _skips_losses_or_gains(fitter: Fitter) -> bool:
    """As when the update stands under `if reward > 0`."""
    updates = fitter.updates
    sides = [fitter.core & (sign * updates.reward > 1000 * updates.tolerance) for sign in (1, -1)]
    moves = [np.count_nonzero(updates.change[side]) for side in sides]
    has_both = all(side.sum() >= MANY for side in sides)
    return bool(has_both and min(moves) == 0 and max(moves) >= MANY)
