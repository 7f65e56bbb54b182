"""Are the backups those of some MDP?"""

from __future__ import annotations

import math
import sys
from collections import Counter

from refq.checker.read.events import Path
from refq.checker.read.expressions import is_number
from refq.checker.solvers.backups.judging.choices import Decision, by_line, by_state
from refq.checker.solvers.backups.judging.model import (
    MINIMISES,
    ROUNDING,
    SHORTFALL,
    WRONG,
    Decisions,
    Doubt,
    Fault,
    Model,
    place_of,
)
from refq.checker.solvers.backups.tracing.reading import MAX_OPERATIONS, nesting
from refq.checker.solvers.backups.tracing.traced import (
    BLENDED,
    CUT,
    EARLY_REWARD,
    LATE_REWARD,
    NOT_LINEAR,
    REPEATED,
    Change,
    Traced,
)

#: Probabilities that were typed with few digits may add up to more than 1. The first excess is
#: allowed, and only one above the second is a fault.
_EXCESS, _CERTAIN_EXCESS = 1e-3, 0.02


def check_read(model: Model) -> None:
    reading = model.reading
    if reading.operations > MAX_OPERATIONS:
        raise Doubt(f"It takes more than the {MAX_OPERATIONS:,} operations that refq reads.")
    if reading.has_drawn:
        raise Doubt("It draws random numbers as it sweeps, so its values may be samples.")
    if missed := sorted(reading.changed - reading.backups.keys(), key=str):
        raise Doubt(
            f"Its last sweep did not back up {model.cell(missed[0])}, as an earlier one did. "
            "refq judges neither finite horizons nor backups of some states at a time."
        )
    if state := next((s for s, b in reading.backups.items() if isinstance(b, Change)), None):
        raise Doubt(f"{model.cell(state)} is set to a difference of values, which is no backup.")
    for target in [*model.backups.values(), *model.targets]:
        if target.marks & NOT_LINEAR:
            raise Doubt(f"{_where(target)} is not a reward plus a weighted sum of next values.")


def check_form(model: Model) -> int:
    """Return 1 if the backups maximise, -1 if they minimise, and 0 if they evaluate a policy."""
    fixed = (value for state, value in model.values.items() if state not in model.backups)
    if not (model.maxima or any(fixed) or any(b.reward for b in model.backups.values())):
        raise Doubt("Its sweeps add no reward, so its table may hold something other than values.")
    _check_stores(model)
    _check_nothing_is_dropped(model)
    _check_probabilities(model, _check_discount(model))
    _check_rewards(model)
    _check_terminals(model)
    return _direction(model)


def _check_stores(model: Model) -> None:
    reading, times_stored = model.reading, Counter(map(id, model.backups.values()))
    for state, backup in model.backups.items():
        if backup.marks & CUT:
            detail = f"{model.cell(state)} lost the fraction of its backup."
            raise Fault("integer-table", detail, backup.site)
        if id(backup) in reading.carried and backup.choice and times_stored[id(backup)] > 1:
            detail = "The best value of one state is carried on to the next, and is stored there."
            raise Fault(WRONG, detail, backup.choice.site)
        if state in reading.half_done and backup.choice is None and state not in model.resting:
            detail = f"{model.cell(state)} is summed in place, and read before the sum is complete."
            raise Fault(WRONG, detail, reading.half_done[state].site)
    if lost := reading.overwritten or {s: n for s, n in reading.half_done.items() if n.choice}:
        # Each turn of a loop over actions or outcomes overwrites the one before, with no test.
        is_blind = all(_is_last_of(model.backups.get(state), old) for state, old in lost.items())
        state = next(iter(lost))
        detail = f"{model.cell(state)} is overwritten within one sweep"
        if is_blind and not all(_is_summed(model, state) for state in lost):
            detail += ", so only its last action or outcome counts."
            raise Fault(WRONG, detail, lost[state].site)
        raise Doubt(f"{detail}, at {place_of(lost[state])}.")


def _is_summed(model: Model, state: Path) -> bool:
    return bool(model.backups[state].cells & model.bits[state]) and model.backups[state].weight >= 1


def _check_nothing_is_dropped(model: Model) -> None:
    """An evaluation may compute each action's value, and take its policy's from among them."""
    dropped = [
        number for number in model.reading.dropped if number.weight and number.origin is None
    ]
    lines = {target.site for target in model.targets}
    if not dropped or (not model.maxima and _are_actions(model, dropped)):
        return
    is_replaced = any(_is_last_of(target, dropped[0]) for target in model.targets)
    turns = [t.turn for t in model.targets if t.site is dropped[0].site and t.turn]
    is_last = all(turn.position == len(turn.items) - 1 for turn in turns)
    if (
        is_replaced
        and (is_last or model.weight < 1 / 2)
        and all(number.site in lines for number in dropped)
    ):
        detail = "A backup keeps only its last action or outcome, and the others are lost."
        raise Fault(WRONG, detail, dropped[0].site)
    raise Doubt(
        f"{_where(dropped[0])} goes into no backup that refq could follow. "
        "Does each turn of a loop overwrite the one before?"
    )


def _are_actions(model: Model, dropped: list[Traced]) -> bool:
    """Were they whole backups, and kept in a list or made by one operation on arrays?"""
    is_whole = max(number.weight for number in dropped) >= (1 - SHORTFALL) * model.weight
    return is_whole and all(id(n) in model.reading.listed or not n.turn for n in dropped)


def _is_last_of(kept: Traced | None, lost: Traced) -> bool:
    """Did one line make both, with no comparison, and the kept one in a loop's last turn?"""
    if kept is None or kept.site is not lost.site or lost.choice:
        return False
    parting = ((a, b) for a, b in zip(nesting(kept.turn), nesting(lost.turn)) if a is not b)
    own, other = next(parting, (None, None))
    is_same_loop = own and other and own.outer and own.items is other.items
    return bool(own and is_same_loop and own.position == len(own.items) - 1)


def _check_discount(model: Model) -> float:
    """Return the discount that the heaviest backup should have, or has."""
    weight, discounts = model.weight, model.discounts
    if not model.targets:
        raise Doubt("No backup takes in a next value.")
    site = max(model.targets, key=lambda target: target.weight).site
    said = f"The weights of the next values add up to {weight:.6g}"
    if weight > 1 + _CERTAIN_EXCESS:
        raise Fault(WRONG, f"{said}, which is more than 1.", site)
    if not discounts:
        factors = (1, *model.reading.factors)
        return weight if any(1 - SHORTFALL < weight / f < 1 + _EXCESS for f in factors) else 1.0
    name, gamma = max(discounts.items(), key=lambda item: item[1])
    said += f", and {name} is {gamma:g}."
    is_one = -ROUNDING < 1 - weight < (1 - gamma) * SHORTFALL and gamma < 1 - ROUNDING
    is_near = any(1 - SHORTFALL < weight / g < 1 + _EXCESS for g in discounts.values())
    if is_near and not is_one and (gamma == 1 or not math.isclose(weight, gamma**2)):
        return weight
    # Some steps may take no time, and a damped backup keeps a share of the old value.
    is_mixed = any(math.isclose(target.weight, gamma) for target in model.targets)
    is_damped = all(b.cells & model.bits[s] and b.marks & BLENDED for s, b in model.backups.items())
    is_given = any(type(a) is float and math.isclose(a, weight) for a in model.reading.arguments)
    if is_mixed or is_given or (is_damped and weight < 1 - ROUNDING):
        raise Doubt(said)
    if is_one:
        raise Fault("missing-discount", said, site)
    if weight > gamma * (1 + _CERTAIN_EXCESS):
        raise Fault(WRONG, said, site)
    if weight > gamma:
        raise Doubt(said)
    return gamma


def _check_probabilities(model: Model, gamma: float) -> None:
    """What the weights lack of the discount can only be the chance of an ending."""
    short = [target for target in model.targets if target.weight < (1 - SHORTFALL) * gamma]
    full = [target for target in model.targets if target.weight >= (1 - SHORTFALL) * gamma]
    if not short:
        return
    # An ending may leave its state's value out, and then no backup reads that state.
    are_read = {model.is_read(state) for state in model.resting}
    shares = {round(target.reward / target.weight, 9) for target in full} - {0}
    unpaid = [target for target in short if round(target.reward / target.weight, 9) in shares]
    lightest = min(unpaid or short, key=lambda target: target.weight)
    chance = (lightest.weight if full else model.weight) / gamma
    said = f"The probabilities of the next states add up to {chance:.6g}"
    said += f" in a backup at {place_of(lightest)}, and to 1 in others." if full else " at most."
    if math.isclose(chance, gamma):
        said += " Or the discount is applied twice."
    if unpaid and are_read == {True}:
        raise Fault(WRONG, f"{said} The rest has neither a reward nor a value.", lightest.site)
    is_even = all(math.isclose(target.weight, model.weight) for target in short)
    is_unexplained = True in are_read or (is_even and not are_read and gamma < 1)
    if not full and is_unexplained and _is_typed(chance) and not _is_at_hand(model, chance):
        raise Fault(WRONG, said, lightest.site)
    # Gymnasium ends episodes by flags, in states that lead on. A table may also lack its goal.
    has_flags = "gymnasium" in sys.modules and not all(map(model.is_read, model.values))
    is_goal_paid = are_read and not shares and all(target.reward for target in short)
    if (
        not full
        or not (False in are_read or has_flags or is_goal_paid)
        or (unpaid and True in are_read)
    ):
        raise Doubt(f"{said} Is an action or outcome skipped?")


def _is_typed(number: float) -> bool:
    """It has few digits, unlike a random number or the sum of a truncated distribution."""
    return math.isclose(number, round(number, 4), abs_tol=1e-7)


def _is_at_hand(model: Model, chance: float) -> bool:
    """It may be a second discount, as the chance of surviving a step is."""
    numbers = [*filter(is_number, model.reading.variables.values()), *model.reading.factors]
    others = set(numbers) - set(model.discounts.values())
    return any(math.isclose(n, chance) or math.isclose(n, 1 - chance) for n in others)


def _check_rewards(model: Model) -> None:
    targets = model.targets
    repeated = [target for target in targets if target.marks & REPEATED]
    if 2 * len(repeated) > sum(bool(t.reward) for t in targets) and not model.reading.adds_arrays:
        detail = "Each outcome's reward is added whole, and only its value has its probability."
        raise Fault(WRONG, detail, repeated[0].site)
    early = [target for target in targets if target.marks & EARLY_REWARD]
    if early and model.weight < 1 - _EXCESS and 1 not in model.discounts.values():
        detail = "The reward is added before the next value is discounted, so it is discounted too."
        if model.is_discounted and not any(target.marks & LATE_REWARD for target in targets):
            raise Fault(WRONG, detail, early[0].site)
        if model.is_discounted or (not model.discounts and _is_typed(model.weight)):
            raise Doubt(f"{detail} That is at {place_of(early[0])}.")
    for state in model.values.keys() - model.backups.keys():
        if model.values[state] and model.is_read(state):
            _check_paid_once(model, state, [t for t in targets if t.cells & model.bits[state]])
    if not any(t.reward or float(t) for t in targets) and not any(
        map(model.values.get, model.backups)
    ):
        detail = "No backup takes in a reward, or a value other than 0, so the values stay 0."
        if not any(c.constants - {0} for c in model.maxima) and any(
            len(c.options) > 1 or c.constants for c in model.maxima
        ):
            raise Fault(WRONG, detail, targets[0].site)
        raise Doubt(detail)


def _check_paid_once(model: Model, state: Path, arriving: list[Traced]) -> None:
    """A fixed value stands for the reward of arriving, or that is paid, and not both."""
    value, bit = model.values[state], model.bits[state]
    others = [target for target in model.targets if not target.cells & bit]
    said = f"{model.cell(state)} is fixed at {value:g}, and"
    paid = [target for target in arriving if target.paid & bit]
    # The cost of every step may happen to be the same.
    if paid and not any(abs(t.reward / value - 1) < SHORTFALL for t in others if not t.paid):
        detail = f"{said} the same is paid for arriving there, so that reward is counted twice."
        raise Fault(WRONG, detail, paid[0].site)
    if (
        arriving
        and all(t.reward / value > 0 for t in arriving)
        and not any(t.reward for t in others)
    ):
        raise Doubt(f"{said} only arriving there is rewarded. Is that reward counted twice?")


def _check_terminals(model: Model) -> None:
    terminals, resting = model.terminals, set(model.resting)
    goals = {} if model.has_endings else model.states_named("goal(s|states?)?")
    ends = sum(model.bits[state] for state in resting)
    for state, backup in model.backups.items():
        said, name = f"{model.cell(state)} is {model.values[state]:.6g}", terminals.get(state)
        if model.stays(state, backup) and backup.reward:
            if name and "absorb" not in name.lower():
                detail = f"{said}: {name} lists that state, and it is paid again in each sweep."
                raise Fault(WRONG, detail, backup.site)
            if not name and _is_a_trap(model, state):
                raise Doubt(
                    f"{said}: that state is never left, and is paid for ever. Is it an end?"
                )
        elif model.stays(state, backup) and backup.weight >= 1 and backup.choice is None:
            if model.values[state] and not name:
                raise Doubt(f"{said}, and leads only to itself, so any value would stay there.")
        elif backup.cells & ~ends and model.values[state] and model.is_read(state):
            detail = f"{said}: {name or goals.get(state)} lists that state, and play goes on there."
            # A world may start again from there, and its table may number the states otherwise.
            options = backup.choice.options if backup.choice else [backup]
            is_restart = len({o.cells for o in options}) == 1 and not backup.cells & (
                backup.cells - 1
            )
            if name and not (model.has_endings or is_restart):
                raise Fault(WRONG, detail, backup.site)
            if name or state in goals:
                raise Doubt(f"{detail} Should it end the episode?")
    for state in model.values.keys() - model.reading.backups.keys():
        # It is what a random start leaves in a terminal state.
        if model.is_read(state) and not _is_typed(value := model.values[state]):
            raise Doubt(f"{model.cell(state)} is never backed up, and is left at {value:.6g}.")


def _is_a_trap(model: Model, state: Path) -> bool:
    """A policy may walk into a wall, in a world whose ends are elsewhere."""
    choices = [*model.maxima, *model.picks]
    if not model.maxima and model.reads_an_end:
        return False
    return not choices or any(all(model.stays(state, o) for o in c.options) for c in choices)


def _direction(model: Model) -> int:
    directions = {1, -1}
    for choice in model.maxima:
        values = [*map(float, choice.options)]
        slack = model.tolerance + 2 * choice.slack
        directions -= {-1} if any(kept > min(values) + slack for kept in choice.kept) else set()
        directions -= {1} if any(kept < max(values) - slack for kept in choice.kept) else set()
        directions -= {-choice.direction}
        if not directions:
            raise Doubt(
                f"Of the values that are compared at {place_of(choice.options[0])}, the backups "
                "take neither the greatest throughout nor the least."
            )
    if not model.maxima:
        return 0
    _check_floors(model, direction := max(directions))
    if direction < 0 and not model.speaks_of_costs:
        if {choice.direction for choice in model.picks} == {1} and model.lookaheads:
            detail = (
                "The backups take the least of the actions' values, and the policy the greatest."
            )
            raise Fault(WRONG, detail, model.maxima[0].site)
        raise Doubt(MINIMISES)
    return direction


def _check_floors(model: Model, direction: int) -> None:
    """An extreme that starts at 0 is no action's value. It may be the worth of giving up."""
    said = "Its best value starts at 0, and no action's value gets past that"
    for choices in by_line(model.maxima):
        decisions = model.decisions(choices)
        for state, decision in decisions.items() or (
            (None, Decision(c, [], [], [])) for c in choices
        ):
            choice = decision.choice
            is_below = all(direction * float(o) < -model.rounding for o in choice.options)
            # An action that ends the episode gives a plain number.
            if 0 not in choice.constants or not is_below:
                continue
            if len(decision.actions) < len(decision.labels) or (state and _is_alone(decisions)):
                continue
            if not any(other.kept for other in model.maxima) and not any(model.values.values()):
                raise Fault(WRONG, f"{said}, in any state.", choice.site)
            if state and not _can_give_up(model, state, decision):
                detail = f"{said} for {model.cell(state)}, whose policy has only those actions."
                raise Fault(WRONG, detail, choice.site)
            raise Doubt(f"{said} in some states. Unless 0 is an action's worth, that is a bug.")


def _is_alone(decisions: Decisions) -> bool:
    """As in `max(0, going_on)`, where 0 can only be the other action."""
    return all(len(decision.actions) == 1 for decision in decisions.values())


def _can_give_up(model: Model, state: Path, decision: Decision) -> bool:
    """False if the policy takes one of the actions that are worth less than the state."""
    for choices in by_line(model.picks):
        picked = by_state(choices, list(model.values)).get(state)
        if picked and len(picked.labels) > 1 and picked.labels == decision.labels:
            return bool(picked.choice.constants)
    return True


def _where(number: Traced) -> str:
    return f"A number that is computed at {place_of(number)}"
