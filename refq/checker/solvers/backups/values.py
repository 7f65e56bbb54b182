"""Are the backups well formed, and are the values at their fixed point?

Each function raises a `Fault` for what is wrong as seen, and a `Doubt` for what may be meant.
"""

from __future__ import annotations

import math

from refq.checker.read.events import Path
from refq.checker.solvers.backups.choices import by_line, by_state
from refq.checker.solvers.backups.loops import MAX_TURNS
from refq.checker.solvers.backups.reading import MAX_OPERATIONS, nesting
from refq.checker.solvers.backups.sweep import ROUNDING, Doubt, Fault, Sweep
from refq.checker.solvers.backups.traced import (
    BLENDED,
    CUT,
    EARLY_REWARD,
    LATE_REWARD,
    NOT_LINEAR,
    Change,
    Traced,
)
from refq.checker.solvers.verdict import MAX_TOLERANCE

#: Probabilities that were typed with few digits may add up to more than 1. The first excess is
#: allowed, and only one above the second is a fault.
_EXCESS, _CERTAIN_EXCESS = 1e-3, 0.02
#: How much a truncated sum, as over a Poisson distribution, may leave out.
SHORTFALL = 0.05
_WRONG = "solver-values-wrong"


def check_read(sweep: Sweep) -> None:
    reading = sweep.reading
    if not reading.is_complete:
        raise Doubt(f"It takes more than the {MAX_OPERATIONS:,} operations that refq reads.")
    if reading.has_drawn:
        raise Doubt("It draws random numbers as it sweeps, so its values may be samples.")
    fixed = (value for state, value in sweep.values.items() if state not in sweep.backups)
    if not (sweep.maxima or any(fixed) or any(b.reward for b in sweep.backups.values())):
        raise Doubt("Its sweeps add no reward, so its table may hold something other than values.")
    if missed := sorted(reading.changed - reading.backups.keys(), key=str):
        raise Doubt(
            f"Its last sweep did not back up {sweep.cell(missed[0])}, as an earlier one did. "
            "refq judges neither finite horizons nor backups of some states at a time."
        )
    if state := next((s for s, b in reading.backups.items() if isinstance(b, Change)), None):
        raise Doubt(f"{sweep.cell(state)} is set to a difference of values, which is no backup.")
    for target in [*sweep.backups.values(), *sweep.targets]:
        if target.marks & NOT_LINEAR:
            raise Doubt(f"{_where(target)} is not a reward plus a weighted sum of next values.")


def check_form(sweep: Sweep) -> int:
    """Return 1 if the backups maximise, -1 if they minimise, and 0 if they evaluate a policy."""
    _check_nothing_is_lost(sweep)
    _check_weights(sweep)
    _check_rewards(sweep)
    _check_terminals(sweep)
    return _direction(sweep)


def _check_nothing_is_lost(sweep: Sweep) -> None:
    reading = sweep.reading
    for state, backup in sweep.backups.items():
        if backup.marks & CUT:
            detail = f"{sweep.cell(state)} lost the fraction of its backup."
            raise Fault("integer-table", detail, backup.site)
    if reading.overwritten:
        lost = reading.overwritten
        # Each turn of a loop over actions or outcomes overwrites the one before, with no test.
        is_blind = all(_is_last_of(sweep.backups.get(state), old) for state, old in lost.items())
        state = next(iter(lost))
        detail = f"{sweep.cell(state)} is overwritten within one sweep"
        is_summed = is_blind and all(
            sweep.backups[s].cells & sweep.bits[s] and sweep.backups[s].weight >= 1 for s in lost
        )
        if is_blind and not is_summed:
            detail += ", so only its last action or outcome counts."
            raise Fault(_WRONG, detail, lost[state].site)
        raise Doubt(f"{detail}, at {_place(lost[state])}.")
    lone = [o for c in sweep.picks if c.is_in_sweep and len(c.options) == 1 for o in c.options]
    if dropped := [number for number in [*reading.dropped, *lone] if number.weight]:
        first = dropped[0]
        is_replaced = any(_is_last_of(target, first) for target in sweep.targets)
        if is_replaced and sweep.discounts and _lacks_weight(sweep):
            detail = "A backup keeps only its last action or outcome, and the others are lost."
            raise Fault(_WRONG, detail, first.site)
        raise Doubt(
            f"{_where(first)} goes into no backup that refq could follow. "
            "Does each turn of a loop overwrite the one before?"
        )


def _lacks_weight(sweep: Sweep) -> bool:
    return sweep.weight < (1 - SHORTFALL) * min(sweep.discounts.values())


def _is_last_of(kept: Traced | None, lost: Traced) -> bool:
    """Did one line make both, with no comparison, and the kept one in a loop's last turn?"""
    if kept is None or kept.site is not lost.site or lost.choice:
        return False
    parting = ((a, b) for a, b in zip(nesting(kept.turn), nesting(lost.turn)) if a is not b)
    own, other = next(parting, (None, None))
    is_same_loop = own and other and own.outer and own.items is other.items
    return bool(own and is_same_loop and own.position == len(own.items) - 1)


def _check_weights(sweep: Sweep) -> None:
    weight, discounts = sweep.weight, sweep.discounts
    if not sweep.targets:
        raise Doubt("No backup takes in a next value.")
    heaviest = max(sweep.targets, key=lambda target: target.weight)
    said = f"The weights of the next values add up to {weight:.6g}"
    if weight > 1 + _CERTAIN_EXCESS:
        raise Fault(_WRONG, f"{said}, which is more than 1.", heaviest.site)
    is_given = any(type(a) is float and math.isclose(a, weight) for a in sweep.reading.arguments)
    if discounts and not any(math.isclose(weight, gamma) for gamma in discounts.values()):
        name, gamma = max(discounts.items(), key=lambda item: item[1])
        said += f", and {name} is {gamma:g}."
        # Some steps may take no time, and a damped backup keeps a share of the old value.
        is_mixed = any(math.isclose(target.weight, gamma) for target in sweep.targets)
        is_damped = all(
            b.cells & sweep.bits[s] and b.marks & BLENDED for s, b in sweep.backups.items()
        )
        is_one = -ROUNDING < 1 - weight < (1 - gamma) * SHORTFALL and gamma < 1 - ROUNDING
        if is_one and not (is_mixed or is_given or (is_damped and weight < 1 - ROUNDING)):
            raise Fault("missing-discount", said, heaviest.site)
        if weight > gamma * (1 + _CERTAIN_EXCESS) and not (is_mixed or is_given or is_damped):
            raise Fault(_WRONG, said, heaviest.site)
        is_truncated = any(1 - SHORTFALL < weight / g < 1 + _EXCESS for g in discounts.values())
        if is_one or not is_truncated or math.isclose(weight, gamma**2):
            raise Doubt(said)
    is_factor = any(1 - SHORTFALL < weight / f < 1 + _EXCESS for f in (1, *sweep.reading.factors))
    if not (discounts or is_factor):
        raise Doubt(f"{said}, and refq saw no such discount. Do the probabilities add up to 1?")
    # What is missing elsewhere may be the chance of an ending, if some state is never read.
    lightest = min(sweep.targets, key=lambda target: target.weight)
    unread = [s for s in sweep.values if not sweep.is_read(s) and _rests(sweep, s)]
    if lightest.weight < (1 - SHORTFALL) * weight and not unread:
        raise Doubt(
            f"The weights of the next values add up to {lightest.weight:.6g} in one backup at "
            f"{_place(lightest)}, and to {weight:.6g} in another. Is an action or outcome skipped?"
        )


def _rests(sweep: Sweep, state: Path) -> bool:
    backup = sweep.backups.get(state)
    return backup is None or not backup.cells & ~sweep.bits[state]


def _check_rewards(sweep: Sweep) -> None:
    early = [target for target in sweep.targets if target.marks & EARLY_REWARD]
    is_discounted = any(math.isclose(sweep.weight, g) and g < 1 for g in sweep.discounts.values())
    if early and sweep.weight < 1 - _EXCESS and 1 not in sweep.discounts.values():
        detail = "The reward is added before the next value is discounted, so it is discounted too."
        if is_discounted and not any(target.marks & LATE_REWARD for target in sweep.targets):
            raise Fault(_WRONG, detail, early[0].site)
        raise Doubt(f"{detail} That is at {_place(early[0])}.")
    for target in sweep.targets:
        if target.paid and (state := sweep.state_of(target.paid)) not in sweep.reading.backups:
            raise Doubt(
                f"{sweep.cell(state)} is fixed at {sweep.values[state]:g}, and the same is paid "
                "for arriving there. Is that reward counted twice?"
            )


def _check_terminals(sweep: Sweep) -> None:
    name, terminals = sweep.terminals
    for state, backup in sweep.backups.items():
        said = f"{sweep.cell(state)} is {sweep.values[state]:.6g}"
        is_paid_for_ever = sweep.stays(state, backup) and backup.reward
        if is_paid_for_ever and state not in terminals and _is_a_trap(sweep, state):
            raise Doubt(f"{said}: that state is never left, and is paid for ever. Is it terminal?")
        if is_paid_for_ever and state in terminals and "absorb" not in name.lower():
            detail = f"{said}: {name} lists that state, and it is paid again in each sweep."
            raise Fault(_WRONG, detail, backup.site)
        if state in terminals and not _rests(sweep, state) and sweep.values[state]:
            raise Doubt(f"{said}: {name} lists that state, and it is backed up like any other.")
        is_idle = sweep.stays(state, backup) and backup.weight >= 1 and backup.choice is None
        if is_idle and sweep.values[state] and state not in terminals:
            raise Doubt(f"{said}, and leads only to itself, so any value would stay there.")
    for state, value in sweep.values.items():
        is_fixed = state not in sweep.reading.backups and sweep.is_read(state)
        # No one types such a number. It is what a random start leaves in a terminal state.
        if is_fixed and not math.isclose(value, round(value, 4), abs_tol=1e-7):
            raise Doubt(f"{sweep.cell(state)} is never backed up, and is left at {value:.6g}.")


def _is_a_trap(sweep: Sweep, state: Path) -> bool:
    choices = [*sweep.maxima, *sweep.picks]
    return not choices or any(all(sweep.stays(state, o) for o in c.options) for c in choices)


def _direction(sweep: Sweep) -> int:
    directions = {1, -1}
    for choice in sweep.maxima:
        values = [*map(float, choice.options)]
        slack = sweep.tolerance + 2 * choice.slack
        directions -= {-1} if any(kept > min(values) + slack for kept in choice.kept) else set()
        directions -= {1} if any(kept < max(values) - slack for kept in choice.kept) else set()
        directions -= {-choice.direction}
        if not directions:
            raise Doubt(
                f"Of the values that are compared at {_place(choice.options[0])}, the backups take "
                "neither the greatest throughout nor the least."
            )
    if not sweep.maxima:
        return 0
    _check_floors(sweep, direction := max(directions))
    if direction < 0 and not sweep.speaks_of_costs:
        raise Doubt("It minimises. If it has costs, say so in a name. With rewards, that is a bug.")
    return direction


def _check_floors(sweep: Sweep, direction: int) -> None:
    """An extreme that starts at 0 is no action's value. It may be the worth of giving up."""
    for choices in by_line(sweep.maxima):
        floored = [
            choice
            for choice in choices
            if 0 in choice.constants
            and all(direction * float(option) < -sweep.rounding for option in choice.options)
        ]
        decisions = (by_state(choices, list(sweep.values)) or {}).values()
        ending = [d.choice for d in decisions if len(d.actions) < len(d.labels)]
        if floored := [choice for choice in floored if choice not in ending]:
            said = "Its best value starts at 0, and no action's value gets past that"
            if not any(choice.kept for choice in sweep.maxima) and not any(sweep.values.values()):
                raise Fault(_WRONG, f"{said}, in any state.", floored[0].site)
            raise Doubt(
                f"{said} in some states. Unless 0 is the worth of an action, that is a bug."
            )


def check_fixed_point(sweep: Sweep) -> float:
    """Return the residual. A sweep moves no value further than the sweep before it moved one."""
    reading, test = sweep.reading, sweep.test
    changes = {state: abs(reading.swept[state] - value) for state, value in sweep.values.items()}
    if not all(map(math.isfinite, changes.values())):
        raise Doubt("Some of its values are not finite.")
    state = max(changes, key=changes.__getitem__)
    residual, allowed = changes[state], sweep.threshold + sweep.rounding
    moves = f"One more sweep moves {sweep.cell(state)} by {residual:.3g}"
    if reading.is_endless:
        said = f"It was stopped after {MAX_TURNS:,} sweeps. {moves}."
        if not residual and test:
            raise Fault("solver-does-not-stop", said, test.site)
        raise Doubt(said)
    if test and test.is_plain and test.change + sweep.rounding < residual:
        sees = f"{moves}, and its stopping test sees a change of {test.change:.3g}"
        if test.change <= test.threshold and residual > allowed and not reading.has_run_out:
            raise Fault("solver-stops-early", f"{sees}, within its {test.threshold:g}.", test.site)
        raise Doubt(f"{sees}. Does that test miss some changes?")
    if (
        test
        and test.is_plain
        and 2 * reading.differences_seen < min(reading.differences, len(sweep.backups))
    ):
        raise Doubt(
            f"Most of the changes that it computes never reach its test at {test.site.place}."
        )
    if residual > allowed:
        own = f"Its threshold is {test.threshold:g}" if test else "refq saw no stopping threshold"
        raise Doubt(f"{moves}. {own}, and it may be meant to stop after a number of sweeps.")
    if sweep.threshold > MAX_TOLERANCE and residual > sweep.rounding:
        raise Doubt(f"Its threshold is so loose that it hides errors. Use {MAX_TOLERANCE} or less.")
    return residual


def _place(number: Traced) -> str:
    return number.site.place if number.site else "a line that was not read"


def _where(number: Traced) -> str:
    return f"A number that is computed at {_place(number)}"
