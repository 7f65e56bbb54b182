"""Where a world has no flag: what happens as the loop of an episode's steps is left?"""

from __future__ import annotations

from collections.abc import Sequence

from refq.checker.history import Transition
from refq.checker.judge.assessment import Assessment, bootstraps, located
from refq.checker.judge.confidence import differ


def check_exits(assessment: Assessment) -> None:
    steps = assessment.history.transitions
    _check_unlearned(assessment, steps)
    _check_carried_state(assessment, steps)


def _check_unlearned(assessment: Assessment, steps: Sequence[Transition]) -> None:
    """A last turn with no update is a step, if it is in a state from which others went on."""
    passed = {step.next_state for step in steps if step.last is False}
    ends = [step for step in steps if step.is_followed_unlearned and step.next_state in passed]
    if len({len(step.since_start()) for step in ends} - {0}) < 2:
        return  # It may be a time limit.
    state, update = ends[0].next_state, assessment.history.updates[0]
    here, elsewhere = (
        [step.is_followed_unlearned for step in steps if (step.next_state == state) == is_here]
        for is_here in (True, False)
    )
    detail = f"In state {state} it begins a step, and ends the episode with no update."
    # A state's value then lacks an outcome. An action's, or an absorbing state's, may be right.
    is_left = any(step.state == state and step.next_state not in (None, state) for step in steps)
    if update.action is None and is_left and differ(here, elsewhere):
        assessment.find("last-transition-dropped", detail, **located(update))
    else:
        doubt = f"{detail} That is right only if the update would have changed nothing."
        assessment.mark("termination", "inconclusive", doubt)


def _check_carried_state(assessment: Assessment, steps: Sequence[Transition]) -> None:
    """A state that always ends the loop is terminal, unless the task has no end."""
    ends = [at for at, step in enumerate(steps) if step.leaves_loop]
    carried = [steps[at] for at in ends if steps[at].last is False]
    passed = {step.next_state for step in steps if not step.leaves_loop and step.last is False}
    lengths = {b - a for a, b in zip(ends, ends[1:]) if all(s.previous for s in steps[a : b + 1])}
    if (
        len(carried) == len(ends)
        and len(lengths) > 2
        and passed.isdisjoint(step.next_state for step in carried)
        and any(step.update and bootstraps(step.update) for step in carried)
    ):
        doubt = (
            f"State {carried[0].next_state} always ends an episode, and the next one goes on from "
            "there. That is right only if the task has no end."
        )
        assessment.mark("episode-start", "inconclusive", doubt)
