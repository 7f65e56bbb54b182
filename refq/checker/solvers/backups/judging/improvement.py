"""Has policy iteration stopped at a policy that nothing betters?"""

from __future__ import annotations

import math

from refq.checker.solvers.backups.judging.model import (
    MINIMISES,
    NOT_OPTIMAL,
    Decisions,
    Doubt,
    Fault,
    Model,
)
from refq.checker.solvers.backups.tracing.rounds import Rounds
from refq.checker.solvers.backups.tracing.traced import Cell

#: What rounding, or a margin for ties, may cost a policy: in all, and as a share of the values.
_MARGIN, _SHARE = 0.01, 0.002
_NO_POLICY = "It evaluates in rounds, and refq saw its values lead to no policy."


def check_is_only_repeated(model: Model) -> None:
    """Rounds in which no values are compared may time an evaluation, or hide an improvement."""
    rounds = model.reading.rounds
    if rounds and (rounds.claims_stable or rounds.distance(rounds.history[0]) > model.tolerance):
        raise Doubt(_NO_POLICY)


def check_best(model: Model) -> None:
    is_tried = check_rounds(model)
    try:
        lookaheads = model.lookaheads
    except Doubt:
        if not is_tried:
            raise
        lookaheads = []
    for decisions in lookaheads:
        _check_lookahead(model, decisions, is_tried)
    if not (is_tried or lookaheads):
        raise Doubt(_NO_POLICY)


def check_rounds(model: Model) -> bool:
    """Say if its trials led it to other policies."""
    rounds, picks = model.reading.rounds, model.picks
    # Rounds may also try policies that are drawn, or taken from a list.
    is_blind = model.reading.draws_later and all(type(c.options[0]) is Cell for c in picks)
    if not rounds or len(picks) < 2 or is_blind:
        return False
    site, slack = picks[0].site, model.tolerance * model.horizon
    if (drift := rounds.distance(rounds.history[-1])) > model.tolerance:
        said = f"One more round would move its values by {drift:.3g}"
        is_cycle = any(rounds.distance(earlier) <= model.tolerance for earlier in rounds.history)
        if drift > slack and is_cycle:
            detail = f"{said}, back to those of an earlier round. So some round makes them worse."
            raise Fault(NOT_OPTIMAL, detail, site)
        is_evaluated = model.test or model.residual <= model.rounding
        if drift > slack and rounds.claims_stable and is_evaluated:
            raise Fault(NOT_OPTIMAL, f"{said}, and yet it stops improving.", site)
        if drift > slack or not rounds.claims_stable:
            raise Doubt(f"{said}.")
    if rounds.is_endless:
        said = "It was stopped, since its rounds ended at the same values again and again."
        if model.lookaheads and not model.reading.draws_later:
            raise Fault("solver-does-not-stop", said, site)
        raise Doubt(said)
    return _check_trials(model, rounds)


def _check_trials(model: Model, rounds: Rounds) -> bool:
    changes = [
        (new[s] - v, s) for new in rounds.trials for s, v in model.values.items() if s in new
    ]
    rise, state = max(changes, key=lambda change: change[0], default=(0.0, ()))
    fall = -min((change for change, _ in changes), default=0.0)
    # A sweep in place passes an error on from state to state.
    slack = model.tolerance * min(model.horizon, len(model.values))
    if fall <= slack < rise and model.scale:
        if not model.speaks_of_costs:
            raise Doubt(MINIMISES)
    elif rise > slack:
        said = f"{model.cell(state)} is {model.values[state]:.6g}. Under a policy that its "
        said += f"improvement picks from other values, one sweep raises that by {rise:.3g}."
        if min(rise, fall or rise) > slack + min(_MARGIN, _SHARE * model.scale):
            raise Fault(NOT_OPTIMAL, said, model.picks[0].site)
        raise Doubt(said)
    if changes and rounds.trials_left:
        raise Doubt("Its rounds did not all run on the other values that refq gave them.")
    return max(rise, fall) > slack


def _check_lookahead(model: Model, decisions: Decisions, is_tried: bool) -> None:
    """By the improvement's own backups, the best action is worth what the evaluation found."""
    # Where no state's reward depends on the action, code may rightly compare next values alone.
    if is_tried and all(len(decision.rewards) == 1 for decision in decisions.values()):
        return
    slack = model.tolerance + 2 * max(decision.choice.slack for decision in decisions.values())
    gains = {s: [value - model.values[s] for value in d.values] for s, d in decisions.items()}
    state = max(gains, key=lambda state: abs(max(gains[state])))
    is_least = model.speaks_of_costs and all(abs(min(each)) <= slack for each in gains.values())
    if abs(max(gains[state])) <= slack or is_least:
        return
    said = f"{model.cell(state)} is {model.values[state]:.6g}, and its best action is worth "
    said += f"{max(decisions[state].values):.6g} where the policy is improved."
    site, rounds = decisions[state].choice.site, model.reading.rounds
    weight = max(action.value.weight for d in decisions.values() for action in d.actions)
    if is_tried and model.is_discounted and math.isclose(weight, 1):
        raise Fault("missing-discount", f"Its evaluation applies it, and {said}", site)
    # A policy that mixes its actions, as an epsilon-soft one does, is worth less than its best.
    is_pure = all(min(map(abs, each)) <= slack for each in gains.values())
    if rounds and rounds.claims_stable and is_pure and max(gains[state]) > slack * model.horizon:
        raise Fault(NOT_OPTIMAL, said, site)
    raise Doubt(said)
