"""Tables, formulas, figures and source code, as text for a page to print."""

import html
import inspect
import io
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import sympy
from matplotlib.axes import Axes
from matplotlib.figure import Figure

#: Legible on light and dark pages, and to colour-blind readers.
COLOURS = ["#2b8fd8", "#e0781e", "#1aa179", "#cc79a7", "#8c8c8c"]


def table(header: Sequence[Any], rows: Iterable[Sequence[Any]], numbers: bool = False) -> str:
    """Markdown. sympy expressions become mathematics, and floats get six significant digits.

    With `numbers`, the columns after the first are aligned to the right.
    """
    lines = [header, ["---", *["--:" if numbers else "---"] * (len(header) - 1)], *rows]
    return "".join(f"| {' | '.join(map(_cell, line))} |\n" for line in lines)


def _cell(entry: Any) -> str:
    if isinstance(entry, sympy.Basic):
        return rf"$\displaystyle {sympy.latex(entry)}$"
    return f"{entry:.6g}".replace("-", "\N{MINUS SIGN}") if isinstance(entry, float) else str(entry)


def source(*functions: Callable[..., Any]) -> str:
    """The code that refq really runs."""
    path = functions[0].__module__.replace(".", "/")
    code = "\n\n".join(map(inspect.getsource, functions))
    return f'```python title="{path}.py"\n{code}```\n'


def edit(name: str, old: str, new: str) -> str:
    """Change one line of an example, as the reader is to, and show it with its number."""
    lines = Path(name).read_text(encoding="utf-8").split("\n")
    [at] = [at for at, line in enumerate(lines) if old in line]
    lines[at] = lines[at].replace(old, new)
    Path(name).write_text("\n".join(lines), encoding="utf-8")
    block = f'```python title="{name}" linenums="{at + 1}"\n{lines[at]}\n```'
    return f"Change line {at + 1} to this, and save the file:\n\n{block}\n"


def figure(columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    """A figure and its axes, in the site's style."""
    drawing = Figure(figsize=(6.4, 3.2), layout="constrained")
    axes = drawing.subplots(1, columns, **options)
    for ax in drawing.axes:
        _style(ax)
    return drawing, axes


def _style(ax: Axes) -> None:
    ax.set_prop_cycle(color=COLOURS)
    ax.spines[["top", "right"]].set_visible(False)


def plot(drawing: Figure, caption: str) -> str:
    """Inline SVG in which black is the page's text colour, for a block with `html="on"`."""
    for legend in [*drawing.legends, *(ax.get_legend() for ax in drawing.axes)]:
        if legend:
            legend.set_frame_on(False)
    file = io.StringIO()
    with mpl.rc_context({"svg.hashsalt": caption}):
        drawing.savefig(file, format="svg", transparent=True, metadata={"Date": None})
    svg = re.sub(r"<(style|metadata).*?</\1>", "", file.getvalue(), flags=re.DOTALL)
    svg = svg[svg.index("<svg") :].replace("#000000", "currentColor")
    return f'<figure class="plot">{svg}<figcaption>{html.escape(caption)}</figcaption></figure>'
