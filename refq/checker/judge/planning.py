"""Do the updates that replay earlier steps replay what the world really gave?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

from refq.checker.judge.assessment import MIN_PATTERN, Assessment, bootstraps, located
from refq.checker.judge.evidence import show

#: The real steps of a pair, all to one state, that show that it leads nowhere else.
_MIN_STEPS = 5


def check_planning(assessment: Assessment) -> None:
    """Only a world that never varied can contradict a model. Dyna-Q+ leaves some in place."""
    history = assessment.history
    real = set(history.transitions)
    seen: dict[Hashable, Counter[tuple[Hashable, float]]] = {}
    for step in history.transitions:
        if step.next_state is not None and step.update:
            outcome = step.next_state, step.update.reward
            seen.setdefault((step.state, step.action), Counter())[outcome] += 1
    if any(len(counts) > 1 for counts in seen.values()):
        return
    known = {pair: next(iter(counts)) for pair, counts in seen.items()}
    steps = {pair: sum(counts.values()) for pair, counts in seen.items()}
    rewards = {reward for _, reward in known.values()}
    wrong = []
    for update in history.updates:
        if update.transition not in real and (update.state, update.action) in known:
            next_state, reward = known[update.state, update.action]
            if update.transition.next_state == update.state != next_state:
                continue
            # A reward that no step paid is a bonus, and its own business.
            is_misplaced = update.reward != reward and update.reward in rewards
            if is_misplaced or (bootstraps(update) and update.transition.next_state != next_state):
                wrong.append((update, next_state, reward))
    # A pair that was seen once shows as much, in a world where so many repeats never varied.
    is_fixed = sum(steps.values()) >= 1.5 * len(steps)
    if not (is_fixed and len({(u.state, u.action) for u, *_ in wrong}) >= MIN_PATTERN):
        wrong = [each for each in wrong if steps[each[0].state, each[0].action] >= _MIN_STEPS]
    if len(wrong) >= MIN_PATTERN:
        update, next_state, reward = wrong[0]
        detail = (
            f"It replays action {update.action} in state {update.state} as leading to "
            f"{update.transition.next_state} for {show(update.reward)}. The world only ever led to "
            f"{next_state} for {show(reward)}."
        )
        assessment.shown = update
        assessment.find("planning-from-unseen-transition", detail, **located(update))
