"""Do the updates that replay earlier steps replay what the world really gave?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from refq.checker.judge.assessment import Assessment, bootstraps, located
from refq.checker.judge.cells import MIN_PATTERN

#: The real steps of a pair, all to one state, that show that it leads nowhere else.
_MIN_STEPS = 5


def check_planning(assessment: Assessment) -> None:
    """Only a world that never varied can contradict a model. Dyna-Q+ keeps untried pairs in place."""
    history = assessment.history
    real = set(history.transitions)
    seen: dict[Hashable, Counter[Hashable]] = {}
    for step in history.transitions:
        if step.next_state is not None:
            seen.setdefault((step.state, step.action), Counter())[step.next_state] += 1
    if any(len(counts) > 1 for counts in seen.values()):
        return
    wrong = [
        (update, next(iter(counts)))
        for update in history.updates
        if update.transition not in real and bootstraps(update)
        if sum((counts := seen.get((update.state, update.action), Counter())).values())
        >= _MIN_STEPS
        if update.transition.next_state not in (*counts, update.state)
    ]
    if len(wrong) >= MIN_PATTERN:
        update, next_state = wrong[0]
        detail = (
            f"It replays action {update.action} in state {update.state} as leading to "
            f"{update.transition.next_state}. The world only ever led to {next_state}."
        )
        assessment.shown = update
        assessment.find("planning-from-unseen-transition", detail, **located(update))
