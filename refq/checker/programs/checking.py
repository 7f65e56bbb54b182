"""Checking a program: in a scratch folder, with limits, by the checker of Python subjects."""

import os
import shlex
import shutil
from dataclasses import replace

from refq.checker.isolation import run_contained
from refq.checker.options import Options
from refq.checker.programs.process import ProtocolError, from_anywhere
from refq.checker.programs.subjects import Program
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
        resolved = [program, *map(from_anywhere, command[1:])]
        report = run_contained(_check, resolved, options, timeout=options.timeout)
    report = replace(report, target=shlex.join(command))
    return report.held_to(strict=options.strict, waive=options.waive)


def _check(command: list[str], options: Options) -> Report:
    from refq.checker.api import check_callable

    try:
        program = Program(command, options.timeout * _PATIENCE)
        with program.process:
            report = check_callable(program.subject(), options, program.allow_for_printing)
    except ProtocolError as error:
        verdict: Verdict = "inconclusive" if error.silent else "error"
        return Report(verdict, reason=error.reason, traceback=error.printed)
    # The lines that wrote the table are the relay's, and not the program's.
    findings = [replace(finding, location=None) for finding in report.findings]
    return replace(report, findings=findings, facts=[*program.facts(), *report.facts])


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
