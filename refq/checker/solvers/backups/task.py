"""Run the program, judge each of its solvers, and send one report."""

from __future__ import annotations

import sys
from dataclasses import asdict
from typing import Any, NoReturn

from refq.checker.run.child.session import Session
from refq.checker.solvers.backups.judging.verdict import judge, report_on
from refq.checker.solvers.backups.tracing import linear
from refq.checker.solvers.backups.tracing.containers import is_named_as_values
from refq.checker.solvers.backups.tracing.loops import Loops
from refq.checker.solvers.backups.tracing.reading import Reading
from refq.checker.solvers.backups.tracing.traced import Traced


def check(session: Session, gamma: float | None, ignored: list[str]) -> None:
    """Send a report, or a loop to leave alone in another run, or nothing if it has no solver."""
    from refq.checker import parts
    from refq.checker.parts.recognition import definitions_in, solvers_among

    readings: list[Reading] = []

    def conclude() -> NoReturn:
        loops.hooks.stop()
        if solvers := [reading for reading in readings if not reading.has_drawn]:
            # The run that looks for parts would only meet an endless loop again.
            is_endless = any(r.is_endless or (r.rounds and r.rounds.is_endless) for r in solvers)
            at_hand = [value for each in readings for value in each.variables.values()]
            answer: dict[str, Any] = {
                "report": asdict(report_on(readings, gamma, loops.unread)),
                "has_parts": not is_endless and parts.defines_any(session),
                "places": [site.place for each in solvers for site in each.places],
                "rests_at_ends": parts.all_rest(at_hand),
                "may_learn": bool(loops.unread) or solvers != readings,
            }
            if answer["has_parts"] and session.module and "gymnasium" not in sys.modules:
                answer["solvers"] = solvers_among(definitions_in(vars(session.module)))
            session.send(answer)
        session.finish()

    def on_read(reading: Reading) -> None:
        if not _may_hold_values(reading):
            # The extra turn may have spoilt something, such as a model that it was building.
            session.send({"ignore": reading.place})
            session.finish()
        if reading.is_interim and not judge(reading, gamma, readings).faults:
            return
        readings.append(reading)
        if reading.is_endless or reading.is_interim:
            conclude()

    loops = Loops(session.shown, ignored, on_read)
    session.rewrite = loops.rewrite
    session.after_import("numpy", lambda np: linear.watch(np.linalg, loops.rewrite, session.is_own))
    try:
        session.execute()
    except BaseException as error:
        # A fault stands whatever happens later.
        is_in_trial = any(r.rounds and r.rounds.trials and r.rounds.trials_left for r in readings)
        if readings and (is_in_trial or report_on(readings, gamma, []).faults):
            conclude()
        loop = loops.kept_back if isinstance(error, Exception) else None
        if loop and (loop.is_guess or not any(map(is_named_as_values, loop.names))):
            session.send({"ignore": loop.place})
        raise
    conclude()


def _may_hold_values(reading: Reading) -> bool:
    """Counts, distributions and a model's own tables are changed in loops too."""
    if reading.has_drawn and reading.has_floats:  # It may be a learner that refq does not know.
        return True
    if reading.is_guess and not reading.backups:
        return False
    if reading.table is None:
        return any(map(is_named_as_values, reading.names)) and bool(reading.choices)
    is_chosen = any(len(choice.options) > 1 and choice.kept for choice in reading.choices)
    # A counter is a reward plus its own cell, and nothing more.
    is_rewarded = any(
        isinstance(backup, Traced) and backup.reward and backup.cells.bit_length() != at
        for at, backup in enumerate(map(reading.backups.get, reading.table.values), 1)
    )
    return is_named_as_values(reading.table.name) or is_chosen or is_rewarded
