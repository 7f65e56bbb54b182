"""Targets that are no return of their pair: a known fault, or a doubt."""

from __future__ import annotations

import math
from collections.abc import Sequence

from refq.checker.history import History, Return
from refq.checker.judge.assessment import MIN_PATTERN, Assessment, located
from refq.checker.judge.evidence import cell_name, fields_of, show
from refq.checker.judge.reference_returns import Reference, is_close, reward_of, visits_of
from refq.checker.report import Counterexample

#: The wrong targets whose weights are read, and the terms of a sum that are shown.
_SAMPLE, _TERMS_SHOWN = 40, 5
#: The share of episodes in which a fault shows, at least.
_SOME = 0.1


def report_misfit(assessment: Assessment, reference: Reference, wrong: Sequence[Return]) -> None:
    """Weights other than powers of the discount may be meant, as in importance sampling."""
    sample = wrong[:: 1 + len(wrong) // _SAMPLE]
    if leaks := list(filter(_reaches_another_episode, sample)):
        detail = "Its return holds rewards of an earlier episode."
        assessment.find("episodes-leak", detail, **located(leaks[0]))
        return
    if reference.n and all(
        Reference(reference.gamma, len(u.weights()[0])).matches(u) for u in sample
    ):
        assessment.mark("update-rule", "inconclusive", "Its n changes during the run.")
        return
    episodes = {id(update.episode): update.episode for update in assessment.history.returns}
    paying = [episode for episode in episodes.values() if any(map(reward_of, episode))]
    if len({id(update.episode) for update in wrong}) < _SOME * len(paying):
        reason = "A few episodes have other returns than expected. refq may have misread them."
        assessment.mark("update-rule", "inconclusive", reason)
        return
    is_plain = all(
        update.weights()[1]
        and all(_is_power(w, reference.gamma) for w in update.weights()[0].values())
        for update in sample
    )
    visited = [update for update in sample if visits_of(update)]
    if is_plain and _credits_next_states(assessment.history, sample):
        detail = "Each return goes to the state that its step led to, and the first gets none."
        assessment.find("updates-wrong-cell", detail, **located(sample[0]))
        return
    if not (is_plain and visited and len(wrong) > 1):
        reason = (
            f"{len(wrong):,} of its targets are not the return that refq expects. They hold other "
            "numbers than the rewards and the discount, which may be meant."
        )
        assessment.mark("update-rule", "inconclusive", reason)
        return
    starts = {update: _start(update) for update in visited}
    shifts = {_shift(reference, update, start) for update, start in starts.items()}
    update = min(
        visited,
        key=lambda u: (not u.episode[0].first, len(u.weights()[0]) < 2, len(u.weights()[0])),
    )
    t = min(visits_of(update), key=lambda t: abs(t - starts[update]))
    if None not in shifts and not assessment.history.sees_states:
        reason = "Each pair gets the return of a neighbouring step, which may be meant."
        assessment.mark("update-rule", "inconclusive", reason)
    elif None not in shifts:
        find_wrong_return(assessment, "reward-off-by-one-step", "", reference, update, t)
    elif not is_close(update.rewards, reference.rewards(update.episode, t)):
        find_wrong_return(
            assessment, "return-discount-wrong", _as_read(update), reference, update, t
        )
    elif not update.next_weight:
        find_wrong_return(assessment, "missing-bootstrap", "", reference, update, t)
    elif not is_close(
        update.next_weight, due := reference.gamma ** (reference.end(update.episode, t) - t)
    ):
        detail = f"The next value's weight is {show(update.next_weight)}, and {show(due)} is due."
        find_wrong_return(assessment, "return-discount-wrong", detail, reference, update, t)
    else:
        _report_next_pair(assessment, reference, visited)


def _reaches_another_episode(update: Return) -> bool:
    own = set(update.episode)
    return any(weight and step not in own for step, weight in update.weights()[0].items())


def _credits_next_states(history: History, wrong: Sequence[Return]) -> bool:
    """Code that counts a state's own reward does so too, and then credits the first as well."""
    steps = [(u, u.episode[t]) for u in wrong if (t := _start(u)) < len(u.episode)]
    if not all(u.pair[1] == t.action and t.next_state in (None, u.pair[0]) for u, t in steps):
        return False
    credited = {(id(update.episode), update.pair) for update in history.returns}
    missed = sum((id(u.episode), u.episode[0].pair) not in credited for u, _ in steps)
    # Code that chooses by the values of states may mean them as those of arriving there.
    is_meant = history.is_consulted and wrong[0].pair[1] is None
    return history.sees_states and not is_meant and missed >= MIN_PATTERN


def _report_next_pair(
    assessment: Assessment, reference: Reference, wrong: Sequence[Return]
) -> None:
    """The rewards are right. An action that is drawn afresh for the target may be right too."""
    for update in wrong:
        t = min(visits_of(update), key=lambda t: abs(t - _start(update)))
        due = update.episode[reference.end(update.episode, t) :][:1]
        if due and update.next_pair and update.next_pair[0] != due[0].state:
            reached, used = due[0].state, update.next_pair[0]
            detail = f"The last reward led to state {reached}, and the target looks at {used}."
            assessment.find("bootstraps-from-wrong-state", detail, **located(update))
            return
    reason = "Its targets end in another action than the one that was taken next."
    assessment.mark("update-rule", "inconclusive", reason)


def _start(update: Return) -> int:
    """The step of its earliest reward."""
    weights = update.weights()[0]
    return next(
        (t for t, step in enumerate(update.episode) if step in weights), len(update.episode)
    )


def _shift(reference: Reference, update: Return, start: int) -> int | None:
    """1 or -1, if it has the rewards of the step after or before a visit to its pair."""
    is_empty = start == len(update.episode)
    if is_empty or is_close(update.rewards, reference.rewards(update.episode, start)):
        return next(
            (
                start - t
                for t in visits_of(update)
                if abs(start - t) == 1 and start not in visits_of(update)
            ),
            None,
        )
    return None


def _is_power(weight: float, gamma: float) -> bool:
    if weight <= 0 or not 0 < gamma < 1:
        return is_close(weight, 1)
    power = math.log(weight) / math.log(gamma)
    return abs(power - round(power)) < 1e-6


def _as_read(update: Return) -> str:
    weights = update.weights()[0]
    terms = [
        f"{show(weights[step])} * {show(reward_of(step))}"
        for step in update.episode
        if step in weights
    ]
    return f"As read, its rewards come to {_sum(terms) or 0}."


def _sum(terms: Sequence[str]) -> str:
    return " + ".join([*terms[:_TERMS_SHOWN], *(["..."] if terms[_TERMS_SHOWN:] else [])])


def find_wrong_return(
    assessment: Assessment, id: str, detail: str, reference: Reference, update: Return, t: int
) -> None:
    """The finding, with the return from step t beside the target that was used."""
    episode, end = update.episode, reference.end(update.episode, t)
    terms = [
        f"{show(reference.gamma**k)} * {show(reward_of(step))}"
        for k, step in enumerate(episode[t:end])
    ]
    expected, tail = reference.rewards(episode, t), ""
    if end < len(episode) and update.next_pair == episode[end].pair:
        expected += reference.gamma ** (end - t) * update.next_value
        tail = f" + {show(reference.gamma ** (end - t))} * {show(update.next_value)}"
    observed = update.rewards + update.next_weight * update.next_value
    cell = cell_name(assessment.history.table, *update.pair)
    arithmetic = f"the return for {cell} = {_sum(terms)}{tail} = {show(expected)}"
    example = Counterexample(
        [fields_of(s, reward=reward_of(s)) for s in episode[t:end]], expected, observed, arithmetic
    )
    is_shown = not is_close(expected, observed) and (tail or end == len(episode))
    assessment.find(id, detail, counterexample=example if is_shown else None, **located(update))
