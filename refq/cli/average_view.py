"""The optimal gain and bias, as text, JSON and a plot."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from refq import oracle
from refq.cli import plots, tables
from refq.display import state_plots, text
from refq.model import MDP
from refq.model.states import at_start


class AverageView:
    def __init__(self, name: str, mdp: MDP, exact: bool, tolerance: float) -> None:
        self.name, self.mdp, self.exact = name, mdp, exact
        self.solution = oracle.solve_average(mdp, exact=exact, tolerance=tolerance)
        self.start_gain = at_start(mdp, self.solution.gain)

    def document(self) -> dict[str, Any]:
        mdp, solution = self.mdp, self.solution
        document = {
            "states": list(mdp.states),
            "actions": list(mdp.actions),
            "gain": solution.gain,
            "bias": solution.bias,
            "optimal_actions": solution.optimal_actions,
            "error_bound": solution.error_bound,
            "start_gain": self.start_gain,
        }
        return document | ({"recovered": mdp.exact.recovered} if self.exact else {})

    def paragraphs(self) -> Iterator[str]:
        mdp, solution, names = self.mdp, self.solution, tables.action_names(self.mdp)

        def row(s: int) -> list[str]:
            best = tables.listed(names[a] for a in np.flatnonzero(solution.optimal[s]))
            numbers = self._number(solution.gain[s]), self._number(solution.bias[s])
            return [tables.plain(mdp.states[s]), *numbers, best or "(terminal)"]

        yield f"{tables.describe(self.name, mdp)}\nOptimal average reward" + ", exact" * self.exact
        yield tables.summarised_table(
            ["state", "gain", "bias", "optimal"], mdp.n_states, row, "<>><"
        )
        lines = [f"Reward per step from the start: {self._number(self.start_gain)}"]
        if mdp.terminated.any():
            lines.append("Once an episode has ended, every step counts as 0.")
        if not self.exact:
            lines.append(tables.bound_line(self.mdp, solution.error_bound))
        elif mdp.exact.recovered:
            lines.append(tables.RECOVERED)
        yield "\n".join(lines)

    def _number(self, value: Any) -> str:
        return tables.with_decimal(value, self.solution.error_bound)

    def plot(self, path: Path) -> None:
        solution = self.solution
        title = f"Optimal bias; the gain is {text.span(solution.gain, solution.error_bound)}"
        bias = solution.bias.astype(float)
        drawing = state_plots.plot(self.name, title, self.mdp, bias, "bias", solution.optimal)
        plots.save(drawing, path)
