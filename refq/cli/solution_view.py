"""The values at one discount, as text, JSON and a plot."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from refq import oracle
from refq.cli import plots, tables
from refq.display import state_plots
from refq.display.text import values_title
from refq.model import MDP
from refq.model.states import acting, at_start

_MAX_MAP = 40


class Settings(NamedTuple):
    """What was asked of the oracle."""

    gamma: Fraction
    epsilon: Fraction
    horizon: int | None
    policy: str | None
    max_steps: int | None
    exact: bool


class SolutionView:
    """The optimal values, or those of a given policy."""

    def __init__(self, name: str, mdp: MDP, settings: Settings, tolerance: float) -> None:
        self.name, self.mdp, self.settings = name, mdp, settings
        how: dict[str, Any] = {"exact": settings.exact, "epsilon": settings.epsilon}
        limits: dict[str, Any] = {"tolerance": tolerance, "horizon": settings.horizon}
        self.values: Any
        if settings.policy is None:
            self.values = oracle.solve(mdp, settings.gamma, **how, **limits)
            policy, self.chosen = self.values.policy, self.values.optimal
        else:
            from refq.model.readers.policies import read_policy

            policy = read_policy(mdp, settings.policy)
            self.values = oracle.evaluate(mdp, policy, settings.gamma, **how, **limits)
            self.chosen = policy > 0
        self.start_value = at_start(mdp, self.values.v)
        self.limited_return = settings.max_steps and oracle.expected_return(
            mdp, policy, max_steps=settings.max_steps, **how
        )

    def document(self) -> dict[str, Any]:
        mdp, values, settings = self.mdp, self.values, self.settings
        number = Fraction if settings.exact else float
        document = {
            "states": list(mdp.states),
            "actions": list(mdp.actions),
            "v": values.v,
            "q": values.q,
            "optimal_actions": None if settings.policy else values.optimal_actions,
            "error_bound": float(values.error_bound),
            "gamma": number(settings.gamma),
            "epsilon": number(settings.epsilon),
            "horizon": settings.horizon,
            "start_value": self.start_value,
        }
        if settings.exact:
            document["recovered"] = mdp.exact.recovered
        if settings.max_steps:
            document["max_steps"] = settings.max_steps
            document["expected_return"] = self.limited_return
        return document

    def paragraphs(self) -> Iterator[str]:
        mdp, settings = self.mdp, self.settings
        yield f"{tables.describe(self.name, mdp)}\n{self._title()}"
        yield self._table()
        if mdp.layout and max(mdp.layout.shape) <= _MAX_MAP and not settings.policy:
            yield tables.policy_map(mdp, self.values.policy, acting(mdp))
        lines = [f"Value at the start: {self._number(self.start_value)}"]
        if settings.max_steps:
            lines.append(
                f"Expected return of this policy in {tables.count(settings.max_steps, 'step')}, "
                f"undiscounted: {self._number(self.limited_return)}"
            )
        if not settings.policy and not settings.epsilon and (abs(self.values.v) == np.inf).any():
            lines.append("Some totals are infinite; --average gives the reward per step.")
        if not settings.exact:
            lines.append(f"Proven error bound: {tables.bound_text(self.values.error_bound)}")
        elif mdp.exact.recovered:
            lines.append(tables.RECOVERED)
        yield "\n".join(lines)

    def _title(self) -> str:
        gamma, epsilon, horizon, policy, _, exact = self.settings
        return values_title(gamma, epsilon, horizon, exact, policy)

    def _number(self, value: Any) -> str:
        return tables.with_decimal(value, self.values.error_bound)

    def _table(self) -> str:
        mdp, values = self.mdp, self.values
        names = tables.action_names(mdp)
        shown = range(mdp.n_actions if mdp.n_actions <= tables.MAX_ACTIONS else 0)

        live: Any = acting(mdp) if mdp.n_states <= tables.MAX_ROWS else mdp.available.any(axis=1)

        def row(s: int) -> list[str]:
            chosen = tables.listed(names[a] for a in np.flatnonzero(self.chosen[s]))
            if not live[s] and not values.v[s]:
                chosen = ""
            numbers = map(self._number, [values.v[s], *(values.q[s, a] for a in shown)])
            return [tables.plain(mdp.states[s]), *numbers, chosen or "(terminal)"]

        columns = [f"Q({tables.plain(names[a], 20)})" for a in shown]
        header = ["state", "V", *columns, "takes" if self.settings.policy else "optimal"]
        return tables.summarised_table(header, mdp.n_states, row, f"<>{'>' * len(shown)}<")

    def plot(self, path: Path) -> None:
        v, q = self.values.v.astype(float), self.values.q.astype(float)
        drawing = state_plots.plot(self.name, self._title(), self.mdp, v, "V", self.chosen, q)
        plots.save(drawing, path)
