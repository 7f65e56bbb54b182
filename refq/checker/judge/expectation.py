"""Expected SARSA, whose next value has a setting of its own: epsilon."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from refq.checker.judge.fitting import Fit, Fitter, allows, roundings
from refq.checker.judge.hypotheses import Rule, expectation
from refq.checker.judge.schedules import Ordering, Span, recorded
from refq.checker.trace import Floats

_MAX_CONSTANTS = 12


def own_epsilon(fitter: Fitter) -> Floats | None:
    """The subject's epsilon at each update, if it is known."""
    span = recorded(fitter.updates, fitter.settings.get("epsilon"))
    return None if span is None or fitter.updates.history.n_tables > 1 else span.middle


def rule_at(fitter: Fitter, epsilon: Floats) -> Rule:
    updates = fitter.updates
    return Rule("expected-sarsa", expectation(updates.next_row, epsilon)[:, None], updates.reward)


def softmax_rules(fitter: Fitter) -> Iterator[Rule]:
    """The average under a softmax policy, at each temperature that the subject may hold."""
    updates, rows = fitter.updates, fitter.updates.next_row
    held = sorted(constant for constant in updates.trace.constants if constant > 0)[:_MAX_CONSTANTS]
    for temperature in (
        {1.0, *held, *(1 / value for value in held)} if updates.history.n_tables == 1 else ()
    ):
        odds = np.exp((rows - rows.max(axis=1, keepdims=True)) / temperature)
        average = (odds * rows).sum(axis=1) / odds.sum(axis=1)
        yield Rule("expected-sarsa", average[:, None], updates.reward)


def fit_expectation(fitter: Fitter) -> Fit | None:
    """Fit the epsilon that each update implies to a schedule, as is done for step sizes."""
    updates, core = fitter.updates, fitter.core
    if updates.history.n_tables > 1 or not np.isfinite(updates.next_row[core]).all():
        return None
    greedy, mean = updates.next_row.max(axis=1), updates.next_row.mean(axis=1)
    terms = [updates.reward - updates.old, greedy, mean]
    alpha, *weights = fitter.regress(terms, core)
    anchors = fitter.anchors + [Span.around(a, len(core)) for a in roundings([alpha]) if 0 < a <= 1]
    estimates = [sum(weights) / alpha]
    estimates += [
        sum(fitter.regress(terms, core, updates.change / a.middle)[1:]) for a in anchors[:1]
    ]
    by_state = Ordering.by("falls at each visit", updates.trace.next_state, np.arange(len(core)))
    for anchor in anchors:
        for gamma in fitter.known_gamma + [g for g in roundings(estimates) if 0 < g <= 1]:
            implied = _implied_epsilon(fitter, gamma, anchor)
            for ordering in (fitter.orderings[0], by_state, fitter.orderings[-1]):
                epsilon = ordering.schedule(implied, core, implied.high - implied.low < 0.2, top=2)
                if epsilon is None:
                    continue
                ends = [expectation(updates.next_row, end) for end in (epsilon.low, epsilon.high)]
                # With ties, spreading epsilon over the other actions gives another average.
                ends = [
                    np.where(_has_ties(fitter), b, a)
                    for a, b in zip(ends, (greedy, _lowest(fitter)), strict=True)
                ]
                rule = Rule("expected-sarsa", np.column_stack(ends), updates.reward, between=True)
                if allows(updates, rule, gamma, anchor)[core].all():
                    return Fit(rule, gamma, anchor, epsilon)
    return None


def _has_ties(fitter: Fitter) -> np.ndarray:
    rows = fitter.updates.next_row
    return (rows >= rows.max(axis=1, keepdims=True) - fitter.updates.tolerance[:, None] * 10).sum(
        1
    ) > 1


def _lowest(fitter: Fitter) -> Floats:
    return fitter.updates.next_row.min(axis=1)


def _implied_epsilon(fitter: Fitter, gamma: float, alpha: Span) -> Span:
    updates = fitter.updates
    greedy, mean = updates.next_row.max(axis=1), updates.next_row.mean(axis=1)
    errors = [
        (updates.change + sign * updates.tolerance) / np.maximum(step, 1e-200)
        for sign in (-1, 1)
        for step in (alpha.low, alpha.high)
    ]
    next_values = (np.array(errors) + updates.old - updates.reward) / gamma
    epsilons, ties = (greedy - next_values) / (greedy - mean), _has_ties(fitter)
    return Span(np.where(ties, 0, epsilons.min(axis=0)), np.where(ties, 2, epsilons.max(axis=0)))


def fit_wrong_weights(fitter: Fitter) -> Fit | None:
    """Fit a weighted sum of the next row whose weights are linear in epsilon and not a policy."""
    updates, epsilon = fitter.updates, own_epsilon(fitter)
    if updates.history.n_tables > 1 or not fitter.anchors:
        return None
    gamma, alpha = (*fitter.known_gamma, 1.0)[0], fitter.anchors[0]
    terms = [updates.next_row.mean(axis=1), updates.next_row.max(axis=1)]
    if epsilon is not None:
        terms += [epsilon * term for term in terms]
    among = fitter.core & ~_has_ties(fitter)
    discounted = updates.change / alpha.middle + updates.old - updates.reward
    weights = fitter.regress(terms, among, discounted)
    values = np.column_stack(terms) @ weights / gamma
    rule = Rule("expected-sarsa", values[:, None], updates.reward, ("expectation-weights-wrong",))
    uses_whole_row = np.abs(weights[::2]).max() > 1e-3
    # A variable that decays is read a step early or late at times, so not every update agrees.
    if gamma and uses_whole_row and allows(updates, rule, gamma, alpha, 20)[among].mean() > 0.7:
        spread = np.abs(updates.next_row).max(axis=1, keepdims=True) * np.array([-1, 1])
        return Fit(replace(rule, next_values=rule.next_values + spread, between=True), gamma, alpha)
    return None


def is_own_policy(fitter: Fitter, epsilon: Span) -> bool:
    """Is the epsilon in the target the one that the subject acts by, as far as that is known?"""
    own, core = recorded(fitter.updates, fitter.settings.get("epsilon")), fitter.core
    constant = epsilon.constant(core)
    if own is None:
        return True
    n_actions = fitter.updates.history.n_actions
    # Spreading epsilon over the other actions is spreading a larger one over all.
    for scale in (1, n_actions / (n_actions - 1)):
        if Span(own.low * scale, own.high * scale).meets(epsilon)[core].mean() > 0.5:
            return True
        if constant is not None and own.constant(core) is not None:
            others = fitter.updates.trace.constants - {0, 1}
            if any(abs(other * scale - constant) < 1e-4 for other in others):
                return True
    # An epsilon that decays out of sight is no fault.
    return constant is None and own.constant(core) is not None
