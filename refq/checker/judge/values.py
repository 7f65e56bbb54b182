"""Judge the updates of a value learner: the core rule, its settings, then the boundaries."""

from dataclasses import dataclass, field

import numpy as np

from refq.checker.catalogue import CATALOGUE
from refq.checker.judge.boundaries import Boundaries, with_true_default
from refq.checker.judge.diagnosis import explain, plain_rules, refute
from refq.checker.judge.evidence import Reference, show
from refq.checker.judge.expectation import is_own_policy
from refq.checker.judge.fitting import Fit, Fitter, allows
from refq.checker.judge.hypotheses import Rule
from refq.checker.judge.schedules import implied_step_sizes, recorded
from refq.checker.judge.settings import compare
from refq.checker.judge.updates import Updates
from refq.checker.report import Check, Finding
from refq.checker.trace import UNSEEN

#: Fewer telling updates than this leave a rule unexercised.
MIN_UPDATES = 8


@dataclass
class Assessment:
    """What a run's updates show."""

    checks: list[Check]
    findings: list[Finding] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)
    algorithm: str | None = None
    fit: Fit | None = None

    @property
    def badness(self) -> tuple[bool, bool, int]:
        """Lower for the reading of a run that explains it better."""
        ids = [finding.id for finding in self.findings if finding.severity == "fault"]
        return self.fit is None, "update-mismatch" in ids, len(ids)


def undecided(reason: str) -> Assessment:
    return Assessment([Check("update-rule", "inconclusive", reason)])


def assess(updates: Updates, algorithm: str | None) -> Assessment:
    """Judge these updates, against `algorithm` if one is asked for."""
    fitter = Fitter(updates)
    fit = explain(fitter, algorithm)
    if fit is None:
        return _unexplained(fitter, algorithm)
    if (refilled := with_true_default(updates, fit)) is not updates:
        fitter = Fitter(refilled)
        updates, fit = refilled, explain(fitter, algorithm) or fit
    assessment, reference = _judge_core(fitter, fit, algorithm)
    boundaries = Boundaries(updates, fit, reference)
    assessment.checks += boundaries.checks()
    assessment.findings += boundaries.findings
    return assessment


def _judge_core(fitter: Fitter, fit: Fit, asked: str | None) -> tuple[Assessment, Reference]:
    updates, core = fitter.updates, fitter.core
    found = fit.rule.algorithm if fit.gamma else None
    constant = fit.alpha.constant(core)
    settings = compare(updates.trace, constant, fit.gamma, found)
    faults = dict.fromkeys(fit.rule.findings, "") | settings.faults
    if fit.epsilon and not is_own_policy(fitter, fit.epsilon):
        used = show(np.median(fit.epsilon.middle[core]))
        faults["expectation-weights-wrong"] = f"They are those of epsilon {used}."
    is_faulty = any(CATALOGUE[id].severity == "fault" for id in faults)
    if asked and found and found != asked and "bootstraps-from-argmax" not in faults:
        if _explores(updates) or asked not in ("sarsa", "expected-sarsa"):
            faults["wrong-algorithm"] = f"They are {found}, not {asked}."
        else:
            settings.doubts.append(f"It hardly explores, so {asked} cannot be told from {found}.")

    right = fit.rule
    if "wrong-algorithm" in faults or (is_faulty and (right.findings or fit.epsilon)):
        right = plain_rules(fitter, asked or found)[0]
    alpha = np.clip(_step_sizes(updates, fit) if settings.alpha is None else settings.alpha, 0, 1)
    reference = _reference(updates, right, settings.gamma, alpha)
    # A log's first bad row may be an ending.
    suspects = updates.clear & ~updates.sparse if updates.trace.logged else updates.interior.copy()
    suspects &= allows(updates, fit.rule, fit.gamma, fit.alpha, slack=2)
    findings = [
        reference.finding(id, suspects & (CATALOGUE[id].severity == "fault"), detail)
        for id, detail in faults.items()
    ]
    step_size = fit.alpha.name if constant is None else f"is {show(constant)}"
    facts = [
        f"Fitted to the updates: the discount is {show(fit.gamma)}, and the step size {step_size}."
    ]
    if updates.placement.is_delayed:
        facts.append(f"Updates are applied {updates.placement.timing}.")
    check = _core_check(fitter, fit, settings.doubts)
    return Assessment([check], findings, facts, found or asked, fit), reference


def _core_check(fitter: Fitter, fit: Fit, doubts: list[str]) -> Check:
    updates, core = fitter.updates, fitter.core
    bootstrapping = core & ~allows(updates, fit.rule.masked(), fit.gamma, fit.alpha, slack=4)
    if fit.gamma and bootstrapping.sum() < MIN_UPDATES:
        reason = (
            f"Only {bootstrapping.sum()} updates used a next value: too few to judge. Train longer."
        )
        return Check("update-rule", "not-exercised", reason)
    if doubts:
        return Check("update-rule", "inconclusive", doubts[0])
    unseen = (
        "" if (updates.next_row[core].max(axis=1) < 0).any() else ", none with a negative next row"
    )
    return Check("update-rule", "pass", f"{core.sum()} updates{unseen}")


def _explores(updates: Updates) -> bool:
    """Were enough next actions not greedy for on-policy and off-policy targets to differ?"""
    trace, rows = updates.trace, updates.next_row
    seen = updates.interior & (trace.next_action != UNSEEN) & (trace.next_state != trace.state)
    taken = np.take_along_axis(rows, trace.next_action[:, None], axis=1)[:, 0]
    return (seen & (taken < rows.max(axis=1) - 100 * updates.tolerance)).sum() >= MIN_UPDATES


def _step_sizes(updates: Updates, fit: Fit) -> np.ndarray:
    """The best estimate of each update's step size, where it changes."""
    known = recorded(updates, updates.trace.settings.get("alpha"))
    estimate = fit.alpha.middle
    if known and known.meets(fit.alpha)[updates.interior].all():
        estimate = known.middle
    ends = updates.trace.terminated | updates.trace.truncated
    for rule in (fit.rule.masked(), fit.rule):
        implied = implied_step_sizes(updates, rule.errors(updates, fit.gamma)[:, 0])
        is_credible = implied.meets(fit.alpha) & updates.moved & (ends | (rule is fit.rule))
        estimate = np.where(is_credible, implied.middle, estimate)
    return estimate


def _reference(updates: Updates, rule: Rule, gamma: float, alpha: float | np.ndarray) -> Reference:
    # Where a rule leaves a choice, the one nearest to what the subject did is the fairest.
    alphas = np.broadcast_to(alpha, len(updates.old))
    misses = np.abs(alphas[:, None] * rule.errors(updates, gamma) - updates.change[:, None])
    nearest = np.take_along_axis(rule.next_values, misses.argmin(axis=1)[:, None], axis=1)[:, 0]
    return Reference(updates, rule.algorithm or "q-learning", nearest, gamma, alphas)


def nearest_reference(fitter: Fitter, algorithm: str | None) -> Reference:
    """The right rule that comes closest, at the settings known or estimated."""
    updates, core = fitter.updates, fitter.core
    rules = plain_rules(fitter, algorithm)
    for rule in rules[:1] if algorithm else rules:
        if fit := fitter.fit_most(rule):
            return _reference(
                updates, rule, fit.gamma, fit.alpha.constant(core) or fit.alpha.middle
            )
    known_alpha = recorded(updates, fitter.settings.get("alpha"))
    candidates = []
    for rule in rules[:1] if algorithm else rules:
        step, slope = fitter.regress([updates.reward - updates.old, rule.next_values[:, 0]], core)
        gamma = (*fitter.known_gamma, round(float(np.clip(np.nan_to_num(slope / step), 0, 1)), 2))[
            0
        ]
        spans = [span for span in (known_alpha, *fitter.anchors) if span]
        alpha = spans[0].middle.round(6) if spans else round(float(np.clip(step, 0.01, 1)), 2)
        reference = _reference(updates, rule, gamma, alpha)
        misses = [abs(reference.expected(t) - updates.new[t]) for t in np.flatnonzero(core)[:200]]
        candidates.append((sum(misses), reference))
    return min(candidates, key=lambda candidate: candidate[0])[1]


def _unexplained(fitter: Fitter, algorithm: str | None) -> Assessment:
    updates, gamma = fitter.updates, fitter.settings.get("gamma")
    if gamma and np.nanmax(gamma.value) != np.nanmin(gamma.value):
        return undecided(f"{gamma.name} changes during training, which refq does not check.")
    wrong = refute(fitter, algorithm)
    if wrong is None:
        if (count := (fitter.core & updates.moved).sum()) < 4 * MIN_UPDATES:
            reason = f"Only {count} updates could be followed: too few to judge. Train longer."
            return Assessment([Check("update-rule", "not-exercised", reason)])
        return undecided(
            "The updates fit no rule that refq knows, yet a right learner with an irregular step "
            "size or another target policy could make them. Check it with a constant step size."
        )
    if updates.placement.is_delayed and algorithm is None:
        return undecided(
            f"Updates are applied {updates.placement.timing} and have no one-step target. They look "
            "like n-step returns or Monte Carlo, which refq does not check. If one-step learning "
            "is meant, say which with --algorithm."
        )
    reference = nearest_reference(fitter, algorithm)
    if updates.trace.logged and np.ptp(reference.alpha) == 0:
        # A log's first bad row may lie outside the core. A first visit may take another step.
        wrong = wrong | (updates.clear & ~updates.sparse & (updates.visits > 0))
    finding = reference.finding("update-mismatch", wrong)
    return Assessment([Check("update-rule", "fail")], [finding], algorithm=algorithm)


def assess_integers(updates: Updates, algorithm: str | None) -> Assessment | None:
    """If every stored value is whole although it should not be, that is the fault."""
    new = updates.new[updates.clear]
    if updates.moved.sum() < MIN_UPDATES or (new != new.round()).any():
        return None
    fitter = Fitter(updates)
    reference = nearest_reference(fitter, algorithm)
    finding = reference.finding("integer-table", updates.interior)
    return Assessment([Check("update-rule", "fail")], [finding], algorithm=algorithm)
