"""A program's table is seen only as it prints it. Too few digits can hide a fault, or feign one."""

from itertools import product

import numpy as np

from refq.checker.programs.matching import steps_of, timings_of
from refq.checker.programs.playing import Play
from refq.checker.report import Report
from refq.learners.rules import td_update

_MIN_DIGITS = 3
#: Allows for a float that falls just short of a whole number.
_SLACK = 1e-4


def doubt_from_printing(play: Play, report: Report) -> str | None:
    """Why this verdict may come of the printing alone."""
    if report and play.precision.digits < _MIN_DIGITS:
        return "Its values have too few digits to tell a wrong update from rounding. Print six."
    if "integer-table" in report.faults and not _stores_whole_numbers(play):
        return "Every value is whole: its table holds integers, or it prints no decimals."
    return None


def _stores_whole_numbers(play: Play) -> bool:
    """Does one way of rounding give every terminal update, with no hidden fraction carried along?

    Those have the same target under every rule. In update mode a program gets back what it printed,
    so it has nothing to carry.
    """
    for timing in timings_of(play) if play.mode == "train" else ():
        steps = steps_of(play, timing)
        last = steps.select(steps.terminated & ~np.isnan(steps.old + steps.new))
        exact = td_update(last.old, last.reward, play.settings["alpha"])
        # It may round the new value, or the change.
        for whole, kept in product((np.trunc, np.floor, np.ceil, np.rint), (0, last.old)):
            low, high = (kept + whole(exact - kept + by) for by in (-_SLACK, _SLACK))
            if len(exact) and ((last.new == low) | (last.new == high)).all():
                return True
    return False
