"""Does each update use its own step's reward? What the code makes of that is its own business."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

from refq.checker.history import Update
from refq.checker.judge.assessment import MIN_PATTERN, Assessment
from refq.checker.judge.evidence import show

_MAPPINGS_SHOWN = 4


def _is_running_total(update: Update) -> bool:
    step, before = update.transition, update.transition.previous
    if not (before and before.update):
        return False
    return math.isclose(update.reward, before.update.reward + (step.reward or 0.0), abs_tol=1e-9)


def _dropped_at_the_end(updates: Sequence[Update]) -> list[Update]:
    """No reshaping means to hide every reward, or the difference between a win and a loss."""
    ends = [u for u in updates if u.transition.last and u.transition.terminated is not False]
    dropped = [update for update in ends if update.transition.reward]
    signs = {(update.transition.reward or 0.0) > 0 for update in dropped}
    must_be_zero = ends if len(signs) > 1 else updates
    return [] if any(update.reward for update in must_be_zero) else dropped


def _check_unpaid_totals(assessment: Assessment) -> None:
    """With no call to pay them: rewards that vary for one step, and always grow alike on it."""
    rewards: dict[Hashable, set[float]] = {}
    gains: dict[Hashable, set[float]] = {}
    for update in assessment.history.updates:
        step = update.transition
        before = step.previous.update if step.previous else None
        if step.reward is None and step.first is not None and before:
            gain = update.reward - (0 if step.first else before.reward)
            rewards.setdefault((step.pair, step.next_state), set()).add(update.reward)
            gains.setdefault((step.pair, step.next_state), set()).add(round(gain, 9))
    # A penalty that grows with time has one gain, whatever the step.
    is_total = (
        all(len(found) == 1 for found in gains.values()) and len(set().union(*gains.values())) > 1
    )
    if is_total and sum(len(found) - 1 for found in rewards.values()) >= MIN_PATTERN:
        doubt = "Its rewards add up like the episode's total so far, or else follow a hidden level."
        assessment.mark("update-rule", "inconclusive", doubt)


def check_rewards(assessment: Assessment) -> None:
    if assessment.form and assessment.form.fault:  # A wrong formula bends the reward that is read.
        return
    paid = [(u, u.transition.reward) for u in assessment.history.updates]
    changed = [
        (update, reward)
        for update, reward in paid
        if reward is not None and abs(update.reward - reward) > 1e-6 * abs(reward)
    ]
    if not changed:
        _check_unpaid_totals(assessment)
        return
    if dropped := _dropped_at_the_end(assessment.history.updates):
        detail = "The last step's reward is left out."
        right = {"reward": dropped[0].transition.reward or 0.0}
        assessment.find_in("update-mismatch", dropped[:1], detail, "termination", right)
        return
    inner = [
        (update, update.transition.previous.reward)
        for update, _ in changed
        if update.transition.previous and not update.transition.first
    ]
    if len(inner) >= MIN_PATTERN and all(update.reward == before for update, before in inner):
        update = inner[0][0]
        right = {"reward": update.transition.reward or 0.0}
        assessment.find_in("reward-off-by-one-step", [update], right=right)
        return
    # A reshaping gives each reward one value, wherever in the episode it comes.
    varies = len({(u.transition.reward, u.reward) for u, _ in inner}) > len(
        {u.transition.reward for u, _ in inner}
    )
    totals = [update for update, _ in inner if _is_running_total(update)]
    # Where all steps pay alike, a penalty that grows with time has the same values.
    is_told = len({u.transition.reward for u in totals}) > 1 or all(
        not u.reading or u.reading.sums_rewards for u in totals
    )
    is_total = is_told and len(totals) > 0.9 * len(inner)
    if len(inner) >= MIN_PATTERN and varies and is_total:
        update, detail = inner[0][0], "It learns from the episode's total so far."
        right = {"reward": update.transition.reward or 0.0}
        assessment.find_in("update-mismatch", [update], detail, right=right)
        return
    is_negated = all(reward is None or update.reward == -reward for update, reward in paid)
    if is_negated and assessment.on_costs:
        return
    mappings = dict.fromkeys(f"{show(reward)} as {show(u.reward)}" for u, reward in changed)
    shown = ", ".join(list(mappings)[:_MAPPINGS_SHOWN])
    more = ", and more" if len(mappings) > _MAPPINGS_SHOWN else ""
    assessment.find("rewards-reshaped", f"It learns {shown}{more}.", location=changed[0][0].place)
