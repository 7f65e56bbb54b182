"""The values at one discount, as text, JSON and a plot."""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from refq import oracle
from refq.cli import plots, tables
from refq.model import MDP
from refq.model.states import acting, at_start

_MAX_MAP = 40


class Question(NamedTuple):
    """What was asked of the oracle."""

    gamma: Fraction
    epsilon: Fraction
    horizon: int | None
    policy: str | None
    max_steps: int | None
    exact: bool


class SolutionView:
    """The optimal values, or those of a given policy."""

    def __init__(self, name: str, mdp: MDP, question: Question, tolerance: float) -> None:
        self.name, self.mdp, self.question = name, mdp, question
        how: dict[str, Any] = {"exact": question.exact, "epsilon": question.epsilon}
        limits: dict[str, Any] = {"tolerance": tolerance, "horizon": question.horizon}
        self.values: Any
        if question.policy is None:
            self.values = oracle.solve(mdp, question.gamma, **how, **limits)
            policy, self.chosen = self.values.policy, self.values.optimal
        else:
            from refq.model.readers.policies import read_policy

            policy = read_policy(mdp, question.policy)
            self.values = oracle.evaluate(mdp, policy, question.gamma, **how, **limits)
            self.chosen = policy > 0
        self.start_value = at_start(mdp, self.values.v)
        self.limited_return = question.max_steps and oracle.expected_return(
            mdp, policy, max_steps=question.max_steps, **how
        )

    def document(self) -> dict[str, Any]:
        mdp, values, question = self.mdp, self.values, self.question
        number = Fraction if question.exact else float
        document = {
            "states": list(mdp.states),
            "actions": list(mdp.actions),
            "v": values.v,
            "q": values.q,
            "optimal_actions": None if question.policy else values.optimal_actions,
            "error_bound": float(values.error_bound),
            "gamma": number(question.gamma),
            "epsilon": number(question.epsilon),
            "horizon": question.horizon,
            "start_value": self.start_value,
        }
        if question.exact:
            document["recovered"] = mdp.exact.recovered
        if question.max_steps:
            document["max_steps"] = question.max_steps
            document["expected_return"] = self.limited_return
        return document

    def paragraphs(self) -> Iterator[str]:
        mdp, question = self.mdp, self.question
        yield f"{tables.describe(self.name, mdp)}\n{self._title()}"
        yield self._table()
        if mdp.layout and max(mdp.layout.shape) <= _MAX_MAP and not question.policy:
            yield tables.policy_map(mdp, self.values.policy, acting(mdp))
        lines = [f"Value at the start: {self._number(self.start_value)}"]
        if question.max_steps:
            lines.append(
                f"Expected return of this policy in {tables.count(question.max_steps, 'step')}, "
                f"undiscounted: {self._number(self.limited_return)}"
            )
        if not question.exact:
            lines.append(f"Proven error bound: {tables.bound_text(self.values.error_bound)}")
        elif mdp.exact.recovered:
            lines.append(tables.RECOVERED)
        yield "\n".join(lines)

    def _title(self) -> str:
        question = self.question
        kind = "Optimal epsilon-soft values" if question.epsilon else "Optimal values"
        parts = [
            f"Values of the policy {tables.plain(question.policy)}" if question.policy else kind
        ]
        parts[0] += f" at gamma {tables.setting(question.gamma)}"
        if question.epsilon:
            parts.append(f"epsilon {tables.setting(question.epsilon)}")
        if question.horizon is not None:
            parts.append(f"{tables.count(question.horizon, 'step')} to go")
        return ", ".join([*parts, "exact"] if question.exact else parts)

    def _number(self, value: Any) -> str:
        text = tables.number(value, self.values.error_bound)
        return f"{text} ({tables.number(float(value))})" if "/" in text else text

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
        header = ["state", "V", *columns, "takes" if self.question.policy else "optimal"]
        return tables.summarised_table(header, mdp.n_states, row, f"<>{'>' * len(shown)}<")

    def plot(self, path: Path) -> None:
        mdp, v = self.mdp, self.values.v.astype(float)
        with plots.figure(path) as figure:
            axes = figure.subplots()
            axes.set_title(f"{tables.plain(self.name)}\n{self._title()}")
            if mdp.layout:
                live = acting(mdp)
                arrows = self.chosen & live[:, None]
                plots.draw_grid(axes, mdp, np.where(live, v, np.nan), arrows, "V", "viridis")
                return
            if mdp.n_states > plots.MAX_TICKS:
                axes.plot(v, label="V")
            else:
                axes.bar(range(mdp.n_states), np.where(np.isinf(v), 0, v), color="0.85", label="V")
                for s in np.flatnonzero(np.isinf(v)).tolist():
                    axes.text(s, 0, str(v[s]), ha="center")
                q = self.values.q.astype(float)
                for a in range(mdp.n_actions if mdp.n_actions <= tables.MAX_ACTIONS else 0):
                    axes.plot(q[:, a], "o", label=f"Q({tables.plain(mdp.actions[a], 20)})")
            plots.label_states(axes, mdp)
            axes.set_ylabel("value")
            figure.legend(loc="outside right center")
