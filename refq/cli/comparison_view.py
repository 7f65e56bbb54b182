"""A table beside the oracle's, as text and JSON."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from refq.checker.compare import Comparison
from refq.cli import tables
from refq.display.comparison_plots import chosen_name, worst_first
from refq.model import MDP

_TITLES = {
    "q": "Error of each pair (table minus oracle)",
    "v": "Error of each state (table minus oracle)",
    "policy": "Actions of each state",
}
_FIGURES = (
    *("kind", "counted", "q", "v", "reference", "error", "max_error", "regret"),
    *("optimal_value", "policy_value", "value_lost", "error_bound"),
)
_WORST_STATES = 20


def document(mdp: MDP, result: Comparison) -> dict[str, Any]:
    return {
        **result.report.to_dict(),
        "states": list(mdp.states),
        "actions": list(mdp.actions),
        **{name: getattr(result, name) for name in _FIGURES},
        "wrong_states": result.wrong_states,
        "nearest": result.nearest and asdict(result.nearest),
        "fixed_points": [asdict(point) for point in result.fixed_points],
    }


def paragraphs(mdp: MDP, result: Comparison) -> Iterator[str]:
    def number(value: Any) -> str:
        return tables.number(value, result.error_bound)

    yield _errors(mdp, result)
    lines = [] if result.error is None else [f"Largest error: {number(result.max_error)}"]
    if result.greedy is not None:
        states = tables.count(int(result.counted.sum()), "state")
        wrong = len(result.wrong_states)
        lines += [
            f"{chosen_name(result).capitalize()} not optimal in: {wrong:,} of {states}",
            f"Value lost from the start: {number(result.value_lost)} "
            f"({number(result.policy_value)} for {number(result.optimal_value)})",
        ]
    yield "\n".join(lines)
    rows = [
        [p.description, number(p.distance), number(p.max_distance)] for p in result.fixed_points
    ]
    if rows:
        yield tables.format_table(["fixed point", "RMS distance", "largest"], rows)
    yield str(result.report)


def _errors(mdp: MDP, result: Comparison) -> str:
    """Every state that counts, or the worst of many."""
    states, names = np.flatnonzero(result.counted), tables.action_names(mdp)
    title = _TITLES[result.kind]
    if len(states) > tables.MAX_ROWS:
        title += f", in the worst {_WORST_STATES} of {len(states):,} states; --json gives them all"
        states = worst_first(result)[:_WORST_STATES]
    numbers = []
    if result.kind == "v":
        numbers = [("V", result.v), ("oracle", result.reference), ("error", result.error)]
    elif result.kind == "q" and mdp.n_actions <= tables.MAX_ACTIONS:
        numbers = [(tables.plain(name, 20), result.error[:, a]) for a, name in enumerate(names)]

    def row(s: Any) -> list[str]:
        cells = [tables.number(column[s], result.error_bound) for _, column in numbers]
        if result.greedy is not None:
            for mask in (result.greedy, result.optimal):
                cells.append(tables.listed((names[a] for a in np.flatnonzero(mask[s])), 30))
            cells.append(f"{result.regret[s]:.3g}" if result.regret[s] else "")
        return [tables.plain(mdp.states[s]), *cells]

    header, align = ["state", *(name for name, _ in numbers)], "<" + ">" * len(numbers)
    if result.greedy is not None:
        header += ["takes" if result.kind == "policy" else "greedy", "optimal", "regret"]
        align += "<<>"
    return f"{title}\n" + tables.format_table(header, map(row, states), align)
