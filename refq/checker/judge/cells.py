"""Does each update land on the pair just taken, and look at the state just reached?"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from refq.checker.history import History, Transition, Update
from refq.checker.judge import evidence
from refq.checker.judge.assessment import MIN_PATTERN, Assessment, bootstraps, located


def check_cells(assessment: Assessment) -> bool:
    """False if the updates are too far off for their values to be judged."""
    updates = assessment.history.updates
    if not updates:
        assessment.mark("update-rule", "not-exercised", "The table never changed.")
        return False
    if _repeats_actions(assessment.history):
        doubt = "It takes several steps for each update, as where an action is repeated."
        assessment.mark("update-rule", "inconclusive", doubt)
        return False
    strays = [
        update
        for update in updates
        if (update.state, update.action) != (update.transition.state, update.transition.action)
    ]
    if strays:
        _name_strays(assessment, strays)
        return False
    if any(update.transition.first and update.transition.previous for update in updates):
        assessment.mark("episode-start", "pass")
    else:
        assessment.mark("episode-start", "not-exercised", "refq saw no second episode begin.")
    return _check_next_states(assessment)


def _repeats_actions(history: History) -> bool:
    """Do most updates follow a step that had none, whatever that step paid?"""
    inner = [
        s.previous for s in history.transitions if s.update and s.first is False and s.previous
    ]
    unlearned = [step for step in inner if not (step.update or step.is_unclear)]
    learned = {update.transition.reward for update in history.updates}
    is_by_reward = learned.isdisjoint(step.reward for step in unlearned)
    is_usual = len(unlearned) >= max(MIN_PATTERN, len(inner) / 2)
    return history.world != "probe" and is_usual and not is_by_reward


def _name_strays(assessment: Assessment, strays: Sequence[Update]) -> None:
    history = assessment.history

    def all_(test: Callable[[Update, Transition], object]) -> bool:
        return all(test(update, update.transition) for update in strays)

    if all_(lambda u, t: u.action == t.action and u.state == t.next_state):
        id = "updates-wrong-cell"
    elif all_(lambda _, t: t.first):
        id = "episodes-leak"
    elif (history.world == "known" and all_(_forgets_a_step)) or (
        len(strays) > len(history.transitions) / 10
        and all_(lambda u, t: t.first or u.state == _state_updated(t.previous, u.state))
    ):
        id = "state-not-advanced"
    elif all_(lambda u, t: u.state == t.state and t.next_action in (None, u.action)):
        id = "updates-wrong-cell"
    else:
        # A program may change an action on its way to the world, or a state on its way back.
        id = "updates-wrong-cell" if history.world == "probe" or not strays[0].reading else ""
    if not id or (history.world == "own" and len(strays) < MIN_PATTERN):
        doubt = "Some updates land on another pair than the one that refq took to be due."
        assessment.mark("update-rule", "inconclusive", doubt)
        return
    shown = next((update for update in strays if update.new != update.old), strays[0])
    example = evidence.wrong_cell(shown, history.table) if shown.new != shown.old else None
    assessment.shown = shown
    assessment.find(id, counterexample=example, **located(shown))


def _forgets_a_step(update: Update, step: Transition) -> bool:
    """Is it still in the state that the step before left, and learned nothing from?"""
    before = step.previous
    return before is not None and not before.update and update.state == before.state


def _state_updated(transition: Transition | None, default: Hashable) -> Hashable:
    return transition.update.state if transition and transition.update else default


def _check_next_states(assessment: Assessment) -> bool:
    """Only a reading shows which row the next value came from."""
    inner = [
        (update, update.reading.next_state)
        for update in assessment.history.updates
        if update.reading
        and bootstraps(update)
        and update.transition.next_state is not None
        and not update.transition.terminated
    ]
    wrong = [update for update, state in inner if state != update.transition.next_state]
    if not wrong:
        return True
    history, world = assessment.history, assessment.history.world
    is_enough = world == "probe" or len(wrong) >= MIN_PATTERN
    is_common = (world != "own" or history.sees_states) and len(wrong) > len(inner) / 20
    stays = all(update.transition.next_state == update.state for update in wrong)
    if is_enough and all(state == update.state for update, state in inner):
        assessment.find_in("bootstraps-from-current-state", wrong)
    elif is_enough and (is_common or stays):
        first, reading = wrong[0].transition, wrong[0].reading
        assert reading
        detail = (
            f"The step led to state {first.next_state}, and the target looks at "
            f"{reading.next_state}."
        )
        assessment.find_in("bootstraps-from-wrong-state", wrong, detail)
    else:
        doubt = (
            f"At {len(wrong):,} of {len(inner):,} updates, the target looks at another state "
            "than the one that is updated next."
        )
        assessment.mark("update-rule", "inconclusive", doubt)
        # So few leave the others to be judged, and a fault in those stands.
        if len(wrong) < len(inner) / 20:
            apart = set(wrong)
            history.updates = [update for update in history.updates if update not in apart]
            return True
    return False
