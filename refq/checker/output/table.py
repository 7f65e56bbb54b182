"""Several reports as plain text."""

from collections.abc import Mapping, Sequence

from refq.checker.batch import Batch
from refq.checker.output import wording
from refq.checker.output.text import aligned, render_text
from refq.checker.report import Report
from refq.display.text import printable

_GIST_WIDTH = 80
_SKIPPED_SHOWN = 10


def render_batch(batch: Batch) -> str:
    """One target in full. Several as a table, after the problems of those named one by one."""
    if len(batch.reports) == 1:
        sections = [render_text(batch.reports[0])]
    elif batch.has_folder:
        hint = "For the reasons in full, check one file alone, or read the page that --html writes."
        sections = [_table(batch.reports), hint if batch.exit_status else ""]
    else:
        problems = [r for r in batch.reports if r.verdict != "pass" or wording.falls_short(r)]
        sections = [*map(render_text, problems), _table(batch.reports)]
    return "\n\n".join(filter(None, [*sections, render_skipped(batch.skipped)]))


def render_skipped(skipped: Mapping[str, str]) -> str:
    """The files of a folder that are no submissions, and why."""
    lines = [f"Passed over {printable(path)}: {printable(why)}" for path, why in skipped.items()]
    if (more := len(lines) - _SKIPPED_SHOWN) > 0:
        lines[_SKIPPED_SHOWN:] = [f"Passed over {more:,} more, which the --html page lists."]
    return "\n".join(lines)


def _table(reports: Sequence[Report]) -> str:
    """A row for each report, the totals, and the faults by how common they are."""
    rows = [["verdict", "target", "algorithm", "why"]]
    for report in reports:
        gist = wording.gist(report)
        if len(gist) > _GIST_WIDTH and not report.faults:
            gist = gist[: _GIST_WIDTH - 3] + "..."
        rows.append([report.verdict, printable(report.target), report.algorithm or "-", gist])
    faults = [f"{len(targets):>6,}  {id}" for id, targets in wording.common_faults(reports)]
    return "\n".join([*aligned(rows), "", wording.tally(reports), *faults])
