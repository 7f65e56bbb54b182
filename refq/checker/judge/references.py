"""Choose the right learner that a counterexample is measured against."""

import numpy as np

from refq.checker.judge.diagnosis import plain_rules
from refq.checker.judge.evidence import Reference
from refq.checker.judge.fitting import Fit, Fitter
from refq.checker.judge.hypotheses import Rule
from refq.checker.judge.schedules import implied_step_sizes, recorded
from refq.checker.judge.updates import Updates
from refq.checker.trace import Floats


def reference_for(updates: Updates, rule: Rule, gamma: float, alpha: float | Floats) -> Reference:
    """Where the rule leaves a choice, the one nearest to what the subject did is the fairest."""
    alphas = np.broadcast_to(np.clip(alpha, 0, 1), len(updates.old))
    misses = np.abs(alphas[:, None] * rule.errors(updates, gamma) - updates.change[:, None])
    nearest = np.take_along_axis(rule.next_values, misses.argmin(axis=1)[:, None], axis=1)[:, 0]
    return Reference(updates, rule.algorithm or "q-learning", nearest, gamma, alphas)


def step_sizes(updates: Updates, fit: Fit) -> Floats:
    """The best estimate of each update's step size, where it changes."""
    known = recorded(updates, updates.trace.settings.get("alpha"))
    is_known = known and known.meets(fit.alpha)[updates.interior].all()
    estimate = known.middle if known and is_known else fit.alpha.middle
    ends = updates.trace.terminated | updates.trace.truncated
    for rule, applies in ((fit.rule.masked(), ends), (fit.rule, True)):
        implied = implied_step_sizes(updates, rule.errors(updates, fit.gamma)[:, 0])
        is_credible = implied.meets(fit.alpha) & updates.moved & applies
        estimate = np.where(is_credible, implied.middle, estimate)
    return estimate


def nearest_reference(fitter: Fitter, algorithm: str | None) -> Reference:
    """The right rule that comes closest, at the settings known or estimated."""
    updates = fitter.updates
    rules = plain_rules(updates, algorithm)[: 1 if algorithm else None]
    for rule in rules:
        if fit := fitter.fit_most(rule):
            alpha = fit.alpha.constant(fitter.core) or fit.alpha.middle
            return reference_for(updates, rule, fit.gamma, alpha)
    sample = np.flatnonzero(fitter.core)[:200]
    return min(
        (_estimated(fitter, rule) for rule in rules),
        key=lambda reference: sum(abs(reference.expected(t) - updates.new[t]) for t in sample),
    )


def _estimated(fitter: Fitter, rule: Rule) -> Reference:
    updates = fitter.updates
    terms = [updates.reward - updates.old, rule.next_values[:, 0]]
    step, slope = fitter.regress(terms, fitter.core)
    gammas = [*fitter.known_gamma, round(float(np.clip(np.nan_to_num(slope / step), 0, 1)), 2)]
    spans = filter(None, [*fitter.anchors, recorded(updates, fitter.settings.get("alpha"))])
    alphas: list[float | Floats] = [
        *(span.middle.round(6) for span in spans),
        round(max(float(step), 0.01), 2),
    ]
    return reference_for(updates, rule, gammas[0], alphas[0])
