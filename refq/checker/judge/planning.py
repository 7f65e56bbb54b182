"""Do the updates that replay earlier steps replay what the world really gave?"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence

from refq.checker.history import Pair, Transition, Update
from refq.checker.judge.assessment import MIN_PATTERN, Assessment, bootstraps, located, outcomes_of
from refq.checker.judge.confidence import rate_of
from refq.checker.judge.evidence import show

#: The real steps of a pair, all to one state, that show that it leads nowhere else.
_MIN_STEPS = 5
#: The pairs replayed with the last real reward, which they never paid, that make it no accident.
_MIN_ECHOES = 3

#: A next state and a reward.
Outcome = tuple[Hashable, float]


def check_planning(assessment: Assessment) -> None:
    """Dyna-Q+ makes up replays that stay in place, for the actions that it has not tried."""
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
        pair = step.pair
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
    replays = [update for update in history.updates if update.transition not in real]
    if wrong := _contradicted(history.updates, real):
        update, (next_state, reward) = wrong[0]
        _report(assessment, update, f"The world only ever led to {next_state} for {show(reward)}.")
    elif stale := _misremembered(history.updates, real):
        reason = (
            f"It replays action {stale.action} in state {stale.state} for {show(stale.reward)}, "
            "which that pair had not paid, in a world that never varied."
        )
        assessment.mark("update-rule", "inconclusive", reason)
    elif len(replays) >= MIN_PATTERN and rate_of(list(map(_has_anothers_reward, replays))) > 0.5:
        reason = "It plans with the reward of one step and the states of another."
        assessment.mark("update-rule", "inconclusive", reason)


def _misremembered(updates: Sequence[Update], real: set[Transition]) -> Update | None:
    """A replay with another pair's reward. Its own pair may have paid that unseen."""
    steps = [update for update in updates if update.transition in real]
    outcomes, rewards = outcomes_of(steps), {update.reward for update in steps}
    if len(steps) < 1.5 * len(outcomes) or any(len(found) > 1 for found in outcomes.values()):
        return None
    paid: dict[Pair, float] = {}
    for update in updates:
        pair = update.state, update.action
        if update.transition in real:
            paid[pair] = update.reward
        elif update.reward in rewards and paid.get(pair, update.reward) != update.reward:
            return update
    return None


def _has_anothers_reward(update: Update) -> bool:
    """A model may keep one reward for all the steps that lead to a state."""
    origin = update.transition.origin
    if origin is None or (origin.state, origin.action) == (update.state, update.action):
        return False
    return origin.next_state != update.transition.next_state


def _contradicted(updates: Sequence[Update], real: set[Transition]) -> list[tuple[Update, Outcome]]:
    """The replays of a pair that had been tried, and had given something else."""
    known: dict[Pair, Outcome] = {}
    steps: Counter[Pair] = Counter()
    rewards = {update.reward for update in updates if update.transition in real}
    wrong = []
    latest, echoes = None, set[Pair]()
    for update in updates:
        pair, next_state = (update.state, update.action), update.transition.next_state
        latest = update.reward if update.transition in real else latest
        if update.transition in real and next_state is not None:
            steps[pair] += 1
            if known.setdefault(pair, (next_state, update.reward)) != (next_state, update.reward):
                return []
        elif update.transition not in real and pair in known:
            # A reward that no step paid is a bonus, and its own business.
            is_misplaced = update.reward != known[pair][1] and update.reward in rewards
            echoes |= {pair} if is_misplaced and update.reward == latest else set()
            if is_misplaced and (_has_anothers_reward(update) or len(echoes) >= _MIN_ECHOES):
                return [(update, known[pair])]
            if is_misplaced or (bootstraps(update) and next_state != known[pair][0]):
                wrong.append((update, known[pair]))
    # A pair that was seen once shows as much, in a world where so many repeats never varied.
    is_fixed = sum(steps.values()) >= 1.5 * len(steps)
    if not (is_fixed and len({(u.state, u.action) for u, _ in wrong}) >= MIN_PATTERN):
        wrong = [each for each in wrong if steps[each[0].state, each[0].action] >= _MIN_STEPS]
    return wrong if len(wrong) >= MIN_PATTERN else []


def _report(assessment: Assessment, update: Update, why: str) -> None:
    next_state = update.transition.next_state
    detail = (
        f"It replays action {update.action} in state {update.state} as leading to "
        f"{'an end' if next_state is None else next_state} for {show(update.reward)}. {why}"
    )
    assessment.shown = update
    assessment.find("planning-from-unseen-transition", detail, **located(update))
