"""The first sweeps of value iteration, as text, JSON and a plot."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from refq.cli import plots, tables
from refq.display.plots import MAX_TICKS, label_states
from refq.model import MDP
from refq.oracle.iterations import value_iteration

#: Of more sweeps than this, the first ones and the last are shown.
_MAX_SHOWN = 10


class SweepsView:
    def __init__(self, name: str, mdp: MDP, gamma: Fraction, sweeps: int, exact: bool) -> None:
        self.name, self.mdp, self.gamma, self.exact = name, mdp, gamma, exact
        # As text, the discount leaves the choice of fractions to `exact`.
        self.result = value_iteration(mdp, str(gamma), sweeps=sweeps, exact=exact)
        self.values = [0 * self.result.v, *(step.v for step in self.result.history)]
        # Rounding leaves errors that nobody would get by hand, so they are not shown.
        self.rounding = 0 if exact else 1e-13 * float(np.abs(self.result.v).max())
        self.shown = [*range(1, min(sweeps, _MAX_SHOWN)), sweeps]

    def document(self) -> dict[str, Any]:
        return {
            "states": list(self.mdp.states),
            "actions": list(self.mdp.actions),
            "sweeps": self.values[1:],
            "v": self.result.v,
            "q": self.result.q,
            "error_bound": self.result.error_bound,
            "gamma": self.gamma if self.exact else float(self.gamma),
        }

    def paragraphs(self) -> Iterator[str]:
        sweeps, bound = self.result.iterations, self.result.error_bound
        yield (
            f"{tables.describe(self.name, self.mdp)}\n{self._title()}\n"
            "V starts at 0, and each sweep reads only the values of the sweep before."
        )
        yield self._sweeps_table()
        yield f"Sweep {sweeps:,}, by action\n{self._last_sweep_table()}"
        change = abs(self.values[-1] - self.values[-2]).max()
        lines = [f"Largest change in the last sweep: {self._number(change)}"]
        if math.isfinite(bound):
            lines.append(f"Proven distance from the optimal values: {tables.bound_text(bound)}")
        if sweeps > _MAX_SHOWN:
            lines.append("--json gives every sweep.")
        yield "\n".join(lines)

    def _title(self) -> str:
        return f"Value iteration at gamma {tables.setting(self.gamma)}" + ", exact" * self.exact

    def _number(self, value: Any) -> str:
        return tables.number(value, self.rounding)

    def _sweeps_table(self) -> str:
        def row(s: int) -> list[str]:
            numbers = (self._number(self.values[k][s]) for k in self.shown)
            return [tables.plain(self.mdp.states[s]), *numbers]

        header = ["state", *(f"V{k}" for k in self.shown)]
        return tables.summarised_table(header, self.mdp.n_states, row)

    def _last_sweep_table(self) -> str:
        mdp, result, names = self.mdp, self.result, tables.action_names(self.mdp)
        shown = range(mdp.n_actions if mdp.n_actions <= tables.MAX_ACTIONS else 0)

        def row(s: int) -> list[str]:
            offered = np.flatnonzero(mdp.available[s])
            greedy = (names[a] for a in offered if result.v[s] - result.q[s, a] <= self.rounding)
            numbers = (self._number(result.q[s, a]) for a in shown)
            return [tables.plain(mdp.states[s]), *numbers, tables.listed(greedy) or "(terminal)"]

        header = ["state", *(f"Q({tables.plain(names[a], 20)})" for a in shown), "greedy"]
        return tables.summarised_table(header, mdp.n_states, row, f"<{'>' * len(shown)}<")

    def plot(self, path: Path) -> None:
        """Each sweep's values over the states, as in Sutton and Barto's figure 4.3."""
        from matplotlib import colormaps

        colours = colormaps["viridis"](np.linspace(0.9, 0, len(self.shown)))
        live = self.mdp.available.any(axis=1)
        style = "o-" if self.mdp.n_states <= MAX_TICKS else "-"
        with plots.figure(path) as figure:
            axes = figure.subplots()
            for k, colour in zip(self.shown, colours, strict=True):
                v = np.where(live, self.values[k].astype(float), np.nan)
                axes.plot(v, style, color=colour, label=f"sweep {k}")
            label_states(axes, self.mdp)
            axes.set(title=f"{tables.plain(self.name)}\n{self._title()}", ylabel="V")
            figure.legend(loc="outside right center")
