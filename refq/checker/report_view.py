"""A `Report` in a notebook. The report imports this file, and so this file cannot name its type."""

from typing import Any

from refq.display.results import html_view, import_pandas, preformatted
from refq.display.text import plain

_COLUMNS = ("id", "severity", "message", "fix", "location", "waived")


def report_repr(report: Any) -> str:
    algorithm = f"({report.algorithm})" if report.algorithm else ""
    headline = " ".join(filter(None, [report.verdict, plain(report.target, 80), algorithm]))
    why = plain(", ".join(report.faults) or report.reason or "", 80)
    return f"<Report: {headline}{': ' if why else ''}{why}>"


def report_html(report: Any) -> str:
    return html_view(preformatted(str(report)))


def report_frame(report: Any) -> Any:
    rows = [[getattr(finding, name) for name in _COLUMNS] for finding in report.findings]
    return import_pandas().DataFrame(rows, columns=_COLUMNS)
