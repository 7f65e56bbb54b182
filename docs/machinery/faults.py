"""The page of faults, from the catalogue and the lessons that `refq explain` prints."""

import re
from collections.abc import Iterator

from machinery import ROOT
from machinery.show import table
from refq.checker.catalogue import CATALOGUE, Entry
from refq.checker.lessons import TITLES, lesson_on

#: A section holds the faults of these checks. Any other fault goes under the first.
_SECTIONS = {
    "The update": ["update-rule"],
    "The ends of episodes": ["termination", "truncation", "episode-start"],
    "Exploration": ["greedy-choice", "exploration-coverage", "exploration-rate"],
    "Solvers": ["solver"],
    "Finished tables": ["greedy-policy", "table-values"],
}
_NOTES, _CAUSES = "Notes on the code", "Notes on why it did not learn"


def sections() -> str:
    text = ""
    for title in [*_SECTIONS, _NOTES, _CAUSES]:
        text += f"## {title}\n\n"
        for id, entry in CATALOGUE.items():
            if _section(entry) == title:
                text += "\n\n".join(_entry(id, entry)) + "\n\n"
    return text


def _section(entry: Entry) -> str:
    if entry.severity == "note":
        return _CAUSES if entry.check == "outcome" else _NOTES
    titles = (title for title, checks in _SECTIONS.items() if entry.check in checks)
    return next(titles, next(iter(_SECTIONS)))


def _entry(id: str, entry: Entry) -> Iterator[str]:
    lesson, titles = lesson_on(id), TITLES[entry.severity]
    yield f"### {id}"
    yield _literal(entry.sentence)
    if lesson and lesson.wrong:
        yield _code(f".{entry.severity}-lines .no-copy", titles[0], lesson.wrong)
        yield _code(".right-lines", titles[1], lesson.right)
    yield f"**Fix:** {_literal(entry.fix)}"
    if lesson is None:
        return
    yield f"**Effect on the values:** {_literal(lesson.effect)}"
    if learned := lesson.learned(titles):
        yield f"Learned in [the corridor](#the-corridor) by {lesson.case}:"
        rows = [[cell.replace("-", "\N{MINUS SIGN}") for cell in row] for row in learned[1:]]
        yield table(learned[0], rows, numbers=True)
    yield f"**Derivation:** [{_title(lesson.derivation)}]({lesson.derivation})"


def _code(classes: str, title: str, lines: str) -> str:
    return f'```{{.python {classes} title="{title}"}}\n{lines}\n```'


def _title(link: str) -> str:
    page = (ROOT / "docs" / link.partition("#")[0]).read_text(encoding="utf-8")
    return page.partition("\n")[0].removeprefix("# ")


def _literal(text: str) -> str:
    return re.sub(r"[*\[_]", r"\\\g<0>", text)
