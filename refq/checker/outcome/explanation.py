"""In the parent: from the child's evidence to the report's outcome and its notes."""

from __future__ import annotations

import statistics
from dataclasses import replace
from typing import Any

from refq.checker.outcome import causes
from refq.checker.outcome.causes import show
from refq.checker.outcome.evidence import Evidence
from refq.checker.outcome.picture import picture_of
from refq.checker.outcome.standing import NEAR, SolvedModel, Standing, as_array
from refq.checker.report import Finding, Outcome, Report
from refq.errors import RefqError
from refq.learners.algorithms import VALUE_LEARNERS
from refq.model.estimates import from_survey, samples_in


def explain(report: Report, data: dict[str, Any]) -> Report:
    """Only code that passed gets a cause. Elsewhere the fault or the doubt comes first."""
    evidence = Evidence.from_data(data)
    try:
        outcome, notes = _outcome(report, evidence)
    except RefqError as error:
        outcome, notes = Outcome.unknown(f"its world was not solved: {error}"), []
    # A run that never met an end may be inconclusive for that very reason.
    notes = [n for n in notes if report.verdict == "pass" or n.id == "episodes-never-end"]
    findings = report.findings if report.faults else [*notes, *report.findings]
    facts = [*report.facts, _basis(evidence)] if outcome.model else report.facts
    return replace(report, outcome=outcome, findings=findings, facts=facts)


def _outcome(report: Report, evidence: Evidence) -> tuple[Outcome, list[Finding]]:
    survey = evidence.survey
    if survey.dependence:
        note = causes.without_a_model(evidence)
        why = "its world is not Markov in the states that it returns, so no model holds"
        return Outcome.unknown(why), [note] if note else []
    if survey.untried:
        outcomes = [o for row in survey.outcomes.values() for seen in row.values() for o in seen]
        is_barren = len({outcome[1:] for outcome in outcomes}) == 1 and not outcomes[0][2]
        why = (
            f"{survey.untried:,} actions were still untried after {survey.steps:,} steps of refq's"
        )
        is_cut_short = is_barren and survey.time_limit and evidence.tests_for_end
        return Outcome.unknown(why), [causes.never_ends(evidence)] if is_cut_short else []
    mdp = from_survey(survey)
    solved = SolvedModel(mdp, evidence.gamma)
    q = as_array(mdp, evidence.rows)
    own = solved.of(q)
    if own.shortfall > NEAR and report.algorithm in ("sarsa", "expected-sarsa"):
        # These learn the best policy that keeps exploring, and that is what they are held to.
        for epsilon in _epsilons(evidence) if own.finishes else ():
            soft = SolvedModel(mdp, evidence.gamma, epsilon).of(q).shortfall
            own = own._replace(shortfall=min(own.shortfall, max(soft, NEAR)))
    is_estimate = bool(survey.steps) and solved.is_random
    if is_estimate:
        counts = {s: {a: sum(n.values()) for a, n in r.items()} for s, r in survey.outcomes.items()}
        error = solved.sampling_error(as_array(mdp, counts))
        if own.shortfall > NEAR >= own.shortfall - 2 * error:
            return Outcome.unknown(f"{survey.steps:,} steps gave too rough a model to tell"), []
    note = causes.in_the_state(evidence, solved, own)
    if note and evidence.change:
        return Outcome.unknown("its world is no longer the one that training began in"), [note]
    notes = [note] if note else _notes(report, evidence, solved, own)
    if own.shortfall > NEAR and not evidence.is_finished and not notes:
        return Outcome.unknown("it was stopped before its training was done"), []
    is_optimal = not own.shortfall and not is_estimate
    value, best = map(solved.exact_value, (own.policy, solved.solution.policy))
    summary = f"From the start its greedy policy earns {show(value)} of a possible {show(best)}"
    summary += " (both estimated)" * is_estimate
    is_endless = any(note.id == "episodes-never-end" for note in notes)
    if not own.finishes and (is_endless or mdp.terminated.any()):
        summary += ", and never finishes"
    outcome = Outcome(
        "poor" if own.shortfall > NEAR else "optimal" if is_optimal else "near-optimal",
        f"{summary}.",
        value,
        best,
        "sampled" if survey.steps else "exact",
        picture_of(evidence, solved, own),
    )
    return outcome, notes


def _epsilons(evidence: Evidence) -> set[float]:
    rates = [epsilon for _, epsilon, _ in evidence.schedule]
    return {rates[-1], min(statistics.median(rates), 0.1)} if rates else {0.1}


def _basis(evidence: Evidence) -> str:
    samples = samples_in(evidence.survey)
    model = f"an estimate of the world {samples}" if samples else "the world's own table"
    return f"The outcome is at discount {evidence.gamma:g}, on {model}."


def _notes(report: Report, evidence: Evidence, solved: SolvedModel, own: Standing) -> list[Finding]:
    """The world comes first, since no setting makes up for it."""
    found = causes.in_the_world(evidence, solved, own)
    notes = [found] if found else []
    if report.verdict != "pass" or (found and found.id != "looping-beats-finishing"):
        return notes
    others = causes.better_discounts(solved, own, as_array(solved.mdp, evidence.rows))
    if not others and (found or own.shortfall <= NEAR or not evidence.is_finished):
        return notes

    # The learners take time to import, and most runs never come here.
    from refq.checker.outcome import settings
    from refq.checker.outcome.trials import Trials

    can_try = evidence.schedule and evidence.is_finished and report.algorithm in VALUE_LEARNERS
    trials = Trials(evidence, solved, str(report.algorithm)) if can_try else None
    if others:
        return [settings.in_the_discount(solved, others, trials), *notes]
    if trials is None:
        return [causes.not_optimal(solved, own)]
    return [settings.in_the_settings(evidence, solved, own, trials)]
