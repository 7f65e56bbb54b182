"""A result in a notebook: one line, a short HTML table, and a data frame."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from html import escape
from itertools import compress
from typing import Any

import numpy as np

from refq.display import text
from refq.model.mdp import MDP

#: The most states in an HTML table.
MAX_HTML_ROWS = 20


@dataclass(frozen=True)
class StateTable:
    """Columns with a row for each state."""

    mdp: MDP
    #: By heading: a number for each state or each pair, or a mask of pairs that marks actions.
    columns: dict[str, Any]
    #: If there are seeds, each column has a leading axis for them.
    seeds: Sequence[int] | None = None
    error_bound: float = 0
    #: The states that HTML shows, in order. By default all.
    order: Any = None

    def html(self) -> str:
        mdp, names = self.mdp, text.action_names(self.mdp)
        order = range(mdp.n_states) if self.order is None else self.order
        shown = list(order[:MAX_HTML_ROWS])
        cells = {name: values[shown] for name, values in self.columns.items()}
        header, columns = ["state"], [[text.plain(mdp.states[s]) for s in shown]]
        for heading, values in _flat(cells, names, text.MAX_ACTIONS):
            header.append(text.plain(heading))
            columns.append([self._cell(value) for value in values])
        sizes = (len(order) - len(shown), "state"), (len(names) - text.MAX_ACTIONS, "action")
        hidden = " and ".join(text.count(n, f"more {noun}") for n, noun in sizes if n > 0)
        rows = "".join(_row("td", row) for row in zip(*columns, strict=True))
        table = f"<table><thead>{_row('th', header)}</thead><tbody>{rows}</tbody></table>"
        return table + (f"<p>{hidden}: see <code>.to_frame()</code></p>" if hidden else "")

    def _cell(self, value: Any) -> str:
        if isinstance(value, list):
            return text.listed(value)
        if value is None or isinstance(value, (float, int, Fraction, np.number)):
            return text.number(value, self.error_bound)
        return text.plain(value, 100)  # A formula.

    def frame(self) -> Any:
        pandas = import_pandas()
        index = pandas.Index(list(self.mdp.states), name="state", tupleize_cols=False)
        cells = self.columns
        if self.seeds is not None:
            index = pandas.MultiIndex.from_product([self.seeds, index], names=["seed", "state"])
            cells = {name: x.reshape(len(index), *x.shape[2:]) for name, x in cells.items()}
        headings, columns = zip(*_flat(cells, self.mdp.actions), strict=True)
        # Numbered at first, since the actions 1 and "1" have the same heading.
        return pandas.DataFrame(dict(enumerate(columns)), index).set_axis(headings, axis=1)


def _flat(
    columns: dict[str, Any], actions: Sequence[Any], most: int | None = None
) -> Iterator[tuple[str, Any]]:
    """Pairs' numbers become a column for each action, and a mask becomes lists of actions."""
    for name, values in columns.items():
        if values.ndim == 1:
            yield name, values
        elif values.dtype == np.bool_:
            yield name, [list(compress(actions, row)) for row in values.tolist()]
        else:
            for a, action in enumerate(list(actions)[:most]):
                yield f"{name}({action})", values[:, a]


def _row(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"


def preformatted(lines: str) -> str:
    return f'<pre style="white-space: pre-wrap">{escape(lines)}</pre>'


def html_view(*parts: str) -> str:
    """The classes keep a notebook from reading `$` in a label as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def import_pandas() -> Any:
    try:
        import pandas
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("to_frame() needs pandas: pip install pandas") from error
    return pandas


class Displayed:
    """Gives a result its `repr`, HTML view and data frame, from a summary and a table."""

    def _summary(self) -> str:
        raise NotImplementedError

    def _table(self) -> StateTable:
        raise NotImplementedError

    def _html(self) -> str:
        return self._table().html()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._summary()}>"

    def _repr_html_(self) -> str:
        heading = f"<p><b>{type(self).__name__}</b>: {escape(self._summary())}</p>"
        return html_view(heading, self._html())

    def to_frame(self) -> Any:
        """A pandas `DataFrame` with a row for each state, in the model's labels."""
        return self._table().frame()
