"""`refq example`: the worked examples."""

from __future__ import annotations

import dataclasses
import textwrap
from typing import TYPE_CHECKING, Annotated

import typer

from refq.cli import tables
from refq.cli.model_options import option
from refq.errors import InputError

if TYPE_CHECKING:
    from refq.learners.examples import Table

_WIDTH = 88


def command(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="Leave it out to list the examples.")
    ] = None,
    as_json: Annotated[bool, option("Print unrounded results as JSON.", None, "--json")] = False,
) -> None:
    """Run a worked example through refq's own learners.

    For example: refq example three-updates
    """
    from refq.learners.examples import EXAMPLES

    if name is None:
        titles = {key: example.__doc__ or "" for key, example in EXAMPLES.items()}
        if as_json:
            tables.print_json(titles)
        else:
            listing = tables.format_table(["NAME", "What it shows"], titles.items(), "<<")
            tables.print_text(listing, "Run one with: refq example NAME")
        return
    key = name.lower().replace("_", "-")
    if key not in EXAMPLES:
        raise InputError(f"there is no example {name!r}; choose from {', '.join(EXAMPLES)}")
    example = EXAMPLES[key]()
    if as_json:
        tables.print_json({"version": 1, "name": key, **dataclasses.asdict(example)})
    else:
        setting, lesson = (textwrap.fill(t, _WIDTH) for t in (example.setting, example.lesson))
        tables.print_text(setting, *map(_shown, example.tables), lesson)


def _shown(table: Table) -> str:
    body = tables.format_table(table.header, table.cells()).lstrip("\n")
    return f"{table.caption}\n{body}"
