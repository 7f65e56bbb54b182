"""`refq check`: is this code right?"""

from __future__ import annotations

import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from refq.checker.judge.methods import ALGORITHMS
from refq.checker.options import DEFAULT_TIMEOUT, Options
from refq.cli.model_options import option, read_number
from refq.cli.progress import progress_bar
from refq.errors import InputError
from refq.files import GRADEBOOK, JUNIT, PAGE, check_output, replacing

if TYPE_CHECKING:
    from refq.checker.batch import Batch

_TARGETS = (
    "A script, notebook or transition log, file.py:name, package.module:name, a folder, or a "
    "pattern such as 'term/*/agent.py:train'. After --, a script's arguments; or with no target, "
    "the command that starts a program in any language."
)
_WAIVE = "Accept a known finding, with the reason. It fails if the finding is gone. Repeatable."
#: What each output option writes, and a name to suggest for it.
_OUTPUTS = {
    "--junit": (JUNIT, Path("report.xml")),
    "--html": (PAGE, Path("report.html")),
    "--csv": (GRADEBOOK, Path("grades.csv")),
}


def command(
    targets: Annotated[list[str], Argument(metavar="TARGET", help=_TARGETS)],
    algorithm: Annotated[
        str | None,
        Option(metavar="NAME", help=f"What the code should be: {', '.join(ALGORITHMS)}."),
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Fail on notes too.")] = False,
    waive: Annotated[list[str] | None, Option(metavar="ID=REASON", help=_WAIVE)] = None,
    alpha: Annotated[
        str | None, option("The step size of a log, or one that is fixed in the code.", "A")
    ] = None,
    gamma: Annotated[
        str | None, option("The discount of a log, or one that is fixed in the code.", "G")
    ] = None,
    timeout: Annotated[
        float, Option(metavar="SECONDS", help="How long each target may run.")
    ] = DEFAULT_TIMEOUT,
    python: Annotated[
        str | None, Option(metavar="PATH", help="Run it with this interpreter, and its packages.")
    ] = None,
    jobs: Annotated[
        int | None, Option(min=1, metavar="N", help="Targets to check at once. Default: one a CPU.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print a line of JSON per target.")] = False,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write JUnit XML.")] = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write one HTML page.")] = None,
    csv: Annotated[
        Path | None, Option(metavar="FILE", help="Write a gradebook, with a row per target.")
    ] = None,
) -> None:
    """Check learners, solvers, logs or a whole class, and name their faults.

    Exit status: 1 if any target fails, else 2 if any cannot run, else 3 if any is inconclusive.
    """
    settings = _setting(alpha, "alpha"), _setting(gamma, "gamma")
    # The parser drops `--`, so only the raw arguments tell what came after it.
    after = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    is_command = len(after) == len(targets)
    targets, args = (targets, []) if is_command else (targets[: len(targets) - len(after)], after)
    options = Options(algorithm, strict, _waivers(waive or []), *settings, timeout, python, args)
    if python and is_command:
        raise InputError("--python is for a Python target, and not for `-- COMMAND`")
    if not targets[0]:
        raise InputError("a target is empty, as an unset variable leaves it: name a file")
    outputs = {"--junit": junit, "--html": html, "--csv": csv}
    paths = {flag: path for flag, path in outputs.items() if path}
    for (one, path), (other, same) in combinations(paths.items(), 2):
        if path.resolve() == same.resolve():
            raise InputError(
                f"{one} and {other} would both write to {same}: give each its own file"
            )
    # A check's matrices are small, and BLAS threads spin while other targets hold the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Children run in their own process groups, so they end only if this process unwinds.
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    with ExitStack() as files:
        # Opened first, so that a mistyped path costs no run.
        scratch = {flag: files.enter_context(_report_file(paths[flag], flag)) for flag in paths}
        for flag, path in paths.items():
            check_output(path, flag, _OUTPUTS[flag][0], targets)
        batch = _run(targets, is_command, options, jobs)
        _write(batch, *map(scratch.get, outputs))
    _print(batch, as_json)
    raise typer.Exit(batch.exit_status)


def _setting(text: str | None, name: str) -> float | None:
    return None if text is None else float(read_number(text, name))


def _waivers(texts: list[str]) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts]
    for id, _, reason in pairs:
        if not reason.strip():
            raise InputError(f'a waiver needs a reason: --waive {id}="why it is accepted"')
    return {id.strip(): reason for id, _, reason in pairs}


@contextmanager
def _report_file(path: Path, option: str) -> Iterator[Path]:
    from refq.checker.targets import CHECKABLE_SUFFIXES

    example = _OUTPUTS[option][1]
    if path.suffix.lower() in set(CHECKABLE_SUFFIXES) - {example.suffix}:
        raise InputError(f"{option} would write to {path}: give it a name such as {example}")
    with replacing(path) as scratch:
        yield scratch


def _run(targets: list[str], is_command: bool, options: Options, jobs: int | None) -> Batch:
    from refq.checker.batch import Batch, check_all

    if is_command:
        from refq.checker.programs import check_program

        return Batch([check_program(targets, options)])
    with progress_bar("Checking", "Checking", counted=True) as progress:
        return check_all(targets, options, jobs, progress)


def _write(batch: Batch, junit: Path | None, html: Path | None, csv: Path | None) -> None:
    if junit:
        from refq.checker.output.junit import render_junit

        junit.write_text(render_junit(batch.reports), encoding="utf-8")
    if html:
        from refq.checker.output.page import render_page

        page = render_page(batch.reports, batch.skipped, batch.students)
        html.write_text(page, encoding="utf-8")
    if csv:
        from refq.checker.output.gradebook import render_gradebook

        csv.write_bytes(render_gradebook(batch.reports, batch.students))


def _print(batch: Batch, as_json: bool) -> None:
    from refq.checker.output.naming import mismatch
    from refq.checker.output.table import render_batch, render_skipped
    from refq.cli.tables import print_text

    if as_json:
        for report in batch.reports:
            misnamed = mismatch(report)
            data = report.to_dict() | {"name_note": misnamed and str(misnamed)}
            print(json.dumps(data, allow_nan=False, default=str))
        if batch.skipped:
            print(render_skipped(batch.skipped), file=sys.stderr)
    else:
        print_text(render_batch(batch))
