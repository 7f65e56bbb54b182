"""Is each target the return from a visit to its own pair?

    G = R_(t+1) + gamma R_(t+2) + ... + gamma^(n-1) R_(t+n) + gamma^n Q(S_(t+n), A_(t+n))

The sum stops where the episode ends, and in Monte Carlo it always runs that far. The values say
whether a target is right. Where one is not, the weights that were read tell a fault from another
method.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from refq.checker.history import Return
from refq.checker.judge.assessment import MIN_PATTERN, Assessment, located
from refq.checker.judge.evidence import show
from refq.checker.judge.means import check_step_sizes
from refq.checker.judge.next_values import SARSA, TD
from refq.checker.judge.reference_returns import Reference, is_close, reward_of, visits_of
from refq.checker.judge.settings import span, told
from refq.checker.judge.visits import check_visits
from refq.checker.judge.wrong_returns import find_wrong_return, report_misfit

#: The returns from whose weights the discount is read, and the terms of each.
_SAMPLE, _TERMS = 40, 5


def check_returns(assessment: Assessment) -> None:
    history = assessment.history
    has_actions = any(update.pair[1] is not None for update in history.returns)
    assessment.next_value = SARSA if has_actions else TD
    updates = [update for update in history.returns if _is_seen_whole(update, history.n)]
    # A return of 0 for the state that an episode ended in changes nothing.
    updates = [u for u in updates if u.rewards or u.old or u.new or visits_of(u)]
    if len(updates) < MIN_PATTERN:
        reason = f"refq saw the whole return of only {len(updates)} of its updates."
        assessment.mark("update-rule", "inconclusive", reason)
        return
    if not _check_form(assessment, updates):
        return
    reference = _reference(assessment, updates)
    matches = {update: reference.matches(update) for update in updates}
    if wrong := [update for update in updates if not matches[update]]:
        report_misfit(assessment, reference, wrong)
        return
    _check_discount(assessment, reference, matches)
    _check_n(assessment)
    _check_endings(assessment, reference, matches)
    check_visits(assessment, matches)
    if history.miscount:
        assessment.find("update-mismatch", history.miscount[0], location=history.miscount[1])
    if reshaped := [t for t in history.transitions if t.learned not in (None, t.reward)]:
        detail = f"It learns {show(reshaped[0].reward or 0.0)} as {show(reward_of(reshaped[0]))}."
        assessment.find("rewards-reshaped", detail, location=updates[0].place)
    if not any(_shows_the_discount(reference, update, ts[0]) for update, ts in matches.items()):
        reason = "No return that was seen held a later reward, so right and wrong ones were alike."
        assessment.mark("update-rule", "inconclusive", reason)
    assessment.mark("update-rule", "pass", f"{len(updates):,} returns")


def _is_seen_whole(update: Return, n: int | None) -> bool:
    """A window may open or close in the middle of an episode."""
    episode = update.episode
    is_ended = update.taken < len(episode) or episode[-1].last
    is_begun = episode[0].first or (n and update.taken > 2 * n)
    return bool(is_ended and is_begun and episode[0 if episode[0].first else -1].state is not None)


def _shows_the_discount(reference: Reference, update: Return, t: int) -> bool:
    later = range(t + 1, reference.end(update.episode, t))
    return any(reward_of(update.episode[k]) for k in later)


def _check_form(assessment: Assessment, updates: Sequence[Return]) -> bool:
    """Is each update a step towards its target, and each target of a kind that is judged?"""
    sizes = [update.alpha for update in updates if update.alpha is not None]
    where = located(updates[0])
    if rounded := [update for update in updates if update.reading.computed is not None]:
        assessment.find("integer-table", **located(rounded[0]))
    elif sizes and all(size < 0 for size in sizes):
        assessment.find("wrong-sign", **where)
    elif sizes and not any(sizes) and any(update.new != update.old for update in updates):
        assessment.find("old-value-not-subtracted", **where)
    elif assessment.history.n == 1 and not any(update.next_pair for update in updates):
        reason = "It averages each step's own reward, as a bandit or a model of the world does."
        assessment.mark("update-rule", "inconclusive", reason)
    elif any(update.next_pair and update.reading.how != "cell" for update in updates):
        reason = "Its n-step targets end in a maximum or an average. refq does not judge that."
        assessment.mark("update-rule", "inconclusive", reason)
    elif sizes and not 0 <= min(sizes) <= max(sizes) <= 1 + 1e-6:
        reason = "Its step sizes leave the range from 0 to 1, as with importance sampling."
        assessment.mark("update-rule", "inconclusive", reason)
    else:
        check_step_sizes(assessment)
        if sizes:
            assessment.facts.append(f"The step size is {span(sizes)}.")
        return True
    return False


def _reference(assessment: Assessment, updates: Sequence[Return]) -> Reference:
    """At the discount that fits: the one that the code has at hand, the one read, or none."""
    ratios: Counter[float] = Counter()
    for update in updates[:: 1 + len(updates) // _SAMPLE]:
        weights = update.weights()[0]
        pairs = [
            (weights[s.previous], w)
            for s, w in weights.items()
            if s.previous and s.previous in weights and not s.first
        ]
        ratios.update(round(b / a, 12) for a, b in pairs[:_TERMS] if a)
    meant = assessment.history.settings.get("gamma")
    read = [ratio for ratio, _ in ratios.most_common(1) if 0 <= ratio <= 1]
    gammas = [*([meant.value] if meant else []), *read, 1.0]
    references = [Reference(gamma, assessment.history.n) for gamma in gammas]
    return next((r for r in references if all(map(r.matches, updates))), references[0])


def _check_discount(
    assessment: Assessment, reference: Reference, matches: dict[Return, list[int]]
) -> None:
    meant, gamma = assessment.history.settings.get("gamma"), reference.gamma
    n = f", and n is {reference.n}" if reference.n else ""
    assessment.facts.append(f"The discount is {gamma:.4g}{n}.")
    if meant is None or is_close(gamma, meant.value):
        return
    right = Reference(meant.value, reference.n)
    update = next(update for update in matches if not right.matches(update))
    is_left_out = gamma == 1 and (
        meant.source == "given" or not any(meant.name in code for _, code in update.reading.lines)
    )
    if is_left_out or meant.source == "given" or is_close(gamma, meant.value**2):
        detail = f"Its returns are discounted by {show(gamma)}. {told(meant, 'gamma')}"
        id = "missing-discount" if is_left_out else "return-discount-wrong"
        find_wrong_return(assessment, id, detail, right, update, matches[update][0])


def _check_n(assessment: Assessment) -> None:
    """An `n` that is far from the one seen may count something else."""
    history = assessment.history
    if history.n and (meant := history.settings.get("n")) and abs(history.n - meant.value) == 1:
        detail = f"Its returns hold {history.n} rewards. {told(meant, 'n')}"
        assessment.find("update-mismatch", detail, **located(history.returns[0]))


def _check_endings(
    assessment: Assessment, reference: Reference, matches: dict[Return, list[int]]
) -> None:
    last = [
        (u, ts[0])
        for u, ts in matches.items()
        if all(reference.end(u.episode, t) == len(u.episode) for t in ts)
    ]
    ended = [(update, t) for update, t in last if update.episode[-1].terminated]
    cut = [(u, t) for u, t in last if u.episode[-1].truncated and not u.episode[-1].terminated]
    past = [
        (u, t)
        for u, t in ended
        if u.next_weight and u.next_value and not u.episode[-1].is_contrived
    ]
    # Code may keep the last reward in the terminal state's value, where no other changes it.
    if past and assessment.history.world != "own":
        find_wrong_return(assessment, "bootstraps-past-terminal", "", reference, *past[0])
    elif past:
        assessment.mark(
            "termination",
            "inconclusive",
            "Its returns end in a terminal state's value, which is not 0.",
        )
    elif unmasked := [update for update, _ in ended if update.next_weight]:
        assessment.find("relies-on-zero-terminal-rows", **located(unmasked[0]))
    if ended:
        assessment.mark("termination", "pass", f"{len(ended):,} returns")
    else:
        assessment.mark(
            "termination", "not-exercised", "No step that was seen is known to terminate."
        )
    masked = [update for update, _ in cut if not update.next_weight]
    if not cut:
        assessment.mark("truncation", "not-exercised", "No step that was seen met a time limit.")
    elif not masked:
        assessment.mark("truncation", "pass", f"{len(cut):,} returns")
    elif (
        not reference.n or assessment.history.has_one_flag or not any(u.next_value for u in matches)
    ):
        assessment.mark(
            "truncation", "not-exercised", "Its returns stop at a time limit, as at an end."
        )
    else:
        severity = "note" if masked[0].episode[-1].is_contrived else "fault"
        assessment.find("truncation-treated-as-terminal", severity=severity, **located(masked[0]))
    if len({id(update.episode) for update in matches}) > 1:
        assessment.mark("episode-start", "pass")
