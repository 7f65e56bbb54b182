"""Check many targets at once."""

import contextlib
import os
import queue
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from refq.checker.api import check_target
from refq.checker.folders import Folder
from refq.checker.options import Options
from refq.checker.report import EXIT_STATUS, WORST_FIRST, Report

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
    has_folder: bool = False

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[min((r.verdict for r in self.reports), key=WORST_FIRST.index)]


def check_all(
    targets: Sequence[str], options: Options, jobs: int | None, progress: Progress
) -> Batch:
    """Check targets and the contents of folders, `jobs` at a time."""
    folders = {target: Folder.read(Path(target)) for target in targets if os.path.isdir(target)}
    names = [
        str(name)
        for target in targets
        for name in (folders[target].files if target in folders else [target])
    ]
    names = list(dict.fromkeys(names))
    unheld = replace(options, strict=False, waive={})
    if len(names) == 1:
        reports = {names[0]: _check(names[0], unheld)}
    else:
        reports = _in_parallel(names, unheld, jobs or _cpu_count(), progress)
    skipped: dict[str, str] = {}
    for folder in folders.values():
        skipped |= {k: why for k, why in folder.passed_over(reports).items() if k not in targets}
        for path in map(str, folder.empty):
            reports[path] = Report("error", path, reason=_NOTHING_HANDED_IN)
    kept = [report for name, report in reports.items() if name not in skipped]
    return Batch(_held_to(kept, options), skipped, bool(folders))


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
    targets: list[str], options: Options, jobs: int, progress: Progress
) -> dict[str, Report]:
    """Threads are enough, since each only waits for the process that runs its target."""
    waiting = deque(targets)
    finished: queue.SimpleQueue[tuple[str, Report]] = queue.SimpleQueue()

    def work() -> None:
        with contextlib.suppress(IndexError):
            while True:
                target = waiting.popleft()
                finished.put((target, _check(target, options)))

    others = psutil.Process().children()
    # Daemons, unlike an executor's threads, let Ctrl-C end the program in the middle of a long log.
    workers = [threading.Thread(target=work, daemon=True) for _ in targets[:jobs]]
    reports: dict[str, Report] = {}
    try:
        for worker in workers:
            worker.start()
        while len(reports) < len(targets):
            progress(len(reports), len(targets))
            with contextlib.suppress(queue.Empty):
                reports.update([finished.get(timeout=_POLL_SECONDS)])
    except BaseException:
        waiting.clear()
        _stop(workers, others)
        raise
    return {target: reports[target] for target in targets}


def _stop(workers: list[threading.Thread], spared: list[psutil.Process]) -> None:
    """End the workers' processes. Each worker then clears up after its own, as after a crash."""
    deadline = time.monotonic() + _CLEAN_UP_SECONDS
    while any(worker.is_alive() for worker in workers) and time.monotonic() < deadline:
        for child in set(psutil.Process().children()).difference(spared):
            with contextlib.suppress(psutil.Error):
                for process in [*child.children(recursive=True), child]:
                    with contextlib.suppress(psutil.Error):
                        process.kill()
        time.sleep(_POLL_SECONDS)


def _cpu_count() -> int:
    """The CPUs that this process may use, which in a container are fewer than the machine's."""
    from joblib import cpu_count

    return int(cpu_count())
