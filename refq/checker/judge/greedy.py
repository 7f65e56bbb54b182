"""Is the favoured action a best one?

A right policy never makes a worse action likelier than a better one, except that spreading
epsilon over the other actions may neglect the best. Where the code was read, the steps on which
a draw told it to explore are left out, and the rest must be greedy.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from refq.checker.history import History, Row, Transition
from refq.checker.judge.assessment import MIN_PATTERN, Assessment
from refq.checker.judge.choices import Ranked, best_of, ranked_steps
from refq.checker.judge.confidence import above, below, differ, rate_of, share
from refq.checker.judge.evaluations import check_evaluations
from refq.checker.judge.evidence import show_choice
from refq.checker.judge.habits import note_habits
from refq.checker.judge.next_values import best_actions

_CHECK = "greedy-choice"
#: So many choices would show it, if even a fifth of them were greedy.
_MANY = 500


def check_greedy(assessment: Assessment) -> None:
    if _minimises(assessment):
        assessment.find("minimises-costs")
        assessment.findings.pop("rewards-reshaped", None)
    every = [ranked for ranked in ranked_steps(assessment) if not ranked.choice.explored]
    steps = _without_second_draws([ranked for ranked in every if ranked.is_telling])
    if not every:
        assessment.mark(_CHECK, "not-exercised", "refq saw it choose no action by its values.")
        return
    took_best = [ranked.took_best for ranked in steps]
    ceiling = _ceiling(assessment, every)
    if _chooses_by_the_last_state(every):
        stale = "It compares the values of the state that it has just left, and not this one's."
        assessment.find("greedy-choice-wrong", stale, location=every[-1].choice.place)
    elif detail := next(_faults(assessment, steps, ceiling), None):
        _report(assessment, steps, detail)
    elif detail := _passed_over(steps):
        doubt = f"{detail} It may explore by a rule of its own, or by numbers drawn out of sight."
        assessment.mark(_CHECK, "inconclusive", doubt)
    elif slips := [r for r in steps if r.choice.explored is False and _slipped(r)][1:]:
        doubt = "A few times it compared its values, and passed over the best action."
        assessment.mark(_CHECK, "inconclusive", f"{doubt} {show_choice(*slips[0][:2])}")
    elif len(steps) >= MIN_PATTERN and (
        all(r.took_best and r.choice.compared for r in steps) or above(took_best, _by_chance(steps))
    ):
        assessment.mark(_CHECK, "pass", f"on {share(took_best)}")
    elif assessment.algorithm == "sarsa" and above(worst := _took_worst(steps), 0.5):
        doubt = f"It took the worst action on {share(worst)}, as only a fixed policy may."
        assessment.mark(_CHECK, "inconclusive", doubt)
    elif told := _misread(steps) or (not assessment.history.returns and _seldom_greedy(steps)):
        assessment.mark(_CHECK, "inconclusive", _how_seldom(told))
    elif assessment.history.is_consulted and len(steps) >= _MANY:
        doubt = (
            f"It compares its values as it learns, and took a best action on {share(took_best)}."
        )
        assessment.mark(_CHECK, "inconclusive", doubt)
    else:
        assessment.mark(_CHECK, "not-exercised", "Too few of its choices followed its values.")
    check_evaluations(assessment)
    if assessment.on_costs and _maximises_the_worlds_reward_away(assessment):
        assessment.find("greedy-choice-wrong", "It minimises rewards that it has not negated.")
    _check_carried_action(assessment, every, ceiling)
    note_habits(assessment, every)


def _without_second_draws(steps: list[Ranked]) -> list[Ranked]:
    """Code that is greedy with no draw may draw again where it has a reason not to be."""
    # A draw that is made only where the best action is passed over replaces one that is illegal.
    draws = [ranked.choice.drew for ranked in steps if ranked.best == {ranked.step.action}]
    if draws and not any(draws):
        return [r for r in steps if not (r.choice.compared and r.choice.drew)]
    sure = [r for r in steps if r.choice.looked and not r.choice.drew]
    if len(sure) < MIN_PATTERN or not all(ranked.took_best for ranked in sure):
        return steps
    # It may act at random until a state looks good. That one action is best is no such reason,
    # and nor is a search of the row that came up empty.
    actions = {ranked.step.action for ranked in sure}
    lowest = min(max(ranked.row.values()) for ranked in sure)

    def is_excused(r: Ranked) -> bool:
        is_unpromising = max(r.row.values()) < lowest or not actions.isdisjoint(r.best)
        return r.choice.drew and not r.choice.compared and is_unpromising

    return [ranked for ranked in steps if not is_excused(ranked)]


def _by_chance(steps: Sequence[Ranked]) -> float:
    return sum(len(r.best) / len(r.row) for r in steps) / len(steps)


def _ceiling(assessment: Assessment, steps: Sequence[Ranked]) -> float:
    """The highest probability that a right policy gives one action that is not the best."""
    epsilon = assessment.history.settings.get("epsilon")
    is_told = any(ranked.choice.explored is not None for ranked in steps)
    has_many = max(len(ranked.row) for ranked in steps) > 2
    return 0.5 if has_many or is_told or (epsilon and epsilon.value <= 0.5) else 1.0


def _worst(row: Row) -> Hashable | None:
    lowest = [action for action, value in row.items() if value == min(row.values())]
    return lowest[0] if len(lowest) == 1 else None


def _took_worst(steps: Sequence[Ranked]) -> list[bool]:
    return [r.row[r.step.action] == min(r.row.values()) for r in steps if _worst(r.row) is not None]


def _minimises(assessment: Assessment) -> bool:
    """SARSA on costs has no minimum in its target, and shows only in its choices."""
    updates = assessment.history.updates
    paid = [(u.reward, u.transition.reward) for u in updates if u.transition.reward]
    if assessment.algorithm != "sarsa" or not paid or any(a * b > 0 for a, b in paid):
        return False
    return above(_took_worst([r for r in ranked_steps(assessment) if r.is_telling]), 0.5)


def _maximises_the_worlds_reward_away(assessment: Assessment) -> bool:
    updates = assessment.history.updates
    is_plain = all(update.reward == update.transition.reward for update in updates)
    return assessment.history.world != "own" and is_plain


def _faults(assessment: Assessment, steps: Sequence[Ranked], ceiling: float) -> Iterator[str]:
    """Each way in which it favours an action that it should not."""
    # A fixed behaviour policy, which looks at no values, may favour any action.
    guided = [ranked for ranked in steps if ranked.choice.looked is not False]
    if above(worst := _took_worst(guided), ceiling):
        yield f"It took the worst action on {share(worst)}."
    drawn = [r for r in guided if r.choice.looked and r.choice.drew and r.choice.explored is None]
    ends = [r for r in drawn if r.took_best or r.step.action == _worst(r.row)]
    if above(worst := [not r.took_best for r in ends if len(r.best) == 1], 0.5):
        yield f"Of the best action and the worst, it took the worst on {share(worst)}."
    # These need greed elsewhere as a contrast.
    negative = [r for r in steps if max(r.row.values()) < 0]
    positive = [r.took_best for r in steps if max(r.row.values()) > 0]
    if above(positive, 0.5) and negative:
        favourite = Counter(r.step.action for r in negative).most_common(1)[0][0]
        took = [r.step.action == favourite for r in negative if favourite not in r.best]
        if above(took, ceiling):
            yield f"Where all values are negative, it took action {favourite} on {share(took)}."
    has_epsilon = _has_epsilon(assessment, steps)
    if has_epsilon or all(ranked.choice.compared for ranked in steps):
        yield from _neglected(steps, by_sign=has_epsilon)
    if above(took := _lagging(steps), ceiling):
        yield f"It took the best action of the state that it had just left on {share(took)}."
    if _chooses_once(assessment.history):
        yield "It chooses once an episode, and repeats that action whatever the state."
    # SARSA may be evaluating a fixed policy.
    told = _seldom_greedy(steps) if assessment.algorithm == "q-learning" else []
    if len({ranked.step.action for ranked in told}) == 1:
        yield f"Whenever it was not to explore, it took action {told[0].step.action}."
    elif told and all(r.choice.compared and not r.choice.tossed_again for r in told):
        yield _how_seldom(told)
    if detail := _passed_over([ranked for ranked in steps if ranked.choice.explored is False]):
        yield detail


def _passed_over(steps: Sequence[Ranked]) -> str | None:
    count = sum(map(_slipped, steps))
    detail = f"With no draw to tell it so, it passed over the best action on {count} steps."
    return detail if count >= MIN_PATTERN else None


def _seldom_greedy(steps: Sequence[Ranked]) -> list[Ranked]:
    """The steps on which a draw told it to be greedy, if too few of them were."""
    told = [ranked for ranked in steps if ranked.choice.explored is False]
    return told if below([ranked.took_best for ranked in told], 0.6) else []


def _misread(steps: Sequence[Ranked]) -> list[Ranked]:
    """The steps that were to be greedy, if each read its row, drew again, and many went astray."""
    told = [ranked for ranked in steps if ranked.choice.explored is False and ranked.choice.looked]
    is_drawn = all(ranked.choice.drew for ranked in told)
    return told if is_drawn and sum(not r.took_best for r in told) >= MIN_PATTERN else []


def _how_seldom(told: Sequence[Ranked]) -> str:
    took_best = [ranked.took_best for ranked in told]
    return f"Where it was not to explore, it took a best action on only {share(took_best)}."


def _chooses_by_the_last_state(steps: Sequence[Ranked]) -> bool:
    """As read, which shows even where all values tie."""
    moved = [
        r
        for r in steps
        if r.step.first is False and r.step.previous and r.step.previous.state != r.step.state
    ]
    greedy = [r for r in moved if r.choice.explored is False or r.choice.stale_row]
    took = [r.step.action in best_actions(r.choice.stale_row) for r in greedy if r.choice.stale_row]
    is_told = all(ranked.choice.explored is False for ranked in greedy)
    if len(took) < MIN_PATTERN or any(ranked.choice.looked for ranked in moved):
        return False
    if is_told:
        return all(took)
    single = [r for r in greedy if best_of(r.choice.stale_row) is not None]
    return above([r.step.action == best_of(r.choice.stale_row) for r in single], 0.5)


def _slipped(ranked: Ranked) -> bool:
    """It compared the values as they stand, no draw told it to explore, and it missed the best.

    A further draw may still be meant to explore among untried actions, whose value is 0.
    """
    choice = ranked.choice
    is_tried = choice.explored is False and not choice.tossed_again and all(choice.rows[0].values())
    return not ranked.took_best and bool(choice.compared) and (is_tried or not choice.drew)


def _chooses_once(history: History) -> bool:
    """Does each episode keep to its first action, which varies? Ties would not explain that."""
    pairs = [(t.previous, t) for t in history.transitions if t.previous and t.first is False]
    if any(before.action != step.action for before, step in pairs):
        return False
    moves = any(before.state != step.state for before, step in pairs)
    varies = len({step.action for _, step in pairs}) > 1
    is_unread = all(step.choice and not step.choice.compared for _, step in pairs)
    is_missed = any(
        step.choice and step.action not in best_actions(step.choice.rows[0]) for _, step in pairs
    )
    return len(pairs) >= MIN_PATTERN**2 and moves and varies and (is_unread or is_missed)


def _has_epsilon(assessment: Assessment, steps: Sequence[Ranked]) -> bool:
    is_read = any(ranked.choice.epsilon is not None for ranked in steps)
    return is_read or "epsilon" in assessment.history.settings


def _neglected(steps: Sequence[Ranked], by_sign: bool) -> Iterator[str]:
    """Greed treats all actions alike, and epsilon-greedy all signs, so it forgets no best one."""
    single = [ranked for ranked in steps if len(ranked.best) == 1]
    groups = (
        {"all values are negative": [max(r.row.values()) < 0 for r in single]} if by_sign else {}
    )
    for action in list(dict.fromkeys(a for ranked in single for a in ranked.best))[:8]:
        groups[f"action {action} is best"] = [action in ranked.best for ranked in single]
    for name, members in groups.items():
        here = [r.took_best for r, is_member in zip(single, members) if is_member]
        elsewhere = [r.took_best for r, is_member in zip(single, members) if not is_member]
        is_read = all(ranked.choice.explored is False for ranked in single)
        if (
            (differ(elsewhere, here) and rate_of(here) < 0.6)
            if is_read
            else (below(here, 0.45) and above(elsewhere, 0.6))
        ):
            yield f"Where {name}, it took the best action on only {share(here)}."


def _lagging(steps: Sequence[Ranked]) -> list[bool]:
    """Where the state just left has another best action than this one, was that taken?"""
    took = []
    for ranked in steps:
        before = ranked.step.previous
        stale = best_of(before.choice.rows[0]) if before and before.choice else None
        # A right policy may repeat its last action.
        if before and stale is not None and stale not in ranked.best and stale != before.action:
            took.append(ranked.step.action == stale)
    return took


def _report(assessment: Assessment, steps: Sequence[Ranked], detail: str) -> None:
    history = assessment.history
    # In a world of its own, numbers that SARSA only ever minimises may well be costs.
    if "worst" in detail and history.world == "own" and assessment.algorithm == "sarsa":
        doubt = f"{detail} That is right only if its rewards are costs."
        assessment.mark(_CHECK, "inconclusive", doubt)
        return
    missed = [ranked for ranked in steps if not ranked.took_best]
    if first := next((ranked for ranked in missed if ranked.choice.explored is False), None):
        detail += f" {show_choice(first.step, first.choice)}"
    place = next((ranked.choice.place for ranked in missed if ranked.choice.place), None)
    assessment.find("greedy-choice-wrong", detail, location=place)


def _check_carried_action(assessment: Assessment, steps: Sequence[Ranked], ceiling: float) -> None:
    """Does an episode open with the action that was chosen for the last one's final state?"""
    if _opens_as_the_last_target(assessment.history):
        detail = (
            "Each episode opens with the action that was chosen for the last one's final state."
        )
        assessment.find("episodes-leak", detail)
    took = []
    for ranked in steps:
        before: Transition | None = ranked.step.previous
        if ranked.step.first and before and before.update:
            stale = best_of(before.update.next_row)
            if stale is not None and stale not in ranked.best:
                took.append(ranked.step.action == stale)
    # Epsilon-greedy shares what it does not give the best action among all the others.
    others = max(len(steps[0].row) - 1, 2) if _has_epsilon(assessment, steps) else 2
    if above(took, ceiling * 2 / others):
        detail = "It opened with the best action of the last episode's final state"
        assessment.find("episodes-leak", f"{detail} on {share(took)}.")


def _opens_as_the_last_target(history: History) -> bool:
    """As read, which shows even where the final state's values all tie."""
    openings = [
        (step, before.update.reading)
        for step in history.transitions
        if step.first and (before := step.previous) and before.update and before.update.reading
        if before.update.reading.how == "cell" and before.next_state != step.state
    ]
    is_carried = all(step.action in reading.weights for step, reading in openings)
    is_blind = not any(step.choice and step.choice.looked for step, _ in openings)
    varies = len({step.action for step, _ in openings}) > 1
    return len(openings) >= MIN_PATTERN and is_carried and is_blind and varies
