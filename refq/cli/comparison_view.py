"""A table beside the oracle's, as text, JSON and a plot."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from refq.checker.compare import Comparison
from refq.cli import plots, tables
from refq.model import MDP

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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
_MAX_POINTS = 20_000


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
            f"{_chosen(result).capitalize()} not optimal in: {wrong:,} of {states}",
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


def _chosen(result: Comparison) -> str:
    return "action" if result.kind == "policy" else "greedy action"


def _largest(result: Comparison) -> Any:
    """Each state's largest error, or for a policy its regret."""
    if result.error is None:
        return result.regret
    return np.fmax.reduce(abs(result.error).reshape(len(result.counted), -1), axis=1)


def _errors(mdp: MDP, result: Comparison) -> str:
    """Every state that counts, or the worst of many."""
    states, names = np.flatnonzero(result.counted), tables.action_names(mdp)
    title = _TITLES[result.kind]
    if len(states) > tables.MAX_ROWS:
        title += f", in the worst {_WORST_STATES} of {len(states):,} states; --json gives them all"
        keys = [-x[states] for x in (_largest(result), result.regret) if x is not None]
        states = states[np.lexsort(keys)[:_WORST_STATES]]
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


def plot(mdp: MDP, result: Comparison, path: Path) -> None:
    """The table against the oracle's, and where in the model its errors lie."""
    with plots.figure(path, (7 if result.error is None else 11, 4.5)) as figure:
        if result.error is None:
            _draw_states(figure.subplots(), mdp, result, "regret")
            return
        values, states = figure.subplots(1, 2)
        _draw_values(values, result)
        _draw_states(states, mdp, result, "largest error" if result.kind == "q" else "error")


def _draw_values(axes: Axes, result: Comparison) -> None:
    table = result.q if result.kind == "q" else result.v
    counted = np.flatnonzero(~np.isnan(table))
    drawn = counted[:: len(counted) // _MAX_POINTS + 1]
    x, y = result.reference.flat[drawn], table.flat[drawn]
    axes.axline((x[0], x[0]), slope=1, color="0.6", linewidth=1, zorder=0)
    if result.kind == "v":
        axes.plot(x, y, ".")
        axes.set(title="Each state's value", xlabel="oracle", ylabel="table")
        return
    greedy = result.greedy.flat[drawn]
    axes.plot(x[~greedy], y[~greedy], ".", color="C7", label="other action")
    axes.plot(x[greedy], y[greedy], ".", color="C0", label="greedy action")
    axes.set(title="Each pair's value", xlabel="oracle", ylabel="table")
    axes.legend(loc="best")


def _draw_states(axes: Axes, mdp: MDP, result: Comparison, label: str) -> None:
    largest, chosen = _largest(result), _chosen(result)
    has_actions = result.greedy is not None
    greedy = result.greedy if has_actions else np.zeros_like(mdp.available)
    wrong = (greedy & ~result.optimal).any(axis=1) if has_actions else greedy[:, 0]
    axes.set_title(f"Each state's {label}")
    if mdp.layout:
        plots.draw_grid(axes, mdp, largest, greedy, label, "Blues")
        if has_actions:
            plots.outline_cells(axes, mdp, wrong)
            axes.set_title(f"{label.capitalize()} and {chosen}s; red: not optimal")
        return
    for where, colour, verdict in ((~wrong, "C0", "optimal"), (wrong, "C3", "not optimal")):
        at = np.flatnonzero(where & result.counted)
        axes.plot(at, largest[at], "o", color=colour, label=f"{chosen} {verdict}")
    plots.label_states(axes, mdp)
    axes.set(ylabel=label, ylim=(0, 1.3 * np.nanmax(largest) or 1))
    if has_actions:
        axes.legend(loc="upper right")
