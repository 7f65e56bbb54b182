"""Does an update follow a rule, and what is to be said of updates that all follow one?"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

from refq.checker.history import History, Update
from refq.checker.judge.assessment import MIN_PATTERN, Assessment, bootstraps, located
from refq.checker.judge.choices import best_of
from refq.checker.judge.confidence import above
from refq.checker.judge.evidence import show
from refq.checker.judge.forms import Form
from refq.checker.judge.next_values import (
    DOUBLE_Q,
    EXPECTED_SARSA,
    Q_LEARNING,
    SARSA,
    TD,
    NextValue,
    best_actions,
    offered_row,
)
from refq.checker.judge.reference import reference_values

#: The updates that are replayed through the reference learner.
_REPLAYS = 300
#: The choices in a state that show which actions the learner offers there.
_MIN_VISITS = 12


def follows(history: History, update: Update, form: Form, rule: NextValue) -> bool:
    reading = update.reading
    if reading and bootstraps(update):
        named = rule.action and rule.action(update)
        is_other_cell = reading.how == "cell" and named is not None and named not in reading.weights
        if reading.how not in rule.how or is_other_cell:
            return False
    return any(form.uses(update, v) for v in rule.values(update, offered_row(history, update)))


def report_fit(assessment: Assessment, form: Form, rule: NextValue) -> None:
    history, inner = assessment.history, assessment.inner_updates
    assessment.form, assessment.next_value = form, rule
    if form.fault:
        assessment.find_in(form.fault, history.updates)
    if rule.finding == "minimises-costs":
        assessment.find(rule.finding)
    elif rule.finding == "missing-bootstrap" and history.learns_late:
        detail = "Each step is credited with its own reward alone, and not with those that follow."
        assessment.find_in("return-discount-wrong", inner, detail)
    elif rule.finding == "missing-bootstrap" and (meant := history.settings.get("gamma")):
        assessment.find_in(rule.finding, inner, right={"gamma": meant.value})
    elif rule.finding:
        assessment.find_in(rule.finding, inner)
    if rule is Q_LEARNING:
        _check_unavailable(assessment)
    if rule is EXPECTED_SARSA and _discounts_by_its_weights(history, inner[0]):
        detail = f"They add up to {show(inner[0].gamma)}."
        assessment.find("expectation-weights-wrong", detail, **located(inner[0]))
    if doubt := _doubt(assessment, rule):
        assessment.mark("update-rule", "inconclusive", doubt)
    assessment.mark("update-rule", "pass", f"{len(history.updates):,} updates")


def _discounts_by_its_weights(history: History, update: Update) -> bool:
    """Weights that fall short of 1 read as a discount. The least is then epsilon's own share."""
    reading = update.reading
    if not (reading and reading.how == "average") or reading.gamma_name:
        return False
    least, n = update.gamma * min(reading.weights.values()), len(reading.weights)
    is_known = any(math.isclose(update.gamma, number) for number in (1, *history.fractions))
    return not is_known and any(
        math.isclose(least * n, number) for number in history.fractions - {0}
    )


def _doubt(assessment: Assessment, rule: NextValue) -> str | None:
    """Why a rule that fits may still not be the learner's."""
    inner = assessment.inner_updates
    if rule is SARSA and sum(u.transition.next_action is not None for u in inner) < len(inner) / 2:
        return "Each target uses one next value, and refq did not see which action came next."
    if _averages_alike(inner) and _acts_on_its_values(inner):
        return "It acts on its values, and its targets average all actions alike."
    is_blank = not any(any((update.next_row or {}).values()) for update in inner)
    if is_blank and sum(_shows_its_rule(update, rule) for update in inner) < len(inner) / 2:
        return "Every next value was 0, so right and wrong targets were alike."
    if not assessment.findings and not _is_replayed(assessment.history, inner, rule):
        return f"The reference learner, {rule.algorithm}, does not reproduce its updates."
    return None


def _averages_alike(updates: Sequence[Update]) -> bool:
    averages = [u.reading.weights for u in updates if u.reading and u.reading.how == "average"]
    return bool(averages) and all(len({round(w, 9) for w in a.values()}) == 1 for a in averages)


def _acts_on_its_values(updates: Sequence[Update]) -> bool:
    choices = (update.transition.choice for update in updates)
    greedy = sum(bool(c and c.explored is False and c.compared) for c in choices)
    took_best = [u.action == best for u in updates if (best := best_of(u.row)) is not None]
    return greedy >= MIN_PATTERN or above(took_best, 0.5)


def _shows_its_rule(update: Update, rule: NextValue) -> bool:
    """Is the rule evident from the cells that were read, whatever their values?"""
    if (reading := update.reading) is None:
        return False
    is_chosen = reading.how == "cell" and (reading.compared or rule is not Q_LEARNING)
    return is_chosen or reading.how in ("max", "min", "average")


def _is_replayed(history: History, updates: Sequence[Update], rule: NextValue) -> bool:
    """A rule that fits is confirmed by the reference's own file, on updates from all over the run.

    The reference has one policy for Expected SARSA and one draw for SARSA, so no say on others.
    """
    if rule not in (Q_LEARNING, SARSA, DOUBLE_Q, TD):
        return True
    assert rule.algorithm
    for update in updates[:: 1 + len(updates) // _REPLAYS]:
        values = reference_values(rule.algorithm, update, offered_row(history, update))
        if not any(abs(value - update.new) <= 2 * update.tolerance for value in values):
            return False
    return True


def _check_unavailable(assessment: Assessment) -> None:
    """Does the maximum land on an action that the learner itself never offers in that state?"""
    history = assessment.history
    offered: dict[Hashable, set[Hashable]] = defaultdict(set)
    visits: Counter[Hashable] = Counter()
    # What was compared before an exploring step was for the last target, and for no choice.
    choices = [
        (step.state, step.choice.compared)
        for step in history.transitions
        if step.choice and step.choice.compared and not step.choice.explored
    ]
    for state, compared in choices:
        offered[state] |= compared
        visits[state] += 1
    wrong: dict[Hashable, Update] = {}
    for update in assessment.inner_updates:
        if visits[(state := update.transition.next_state)]:
            available = offered[state] | history.actions_taken[state] | update.unstored
            row = offered_row(history, update)
            legal = {action: value for action, value in row.items() if action in available}
            if legal and available.isdisjoint(best_actions(row)):
                wrong.setdefault(state, replace(update, next_row=legal))
    # In a large world no state is visited often, and then many must agree that its mask is fixed.
    is_fixed = len(wrong) >= _MIN_VISITS and all(
        compared >= offered[state] | history.actions_taken[state] for state, compared in choices
    )
    for state, shown in wrong.items():
        if is_fixed or visits[state] >= _MIN_VISITS:
            detail = f"In state {state} it chooses only among {list(shown.next_row or ())}."
            assessment.find_in("max-includes-unavailable-actions", [shown], detail)
            return
