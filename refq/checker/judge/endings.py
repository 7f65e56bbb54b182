"""The steps that end an episode: by termination, by a time limit, or with no update at all."""

from __future__ import annotations

from collections.abc import Sequence

from refq.checker.history import Transition, Update
from refq.checker.judge import evidence
from refq.checker.judge.assessment import (
    MIN_PATTERN,
    Assessment,
    bootstraps,
    located,
    name_of_misses,
    outcomes_of,
    stores_reward,
)
from refq.checker.judge.exits import check_exits
from refq.checker.judge.forms import REFERENCE
from refq.checker.judge.next_values import offered_row

NO_TERMINATION = "No step that was seen terminated."
_DROPPED_ZERO = "It dropped the next value at a time limit, which was right only as that was 0."
_ONE_FLAG = "The world has one flag for a termination and a time limit."


def check_endings(assessment: Assessment) -> None:
    updates = [update for update in assessment.history.updates if not stores_reward(update)]
    _check_skipped(assessment)
    if assessment.next_value is None or assessment.next_value.finding == "missing-bootstrap":
        return
    _check_terminations(assessment, [u for u in updates if u.transition.terminated])
    _check_open_endings(assessment)
    _check_unflagged_endings(assessment, updates)
    check_exits(assessment)
    _check_whole_steps(assessment)
    cut = [u for u in updates if u.transition.truncated and not u.transition.terminated]
    _check_truncations(assessment, cut)


def _is_masked(assessment: Assessment, update: Update) -> bool:
    if update.reading:
        return not bootstraps(update)
    return any(form.uses(update, 0.0) for form in (REFERENCE, assessment.form) if form)


def _own_next_values(assessment: Assessment, update: Update) -> list[float]:
    """What the learner's rule, right or wrong, gives for this update's next state."""
    assert assessment.next_value
    if not update.next_row:
        return []
    return list(assessment.next_value.values(update, offered_row(assessment.history, update)))


def _follows_its_rule(assessment: Assessment, update: Update) -> bool:
    assert assessment.form
    return any(assessment.form.uses(update, v) for v in _own_next_values(assessment, update))


def _check_terminations(assessment: Assessment, updates: Sequence[Update]) -> None:
    if not updates:
        says = any(step.terminated is False for step in assessment.history.transitions)
        why = NO_TERMINATION if says else "The world gives no flag for it."
        assessment.mark("termination", "not-exercised", why)
        return
    unmasked = [update for update in updates if not _is_masked(assessment, update)]
    if odd := [u for u in unmasked if not u.reading and not _follows_its_rule(assessment, u)]:
        assessment.find_in(name_of_misses(assessment.history, odd), odd, check="termination")
        return
    wrong = [
        update
        for update in unmasked
        if not update.transition.is_contrived and (not update.reading or update.reading.next_value)
    ]
    if wrong and _pays_through_the_table(assessment, wrong):
        assessment.facts.append("Its terminal states hold a value, which counts as a last reward.")
    elif wrong:
        assessment.find_in("bootstraps-past-terminal", wrong)
    elif live := _ending_in_live_rows(assessment, unmasked):
        reason = (
            f"There is no terminal mask, and episodes end in state {live[0].transition.next_state}"
            ", whose values are being learned. The one that a target took was still 0."
        )
        assessment.mark("termination", "inconclusive", reason)
    elif unmasked:
        assessment.find("relies-on-zero-terminal-rows", **located(unmasked[0]))
    assessment.mark("termination", "pass", f"{len(updates):,} steps")


def _ending_in_live_rows(assessment: Assessment, updates: Sequence[Update]) -> list[Update]:
    """As where a bin holds both terminal states and others."""
    history = assessment.history
    learned = {update.state for update in history.updates if update.new}
    return [
        update
        for update in (updates if history.world != "probe" else ())
        # One value beside 0 may only mark the actions that a state lacks.
        if update.transition.next_state in learned
        or len({0, *(update.next_row or {}).values()}) > 2
    ]


def _check_open_endings(assessment: Assessment) -> None:
    """One flag may mean a time limit or a termination, and only the first may bootstrap."""
    history = assessment.history
    ends = [u for u in history.updates if u.transition.last and u.transition.terminated is None]
    if history.has_one_flag and any(u.reading and u.reading.next_value for u in ends):
        reason = "It adds a next value where the world says done, which may be no time limit."
        assessment.mark("termination", "inconclusive", reason)


def _check_unflagged_endings(assessment: Assessment, updates: Sequence[Update]) -> None:
    """With no flag, a reward after which it always starts afresh may mark a termination."""
    steps = [update for update in updates if update.transition.terminated is None]
    ends = [update for update in steps if update.transition.last]
    usual = {update.reward for update in steps if update.transition.last is False}
    if len(ends) > len(steps) / 2 or len(usual) > MIN_PATTERN:
        return
    for update in ends:
        step, value = update.transition, update.reading and update.reading.next_value
        if (
            value
            and update.reward not in usual
            and step.next_state not in assessment.history.actions_taken
        ):
            reason = (
                f"A reward of {evidence.show(update.reward)} ended its episode, and the target "
                f"still added {evidence.show(value)} for a state that refq never saw updated."
            )
            assessment.mark("termination", "inconclusive", reason)


def _pays_through_the_table(assessment: Assessment, updates: Sequence[Update]) -> bool:
    """Were the terminal rows set on purpose, in a table that starts at one other value?

    One that holds the reward of arriving there pays it twice, and one that changes is learned.
    """
    history = assessment.history
    firsts = {(update.state, update.action): update.old for update in history.updates[:20][::-1]}
    initial = set(firsts.values())
    held = {(u.transition.next_state, u.reading and u.reading.next_value) for u in updates}
    return (
        history.world != "probe"
        and len(initial) == 1
        and len(held) == len(dict(held))
        and all(
            update.reading
            and update.reading.how != "other"
            and update.transition.next_state not in history.actions_taken
            and update.reading.next_value not in (*initial, update.reward)
            for update in updates
        )
    )


def _check_whole_steps(assessment: Assessment) -> None:
    """A last step that overwrites its value is right only if the pair has no other outcome."""
    history = assessment.history
    if not any(u.reading and u.reading.alpha_name for u in assessment.inner_updates):
        return
    # What it does at a time limit is judged apart.
    updates = [update for update in history.updates if not update.transition.truncated]
    outcomes = outcomes_of(updates)
    wrong = [
        update
        for update in updates
        if update.reading
        and not (update.reading.alpha_name or update.reading.kept or bootstraps(update))
        and not update.is_first_visit
        and len(outcomes[update.state, update.action]) > 1
        and update.new != update.old
    ]
    if wrong:
        detail = "The last step overwrites the value of a pair that has other outcomes too."
        right = {"alpha": assessment.inner_updates[0].alpha}
        assessment.find_in("step-size-ignored", wrong, detail, "termination", right)


def _check_truncations(assessment: Assessment, updates: Sequence[Update]) -> None:
    history = assessment.history
    telling = [u for u in updates if u.reading or any((u.next_row or {}).values())]
    if not telling:
        why = _ONE_FLAG if history.has_one_flag else "No step that was seen met a time limit."
        assessment.mark("truncation", "not-exercised", why)
        return
    masked = [u for u in telling if _is_masked(assessment, u)]
    # Where the next row was not seen, a next value that was always followed is surely missing.
    is_followed = all(
        u.reading and u.reading.how != "other" for u in history.updates if bootstraps(u)
    )
    has_values = is_followed and any(update.old for update in history.updates)
    wrong = [
        update
        for update in masked
        if (not _follows_its_rule(assessment, update) if update.next_row else has_values)
    ]
    odd = [
        u
        for u in telling
        if not (u.reading or _is_masked(assessment, u) or _follows_its_rule(assessment, u))
    ]
    if odd:
        assessment.find_in(name_of_misses(history, odd), odd, check="truncation")
    elif wrong and history.has_one_flag:
        assessment.find("time-limit-hidden-in-done", **located(wrong[0]))
        assessment.mark("truncation", "not-exercised", _ONE_FLAG)
    elif met := [update for update in wrong if not update.transition.is_contrived]:
        assessment.find_in("truncation-treated-as-terminal", met)
    elif wrong:
        assessment.find_in("truncation-treated-as-terminal", wrong, severity="note")
        assessment.mark("truncation", "not-exercised", "Its own world has no time limit.")
    elif all(update.reading and _is_masked(assessment, update) for update in telling):
        is_meant = history.has_one_flag or history.world != "known"
        assessment.mark(
            "truncation", "not-exercised" if is_meant else "inconclusive", _DROPPED_ZERO
        )
    else:
        assessment.mark("truncation", "pass", f"{len(updates):,} steps")


def _check_skipped(assessment: Assessment) -> None:
    history = assessment.history
    skipped = [step for step in history.transitions if step.is_skipped]
    inner = [
        step for step in skipped if not (step.terminated or step.truncated) and step.last is False
    ]
    if inner:
        _name_skipped_steps(assessment, inner)
    elif lost := [step for step in skipped if _changes_a_value(assessment, step)]:
        lost.sort(key=_shows_least)
        example = evidence.skipped_step(lost[0], history.updates[0].alpha, history.table)
        assessment.find(
            "last-transition-dropped",
            check="termination" if lost[0].terminated else "truncation",
            counterexample=example,
            **located(history.updates[0]),
        )
    elif any(step.truncated for step in skipped) and not any(
        update.transition.last for update in history.updates
    ):
        doubt = "It makes no update where a time limit ends an episode, and none terminated."
        assessment.mark("termination", "inconclusive", doubt)


def _shows_least(step: Transition) -> bool:
    """A step that terminates, from a known value, makes the plainest example."""
    return not (step.terminated and evidence.value_before(step) not in (None, step.reward))


def _changes_a_value(assessment: Assessment, step: Transition) -> bool:
    """A step that a time limit cuts is one sample like any other, and a program may waste it."""
    if assessment.history.world == "probe":
        return True
    old = evidence.value_before(step) or 0.0
    return bool(step.terminated) and step.reward is not None and step.reward != old


def _name_skipped_steps(assessment: Assessment, skipped: Sequence[Transition]) -> None:
    """Leaving out steps by what they paid biases the values. Other thinning may be harmless."""
    history = assessment.history
    learned = [step.reward for step in history.transitions if step.update]
    rewards = {step.reward for step in skipped}
    if len(skipped) >= MIN_PATTERN and rewards.isdisjoint(learned):
        shown = evidence.show(skipped[0].reward or 0.0)
        detail = f"Whether a step is learned depends on its reward: one of {shown} never is."
        ending = min((step for step in history.transitions if step.is_skipped), key=_shows_least)
        example = evidence.skipped_step(ending, history.updates[0].alpha, history.table)
        where = located(history.updates[0])
        assessment.find("update-mismatch", detail, counterexample=example, **where)
    elif history.world != "own":  # There the call may also serve to look ahead, or an opponent.
        doubt = f"{len(skipped):,} steps inside episodes of training have no update."
        assessment.mark("update-rule", "inconclusive", doubt)
