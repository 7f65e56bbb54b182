"""Reports as a CSV file for a spreadsheet, with one row a target."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

from refq.checker.output.wording import causes
from refq.checker.report import Report
from refq.display.text import printable

_COLUMNS = ("student", "verdict", "algorithm", "faults", "outcome", "place")
#: Where a formula could begin. In many countries a spreadsheet starts a new cell at a semicolon.
_FORMULA = re.compile(r'(?:^|(?<=;))(?=[ "]*[=+\-@])')


def render_gradebook(reports: Sequence[Report], students: Mapping[str, str]) -> bytes:
    """`students` holds a name for each target."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_COLUMNS)
    for report in reports:
        row = _row(report, students.get(report.target, report.target))
        writer.writerow(_FORMULA.sub("'", printable(cell)) for cell in row)
    # Without the byte order mark, Excel garbles names that are not ASCII.
    return text.getvalue().encode("utf-8-sig")


def _row(report: Report, student: str) -> list[str]:
    faults = dict.fromkeys(report.faults)
    places = dict.fromkeys(f.location for f in report.findings if f.id in faults and f.location)
    status: str = report.outcome.status if report.outcome else ""
    # A policy that is optimal for the wrong rewards has not learned the task.
    if (notes := causes(report)) and status != "poor":
        status = notes[0].id
    return [
        student,
        report.verdict,
        report.algorithm or "",
        ", ".join(faults),
        status,
        ", ".join(places) or report.target,
    ]
