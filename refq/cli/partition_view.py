"""The values for every discount, or every value of one reward, as text, JSON and a plot."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from refq.cli import plots, tables
from refq.cli.model_options import load_model, read_number
from refq.errors import InputError
from refq.model import MDP
from refq.model.states import acting
from refq.oracle import symbolic
from refq.oracle.symbolic.limits import check_model_size

_MAX_FORMULA = 300
_MAX_CURVES = 10
_POINTS = 160


class PartitionView:
    """The optimal values as formulas in gamma, or in the reward `over`."""

    def __init__(
        self, name: str, mdp: MDP, options: dict[str, Any], over: str | None, gamma: str | None
    ) -> None:
        self.name, self.mdp, self.over = name, mdp, over
        if over is None or gamma is None:
            self.symbol, self.title = "gamma", "Optimal values for every gamma below 1"
            self.partition = symbolic.over_discount(mdp)
            return
        check_model_size(mdp)
        discount = read_number(gamma, "gamma")
        self.symbol = "r"
        self.title = (
            f"Optimal values for every {over.replace('-', ' ')} r that keeps them finite, "
            f"at gamma {tables.setting(discount)}"
        )
        self.partition = symbolic.over_reward(_with_symbol(name, options, over), discount)

    def document(self) -> dict[str, Any]:
        return self.partition.to_json() | {"recovered": self.mdp.exact.recovered}

    def paragraphs(self) -> Iterator[str]:
        mdp, pieces = self.mdp, self.partition.pieces
        yield f"{tables.describe(self.name, mdp)}\n{self.title}"
        yield self._breakpoints()
        in_full = len(pieces) * mdp.available.sum() <= tables.MAX_ROWS
        for piece in pieces if len(pieces) <= tables.MAX_ROWS // 4 else (pieces[0], pieces[-1]):
            last = " (Blackwell-optimal)" if piece is pieces[-1] and not self.over else ""
            heading = f"For {piece.lower:.6g} < {self.symbol} < {piece.upper:.6g}{last}:"
            yield "\n".join([heading, *(self._q(piece) if in_full else self._start(piece))])
        if not in_full:
            yield "--json gives every formula and optimal action."
        if mdp.exact.recovered:
            yield tables.RECOVERED

    def _breakpoints(self) -> str:
        points, pieces = self.partition.breakpoints, self.partition.pieces
        if not points:
            return "No breakpoints: the same actions are optimal throughout."
        names = dict(zip(self.mdp.actions, tables.action_names(self.mdp), strict=True))

        def row(i: int) -> list[str]:
            sides = (self.mdp.states, pieces[i].optimal_actions, pieces[i + 1].optimal_actions)
            changes = [
                f"{state}: " + " -> ".join(", ".join(str(names[a]) for a in x) for x in (old, new))
                for state, old, new in zip(*sides, strict=True)
                if old != new
            ]
            root = _formula(points[i].polynomial_text, 50)
            return [f"{points[i].value:.6f}", root, tables.plain("; ".join(changes), 70)]

        header = ["breakpoint", "root of", "state: optimal below -> above"]
        return tables.summarised_table(header, len(points), row, "><<")

    def _q(self, piece: symbolic.Piece) -> Iterator[str]:
        mdp, optimal = self.mdp, piece.optimal_actions
        columns = [list(self.partition.actions).index(a) for a in mdp.actions]
        for s, a in np.argwhere(mdp.available).tolist():
            pair = f"{tables.plain(mdp.states[s])}, {tables.plain(mdp.actions[a])}"
            mark = "    [optimal]" if mdp.actions[a] in optimal[s] else ""
            yield f"  Q*({pair}) = {_formula(str(piece.q_text[s][columns[a]]))}{mark}"

    def _start(self, piece: symbolic.Piece) -> Iterator[str]:
        s = int(self.mdp.start.argmax())
        yield f"  V*({tables.plain(self.mdp.states[s])}) = {_formula(piece.v_text[s])}"

    def plot(self, path: Path) -> None:
        mdp, points = self.mdp, [b.value for b in self.partition.breakpoints]
        xs = self._grid(points)
        live = np.flatnonzero(acting(mdp))
        spread = live[np.linspace(0, len(live) - 1, min(len(live), _MAX_CURVES - 1), dtype=int)]
        states = np.union1d(spread, [mdp.start.argmax()])
        curves = self.partition.curves(xs)[:, states]
        with plots.figure(path) as figure:
            axes = figure.subplots()
            for s, curve in zip(states, curves.T, strict=True):
                axes.plot(xs, curve, label=f"V*({tables.plain(mdp.states[s], 20)})")
            for i, x in enumerate(points):
                axes.axvline(x, color="0.4", ls=":", label=None if i else "breakpoint")
            apart = [b for a, b in pairwise([-math.inf, *points]) if b - a > (xs[-1] - xs[0]) / 40]
            top = axes.secondary_xaxis("top")
            top.set_xticks(apart, [f"{x:.4g}" for x in apart], rotation=90, fontsize=8)
            title = f"{tables.plain(self.name)}\n{self.title}"
            axes.set(title=title, xlabel=self.symbol, ylabel="value")
            figure.legend(loc="outside right center")

    def _grid(self, points: list[float]) -> list[float]:
        """Where to draw: around the breakpoints, short of the ends, where values may blow up."""
        lower, upper = self.partition.pieces[0].lower, self.partition.pieces[-1].upper
        if self.over:
            marks = [x for x in (lower, *points, upper) if math.isfinite(x)] or [0]
            margin = (marks[-1] - marks[0]) / 5 or 1
            lower, upper = max(lower, marks[0] - margin), min(upper, marks[-1] + margin)
        inside = np.linspace(lower, upper, _POINTS + 1)[bool(self.over) : -1]
        return sorted({*(float(f"{x:.6g}") for x in inside), *points})


def _formula(text: str, limit: int = _MAX_FORMULA) -> str:
    return text if len(text) <= limit else f"({len(text):,} characters; see --json)"


def _with_symbol(name: str, options: dict[str, Any], over: str) -> dict[Any, Any]:
    """The model's table with one reward as the symbol r, from its tables at r = 0 and r = 1."""
    import sympy

    option, r = over.replace("-", "_"), sympy.Symbol("r")
    if options[option] is not None:
        raise InputError(f"--over {over} varies that reward; leave out --{over}")
    table, at_one = (load_model(name, **options | {option: x}).to_table(True) for x in "01")
    if table == at_one:
        raise InputError(f"no step of this model pays the {option}; vary another reward")
    for state, row in table.items():
        for action, outcomes in row.items():
            row[action] = [
                (p, to, reward + (other[2] - reward) * r, ends)
                for (p, to, reward, ends), other in zip(
                    outcomes, at_one[state][action], strict=True
                )
            ]
    return table
