"""Which one rule reproduces every update inside an episode?"""

from __future__ import annotations

from collections.abc import Sequence

from refq.checker.catalogue import CATALOGUE
from refq.checker.history import History, Update
from refq.checker.judge.assessment import Assessment, bootstraps, name_of_misses, stores_reward
from refq.checker.judge.confidence import differ, rate_of
from refq.checker.judge.forms import FORMS, REFERENCE, Form
from refq.checker.judge.next_values import (
    DOUBLE_Q,
    Q_LEARNING,
    SARSA,
    TD,
    NextValue,
    best_actions,
    next_values_for,
    offered_row,
)
from refq.checker.judge.reference import reference_values

#: The fewest updates inside episodes on which a rule may pass.
MIN_UPDATES = 10
#: The updates that are replayed through the reference learner.
_REPLAYS = 300
#: The choices in a state that show which actions the learner offers there.
_MIN_VISITS = 12


def check_rule(assessment: Assessment) -> None:
    history, inner = assessment.history, assessment.inner_updates
    read = [update for update in history.updates if update.reading]
    if rounded := [u for u in read if u.reading and u.reading.computed is not None]:
        assessment.find_in("integer-table", rounded)
    bare = [u for u in history.updates if stores_reward(u) and not u.transition.terminated]
    if bare and inner:
        right = {"alpha": inner[0].alpha, "gamma": inner[0].gamma}
        assessment.find_in("first-visit-stores-reward", bare, right=right)
    # A misplaced bracket is gone, with the next value, where an episode ends.
    forms = [form for form in FORMS if all(form.is_read_in(u) for u in inner if u.reading)]
    fits = ((form, rule) for rule in _candidates(assessment) for form in forms)
    fit = next((f for f in fits if all(_follows(history, u, *f) for u in inner)), None)
    if fit and inner:
        assessment.form, assessment.next_value = fit
        _report_fit(assessment, *fit)
    elif inner:
        _report_misfit(assessment, forms)
    if wrong := [u for u in read if not any(f.is_read_in(u) for f in (REFERENCE, *forms[:1]))]:
        if forms and not assessment.findings:
            assessment.find_in("update-mismatch", wrong, check="termination")
    if len(inner) < MIN_UPDATES:
        reason = f"Only {len(inner)} of the updates seen look ahead to a next state."
        assessment.mark("update-rule", "inconclusive", reason)


def _candidates(assessment: Assessment) -> list[NextValue]:
    """Where two right rules both fit, as on a greedy policy, the one asked for is taken."""
    rules = next_values_for(assessment.history.updates)
    return sorted(rules, key=lambda rule: bool(rule.finding) or rule.algorithm != assessment.asked)


def _follows(history: History, update: Update, form: Form, rule: NextValue) -> bool:
    reading = update.reading
    if reading and bootstraps(update):
        if reading.how not in rule.how:
            return False
        named = rule.action and rule.action(update)
        if reading.how == "cell" and named is not None and named not in reading.weights:
            return False
    return any(form.uses(update, v) for v in rule.values(update, offered_row(history, update)))


def _report_fit(assessment: Assessment, form: Form, rule: NextValue) -> None:
    history, inner = assessment.history, assessment.inner_updates
    if form.fault:
        assessment.find_in(form.fault, history.updates)
    if rule.finding == "minimises-costs":
        assessment.find(rule.finding)
    elif rule.finding == "missing-bootstrap" and history.learns_late:
        detail = "Each step is credited with its own reward alone, and not with those that follow."
        assessment.find_in("return-discount-wrong", inner, detail)
    elif rule.finding:
        assessment.find_in(rule.finding, inner)
    if assessment.asked and rule.algorithm and rule.algorithm != assessment.asked:
        assessment.find("wrong-algorithm", f"They are {rule.algorithm}, not {assessment.asked}.")
    if rule is Q_LEARNING:
        _check_unavailable(assessment)
    if rule is SARSA and sum(u.transition.next_action is not None for u in inner) < len(inner) / 2:
        reason = "Each target uses one next value, and refq did not see which action came next."
        assessment.mark("update-rule", "inconclusive", reason)
    if not (
        form.fault or rule.finding or assessment.findings or _is_replayed(history, inner, rule)
    ):
        reason = f"The reference learner, {rule.algorithm}, does not reproduce its updates."
        assessment.mark("update-rule", "inconclusive", reason)
    is_blank = not any(any((update.next_row or {}).values()) for update in inner)
    if is_blank and not all(_shows_its_rule(update, rule) for update in inner):
        reason = "Every next value was 0, so right and wrong targets were alike."
        assessment.mark("update-rule", "inconclusive", reason)
    assessment.mark("update-rule", "pass", f"{len(history.updates):,} updates")


def _is_replayed(history: History, updates: Sequence[Update], rule: NextValue) -> bool:
    """A rule that fits is confirmed by the reference's own file, on updates from all over the run.

    The reference has one policy for Expected SARSA and one draw for SARSA, and so no say on others.
    """
    if rule not in (Q_LEARNING, SARSA, DOUBLE_Q, TD):
        return True
    assert rule.algorithm
    for update in updates[:: 1 + len(updates) // _REPLAYS]:
        values = reference_values(rule.algorithm, update, offered_row(history, update))
        if not any(abs(value - update.new) <= 2 * update.tolerance for value in values):
            return False
    return True


def _shows_its_rule(update: Update, rule: NextValue) -> bool:
    """Is the rule evident from the cells that were read, whatever their values?"""
    how = update.reading.how if update.reading else "other"
    return how in ("max", "min", "average") or (how == "cell" and rule is not Q_LEARNING)


def _check_unavailable(assessment: Assessment) -> None:
    """Does the maximum land on an action that the learner itself never offers in that state?"""
    history, offered, visits = assessment.history, {}, {}  # type: ignore[var-annotated]
    for step in history.transitions:
        if step.choice and step.choice.compared:
            offered.setdefault(step.state, set()).update(step.choice.compared)
            visits[step.state] = visits.get(step.state, 0) + 1
    wrong = []
    for update in assessment.inner_updates:
        state, row = update.transition.next_state, offered_row(history, update)
        if visits.get(state, 0) >= _MIN_VISITS:
            available = offered[state] | history.actions_taken[state] | update.unstored
            if available.isdisjoint(best_actions(row)):
                wrong.append((update, {a: v for a, v in row.items() if a in available}))
    if wrong and wrong[0][1]:
        update, row = wrong[0]
        update.next_row = row
        detail = f"In state {update.transition.next_state} it chooses only among {list(row)}."
        assessment.find_in("max-includes-unavailable-actions", [update], detail)


def _report_misfit(assessment: Assessment, forms: Sequence[Form]) -> None:
    history, inner = assessment.history, assessment.inner_updates
    form = forms[0] if forms else REFERENCE
    if not forms:
        wrong = [update for update in inner if update.reading and not form.is_read_in(update)]
        assessment.find_in("update-mismatch", wrong)
        return
    if form.fault and inner[0].reading:
        assessment.find_in(form.fault, inner)
    if all(_uses_a_cell(update, form) for update in inner) and _is_redrawn(assessment, form):
        return
    right = [rule for rule in _candidates(assessment) if not rule.finding]
    misses = [[u for u in inner if not _follows(history, u, form, rule)] for rule in right]
    wrong = min(misses, key=len)
    nearest = right[misses.index(wrong)]
    # The fault may be in one of several updates, such as that of planning.
    faulty = (rule for rule in _candidates(assessment) if rule.finding and rule.how != ("other",))
    named = next((r for r in faulty if all(_follows(history, u, form, r) for u in wrong)), None)
    if (
        named
        and named.finding
        and CATALOGUE[named.finding].severity == "fault"
        and len(wrong) >= MIN_UPDATES
        and all(map(bootstraps, wrong))
    ):
        assessment.next_value = nearest
        assessment.find_in(named.finding, wrong)
        assessment.next_value = None
    elif doubt := _doubt(history, wrong):
        assessment.mark("update-rule", "inconclusive", doubt)
    else:
        assessment.next_value = nearest
        assessment.find_in(name_of_misses(history, wrong), wrong)
        assessment.next_value = None


def _uses_a_cell(update: Update, form: Form) -> bool:
    if update.reading:
        return update.reading.how == "cell" or not bootstraps(update)
    return any(form.uses(update, value) for value in (update.next_row or {}).values())


def _is_redrawn(assessment: Assessment, form: Form) -> bool:
    """SARSA may draw the target's action apart from the one that it takes, by the same policy."""
    inner = assessment.inner_updates
    if inner[0].other_row is not None:
        return False
    if not inner[0].reading and assessment.asked not in (None, "sarsa"):
        return False
    rows = [(u, u.next_row) for u in inner if u.next_row and len(set(u.next_row.values())) > 1]
    in_target = [form.uses(update, max(row.values())) for update, row in rows]
    in_play = [
        update.transition.next_action in best_actions(row)
        for update, row in rows
        if update.transition.next_action is not None
    ]
    has_choices = any(update.transition.choice for update in inner)
    if has_choices and (differ(in_target, in_play) or differ(in_play, in_target)):
        return False
    if not inner[0].reading:
        reason = (
            "Each target uses one of the next state's values, but not the best, nor that of the "
            "next action. SARSA that draws its next action afresh would do so."
        )
        assessment.mark("update-rule", "inconclusive", reason)
        return True
    if rate_of([update.reading.drew for update in inner if update.reading]) < 0.5:
        return False
    assessment.form, assessment.next_value = form, SARSA._replace(values=_any_cell, action=None)
    _report_fit(assessment, form, assessment.next_value)
    assessment.find("sarsa-resamples-action", location=inner[0].place)
    return True


def _any_cell(update: Update, _: object) -> list[float]:
    return [(update.reading and update.reading.next_value) or 0.0]


def _doubt(history: History, wrong: Sequence[Update]) -> str | None:
    """Why updates that fit no rule may still be right."""
    readings = [update.reading for update in wrong if update.reading]
    if not readings:
        return None
    if all(r.how == "average" and abs(sum(r.weights.values()) - 1) < 1e-6 for r in readings):
        if len(wrong) < 0.5 * len(history.updates):
            return "The target averages over a policy that does not always favour the best action."
    if history.world == "probe" or all(reading.how == "average" for reading in readings):
        return None
    if all(reading.next_value is None for reading in readings):
        # A step such as a fall may count as an end. A state that never counts is a slip.
        counted = {u.transition.next_state for u in history.updates if bootstraps(u)}
        is_slip = history.sees_states and len(wrong) >= MIN_UPDATES
        if is_slip and counted.isdisjoint(update.transition.next_state for update in wrong):
            return None
        return "Some steps are learned as if they ended the episode, and it went on."
    if any(reading.how == "other" and reading.next_value is not None for reading in readings):
        return "refq could not follow how the next value was made, and it is not a known one."
    if history.world == "own" and _may_be_masked(history, wrong):
        return "The target leaves out some actions of the next state, and not always the same."
    return None


def _may_be_masked(history: History, wrong: Sequence[Update]) -> bool:
    """An action that some maxima of a state include, and others do not, is available at times."""
    offered = [
        (set(update.reading.weights), choice.compared)
        for update in history.updates
        if update.reading and (choice := update.transition.choice) and choice.compared
    ]
    if len(offered) >= MIN_UPDATES and all(weights in (set(), own) for weights, own in offered):
        return False  # They are the actions of the state that it left.
    included: dict[object, set[object]] = {}
    for update in history.updates:
        if update.reading:
            included.setdefault(update.transition.next_state, set()).update(update.reading.weights)
    return all(
        update.reading
        and update.reading.how == "max"
        and included[update.transition.next_state] & {*best_actions(offered_row(history, update))}
        for update in wrong
    )
