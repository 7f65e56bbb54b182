"""Updates that no one rule reproduces: a fault with no name, one in a part of them, or a doubt."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence

from refq.checker.catalogue import CATALOGUE
from refq.checker.history import History, Reading, Update
from refq.checker.judge.assessment import MIN_PATTERN, Assessment, bootstraps, name_of_misses
from refq.checker.judge.confidence import differ, rate_of
from refq.checker.judge.fit import follows, report_fit
from refq.checker.judge.forms import Form
from refq.checker.judge.next_values import SARSA, best_actions, offered_row

_AS_ENDINGS = "Some steps are learned as if they ended the episode, and it went on."


def report_misfit(assessment: Assessment, form: Form) -> None:
    """`form` is the formula that the updates have, so it is their next values that fit no rule."""
    history, inner = assessment.history, assessment.inner_updates
    if form.fault and inner[0].reading:
        assessment.find_in(form.fault, inner)
    if all(_uses_a_cell(update, form) for update in inner) and _is_redrawn(assessment, form):
        return
    right = [rule for rule in assessment.candidates if not rule.finding]
    misses = [[u for u in inner if not follows(history, u, form, rule)] for rule in right]
    wrong = min(misses, key=len)
    id = _fault_of_a_part(assessment, form, wrong)
    if id is None and (doubt := _doubt(history, wrong)):
        assessment.mark("update-rule", "inconclusive", doubt)
        return
    assessment.nearest = right[misses.index(wrong)]
    assessment.find_in(id or name_of_misses(history, wrong), wrong)


def _fault_of_a_part(assessment: Assessment, form: Form, wrong: Sequence[Update]) -> str | None:
    """A known fault may be in one of several updates, such as that of planning."""
    goes_on = [update for update in assessment.inner_updates if update.transition.last is False]
    if len(wrong) >= MIN_PATTERN and wrong[0].reading and not any(map(bootstraps, goes_on)):
        return "missing-bootstrap" if goes_on else None
    if len(wrong) < MIN_PATTERN or not all(map(bootstraps, wrong)):
        return None
    if all(map(_has_this_states_policy, wrong)):
        return "expectation-weights-wrong"
    for rule in assessment.candidates:
        is_fault = rule.finding and CATALOGUE[rule.finding].severity == "fault"
        if is_fault and all(follows(assessment.history, u, form, rule) for u in wrong):
            return rule.finding
    return None


def _has_this_states_policy(update: Update) -> bool:
    """Does its average over the next state favour the best action of the state that it left?"""
    reading = update.reading
    if not (reading and reading.how == "average" and update.row):
        return False
    return len(favoured := best_actions(reading.weights)) == 1 and favoured[0] in best_actions(
        update.row
    )


def _uses_a_cell(update: Update, form: Form) -> bool:
    if update.reading:
        return update.reading.how == "cell" or not bootstraps(update)
    return any(form.uses(update, value) for value in (update.next_row or {}).values())


def _is_redrawn(assessment: Assessment, form: Form) -> bool:
    """SARSA may draw the target's action apart from the one that it takes, by the same policy."""
    inner = assessment.inner_updates
    is_ruled_out = not inner[0].reading and assessment.asked not in (None, "sarsa")
    if inner[0].other_row is not None or is_ruled_out:
        return False
    masked = {
        u for u in inner if u.reading and not bootstraps(u) and all((u.next_row or {}).values())
    }
    if all(follows(assessment.history, u, form, SARSA) for u in inner if u not in masked):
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
    moved = [u.reading for u in inner if u.reading and u.state != u.transition.next_state]
    compares = any(u.transition.choice and u.transition.choice.compared for u in inner)
    if compares and moved and not any(reading.compared for reading in moved):
        return False  # It compares values to act, and not to choose the target's action.
    if rate_of([update.reading.drew for update in inner if update.reading]) < 0.5:
        return False
    report_fit(assessment, form, SARSA._replace(values=_as_read, action=None))
    assessment.find("sarsa-resamples-action", location=inner[0].place)
    if masked:
        assessment.mark("update-rule", "inconclusive", _AS_ENDINGS)
    return True


def _as_read(update: Update, _: object) -> list[float]:
    return [(update.reading and update.reading.next_value) or 0.0]


def _doubt(history: History, wrong: Sequence[Update]) -> str | None:
    """Why updates that fit no rule may still be right."""
    readings = [update.reading for update in wrong if update.reading]
    if not readings:
        return None
    if all(reading.how == "average" for reading in readings):
        is_rare = len(wrong) < len(history.updates) / 2 and all(map(_is_a_policy, readings))
        return "The target's policy does not always favour the best action." if is_rare else None
    if history.world == "probe":
        return None
    if all(reading.next_value is None for reading in readings):
        # A step such as a fall may count as an end. A state that never counts is a slip.
        counted = {u.transition.next_state for u in history.updates if bootstraps(u)}
        is_regular = history.sees_states and len(wrong) >= MIN_PATTERN
        if is_regular and counted.isdisjoint(update.transition.next_state for update in wrong):
            return None
        return _AS_ENDINGS
    if any(reading.how == "other" and reading.next_value is not None for reading in readings):
        return "refq could not follow how the next value was made, and it is not a known one."
    if history.world == "own" and _may_be_masked(history, wrong):
        return "The target leaves out some actions of the next state, and not always the same."
    return None


def _is_a_policy(reading: Reading) -> bool:
    return abs(sum(reading.weights.values()) - 1) < 1e-6


def _may_be_masked(history: History, wrong: Sequence[Update]) -> bool:
    """An action that some maxima of a state include, and others do not, is available at times."""
    offered = [
        (set(update.reading.weights), choice.compared)
        for update in history.updates
        if update.reading and (choice := update.transition.choice) and choice.compared
    ]
    if len(offered) >= MIN_PATTERN and all(weights in (set(), own) for weights, own in offered):
        return False  # They are the actions of the state that it left.
    included: dict[Hashable, set[Hashable]] = defaultdict(set)
    for update in history.updates:
        included[update.transition.next_state].update(
            update.reading.weights if update.reading else ()
        )
    return all(
        update.reading
        and update.reading.how == "max"
        and included[update.transition.next_state] & {*best_actions(offered_row(history, update))}
        for update in wrong
    )
