"""Reports as one HTML page, with no script and nothing to fetch."""

from collections.abc import Mapping, Sequence

import jinja2

from refq.checker.output import naming, wording
from refq.checker.report import Report


def _printable(value: object) -> object:
    """What a macro drew is markup, and its own values have been through here already."""
    is_markup = hasattr(value, "__html__")
    return value if is_markup else "\n".join(wording.printable_lines(str(value)))


def render_page(
    reports: Sequence[Report], skipped: Mapping[str, str], students: Mapping[str, str] | None = None
) -> str:
    """A row for each report that opens to show all of it, and the files that were passed over.

    `students` holds shorter names for targets.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("refq.checker.output", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_printable,
    )
    template = environment.get_template("page.html")
    return template.render(
        reports=reports, skipped=skipped, students=students or {}, naming=naming, wording=wording
    )
