"""Check many targets at once."""

import contextlib
import os
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from refq.checker.api import check_target
from refq.checker.folders import Folder
from refq.checker.options import Options
from refq.checker.patterns import expand, is_pattern
from refq.checker.report import EXIT_STATUS, WORST_FIRST, Report
from refq.checker.targets import split_name
from refq.errors import InputError

#: Called with the number of targets done, and their total.
Progress = Callable[[int, int], object]

_NOTHING_HANDED_IN = "This folder holds no script, notebook or log that refq can read."
_CLEAN_UP_SECONDS = 0.7
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Batch:
    """The reports of one run, in the order of its targets."""

    reports: list[Report]
    #: The files of a folder that are no submissions, each with the reason.
    skipped: Mapping[str, str] = field(default_factory=dict)
    #: Whether a folder or a pattern was given.
    has_folder: bool = False
    #: Whose each target is, as far as its path tells.
    students: Mapping[str, str] = field(default_factory=dict)

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[min((r.verdict for r in self.reports), key=WORST_FIRST.index)]


def check_all(
    targets: Sequence[str], options: Options, jobs: int | None, progress: Progress
) -> Batch:
    """Check targets, the matches of patterns and the contents of folders, `jobs` at a time."""
    # Every target, with its student's folder where one is known.
    owners: dict[str, Path | None] = {}
    folders: list[Folder] = []
    named: set[str] = set()
    for given in targets:
        for target, owner in (expand(given) if is_pattern(given) else {given: None}).items():
            if not os.path.isdir(target):
                owners[target] = owner
                named.add(target)
                continue
            try:
                folder = Folder.read(Path(target))
            except InputError:
                if target == given:
                    raise
                folder = Folder(Path(target), [], [Path(target)])
            folders.append(folder)
            owners |= {str(file): owner or folder.subfolder_of(file) for file in folder.files}
    names = list(owners)
    unheld = replace(options, strict=False, waive={})
    if len(names) == 1:
        reports = {names[0]: _check(names[0], unheld)}
    else:
        reports = _in_parallel(names, unheld, jobs, progress)
    skipped: dict[str, str] = {}
    for folder in folders:
        skipped |= {k: why for k, why in folder.passed_over(reports).items() if k not in named}
        for path in map(str, folder.empty):
            reports[path] = Report("error", path, reason=_NOTHING_HANDED_IN)
            owners[path] = Path(path)
    kept = [report for name, report in reports.items() if name not in skipped]
    students = _students({name: owners[name] for name in reports if name not in skipped})
    is_class = bool(folders) or any(map(is_pattern, targets))
    return Batch(_held_to(kept, options), skipped, is_class, students)


def _students(owners: Mapping[str, Path | None]) -> dict[str, str]:
    """Each target's folder or file, less the beginning and the end that all of them share."""
    paths = []
    for target, owner in owners.items():
        file = Path(os.path.abspath(split_name(target)[0]))
        paths.append(
            Path(os.path.abspath(owner)).parts if owner else (*file.parent.parts, file.stem)
        )
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while len({path[end] for path in paths}) == 1 and min(map(len, paths)) > 1:
            paths = [path[rest] for path in paths]
    return {target: "/".join(path) for target, path in zip(owners, paths, strict=True)}


def _held_to(reports: list[Report], options: Options) -> list[Report]:
    """A waiver is stale only if no target has its finding, or it would fail every right one."""
    seen = {finding.id for report in reports for finding in report.findings}

    def held(report: Report) -> Report:
        elsewhere = seen - {finding.id for finding in report.findings}
        waive = {id: reason for id, reason in options.waive.items() if id not in elsewhere}
        return report.held_to(strict=options.strict, waive=waive)

    return [held(report) for report in reports]


def _check(target: str, options: Options) -> Report:
    try:
        return check_target(target, options)
    except Exception:  # one target must not cost a class its results
        reason = "refq itself failed on this target. Please report that, with the traceback."
        return Report("error", target, reason=reason, traceback=traceback.format_exc())


def _in_parallel(
    targets: list[str], options: Options, jobs: int | None, progress: Progress
) -> dict[str, Report]:
    """Threads are enough, since each only waits for the process that runs its target."""
    from joblib import Parallel, delayed

    running: set[str] = set()
    reports: dict[str, Report] = {}

    def check(target: str) -> None:
        running.add(target)
        try:
            reports[target] = _check(target, options)
        finally:
            running.remove(target)
        progress(len(reports), len(targets))

    others = psutil.Process().children()
    progress(0, len(targets))
    try:
        Parallel(jobs or -1, require="sharedmem", batch_size=1)(map(delayed(check), targets))
    finally:
        _stop(running, others)
    return {target: reports[target] for target in targets}


def _stop(running: set[str], spared: list[psutil.Process]) -> None:
    """End the checks' processes. Each check then clears up after its own, as after a crash."""
    deadline = time.monotonic() + _CLEAN_UP_SECONDS
    while running and time.monotonic() < deadline:
        for child in set(psutil.Process().children()).difference(spared):
            with contextlib.suppress(psutil.Error):
                for process in [*child.children(recursive=True), child]:
                    with contextlib.suppress(psutil.Error):
                        process.kill()
        time.sleep(_POLL_SECONDS)
