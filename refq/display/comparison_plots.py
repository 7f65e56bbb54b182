"""The picture of a `Comparison`, which imports this file and so is not named in it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from refq.display import plots
from refq.model import MDP

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_POINTS = 20_000


def plot(mdp: MDP, result: Any) -> Figure:
    """The table against the oracle's, and where in the model its errors lie."""
    with plots.figure((7 if result.error is None else 11, 4.5)) as figure:
        if result.error is None:
            _draw_states(figure.subplots(), mdp, result, "regret")
            return figure
        values, states = figure.subplots(1, 2)
        _draw_values(values, result)
        _draw_states(states, mdp, result, "largest error" if result.kind == "q" else "error")
    return figure


def _draw_values(axes: Axes, result: Any) -> None:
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


def _draw_states(axes: Axes, mdp: MDP, result: Any, label: str) -> None:
    largest, chosen = largest_errors(result), chosen_name(result)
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


def chosen_name(result: Any) -> str:
    return "action" if result.kind == "policy" else "greedy action"


def largest_errors(result: Any) -> Any:
    """Each state's largest error, or for a policy its regret."""
    if result.error is None:
        return result.regret
    return np.fmax.reduce(abs(result.error).reshape(len(result.counted), -1), axis=1)


def worst_first(result: Any) -> Any:
    """The states that count, by regret and then by error."""
    states = np.flatnonzero(result.counted)
    keys = [-x[states] for x in (largest_errors(result), result.regret) if x is not None]
    return states[np.lexsort(keys)]
