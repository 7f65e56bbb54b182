"""Judge REINFORCE against the exact gradient step, and name its right variants.

The logits of a state that an episode visits once must move along `onehot(action) - policy`. How far
they move is the step size times the step's weight, and the weights tell the variants apart.
"""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from refq.checker.history import Rollout, Row, Setting
from refq.checker.judge.evidence import fields_of, show, show_row
from refq.checker.report import Check, Counterexample, Finding, Report, Status
from refq.learners.rules import reinforce_update

#: The fewest moves on which a variant may pass.
_MIN_MOVES = 20
#: Of a float32 table, with room for the arithmetic.
_ROUNDING = 2e-6
_USUAL_DISCOUNTS = (0.99, 0.9, 0.95, 1.0, 0.999, 0.995)
_TEXTBOOK = "theta[s] = theta[s] + alpha * gamma^t * G * (onehot(a) - softmax(theta[s]))"

#: A step's weight, from its episode's returns, its time and the discount.
Weigh = Callable[[Sequence[float], int, float], float]
_VARIANTS: dict[str, Weigh] = {
    "the exact gradient step": lambda g, t, gamma: gamma**t * g[t],
    "REINFORCE without the factor gamma^t": lambda g, t, _: g[t],
    "REINFORCE with whole-episode returns": lambda g, *_: g[0],
    "REINFORCE with whole-episode returns, times gamma^t": lambda g, t, gamma: gamma**t * g[0],
}


class Move(NamedTuple):
    """How one step's row moved."""

    time: int
    #: Along the gradient, and the rounding in that.
    size: float
    tolerance: float
    is_on_course: bool


#: Each episode, with the moves that can be judged.
Moves = list[tuple[Rollout, list[Move]]]


def judge_reinforce(
    rollouts: Sequence[Rollout], settings: Mapping[str, Setting], algorithm: str | None = None
) -> Report:
    """It needs only values. `algorithm` is what the user says that it should be."""
    if algorithm not in (None, "reinforce"):
        finding = Finding.of("wrong-algorithm", f"They are reinforce, not {algorithm}.")
        return _report("fail", findings=[finding])
    if any(_moves_other_states(rollout) for rollout in rollouts):
        return _report("inconclusive", "Logits move in states that the episode did not visit.")
    moves = [(rollout, list(_moves_of(rollout))) for rollout in rollouts]
    meant = settings["gamma"].value if "gamma" in settings else None

    def failed(id: str, detail: str, suspects: Moves = moves) -> Report:
        example, place = _counterexample(suspects, settings)
        return _report(
            "fail", findings=[Finding.of(id, detail, counterexample=example, location=place)]
        )

    astray = [(rollout, [m for m in own if not m.is_on_course]) for rollout, own in moves]
    if any(own for _, own in astray):
        if all(_is_tempered(rollout, move.time) for rollout, own in astray for move in own):
            return _report(
                "inconclusive", "Its softmax has a temperature, which refq does not check."
            )
        return failed(
            "update-mismatch", "The logits do not move along the gradient of log pi.", astray
        )
    count = sum(abs(move.size) > move.tolerance for _, own in moves for move in own)
    if count < _MIN_MOVES:
        return _report("not-exercised", f"Only {count} steps could be followed: too few to judge.")
    if (fit := next(_fits(moves, meant, settings.get("alpha")), None)) is None:
        if _has_no_baseline(moves):
            return failed(
                "update-mismatch", "Steps are weighed by something else than their return."
            )
        doubt = (
            "The logits move along the gradient, by weights that fit no baseline that refq knows."
        )
        return _report("inconclusive", doubt)
    variant, gamma, sign = fit
    if sign < 0:
        return failed("wrong-sign", "")
    if meant is not None and gamma != meant and (gamma == 1 or settings["gamma"].source == "given"):
        detail = f"The returns are discounted by {show(gamma)}, and gamma is {show(meant)}."
        return failed("missing-discount" if gamma == 1 else "update-mismatch", detail)
    fact = f"The updates are {variant}, at a discount of {show(gamma)}."
    return _report("pass", f"{count:,} steps of {variant}", facts=[fact])


def _report(
    status: Status, detail: str = "", findings: Sequence[Finding] = (), facts: Sequence[str] = ()
) -> Report:
    checks = [Check("update-rule", status, detail)]
    return Report.from_checks(
        checks, list(findings), algorithm="reinforce", facts=list(facts), textbook=_TEXTBOOK
    )


def _moves_other_states(rollout: Rollout) -> bool:
    """As with batches of episodes, momentum, or a table with an index of its own."""
    visited = {step.state for step in rollout.steps}
    return any(row != rollout.before[s] for s, row in rollout.after.items() if s not in visited)


def _softmax(logits: Row, temperature: float = 1) -> Row:
    top = max(logit / temperature for logit in logits.values())
    odds = {action: math.exp(logit / temperature - top) for action, logit in logits.items()}
    return {action: odd / sum(odds.values()) for action, odd in odds.items()}


def _moves_of(rollout: Rollout) -> Iterator[Move]:
    """An episode that moves nothing may be one of evaluation."""
    visits = Counter(step.state for step in rollout.steps)
    for time, step in enumerate(rollout.steps if rollout.before != rollout.after else ()):
        is_known = step.action in rollout.before.get(step.state, ())
        if is_known and visits[step.state] == 1 and (move := _move(rollout, time)):
            yield move


def _move(rollout: Rollout, time: int, temperature: float = 1) -> Move | None:
    """None where the policy is all but certain, so that the gradient has no direction to see."""
    step = rollout.steps[time]
    before, after = rollout.before[step.state], rollout.after[step.state]
    policy = _softmax(before, temperature)
    direction = {a: reinforce_update(0, a == step.action, policy[a], 1, 1) for a in before}
    length = math.hypot(*direction.values())
    if not (length > 0.01 and all(map(math.isfinite, after.values()))):
        return None
    size = sum((after[a] - before[a]) * direction[a] for a in before) / length**2
    rounding = _ROUNDING * (max(map(abs, before.values())) + abs(size)) + 1e-12
    rounding += (6 + 2 * abs(size)) * rollout.rounding
    miss = max(abs(after[a] - before[a] - size * direction[a]) for a in before)
    return Move(time, size, rounding / length, miss <= rounding)


def _is_tempered(rollout: Rollout, time: int) -> bool:
    """The moves of two actions that were not taken imply a temperature. Does it fit the rest?"""
    step = rollout.steps[time]
    before, after = rollout.before[step.state], rollout.after[step.state]
    others = sorted((action for action in before if action != step.action), key=before.__getitem__)
    try:
        low, high = others[0], others[-1]
        ratio = (after[high] - before[high]) / (after[low] - before[low])
        is_tied = before[high] == before[low]
        move = (
            None
            if is_tied
            else _move(rollout, time, (before[high] - before[low]) / math.log(ratio))
        )
    except (ArithmeticError, LookupError, ValueError):
        return False
    return move is None or move.is_on_course


def _returns(rollout: Rollout, gamma: float) -> list[float]:
    returns = [0.0]
    for step in reversed(rollout.steps):
        returns.append((step.reward or 0.0) + gamma * returns[-1])
    return returns[:0:-1]


def _fits(
    moves: Moves, meant: float | None, alpha: Setting | None
) -> Iterator[tuple[str, float, int]]:
    """Each variant, discount and sign that explains the sizes of the moves."""
    likely = list(dict.fromkeys([*([] if meant is None else [meant]), *_USUAL_DISCOUNTS]))
    for gamma in [*likely, *(hundredths / 100 for hundredths in range(98, -1, -1))]:
        for variant, weigh in _VARIANTS.items():
            yield from (
                (variant, gamma, s) for s in (1, -1) if _has_schedule(moves, weigh, gamma, s)
            )
    for gamma in filter(None, likely):
        for factor, base in (("", gamma), (", without the factor gamma^t", 1.0)):
            if _is_affine(moves, gamma, base):
                yield f"REINFORCE with a baseline for each episode{factor}", gamma, 1
            if alpha and _follows_returns(moves, gamma, base, alpha.value, by_state=True):
                yield f"REINFORCE with a learned baseline for each state{factor}", gamma, 1
            if alpha and _follows_returns(moves, gamma, base, alpha.value, by_state=False):
                yield f"REINFORCE with whole-episode returns and a baseline{factor}", gamma, 1


def _has_schedule(moves: Moves, weigh: Weigh, gamma: float, sign: int) -> bool:
    """Has each episode one step size, which never rises with time, or with the episode's length?"""
    spans = []
    for rollout, own in moves:
        low, high, returns = 0.0, math.inf, _returns(rollout, gamma)
        for move in own:
            weight = sign * weigh(returns, move.time, gamma) or 1e-300
            ends = [(move.size + side * move.tolerance) / weight for side in (-1, 1)]
            low, high = max(low, min(ends)), min(high, max(ends))
        if low > high or low > 1e6:
            return False
        spans.append((len(rollout.steps), low, high))
    # A loss that is a mean over the episode divides the step size by its length.
    by_length = [(length, low * length, high * length) for length, low, high in spans]
    return any(map(_never_rises, (spans, by_length)))


def _never_rises(spans: Sequence[tuple[int, float, float]]) -> bool:
    ceiling = math.inf
    return all(low <= (ceiling := min(ceiling, high)) for _, low, high in spans)


def _is_affine(moves: Moves, gamma: float, base: float) -> bool:
    """Within each episode, do the moves rise along a straight line in the return?"""
    lines = 0
    for rollout, own in moves:
        returns = _returns(rollout, gamma)
        points = sorted((returns[m.time], m.size / base**m.time) for m in own if base**m.time)
        if len(points) < 3 or points[-1][0] - points[0][0] < 1e-3:
            continue
        (left, bottom), (right, top) = points[0], points[-1]
        slope = (top - bottom) / (right - left)
        slack = 2 * max(m.tolerance / base**m.time for m in own if base**m.time)
        if slope <= 0 or any(abs(bottom + slope * (x - left) - y) > slack for x, y in points):
            return False
        lines += 1
    return lines >= _MIN_MOVES / 2


def _follows_returns(moves: Moves, gamma: float, base: float, alpha: float, by_state: bool) -> bool:
    """From one visit to the next, does the implied baseline move towards the return seen?"""
    last: dict[Hashable, tuple[float, float, float] | None] = {}
    pairs = []
    for rollout, own in moves:
        returns, by_time = _returns(rollout, gamma), {move.time: move for move in own}
        last = last if rollout.steps[0].previous else {}
        for time, step in enumerate(rollout.steps):
            group, target = (step.state, returns[time]) if by_state else (None, returns[0])
            move, scale, now = by_time.get(time), alpha * base**time, None
            if move and scale:
                now = target - move.size / scale, move.tolerance / scale, target
            if now and (before := last.get(group)):
                pairs.append((before, now))
            last[group] = now

    def is_between(old: float, new: float, target: float, slack: float) -> bool:
        return min(old, target) - slack <= new <= max(old, target) + slack

    # The baseline may learn from a return before it is used, or after.
    return len(pairs) >= _MIN_MOVES and any(
        all(is_between(a[0], b[0], (a, b)[at][2], a[1] + b[1]) for a, b in pairs) for at in (0, 1)
    )


def _has_no_baseline(moves: Moves) -> bool:
    """Are episodes of one step weighed by their reward alone?"""
    ratios = [
        (own[0].size / reward, abs(own[0].tolerance / reward))
        for rollout, own in moves
        if own and len(rollout.steps) == 1 and (reward := rollout.steps[0].reward)
    ]
    return len(ratios) > 4 and max(r - e for r, e in ratios) <= min(r + e for r, e in ratios)


def _counterexample(
    moves: Moves, settings: Mapping[str, Setting]
) -> tuple[Counterexample | None, str | None]:
    """A step of the shortest episode that no variant explains, and its place."""
    gamma = settings["gamma"].value if "gamma" in settings else 1.0
    steps = [(rollout, move, _returns(rollout, gamma)) for rollout, own in moves for move in own]
    implied = [abs(move.size / g[move.time]) for _, move, g in steps if g[move.time]] or [1.0]
    alpha = settings["alpha"].value if "alpha" in settings else statistics.median(implied)
    for rollout, move, returns in sorted(steps, key=lambda step: len(step[0].steps)):
        weights = [weigh(returns, move.time, gamma) for weigh in _VARIANTS.values()]
        if move.is_on_course and any(abs(alpha * w - move.size) <= move.tolerance for w in weights):
            continue
        step = rollout.steps[move.time]
        before, after = rollout.before[step.state], rollout.after[step.state]
        policy, weight = _softmax(before), weights[0]
        due = {
            a: reinforce_update(before[a], a == step.action, policy[a], weight, alpha)
            for a in before
        }
        action = max(due, key=lambda a: abs(due[a] - after[a]))
        arithmetic = (
            f"before: logits[{step.state}] = {show_row(before)}, policy = {show_row(policy)}\n"
            f"weight = gamma^{move.time} * return = {show(weight)}\n"
            f"logits[{step.state}, {action}] = {show(before[action])} + {show(alpha)} * "
            f"{show(weight)} * ({int(action == step.action)} - {show(policy[action])}) = "
            f"{show(due[action])}"
        )
        transitions = [fields_of(step) for step in rollout.steps]
        return Counterexample(transitions, due[action], after[action], arithmetic), rollout.place
    return None, None
