"""`refq explain`: what a finding means, in lines of code and in learned values."""

from __future__ import annotations

import difflib
import textwrap
from collections.abc import Iterator
from typing import Annotated

import typer

from refq.cli import tables
from refq.cli.model_options import option
from refq.errors import InputError

_WIDTH = 88


def command(
    id: Annotated[
        str | None, typer.Argument(metavar="ID", help="Leave it out to list the ids.")
    ] = None,
    script: Annotated[
        bool, option("Print a whole program that gets this finding.", None, "--script")
    ] = False,
) -> None:
    """Explain a fault or note: the wrong and the right lines, and what each learns.

    For example: refq explain bootstraps-from-argmax
    """
    from refq.checker.catalogue import CATALOGUE
    from refq.checker.lessons import lesson_on

    if id is None:
        if script:
            raise InputError("name the finding, as in: refq explain wrong-sign --script")
        rows = [[name, entry.severity] for name, entry in CATALOGUE.items()]
        listing = tables.format_table(["ID", "Kind"], rows, "<<")
        tables.print_text(listing, "Read about one with: refq explain ID")
        return
    key = id.lower().replace("_", "-")
    if key not in CATALOGUE:
        near = [name for name in CATALOGUE if key in name]
        near = near or difflib.get_close_matches(key, CATALOGUE)
        hint = f"did you mean {' or '.join(near[:3])}? " if near else ""
        raise InputError(f"there is no finding {id!r}; {hint}`refq explain` lists them all")
    if not script:
        tables.print_text(*_paragraphs(key))
    elif (lesson := lesson_on(key)) and lesson.wrong:
        print(lesson.wrong_program(), end="")
    else:
        raise InputError(f"{key} has no example program: leave out --script")


def _paragraphs(id: str) -> Iterator[str]:
    from refq.checker.catalogue import CATALOGUE
    from refq.checker.lessons import CORRIDOR, TITLES, lesson_on

    entry, lesson = CATALOGUE[id], lesson_on(id)
    titles = TITLES[entry.severity]
    yield f"{entry.severity.capitalize()}: {id}\n{_wrapped(entry.sentence)}"
    if lesson and lesson.wrong:
        for title, lines in zip(titles, (lesson.wrong, lesson.right), strict=True):
            yield f"{title}:\n{textwrap.indent(lines, '    ')}"
    yield _wrapped(f"Fix: {entry.fix}")
    if lesson is None:
        return
    yield _wrapped(f"Effect on the values: {lesson.effect}")
    if learned := lesson.learned(titles):
        yield _wrapped(f"{CORRIDOR} Learned there by {lesson.case}:")
        yield textwrap.indent(tables.format_table(learned[0], learned[1:]), "    ")
    yield f"Derivation: docs/{lesson.derivation} in refq's source"


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, break_on_hyphens=False)
