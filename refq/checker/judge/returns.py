"""Is each target the return from a visit to its own pair?

    G = R_(t+1) + gamma R_(t+2) + ... + gamma^(n-1) R_(t+n) + gamma^n Q(S_(t+n), A_(t+n))

The sum stops where the episode ends, and in Monte Carlo it always runs that far. The values say
whether a target is right. Where one is not, the weights that were read tell a fault from another
method.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from refq.checker.history import Return, Transition
from refq.checker.judge.assessment import MIN_PATTERN, Assessment, located
from refq.checker.judge.evidence import cell_name, fields_of, show
from refq.checker.judge.next_values import SARSA, TD
from refq.checker.judge.settings import span, told
from refq.checker.judge.visits import check_visits
from refq.checker.report import Counterexample

#: The returns from whose weights the discount is read, and the terms of a sum that are shown.
_SAMPLE, _TERMS_SHOWN = 40, 5


class Reference:
    """The right returns of each episode, at one discount."""

    def __init__(self, gamma: float, n: int | None) -> None:
        self.gamma, self.n = gamma, n
        self._sums: dict[int, list[float]] = {}

    def end(self, episode: Sequence[Transition], t: int) -> int:
        return min(t + (self.n or len(episode)), len(episode))

    def rewards(self, episode: Sequence[Transition], t: int) -> float:
        if self.n:
            return self._discounted(episode[t : self.end(episode, t)])[0]
        if id(episode) not in self._sums:
            self._sums[id(episode)] = self._discounted(episode)
        return self._sums[id(episode)][t]

    def _discounted(self, steps: Sequence[Transition]) -> list[float]:
        sums = [0.0]
        for step in reversed(steps):
            sums.append(_reward(step) + self.gamma * sums[-1])
        return sums[:0:-1]

    def matches(self, update: Return) -> list[int]:
        """The visits to its pair whose return this target is."""
        return [
            t
            for t in _visits(update)
            if _close(update.rewards, self.rewards(update.episode, t))
            and self.ends_rightly(update, t)
        ]

    def ends_rightly(self, update: Return, t: int) -> bool:
        """What is added at an episode's end is judged apart."""
        episode, end = update.episode, self.end(update.episode, t)
        is_weighed = _close(update.next_weight, self.gamma ** (end - t))
        if end == len(episode):
            return is_weighed or not (update.next_weight and update.next_value)
        return is_weighed and (
            episode[end].state is None or update.next_pair == _pair(episode[end])
        )


def check_returns(assessment: Assessment) -> None:
    history = assessment.history
    has_actions = any(update.pair[1] is not None for update in history.returns)
    assessment.next_value = SARSA if has_actions else TD
    updates = [update for update in history.returns if _is_seen_whole(update, history.n)]
    if len(updates) < MIN_PATTERN:
        reason = f"refq saw the whole return of only {len(updates)} of its updates."
        assessment.mark("update-rule", "inconclusive", reason)
        return
    if not _check_form(assessment, updates):
        return
    reference = _reference(assessment, updates)
    matches = {update: reference.matches(update) for update in updates}
    if wrong := [update for update in updates if not matches[update]]:
        _report_misfit(assessment, reference, wrong)
        return
    _check_discount(assessment, reference, matches)
    _check_n(assessment)
    _check_endings(assessment, reference, matches)
    check_visits(assessment, matches)
    if history.miscount:
        assessment.find("update-mismatch", history.miscount[0], location=history.miscount[1])
    if reshaped := [t for t in history.transitions if t.learned not in (None, t.reward)]:
        detail = f"It learns {show(reshaped[0].reward or 0.0)} as {show(_reward(reshaped[0]))}."
        assessment.find("rewards-reshaped", detail, location=updates[0].place)
    if not any(_shows_the_discount(reference, update, ts[0]) for update, ts in matches.items()):
        reason = "No return that was seen held a later reward, so right and wrong ones were alike."
        assessment.mark("update-rule", "inconclusive", reason)
    assessment.mark("update-rule", "pass", f"{len(updates):,} returns")


def _pair(step: Transition) -> tuple[object, object]:
    return step.state, step.action


def _reward(step: Transition) -> float:
    return (step.reward or 0.0) if step.learned is None else step.learned


def _visits(update: Return) -> list[int]:
    return [
        t for t, step in enumerate(update.episode[: update.taken]) if _pair(step) == update.pair
    ]


def _is_seen_whole(update: Return, n: int | None) -> bool:
    """A window may open or close in the middle of an episode."""
    episode = update.episode
    is_ended = update.taken < len(episode) or episode[-1].last
    is_begun = episode[0].first or (n and update.taken > 2 * n)
    return bool(is_ended and is_begun and episode[0 if episode[0].first else -1].state is not None)


def _shows_the_discount(reference: Reference, update: Return, t: int) -> bool:
    later = update.episode[t + 1 : reference.end(update.episode, t)]
    return any(map(_reward, later))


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
        ratios.update(round(b / a, 12) for a, b in pairs[:_TERMS_SHOWN] if a)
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
    if meant is None or _close(gamma, meant.value):
        return
    right = Reference(meant.value, reference.n)
    update = next(update for update in matches if not right.matches(update))
    is_left_out = gamma == 1 and (
        meant.source == "given" or not any(meant.name in code for _, code in update.reading.lines)
    )
    if is_left_out or meant.source == "given" or _close(gamma, meant.value**2):
        detail = f"Its returns are discounted by {show(gamma)}. {told(meant, 'gamma')}"
        id = "missing-discount" if is_left_out else "return-discount-wrong"
        _find(assessment, id, detail, right, update, matches[update][0])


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
        _find(assessment, "bootstraps-past-terminal", "", reference, *past[0])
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


def _report_misfit(assessment: Assessment, reference: Reference, wrong: Sequence[Return]) -> None:
    """Weights other than powers of the discount may be meant, as in importance sampling."""
    sample = wrong[:: 1 + len(wrong) // _SAMPLE]
    if leaks := [
        u for u in sample if any(w and s not in set(u.episode) for s, w in u.weights()[0].items())
    ]:
        detail = "Its return holds rewards of an earlier episode."
        assessment.find("episodes-leak", detail, **located(leaks[0]))
        return
    if reference.n and all(
        Reference(reference.gamma, len(u.weights()[0])).matches(u) for u in sample
    ):
        assessment.mark("update-rule", "inconclusive", "Its n changes during the run.")
        return
    is_plain = all(
        update.weights()[1]
        and all(_is_power(w, reference.gamma) for w in update.weights()[0].values())
        for update in sample
    )
    visited = [update for update in sample if _visits(update)]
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
    t = min(_visits(update), key=lambda t: abs(t - starts[update]))
    if None not in shifts and not assessment.history.sees_states:
        reason = "Each pair gets the return of a neighbouring step, which its list may mean it to."
        assessment.mark("update-rule", "inconclusive", reason)
    elif None not in shifts:
        _find(assessment, "reward-off-by-one-step", "", reference, update, t)
    elif not _close(update.rewards, reference.rewards(update.episode, t)):
        _find(assessment, "return-discount-wrong", _as_read(update), reference, update, t)
    elif not update.next_weight:
        _find(assessment, "missing-bootstrap", "", reference, update, t)
    elif not _close(
        update.next_weight, due := reference.gamma ** (reference.end(update.episode, t) - t)
    ):
        detail = f"The next value's weight is {show(update.next_weight)}, and {show(due)} is due."
        _find(assessment, "return-discount-wrong", detail, reference, update, t)
    else:
        _report_next_pair(assessment, reference, visited)


def _report_next_pair(
    assessment: Assessment, reference: Reference, wrong: Sequence[Return]
) -> None:
    """The rewards are right. An action that is drawn afresh for the target may be right too."""
    for update in wrong:
        t = min(_visits(update), key=lambda t: abs(t - _start(update)))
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
    if is_empty or _close(update.rewards, reference.rewards(update.episode, start)):
        return next(
            (
                start - t
                for t in _visits(update)
                if abs(start - t) == 1 and start not in _visits(update)
            ),
            None,
        )
    return None


def _is_power(weight: float, gamma: float) -> bool:
    if weight <= 0 or not 0 < gamma < 1:
        return _close(weight, 1)
    power = math.log(weight) / math.log(gamma)
    return abs(power - round(power)) < 1e-6


def _as_read(update: Return) -> str:
    weights = update.weights()[0]
    terms = [
        f"{show(weights[step])} * {show(_reward(step))}"
        for step in update.episode
        if step in weights
    ]
    return f"As read, its rewards come to {_sum(terms) or 0}."


def _sum(terms: Sequence[str]) -> str:
    return " + ".join([*terms[:_TERMS_SHOWN], *(["..."] if terms[_TERMS_SHOWN:] else [])])


def _find(
    assessment: Assessment, id: str, detail: str, reference: Reference, update: Return, t: int
) -> None:
    """The finding, with the return from step t beside the target that was used."""
    episode, end = update.episode, reference.end(update.episode, t)
    terms = [
        f"{show(reference.gamma**k)} * {show(_reward(step))}"
        for k, step in enumerate(episode[t:end])
    ]
    expected, tail = reference.rewards(episode, t), ""
    if end < len(episode) and update.next_pair == _pair(episode[end]):
        expected += reference.gamma ** (end - t) * update.next_value
        tail = f" + {show(reference.gamma ** (end - t))} * {show(update.next_value)}"
    observed = update.rewards + update.next_weight * update.next_value
    cell = cell_name(assessment.history.table, *update.pair)
    arithmetic = f"the return for {cell} = {_sum(terms)}{tail} = {show(expected)}"
    example = Counterexample(
        [fields_of(s, reward=_reward(s)) for s in episode[t:end]], expected, observed, arithmetic
    )
    is_shown = not _close(expected, observed) and (tail or end == len(episode))
    assessment.find(id, detail, counterexample=example if is_shown else None, **located(update))


def _close(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-5, abs_tol=1e-9)
