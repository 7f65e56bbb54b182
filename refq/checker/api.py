"""Check a subject: a callable in this process, or a file in a process of its own."""

from __future__ import annotations

import contextlib
import inspect
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from refq.checker.isolation import run_contained
from refq.checker.options import DEFAULT_TIMEOUT, Options
from refq.checker.report import Report
from refq.checker.targets import Target
from refq.errors import InputError, RefqError

if TYPE_CHECKING:
    from refq.checker.conclusion import Prepare
    from refq.checker.observation import Observation


def check(
    subject: Any,
    algorithm: str | None = None,
    *,
    strict: bool = False,
    waive: Mapping[str, str] | None = None,
    alpha: float | None = None,
    gamma: float | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Report:
    """Check an implementation, and name what is wrong with it.

    Args:
        subject: A training function, an agent class or instance, a method, an update function
            or a solver, which runs in this process. Or a target as on the command line, such as
            `"train.py"`, which runs in a process of its own.
        algorithm: What it should be. By default refq works that out.
        strict: Fail on notes too.
        waive: Findings to accept, by id, each with the reason. A waiver that is not needed fails.
        alpha: The step size that it is meant to use, where refq can neither pass nor find it.
        gamma: The discount, likewise.
        timeout: Seconds that a target may run.
    """
    options = Options(algorithm, strict, waive or {}, alpha, gamma, timeout)
    if isinstance(subject, str | os.PathLike):
        return check_target(os.fspath(subject), options)
    if type(subject).__module__ in ("builtins", "numpy") and not callable(subject):
        raise InputError(
            f"cannot check a {type(subject).__name__}: pass the code, or use refq.compare_table"
        )
    name = getattr(subject, "__qualname__", type(subject).__name__).rpartition("<locals>.")[2]
    report = replace(check_callable(subject, options), target=name)
    module = inspect.getmodule(subject)
    is_importable = (
        module and module.__name__ != "__main__" and hasattr(module, name.partition(".")[0])
    )
    imports = (
        f"from {module.__name__} import {name.partition('.')[0]}\n"
        if module and is_importable
        else ""
    )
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


def check_callable(subject: Any, options: Options, prepare: Prepare | None = None) -> Report:
    """Run the subject here, with its output thrown away. `prepare` is applied to each trace."""
    from refq.checker.conclusion import conclude
    from refq.checker.probe.making import probes_from_make
    from refq.checker.probe.stage import Stage
    from refq.checker.subjects.survey import observe_callable

    stage = Stage()
    with (
        open(os.devnull, "w", encoding="utf-8") as sink,
        contextlib.redirect_stdout(sink),
        contextlib.redirect_stderr(sink),
        probes_from_make(stage),
    ):
        observations = observe_callable(stage, subject, options)
    return conclude(observations, options.algorithm, prepare)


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
    result = run_contained(
        _observe_target, target, options, timeout=options.timeout, beside=target.path
    )
    if isinstance(result, Report):
        return result
    from refq.checker.conclusion import conclude

    return conclude(result, options.algorithm)


def _observe_target(target: Target, options: Options) -> list[Observation]:
    """Imports Gymnasium in the child only."""
    from refq.checker.subjects.files import observe_target

    return observe_target(target, options)


def _finished(report: Report, options: Options, subject: str, imports: str = "") -> Report:
    """Add a reproduction to each fault, shorten its location, and apply the user's standard."""
    stated = {"algorithm": options.algorithm} | options.stated
    arguments = ", ".join([subject, *(f"{k}={v!r}" for k, v in stated.items() if v is not None)])
    findings = []
    for finding in report.findings:
        if finding.severity == "fault" and not finding.reproduction:
            name = finding.id.replace("-", "_")
            test = f"def test_no_{name}():\n    refq.assert_correct({arguments})"
            finding = replace(finding, reproduction=f"import refq\n{imports}\n\n{test}")
        location = finding.location and finding.location.removeprefix(f"{Path.cwd()}{os.sep}")
        findings.append(replace(finding, location=location))
    return replace(report, findings=findings).held_to(strict=options.strict, waive=options.waive)
