"""Reports as JUnit XML, which CI services display."""

from collections.abc import Sequence
from xml.etree import ElementTree

from refq.checker.output.text import render_text
from refq.checker.output.wording import gist
from refq.checker.report import Report
from refq.display.text import printable

#: Inconclusive is an error, not a skip: a run must not look green because nothing was decided.
_ELEMENTS = {"fail": "failure", "error": "error", "inconclusive": "error"}


def render_junit(reports: Sequence[Report]) -> str:
    """One test case for each report, which holds its text."""
    elements = [_ELEMENTS.get(report.verdict) for report in reports]
    totals = {
        "name": "refq",
        "tests": str(len(reports)),
        "failures": str(elements.count("failure")),
        "errors": str(elements.count("error")),
    }
    root = ElementTree.Element("testsuites", totals)
    suite = ElementTree.SubElement(root, "testsuite", totals, skipped="0")
    for report, element in zip(reports, elements, strict=True):
        name = printable(report.target)
        case = ElementTree.SubElement(suite, "testcase", classname="refq", name=name)
        outcome = {"type": report.verdict, "message": gist(report)} if element else {}
        ElementTree.SubElement(case, element or "system-out", outcome).text = render_text(report)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
