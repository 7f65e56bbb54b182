"""Do the updates that replay earlier steps replay what the world really gave?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence

from refq.checker.history import Update
from refq.checker.judge.assessment import MIN_PATTERN, Assessment, bootstraps, located
from refq.checker.judge.evidence import show

#: The real steps of a pair, all to one state, that show that it leads nowhere else.
_MIN_STEPS = 5


def check_planning(assessment: Assessment) -> None:
    """A replay that stays in place is never blamed, since Dyna-Q+ makes those up on purpose."""
    if assessment.history.world == "probe":
        _check_against_every_step(assessment)
    else:
        _check_against_fixed_outcomes(assessment)


def _check_against_every_step(assessment: Assessment) -> None:
    """A model may average a pair's rewards, or add a bonus, and draw its next state apart."""
    history = assessment.history
    real = set(history.transitions)
    rewards: dict[Hashable, list[float]] = {}
    reached: dict[Hashable, set[Hashable]] = {}
    for step in (*history.transitions, *(history.other_steps or ())):
        pair = step.state, step.action
        rewards.setdefault(pair, []).append(step.update.reward if step.update else step.reward or 0)
        reached.setdefault(pair, set()).add(step.next_state)
    paid = {reward for found in rewards.values() for reward in found}

    def what_is_unseen(update: Update) -> str | None:
        pair, next_state = (update.state, update.action), update.transition.next_state
        if next_state == update.state:
            return None
        if pair not in rewards:
            return "That pair was never taken."
        if update.reward in paid and not min(rewards[pair]) <= update.reward <= max(rewards[pair]):
            return "That pair never paid so."
        is_used = next_state is not None and (bootstraps(update) or not update.reading)
        return "That pair never led there." if is_used and next_state not in reached[pair] else None

    replays = [update for update in history.updates if update.transition not in real]
    wrong = [(update, why) for update in replays if (why := what_is_unseen(update))]
    if len(wrong) >= MIN_PATTERN and history.other_steps is None:
        doubt = "It replays steps that refq never gave it, and may remember them from elsewhere."
        assessment.mark("update-rule", "inconclusive", doubt)
    elif len(wrong) >= MIN_PATTERN:
        _report(assessment, *wrong[0])
    else:
        _check_replayed_time_limits(assessment, replays)


def _check_replayed_time_limits(assessment: Assessment, replays: Sequence[Update]) -> None:
    """A model may keep a step that a time limit cut as one that terminated."""
    history = assessment.history
    steps = [*history.transitions, *(history.other_steps or ())]
    cut = {(t.state, t.action, t.reward) for t in steps if t.truncated}
    cut -= {(t.state, t.action, t.reward) for t in steps if t.terminated}
    masked = [
        u
        for u in replays
        if u.reading and not bootstraps(u)
        if (u.state, u.action, u.reward) in cut
    ]
    if len(masked) >= MIN_PATTERN and any(map(bootstraps, replays)):
        detail = "Its planning replays such a step with no next value."
        assessment.find("truncation-treated-as-terminal", detail, **located(masked[0]))


def _check_against_fixed_outcomes(assessment: Assessment) -> None:
    """Where steps went unseen, only a world that never varied can contradict a model."""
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
        _report(assessment, update, f"The world only ever led to {next_state} for {show(reward)}.")


def _report(assessment: Assessment, update: Update, why: str) -> None:
    next_state = update.transition.next_state
    detail = (
        f"It replays action {update.action} in state {update.state} as leading to "
        f"{'an end' if next_state is None else next_state} for {show(update.reward)}. {why}"
    )
    assessment.shown = update
    assessment.find("planning-from-unseen-transition", detail, **located(update))
