"""Checking a program, from its command to the report."""

import os
import shlex
import shutil
import time
from dataclasses import replace

from refq.checker.logs.verdict import undecided
from refq.checker.options import Options
from refq.checker.probe.episodes import GENTLE_REWARDS
from refq.checker.probe.settings import ONE_STEP_SETTINGS
from refq.checker.programs.gradients import moves_logits
from refq.checker.programs.playing import Play, Player
from refq.checker.programs.printing import doubt_from_printing
from refq.checker.programs.process import Process, ProtocolError
from refq.checker.programs.rates import HIGH_EPSILON, LOW_EPSILON, is_rate_open, with_rate
from refq.checker.programs.recognition import judge_play
from refq.checker.report import Report, Verdict

#: The share of the time limit for which a program may be silent. The rest is left to say why.
_PATIENCE = 1 / 3


def check_program(command: list[str], options: Options) -> Report:
    """Run a program that speaks refq's protocol, and judge its learner."""
    if not command:
        report = Report("error", reason="Give the program after --: refq check -- ./learner")
    elif (program := _locate(command[0])) is None:
        report = Report("error", reason=_why_not_found(command[0]))
    else:
        report = _check([program, *command[1:]], options)
    report = replace(report, target=shlex.join(command))
    return report.held_to(strict=options.strict, waive=options.waive)


def _check(command: list[str], options: Options) -> Report:
    deadline = time.monotonic() + options.timeout

    def played(reward_scale: float = 1, **changes: float) -> Play:
        process = Process(command, options.timeout * _PATIENCE)
        settings = ONE_STEP_SETTINGS | options.stated | changes
        return Player(process, settings, deadline, reward_scale).run()

    try:
        play = played()
        play = played(GENTLE_REWARDS) if moves_logits(play) else play
        report = judge_play(play, options)
        if play.mode == "train" and not play.has_state_values and is_rate_open(report):
            report = with_rate(report, played(epsilon=LOW_EPSILON), played(epsilon=HIGH_EPSILON))
    except ProtocolError as error:
        verdict: Verdict = "inconclusive" if error.silent else "error"
        return Report(verdict, reason=error.reason, traceback=error.printed)
    steps = len(play.transitions)
    if play.is_broken and not report.faults:
        reason = f"After {steps:,} steps, its table holds a value that is not a finite number."
        return Report("inconclusive", reason=reason)
    if doubt := doubt_from_printing(play, report):
        return undecided(doubt)
    given = ", ".join(f"{name} = {value:g}" for name, value in play.settings.items())
    fact = f"It offered {play.mode} mode, and refq played {steps:,} steps to it, with {given}."
    return replace(report, facts=[fact, *play.precision.facts(), *report.facts])


def _locate(name: str) -> str | None:
    found = shutil.which(name)
    return found and os.path.abspath(found)


def _why_not_found(name: str) -> str:
    if not os.path.isfile(name) and " " in name and _locate(name.partition(" ")[0]):
        return f"Leave out the quotation marks around the command: refq check -- {name}"
    if not os.path.isfile(name):
        return f"There is no program {name}. Build it first, and give its path, as in ./learner."
    if os.access(name, os.X_OK):
        return f"{name} is not on the PATH. Write {os.path.join(os.curdir, name)}."
    return f"{name} is not executable. Build it first, or put its interpreter before it."
