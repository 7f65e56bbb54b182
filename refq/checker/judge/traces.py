"""Does each error reach the earlier pairs of its episode as eligibility traces say?

A pair that was taken j steps ago has a share of alpha (gamma lambda)^j. What a later visit keeps of
that share tells the variants apart, and Watkins's Q(lambda) drops all before an exploring step.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from refq.checker.history import Pair, Transition, Update
from refq.checker.judge.assessment import MIN_PATTERN, Assessment, bootstraps, located
from refq.checker.judge.evidence import cell_name, fields_of, show
from refq.checker.judge.next_values import best_actions
from refq.checker.judge.settings import span
from refq.checker.report import Counterexample

#: Code may drop a trace that is as small as this, to keep its list short.
_NEGLIGIBLE = 0.011
#: The updates whose shares are compared with every variant.
_COMPARED = 200

Shares = dict[Pair, float]


class Variant(NamedTuple):
    kind: str
    #: Watkins's: the traces are dropped at each action that is not greedy.
    is_cut: bool


_KINDS = ("accumulating", "replacing", "dutch", "replacing, for all of a state's actions,")


def check_traces(assessment: Assessment) -> None:
    updates = [u for u in assessment.history.updates if u.spread]
    if len(updates) < MIN_PATTERN:
        reason = f"Only {len(updates)} of its errors were large enough to show their traces."
        assessment.mark("update-rule", "inconclusive", reason)
        return
    if _is_misdirected(assessment, updates) or _outlive_episodes(assessment, updates):
        return
    if sum(u.transition.first is False for u in updates) < MIN_PATTERN / 2:
        assessment.mark("update-rule", "inconclusive", "Too few errors had earlier steps to reach.")
        return
    decay = _decay(updates)
    _check_decay(assessment, updates, decay)
    seen = [update for update in updates if update.transition.since_start()]
    seen = seen[:: 1 + len(seen) // _COMPARED]
    cuts = (False, True) if assessment.algorithm == "q-learning" else (False,)
    variants = [Variant(kind, is_cut) for is_cut in cuts for kind in _KINDS]
    misses = [[u for u in seen if _step_size(u, decay, v) is None] for v in variants]
    if not seen:
        assessment.mark("update-rule", "inconclusive", "refq saw no episode from its start.")
    elif all(misses):
        _report_misfit(assessment, seen, decay, min(misses, key=len))
    else:
        fitting = [variant for variant, missed in zip(variants, misses) if not missed]
        _report_fit(assessment, seen, decay, fitting)


def _shares(update: Update) -> Mapping[Pair, float]:
    return update.spread.shares if update.spread else {}


def _is_misdirected(assessment: Assessment, updates: Sequence[Update]) -> bool:
    own = [_shares(update).get(update.transition.pair, 0.0) for update in updates]
    if all(map(_moves_its_row, updates)):
        detail = "Each update moves every action of its state alike."
        assessment.find("updates-wrong-cell", detail, **located(updates[0]))
    elif all(share < 0 for share in own):
        assessment.find("wrong-sign", **located(updates[0]))
    elif (unmoved := [u for u, share in zip(updates, own) if not share])[1:]:
        step = unmoved[0].transition
        cell = cell_name(assessment.history.table, *step.pair)
        detail = f"{cell} was just taken and got none of its own error, since its trace was 0."
        assessment.find("update-mismatch", detail, **located(unmoved[0]))
    else:
        return False
    return True


def _moves_its_row(update: Update) -> bool:
    row = [share for (state, _), share in _shares(update).items() if state == update.state]
    return len(row) > 1 and all(_close(share, row[0]) for share in row)


def _outlive_episodes(assessment: Assessment, updates: Sequence[Update]) -> bool:
    """Does an error move a pair that its episode has not taken, and the last one did?"""
    leaks, is_exercised = [], False
    for update in updates:
        steps = update.transition.since_start()
        if steps and (before := steps[-1].previous):
            is_exercised = True
            if before.pair in _shares(update) and before.pair not in (step.pair for step in steps):
                leaks.append((update, before))
    if not is_exercised and any(len(_shares(update)) > 1 for update in updates):
        reason = "refq saw no error early in a second episode, so no sign that traces are reset."
        assessment.mark("episode-start", "inconclusive", reason)
    if leaks:
        update, before = leaks[0]
        cell = cell_name(assessment.history.table, *before.pair)
        detail = f"{cell} ended the last episode, and an error of this one still moves it."
        example = _unchanged(update, before.pair, cell)
        assessment.find("trace-not-reset", detail, counterexample=example, **located(update))
    return bool(leaks)


def _decay(updates: Sequence[Update]) -> float:
    """The commonest factor between the shares of two steps in a row."""
    ratios: list[float] = []
    for update in updates:
        step, shares = update.transition, _shares(update)
        if step.first is False and (before := step.previous) and before.pair != step.pair:
            share = shares.get(before.pair, 0.0)
            earlier = _shares(before.update).get(before.pair) if before.update else None
            ratios += [share / other for other in (shares.get(step.pair), earlier) if other]
    counts = Counter(round(ratio, 3) for ratio in ratios if ratio)
    usual = counts.most_common(1)[0][0] if counts else 0.0
    alike = sorted(ratio for ratio in ratios if round(ratio, 3) == usual)
    return alike[len(alike) // 2] if alike else 0.0


def _check_decay(assessment: Assessment, updates: Sequence[Update], decay: float) -> None:
    """The decay must be the discount times a lambda that the code has at hand."""
    history = assessment.history
    gamma = next((u.gamma for u in history.updates if bootstraps(u) or not u.reading), 1.0)
    meant, named = history.settings.get("lambda"), {s.value for s in history.settings.values()}
    is_another = any(_close(decay, gamma * value) for value in history.fractions - named - {0, 1})
    # Its lambda was read at the first update, and a study may go on to others on the same table.
    is_steady = _close(decay, _decay(updates[: 3 * MIN_PATTERN]))
    seen = f"shrink by a factor of {show(decay)} a step"
    # A lambda may be written as a number. Then no variable may explain the decay as a slip.
    slips = [slip for v in history.fractions - {0} for slip in (v, (gamma * v) ** 2, gamma * v * v)]
    is_literal = decay < gamma and not any(_close(decay, slip) for slip in slips)
    if _close(decay, gamma * meant.value) if meant else is_another or is_literal:
        assessment.facts += [f"Lambda is {decay / gamma:.4g}."] if gamma else []
    elif meant and (meant.source == "given" or (is_steady and not is_another)):
        due = f"{show(gamma)} * {show(meant.value)} = {show(gamma * meant.value)}"
        detail = f"They {seen}, and gamma * {meant.name or 'lambda'} is {due}."
        if not assessment.has_fault:  # A wrong target may have bent the discount.
            assessment.find("trace-decay-wrong", detail, **located(updates[0]))
    else:
        reason = f"Its traces {seen}, and refq could not tell which variable holds its lambda."
        assessment.mark("update-rule", "inconclusive", reason)


def _traces(
    steps: Sequence[Transition], decay: float, variant: Variant, alpha: float
) -> Iterator[Shares]:
    """The traces that this variant allows. There are several where an action was a tie."""
    traces: Shares = {}
    kept: Shares = {}
    later: set[Hashable] = set()
    keeps = {"accumulating": 1.0, "dutch": 1 - alpha}.get(variant.kind, 0.0)
    for age, step in enumerate(steps):
        pair = step.pair
        if not (variant.kind == _KINDS[-1] and step.state in later):
            traces[pair] = traces.get(pair, 0.0) + decay**age * kept.get(pair, 1.0)
        kept[pair] = kept.get(pair, 1.0) * keeps
        later.add(step.state)
        greed = _greed(step) if variant.is_cut else {True}
        is_oldest = step is steps[-1] or decay**age < _NEGLIGIBLE**3
        if False in greed or is_oldest:
            yield traces
        if True not in greed or is_oldest:
            return


def _greed(step: Transition) -> set[bool]:
    """Was it greedy? Code may ask before or after the last update, and count a tie either way."""
    before = step.previous.update if step.previous else None
    answers = {False} if step.choice and step.choice.explored else set()
    for row in (step.update.row if step.update else None, before.next_row if before else None):
        best = best_actions(row) if row else None
        is_open = best is None or (step.action in best and len(best) > 1)
        answers |= {True, False} if is_open else {best == [step.action]}
    return answers


def _step_size(update: Update, decay: float, variant: Variant) -> float | None:
    """The step size with which this variant gives every cell its share, if one does."""
    shares, steps = _shares(update), update.transition.since_start()
    own = shares.get(steps[0].pair, 0.0)
    opening = steps[-1].update and _shares(steps[-1].update).get(steps[-1].pair)
    for traces in _traces(steps, decay, variant, opening or update.alpha):
        alpha = own / traces[steps[0].pair]
        if all(
            abs(shares.get(pair, 0.0) - alpha * traces.get(pair, 0.0)) <= _NEGLIGIBLE * abs(alpha)
            for pair in (*shares, *traces)
        ):
            return alpha
    return None


def _report_fit(
    assessment: Assessment, updates: Sequence[Update], decay: float, fitting: Sequence[Variant]
) -> None:
    sizes = [_step_size(update, decay, fitting[0]) or 0.0 for update in updates]
    meant = assessment.history.settings.get("alpha")
    if max(sizes) > 1 + _NEGLIGIBLE:
        detail = f"It reached {show(max(sizes))}."
        assessment.find("step-size-out-of-range", detail, **located(updates[0]))
    elif meant and decay < 1 and all(_close(size, meant.value * decay) for size in sizes):
        detail = "They decay before they are used, so the pair just taken has a trace below 1."
        assessment.find("trace-decay-wrong", detail, **located(updates[0]))
    elif meant and meant.value < 1 and all(_close(size, 1) for size in sizes):
        assessment.find("step-size-ignored", **located(updates[0]))
    kinds = dict.fromkeys(variant.kind for variant in fitting if variant.kind != _KINDS[-1])
    fact = f"Its traces are {' or '.join(kinds) or _KINDS[-1].rstrip(',')}"
    if assessment.algorithm == "q-learning" and len({v.is_cut for v in fitting}) == 1:
        is_cut = fitting[0].is_cut
        fact += ", and cut as Watkins's are" if is_cut else ", and never cut: it is naive Q(lambda)"
    assessment.facts += [f"{fact}.", f"The step size is {span([round(x, 4) for x in sizes])}."]


def _report_misfit(
    assessment: Assessment, updates: Sequence[Update], decay: float, wrong: Sequence[Update]
) -> None:
    """Other methods weigh traces in their own ways, so only a known mistake is a fault."""
    has_lambda = "lambda" in assessment.history.settings
    if has_lambda and any(update.spread and update.spread.repeats for update in wrong):
        detail = "A pair that was taken twice is moved twice by one error."
        assessment.find("update-mismatch", detail, **located(wrong[0]))
    elif has_lambda and decay < 1 and _older_never_fade(updates):
        detail = "Only the pair just taken decays, so the older traces never fade."
        assessment.find("trace-decay-wrong", detail, **located(wrong[0]))
    elif decay and _is_cut_inverted(updates):
        detail = "They are cut after a greedy action, and kept after an exploring one."
        assessment.find("trace-decay-wrong", detail, **located(wrong[0]))
    else:
        reason = (
            "One error moves several cells, but not as accumulating, replacing or dutch traces do."
        )
        assessment.mark("update-rule", "inconclusive", reason)


def _older_never_fade(updates: Sequence[Update]) -> bool:
    """Is each share of a pair that the last two steps did not take as it was a step before?"""
    kept = []
    for update in updates:
        if (
            update.transition.first is False
            and (before := update.transition.previous)
            and before.update
        ):
            older = _shares(before.update).keys() - {before.pair, update.transition.pair}
            kept += [_close(_shares(update).get(p, 0.0), _shares(before.update)[p]) for p in older]
    return len(kept) >= MIN_PATTERN and all(kept)


def _is_cut_inverted(updates: Sequence[Update]) -> bool:
    cuts: dict[bool, list[bool]] = {True: [], False: []}
    for update in updates:
        step, greed = update.transition, _greed(update.transition)
        has_moved = step.previous is not None and step.previous.pair != step.pair
        if has_moved and step.first is False and len(greed) == 1:
            cuts[True in greed].append(len(_shares(update)) == 1)
    return len(cuts[True]) >= MIN_PATTERN and all(cuts[True]) and not all(cuts[False])


def _unchanged(update: Update, pair: Pair, cell: str) -> Counterexample:
    assert update.spread
    old, new = update.spread.changes[pair]
    arithmetic = f"this episode has not taken {cell}, so its trace is 0 and it stays {show(old)}"
    return Counterexample([fields_of(update.transition)], old, new, arithmetic)


def _close(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=5e-4, abs_tol=1e-9)
