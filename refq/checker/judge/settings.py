"""Are the step size and the discount in range, and the ones that were meant?"""

from __future__ import annotations

import math
from collections.abc import Sequence

from refq.checker.history import Setting, Update
from refq.checker.judge.assessment import MIN_PATTERN, Assessment, bootstraps, located, outcomes_of
from refq.checker.judge.evidence import show
from refq.checker.judge.forms import FACTOR_ROUNDING
from refq.checker.names import role_of


def check_settings(assessment: Assessment) -> None:
    inner = [u for u in assessment.inner_updates if bootstraps(u) or not u.reading]
    if assessment.form is None or not inner:
        if not assessment.history.has_traces:
            _check_range(assessment, [u for u in inner if _is_named_step_size(u)])
        return
    alpha, gamma = map(assessment.history.settings.get, ("alpha", "gamma"))
    if alpha and gamma and alpha.source == "swapped" and _close(inner[0].gamma, alpha.value):
        detail = f"The call passes {alpha.name} and {gamma.name} in each other's place."
        right = {"alpha": alpha.value, "gamma": gamma.value}
        assessment.find_in("step-size-used-as-discount", inner, detail, right=right)
        return
    # Code may call its one factor by either name.
    if alpha and alpha.source == "found" and _all(inner, "gamma", alpha.value) and not gamma:
        alpha = None
    if assessment.history.has_traces:  # A trace is part of each step size that was read.
        _check_discount(assessment, inner, gamma)
        assessment.facts.append(f"The discount is {span([u.gamma for u in inner])}.")
        return
    _check_step_size(assessment, inner, alpha)
    _check_discount(assessment, inner, gamma)
    assessment.facts.append(
        f"The step size is {span([u.alpha for u in inner])}, "
        f"and the discount {span([u.gamma for u in inner])}."
    )


def _is_named_step_size(update: Update) -> bool:
    name = update.reading and update.reading.alpha_name
    return role_of((name or "").rpartition(".")[2]) == "alpha"


def _check_range(assessment: Assessment, updates: Sequence[Update]) -> bool:
    if wild := [u for u in updates if not -1e-12 <= u.alpha <= 1 + FACTOR_ROUNDING]:
        detail = f"It reached {show(max((update.alpha for update in wild), key=abs))}."
        assessment.shown = wild[0]
        assessment.find("step-size-out-of-range", detail, **located(wild[0]))
    return not wild


def _check_step_size(
    assessment: Assessment, inner: Sequence[Update], meant: Setting | None
) -> None:
    updates = assessment.history.updates
    if not _check_range(assessment, updates):
        return
    if not any(update.alpha for update in updates):
        assessment.find("step-size-out-of-range", "It is 0 throughout.", **located(updates[0]))
    elif _all(inner, "alpha", 1) and not (inner[0].reading and inner[0].reading.alpha_name):
        # Where each pair has one outcome, a whole step gives the right values.
        is_random = any(len(found) > 1 for found in outcomes_of(updates).values())
        if meant and meant.value != 1 and (is_random or meant.source == "given"):
            right = {"alpha": meant.value}
            assessment.find_in("step-size-ignored", inner, told(meant, "alpha"), right=right)
        elif meant is None:
            _unknown(assessment, "step-size-ignored", "a step size of 1", "--alpha", is_random)
    elif meant and _is_complement(inner, meant):
        detail = f"The weights of the old value and the target are swapped. {told(meant, 'alpha')}"
        assessment.find_in("update-mismatch", inner, detail, right={"alpha": meant.value})


def _is_complement(updates: Sequence[Update], meant: Setting) -> bool:
    """A program may call the old value's weight alpha, and then it is the larger of the two."""
    name = updates[0].reading and updates[0].reading.alpha_name
    is_written_so = meant.source == "given" or ("-" in (name or "") and meant.value < 0.5)
    return is_written_so and meant.value != 0.5 and _all(updates, "alpha", 1 - meant.value)


def _check_discount(assessment: Assessment, inner: Sequence[Update], meant: Setting | None) -> None:
    reading = inner[0].reading
    name = reading and reading.gamma_name
    right = {"gamma": meant.value} if meant else None
    said = told(meant, "gamma") if meant else ""
    is_other = meant is not None and not _all(inner, "gamma", meant.value)
    is_given = meant is not None and meant.source == "given"
    is_its_own = meant is not None and name in (meant.name, f"self.{meant.name}")
    is_alpha = all(_close(update.gamma, update.alpha) for update in inner)
    if wild := [u for u in inner if not -1e-12 <= u.gamma <= 1 + FACTOR_ROUNDING]:
        if wild[0].gamma < 0 and _may_have_two_players(assessment):
            doubt = "The next value is subtracted, as in a game of two players."
            assessment.mark("update-rule", "inconclusive", doubt)
        else:
            detail = f"The next value's factor is {show(wild[0].gamma)}, which is no discount."
            right = right or {"gamma": min(abs(wild[0].gamma), 1)}
            assessment.find_in("update-mismatch", wild, detail, right=right)
    elif _all(inner, "gamma", 1) and is_other and is_its_own:
        detail = f"{name} scales the old value as much as the next one. {said}"
        assessment.find_in("misplaced-bracket", inner, detail, right=right)
    elif _all(inner, "gamma", 1) and (is_given or not name):
        if is_other:
            assessment.find_in("missing-discount", inner, said, right=right)
        elif meant is None:
            _unknown(assessment, "missing-discount", "a discount of 1", "--gamma")
    elif is_alpha and is_other and (is_given or not reading or name == reading.alpha_name):
        assessment.find_in("step-size-used-as-discount", inner, said, right=right)
    elif is_alpha and meant is None and not (reading and name != reading.alpha_name):
        _unknown(assessment, "step-size-used-as-discount", "one factor used twice", "--gamma")
    elif is_other and meant and (is_given or _all(inner, "gamma", meant.value**2)):
        detail = f"The next value's factor is {span([u.gamma for u in inner])}. {said}"
        assessment.find_in("update-mismatch", inner, detail, right=right)
    elif bare := _undiscounted(inner):
        detail = f"Its other updates use a discount of {show(min(u.gamma for u in inner))}."
        assessment.find_in(
            "missing-discount", bare, detail, right={"gamma": min(u.gamma for u in inner)}
        )
    else:
        _check_steady(assessment, inner)


def _undiscounted(inner: Sequence[Update]) -> list[Update]:
    """The updates with no factor on the next value, in a learner whose others have one."""
    bare = [u for u in inner if u.reading and not u.reading.gamma_name and _close(u.gamma, 1)]
    others = [u for u in inner if u.reading and u.reading.gamma_name and not _close(u.gamma, 1)]
    # A step that stays in place may have its own cell read as the old value twice.
    moved = [update for update in bare if update.state != update.transition.next_state]
    return moved if min(len(moved), len(others)) >= MIN_PATTERN else []


def _check_steady(assessment: Assessment, inner: Sequence[Update]) -> None:
    """A discount may change between episodes, and not with the steps of one."""
    pairs = [
        (before.update, update)
        for update in inner
        if (before := update.transition.previous)
        and before.update
        and not update.transition.first
        and (bootstraps(before.update) or not update.reading)
    ]
    changed = [(a, b) for a, b in pairs if not _close(a.gamma, b.gamma)]
    if not changed:
        return
    ratios = sorted(b.gamma / a.gamma if a.gamma else 0.0 for a, b in changed)
    ratio = ratios[len(ratios) // 2]
    restarts = sum(b.gamma > a.gamma for a, b in zip(inner, inner[1:]))
    if restarts > 1 and sum(_close(r, ratio) for r in ratios) > 0.8 * len(pairs):
        detail = f"The discount is multiplied by {show(ratio)} at each step of an episode."
        wrong = [update for _, update in changed]
        assessment.find_in("update-mismatch", wrong, detail, right={"gamma": ratio})
    elif len(changed) > 0.05 * len(pairs):
        assessment.mark("update-rule", "inconclusive", "The discount changes from step to step.")


def _may_have_two_players(assessment: Assessment) -> bool:
    """Where players take turns, no move leaves the state as it was."""
    history = assessment.history
    return history.world == "own" and all(t.state != t.next_state for t in history.transitions)


def _unknown(
    assessment: Assessment, fault: str, seen: str, option: str, matters: bool = False
) -> None:
    """A program's own settings are its business. A part or a log may have lost one."""
    if matters or assessment.history.world == "probe" or not assessment.history.updates[0].reading:
        reason = f"The updates fit {seen}, which may be meant or {fault}. State it with {option}."
        assessment.mark("update-rule", "inconclusive", reason)


def told(setting: Setting, role: str) -> str:
    if setting.source == "given":
        return f"It was given {role} = {show(setting.value)}."
    return f"The code has {setting.name} = {show(setting.value)}."


def _all(updates: Sequence[Update], setting: str, value: float) -> bool:
    return all(_close(getattr(update, setting), value) for update in updates)


def _close(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=10 * FACTOR_ROUNDING, abs_tol=1e-12)


def span(values: Sequence[float]) -> str:
    low, high = min(values), max(values)
    return f"{low:.4g}" if _close(low, high) else f"from {low:.4g} to {high:.4g}"
