"""Check a subject: a file, a name in one, or a live callable. Each runs in a process of its own."""

from __future__ import annotations

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from refq.checker.options import DEFAULT_TIMEOUT, Options
from refq.checker.python import check_python
from refq.checker.report import Finding, Report
from refq.checker.run import Subject
from refq.checker.targets import Target
from refq.errors import InputError, RefqError


def check(
    subject: Any,
    algorithm: str | None = None,
    *,
    strict: bool = False,
    waive: Mapping[str, str] | None = None,
    alpha: float | None = None,
    gamma: float | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    python: str | os.PathLike[str] | None = None,
    args: Sequence[str] = (),
) -> Report:
    """Check an implementation, and name what is wrong with it.

    Args:
        subject: A training function, an agent class or instance, a method, an update function
            or a solver. Or a target as on the command line, such as `"train.py"`. It runs in a
            process of its own, on a copy of its project.
        algorithm: What it should be. By default refq works that out.
        strict: Fail on notes too.
        waive: Findings to accept, by id, each with the reason. A waiver that is not needed fails.
        alpha: The step size that it is meant to use, where refq can neither pass nor find it.
        gamma: The discount, likewise.
        timeout: Seconds that it may run.
        python: The interpreter for a target, if it is not refq's own.
        args: A script's command-line arguments.
    """
    interpreter = None if python is None else os.fspath(python)
    options = Options(algorithm, strict, waive or {}, alpha, gamma, timeout, interpreter, args)
    if isinstance(subject, str | os.PathLike):
        return check_target(os.fspath(subject), options)
    if type(subject).__module__ in ("builtins", "numpy") and not callable(subject):
        raise InputError(
            f"cannot check a {type(subject).__name__}: pass the code, or use refq.compare_table"
        )
    if python or args:
        raise InputError("python and args are for a target such as 'train.py', not for an object")
    name = getattr(subject, "__qualname__", type(subject).__name__).rpartition("<locals>.")[2]
    report = replace(check_python(Subject.from_object(subject), options), target=name)
    module, top = inspect.getmodule(subject), name.partition(".")[0]
    is_importable = module and module.__name__ != "__main__" and hasattr(module, top)
    imports = f"from {module.__name__} import {top}\n" if module and is_importable else ""
    return _finished(
        report, options, name if name.replace(".", "").isidentifier() else "subject", imports
    )


def assert_correct(subject: Any, algorithm: str | None = None, **options: Any) -> Report:
    """Raise `AssertionError` with the whole report unless `check` passes. Takes its arguments."""
    __tracebackhide__ = True
    report = check(subject, algorithm, **options)
    if report.verdict != "pass":
        raise AssertionError(str(report))
    return report


def check_target(text: str, options: Options) -> Report:
    """Check one target. Bad input comes back as a report, so that a batch goes on."""
    try:
        report = _check_target(Target.parse(text), options)
    except (RefqError, OSError) as error:
        report = Report("error", reason=str(error))
    return _finished(replace(report, target=text), options, repr(text))


def _check_target(target: Target, options: Options) -> Report:
    if target.path and target.is_log:
        from refq.checker.logs import check_log

        return check_log(target.path, options)
    return check_python(Subject.from_target(target, options.python, options.args), options)


def _finished(report: Report, options: Options, subject: str, imports: str = "") -> Report:
    """Add a reproduction to each fault, shorten the paths, and apply the user's standard."""
    stated = {"algorithm": options.algorithm, "python": options.python} | options.stated
    stated |= {"args": list(options.args) or None}  # type: ignore[dict-item]
    arguments = ", ".join([subject, *(f"{k}={v!r}" for k, v in stated.items() if v is not None)])

    def finish(finding: Finding) -> Finding:
        name = finding.id.replace("-", "_")
        test = f"import refq\n{imports}\n\ndef test_no_{name}():\n"
        test += f"    refq.assert_correct({arguments})"
        return replace(
            finding,
            message=_short(finding.message),
            location=finding.location and _short(finding.location),
            lines=[line | {"place": _short(line["place"])} for line in finding.lines],
            reproduction=finding.reproduction or (test if finding.severity == "fault" else None),
        )

    return replace(
        report,
        findings=list(map(finish, report.findings)),
        checks=[replace(check, detail=_short(check.detail)) for check in report.checks],
        facts=list(map(_short, report.facts)),
        reason=report.reason and _short(report.reason),
    ).held_to(strict=options.strict, waive=options.waive)


def _short(text: str) -> str:
    here = Path.cwd()
    return text if here == here.parent else text.replace(f"{here}{os.sep}", "")
