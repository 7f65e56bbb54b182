"""`refq example`: the worked examples."""

from __future__ import annotations

import dataclasses
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from refq.cli import plots, tables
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
    plot: Annotated[
        Path | None, option("Draw the example's curves: .png, .svg or .pdf.", "FILE")
    ] = None,
) -> None:
    """Run a worked example through refq's own learners.

    For example: refq example three-updates
    """
    from refq.learners.examples import EXAMPLES

    plots.check_plot_path(plot)
    if name is None:
        if plot:
            raise InputError("name the example to plot, as in: refq example dyna --plot dyna.png")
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
    if plot:
        _plot(plot, key, [table for table in example.tables if table.curves_of])
    if as_json:
        tables.print_json({"version": 1, "name": key, **dataclasses.asdict(example)})
    else:
        setting, lesson = (textwrap.fill(t, _WIDTH) for t in (example.setting, example.lesson))
        tables.print_text(setting, *map(_shown, example.tables), lesson)


def _plot(path: Path, name: str, curves: list[Table]) -> None:
    if not curves:
        raise InputError(f"the example {name} has no curves to draw: leave out --plot")
    with plots.figure(path, (7 * len(curves), 4)) as drawing:
        for axes, table in zip(
            drawing.subplots(1, len(curves), squeeze=False)[0], curves, strict=True
        ):
            across, *labels = table.header
            for label in labels:
                axes.plot(table.column(across), table.column(label), marker=".", label=label)
            axes.set(title=table.caption, xlabel=across, ylabel=table.curves_of)
            axes.grid(alpha=0.3)
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _shown(table: Table) -> str:
    body = tables.format_table(table.header, table.cells()).lstrip("\n")
    return f"{table.caption}\n{body}"
