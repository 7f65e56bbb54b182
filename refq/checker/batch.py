"""Check many targets at once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from refq.checker.api import check_target
from refq.checker.options import Options
from refq.checker.report import EXIT_STATUS, Report, Verdict

#: Called with the number of targets done, and their total.
Progress = Callable[[int, int], object]

#: A fault comes first, so that no crash or doubt elsewhere can hide it.
_WORST_FIRST: tuple[Verdict, ...] = ("fail", "error", "inconclusive", "pass")


@dataclass(frozen=True)
class Batch:
    """The reports of one run, in the order of its targets."""

    reports: list[Report]
    #: The files of a folder that are no submissions, each with the reason.
    skipped: Mapping[str, str] = field(default_factory=dict)
    has_folder: bool = False

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[min((r.verdict for r in self.reports), key=_WORST_FIRST.index)]


def check_all(
    targets: Sequence[str], options: Options, jobs: int | None, progress: Progress
) -> Batch:
    return Batch([check_target(target, options) for target in targets])
