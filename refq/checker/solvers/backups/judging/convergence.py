"""Are the values at the fixed point of the backups?"""

from __future__ import annotations

import math

from refq.checker.solvers.backups.judging.model import WRONG, Doubt, Fault, Model
from refq.checker.solvers.backups.tracing.loops import CHECKPOINTS
from refq.checker.solvers.verdict import MAX_TOLERANCE

#: The error that a set number of sweeps may leave, as a share of the largest value.
_SMALL_ERROR = 1e-3


def check_fixed_point(model: Model) -> None:
    """A sweep moves no value further than the sweep before it moved one."""
    reading, test, residual = model.reading, model.test, model.residual
    if not all(map(math.isfinite, model.changes.values())):
        raise Doubt("Some of its values are not finite.")
    state = max(model.changes, key=lambda state: abs(model.changes[state]))
    allowed = model.threshold + model.rounding
    moves = f"One more sweep moves {model.cell(state)} by {residual:.3g}"
    if test and (reading.is_endless or reading.has_run_out) and _diverges(model):
        detail = f"{moves}, and so will every sweep: some states lead to no end, with no discount."
        fault = "solver-does-not-stop" if reading.is_endless else WRONG
        raise Fault(fault, detail, test.site)
    if reading.is_endless:
        said = f"It was stopped after {CHECKPOINTS[-1]:,} sweeps. {moves}."
        if not residual and test and not reading.is_interim:
            raise Fault("solver-does-not-stop", said, test.site)
        raise Doubt(said)
    if test and test.is_plain and test.change + model.rounding < residual:
        sees = f"{moves}, and its stopping test sees a change of {test.change:.3g}"
        if test.change <= test.threshold and residual > allowed and not reading.has_run_out:
            raise Fault("solver-stops-early", f"{sees}, within its {test.threshold:g}.", test.site)
        raise Doubt(f"{sees}. Does that test miss some changes?")
    if (
        test
        and (test.is_plain or not test.change)
        and reading.claims_converged
        and residual > allowed
    ):
        if reading.sweeps <= 1 and not reading.rounds:
            raise Fault("solver-stops-early", f"It stops at once. {moves}.", test.site)
        if sum(each.site is test.site for each in reading.tests) > 1 and test.change > allowed:
            detail = f"{moves}, and its test of each state's change does not keep it going."
            raise Fault("solver-stops-early", detail, test.site)
    changes = min(reading.differences, len(model.backups))
    if test and test.is_plain and 2 * reading.differences_seen < changes:
        where = test.site.place
        raise Doubt(f"Most of the changes that it computes never reach its test at {where}.")
    if residual > allowed and (test or residual * model.horizon > _SMALL_ERROR * model.scale):
        own = f"Its threshold is {test.threshold:g}" if test else "refq saw no stopping threshold"
        raise Doubt(f"{moves}. {own}, and it may be meant to stop after a number of sweeps.")
    if model.threshold > MAX_TOLERANCE and residual > model.rounding:
        raise Doubt(f"Its threshold is so loose that it hides errors. Use {MAX_TOLERANCE} or less.")


def _diverges(model: Model) -> bool:
    """Do some states lead only to each other, with no discount, and all move one way?"""
    if model.maxima and len(model.resting):  # Another action may yet take over, and lead to an end.
        return False
    for sign in (1, -1):
        moving = {s for s in model.backups if sign * model.changes[s] > model.tolerance}
        kept = {state for state in moving if model.backups[state].weight > 1 - 1e-9}
        while kept:
            bits = sum(model.bits[state] for state in kept)
            if not (leaving := {state for state in kept if model.backups[state].cells & ~bits}):
                return not model.maxima or len(kept) == len(model.values)
            kept -= leaving
    return False
