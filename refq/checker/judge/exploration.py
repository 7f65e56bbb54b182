"""Does it explore: at all, among every action, and as often as its epsilon says?"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence

from refq.checker.history import Choice
from refq.checker.judge.assessment import MIN_PATTERN, Assessment
from refq.checker.judge.choices import Ranked, ranked_steps
from refq.checker.judge.confidence import LEVEL, above, below, rate_of, share
from refq.checker.judge.evidence import show
from refq.checker.judge.next_values import best_actions

_RATE, _COVERAGE = "exploration-rate", "exploration-coverage"
#: A rate within this share of epsilon is taken to be that epsilon.
_MARGIN = 0.15


def check_exploration(assessment: Assessment) -> None:
    steps = ranked_steps(assessment)
    if not steps:
        for check in (_RATE, _COVERAGE):
            assessment.mark(check, "not-exercised", "refq saw it choose no action by its values.")
    elif not (_never_explores(assessment, steps) or _only_repeats(assessment, steps)):
        _check_rate(assessment, steps)
        _check_coverage(assessment, steps)


def _never_explores(assessment: Assessment, steps: Sequence[Ranked]) -> bool:
    """Is every choice as a greedy learner's would be, though some should surely not have been?"""
    given = assessment.history.settings.get("epsilon")
    is_read = any(ranked.choice.epsilon is not None for ranked in steps)
    # An epsilon that is given and compared with no draw may decay out of sight, so it counts less.
    fallback = given.value / 4 if given and given.source == "given" and not is_read else 0.0
    # Either no draw that said to explore led to a step, or none led off the best action.
    unheeded = unseen = 0.0
    for ranked in steps:
        choice, rows = ranked.choice, ranked.choice.rows
        best = {action for row in rows for action in best_actions(row)}
        if (
            ranked.step.action not in best
            if choice.explored
            else not (ranked.took_best or ranked.step.first)
        ):
            return False
        offered = choice.compared or rows[0]
        worse = sum(action not in best | ranked.best for action in offered) / len(offered)
        epsilon = min(fallback if choice.epsilon is None else choice.epsilon, 0.99)
        unseen += math.log(1 - epsilon * worse)
        unheeded += math.inf if choice.explored or not is_read else math.log(1 - epsilon)
    detail = f"All {len(steps):,} steps were greedy."
    if len(steps) >= MIN_PATTERN and all(ranked.choice.shares_noise for ranked in steps):
        detail += " It adds the same noise to each action's value, which changes no ranking."
    elif min(unheeded, unseen) > math.log(LEVEL):
        return False
    place = next((ranked.choice.place for ranked in steps if ranked.choice.place), None)
    assessment.find("never-explores", detail, location=place)
    return True


def _only_repeats(assessment: Assessment, steps: Sequence[Ranked]) -> bool:
    """A random action that is never used leaves the last step's action in its place."""
    exploring = [r for r in steps if r.choice.explored and r.step.previous and len(r.row) > 1]
    repeats = [
        r.step.previous is not None and r.step.action == r.step.previous.action for r in exploring
    ]
    if not (all(repeats) and above(repeats, 0.5)):
        return False
    detail = f"All {len(repeats):,} steps that were to explore repeated the action before."
    assessment.find("never-explores", detail, location=exploring[0].choice.place)
    return True


def _check_rate(assessment: Assessment, steps: Sequence[Ranked]) -> None:
    given = assessment.history.settings.get("epsilon")
    if drawn := [r.choice for r in steps if r.choice.explored is not None]:
        _check_draws(assessment, drawn)
        return
    if not given or given.source != "given":
        assessment.mark(_RATE, "not-exercised", "refq saw no draw compared with an epsilon.")
        return
    single = [ranked for ranked in steps if ranked.is_telling and len(ranked.best) == 1]
    passed_over = [not ranked.took_best for ranked in single]
    # An exploring draw among all actions lands on the best one at times.
    least = given.value * (1 - 1 / len(steps[0].row))
    if single and (1 - _MARGIN) * least <= rate_of(passed_over) <= (1 + _MARGIN) * given.value:
        assessment.mark(_RATE, "pass", f"it passed over the best action on {share(passed_over)}")
    else:
        detail = f"At epsilon {show(given.value)} it passed over the best action on "
        why = f"{detail}{share(passed_over)}. Decay, noise or a softmax may explain that."
        assessment.mark(_RATE, "not-exercised", why)


def _check_draws(assessment: Assessment, choices: Sequence[Choice]) -> None:
    """The draws were read, each with the epsilon that it was compared with."""
    explored = [bool(choice.explored) for choice in choices]
    place = next((choice for choice in choices if choice.explored), choices[0]).place
    if rates := [choice.greedy_rate for choice in choices if choice.greedy_rate is not None]:
        span = show(rates[0]) if rates[0] == rates[-1] else f"{show(rates[0])} to {show(rates[-1])}"
        is_inverted = rates[-1] < rates[0] or rates[0] == rates[-1] < 0.5
        id = "epsilon-inverted" if is_inverted else "epsilon-is-greedy-rate"
        assessment.find(id, f"It is {span}, and it explored on {share(explored)}.", location=place)
    # A uniform draw is below epsilon with probability epsilon, so only others need a test.
    unfair = [choice for choice in choices if not choice.is_fair and choice.epsilon is not None]
    # Where epsilon decays, a wrong draw may show only once it is small.
    for group in filter(None, (unfair, [c for c in unfair if (c.epsilon or 0.0) < 0.2])):
        epsilon = sum(choice.epsilon or 0.0 for choice in group) / len(group)
        trials = [bool(choice.explored) for choice in group]
        if above(trials, epsilon * (1 + _MARGIN)) or below(trials, epsilon * (1 - _MARGIN)):
            detail = f"Epsilon averaged {epsilon:.3g}, and it explored on {share(trials)}."
            assessment.find("exploration-rate-wrong", detail, location=place)
    chances = [choice.epsilon for choice in choices if choice.epsilon is not None]
    if not rates and len(set(chances)) >= MIN_PATTERN and _only_rises(chances):
        detail = f"Its chance of exploring rises from {show(chances[0])} to {show(chances[-1])}."
        assessment.find("exploration-rate-wrong", detail, location=place)
    if choices[-1].excess > max(choices[0].excess, 0) + _MARGIN:
        detail = f"Epsilon grows, and reached {show(1 + choices[-1].excess)}."
        assessment.find("exploration-rate-wrong", detail, location=place)
    if choices[-1].excess < 0 and sum(choice.epsilon or 0.0 for choice in choices) < 1:
        detail = f"Epsilon is soon below 0, and reached {show(choices[-1].excess)}."
        assessment.find("never-explores", detail, location=place)
    given, used = assessment.history.settings.get("epsilon"), {c.epsilon for c in choices}
    if (
        given
        and len(used) == 1
        and (own := choices[0].epsilon)
        and not rates
        and not math.isclose(own, given.value)
    ):
        why = f"It was given epsilon = {show(given.value)}, and explores with {show(own)}."
        assessment.mark(_RATE, "not-exercised", why)
    elif any(explored):
        assessment.mark(_RATE, "pass", f"it explored on {share(explored)}")
    else:
        assessment.mark(_RATE, "not-exercised", "Epsilon was too small to tell.")


def _only_rises(chances: Sequence[float]) -> bool:
    """As where a decay is applied to the chance of acting greedily, under whatever name."""
    return chances[-1] > chances[0] + _MARGIN and sorted(chances) == list(chances)


def _check_coverage(assessment: Assessment, steps: Sequence[Ranked]) -> None:
    """Is some action never explored, while others that are no better are?"""
    is_read = any(ranked.choice.explored is not None for ranked in steps)
    is_uniform = is_read or "epsilon" in assessment.history.settings
    exploring = [
        r for r in steps if (r.choice.explored if is_read else not (r.took_best or r.step.first))
    ]
    taken = {ranked.step.action for ranked in exploring}
    # An action that is never taken at all may be unavailable, unless the learner compares it.
    offered: dict[Hashable, None] = {}
    for ranked in steps:
        is_open = assessment.history.world == "probe" and not is_read
        offered.update(dict.fromkeys(ranked.choice.compared or (ranked.row if is_open else ())))
    missing = [action for action in offered if action not in taken]
    # Any other actions, as many as these, might have been the ones that chance left out.
    log_chance = math.log(math.comb(len(missing) + len(taken), len(missing)))
    for ranked in exploring:
        row = ranked.choice.rows[0]
        missed = [a for a in missing if a in row and _is_offered(assessment, ranked, a)]
        # Without an epsilon, an action is only sure to be as likely as those that are no better.
        missed = [a for a in missed if is_uniform or row[a] >= row[ranked.step.action]]
        highest = math.inf if is_uniform else min((row[a] for a in missed), default=math.inf)
        rivals = [a for a in row if row[a] <= highest and (is_read or a not in ranked.best)]
        if ranked.step.action in rivals:
            log_chance += math.log(1 - sum(a in missed for a in rivals) / len(rivals))
    undrawn = _left_out_of_the_draw(assessment, exploring, missing)
    if undrawn or log_chance <= math.log(LEVEL):
        missing = undrawn or missing
        actions = " or ".join(map(str, missing[:4]))
        detail = f"Of {len(exploring):,} exploring steps, none took action {actions}."
        assessment.find("action-never-explored", detail, location=exploring[0].choice.place)
        return
    if exploring and taken >= set(offered):
        assessment.mark(_COVERAGE, "pass", f"{len(exploring):,} exploring steps")
    else:
        assessment.mark(_COVERAGE, "not-exercised", "It explored too little to tell.")


def _left_out_of_the_draw(
    assessment: Assessment, exploring: Sequence[Ranked], actions: Sequence[Hashable]
) -> list[Hashable]:
    """Where the draw itself was read, no test is needed. It may leave out a best action."""
    draws = [ranked.choice.drawn_from for ranked in exploring]
    if len(draws) < MIN_PATTERN or not all(draws):
        return []
    return [
        action
        for action in actions
        if not any(action in outcomes for outcomes in draws)
        and any(
            _is_offered(assessment, r, action)
            and action in r.choice.rows[0]
            and not any(action in best_actions(row) for row in r.choice.rows)
            for r in exploring
        )
    ]


def _is_offered(assessment: Assessment, ranked: Ranked, action: Hashable) -> bool:
    """A table may have a column to spare, which is no action of a world of the subject's own."""
    history = assessment.history
    return history.world != "own" or action in history.actions_taken[ranked.step.state]
