"""A value for each state and the actions chosen there, drawn to suit how the states are named."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from refq.display import plots, text
from refq.model import MDP
from refq.model.states import acting

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: What the parts of a state, and then an action, are called in the built-in worlds.
_AXIS_NAMES = {
    "gambler": ("capital", "stake"),
    "car-rental": ("cars at the first site", "cars at the second site", "cars moved"),
    "blackjack": ("player's sum", "dealer's card", "usable ace", "action"),
}
#: The most values of a state's third part, each of which gets its own row of panels.
_MAX_LAYERS = 4


def plot(name: str, title: str, mdp: MDP, v: Any, label: str, chosen: Any, q: Any = None) -> Figure:
    """Draw `v` and the `chosen` (S, A) actions. Where states are few, `q` is drawn too."""
    live = acting(mdp)
    chosen, title = chosen & live[:, None], f"{text.plain(name)}\n{title}".strip()
    with plots.figure() as figure:
        if mdp.layout:
            axes = figure.subplots()
            axes.set_title(title)
            plots.draw_grid(axes, mdp, np.where(live, v, np.nan), chosen, label, "viridis")
            return figure
        figure.suptitle(title)
        if mdp.n_states <= plots.MAX_TICKS:
            _draw_bars(figure, mdp, v, label, q)
        elif (parts := _coordinates(mdp, live)) is not None:
            default = "state[0]", "state[1]", "state[2]", "action"
            names = _AXIS_NAMES.get(name, default)
            _draw_heat_maps(figure, mdp, parts, v[live], label, chosen[live], names)
        else:
            _draw_curve(figure, mdp, np.where(live, v, np.nan), label, chosen, name)
    return figure


def _coordinates(mdp: MDP, live: Any) -> Any:
    """The live states' labels as rows, if they are pairs or triples that mostly fill a box."""
    labels: list[Any] = [mdp.states[s] for s in np.flatnonzero(live).tolist()]
    are_tuples = all(isinstance(x, tuple) and all(isinstance(i, int) for i in x) for x in labels)
    if not are_tuples or {*map(len, labels)} not in ({2}, {3}):
        return None
    parts = np.array(labels, float)
    sides = np.ptp(parts, axis=0) + 1
    return parts if sides.prod() <= 4 * len(parts) and sides[2:].prod() <= _MAX_LAYERS else None


def _draw_bars(figure: Figure, mdp: MDP, v: Any, label: str, q: Any) -> None:
    axes = figure.subplots()
    axes.bar(range(mdp.n_states), np.where(np.isinf(v), 0, v), color="0.85", label=label)
    for s in np.flatnonzero(np.isinf(v)).tolist():
        axes.text(s, 0, str(v[s]), ha="center")
    plots.label_states(axes, mdp)
    if q is None or mdp.n_actions > text.MAX_ACTIONS:
        axes.set_ylabel(label)
        return
    for a, action in enumerate(mdp.actions):
        axes.plot(q[:, a], "o", label=f"Q({text.plain(action, 20)})")
    axes.set_ylabel("value")
    figure.legend(loc="outside right center")


def _draw_curve(figure: Figure, mdp: MDP, v: Any, label: str, chosen: Any, name: str) -> None:
    """The values above the actions, as in Sutton and Barto's figure 4.3."""
    state_name, action_name = _AXIS_NAMES.get(name, ("state, by position", "action"))
    if not chosen.any():
        axes = figure.subplots()
        axes.plot(v)
        axes.set(xlabel=state_name, ylabel=label)
        return
    figure.set_size_inches(8, 6.5)
    values, actions = figure.subplots(2, 1, sharex=True)
    values.plot(v)
    values.set_ylabel(label)
    states, taken = np.nonzero(chosen)
    actions.plot(states, _action_levels(mdp)[taken], ".", rasterized=len(states) > 10_000)
    actions.set(xlabel=state_name, ylabel=action_name)
    _name_actions(actions, mdp)


def _draw_heat_maps(
    figure: Figure, mdp: MDP, parts: Any, v: Any, label: str, chosen: Any, names: tuple[str, ...]
) -> None:
    """The values beside the first chosen action, as in figures 4.2 and 5.2."""
    from matplotlib import colormaps

    layer = parts[:, 2] if parts.shape[1] == 3 else np.zeros(len(parts))
    layers, levels = np.unique(layer), _action_levels(mdp)
    least, most = parts[:, :2].min(axis=0), parts[:, :2].max(axis=0)
    rows, columns = (parts[:, :2] - least).astype(int).T
    extent = least[1] - 0.5, most[1] + 0.5, least[0] - 0.5, most[0] + 0.5
    n_fields = 2 if chosen.any() else 1
    figure.set_size_inches(5 * n_fields, 1 + 3.5 * len(layers))
    panels = figure.subplots(len(layers), n_fields, squeeze=False)
    finite, steps = v[np.isfinite(v)], int(min(np.ptp(levels) + 1, 256))
    fields = (
        (v, label, colormaps["viridis"], finite.min(initial=np.inf), finite.max(initial=-np.inf)),
        (
            levels[chosen.argmax(axis=1)],
            names[-1],
            colormaps["coolwarm"].resampled(steps),
            levels.min() - 0.5,
            levels.max() + 0.5,
        ),
    )[:n_fields]
    for column, (field, caption, colours, low, high) in zip(panels.T, fields, strict=True):
        limits = (low, high) if low <= high else (0, 1)
        for axes, value in zip(column, layers, strict=True):
            cells, here = np.full((rows.max() + 1, columns.max() + 1), np.nan), layer == value
            cells[rows[here], columns[here]] = field[here]
            image = axes.imshow(cells, colours, origin="lower", extent=extent, aspect="auto")
            image.set_clim(*limits)
            axes.set(ylabel=names[0], xlabel=names[1])
            axes.set_title(f"{names[2]} = {value:g}" if len(layers) > 1 else "")
            axes.locator_params(integer=True)
        bar = figure.colorbar(image, ax=list(column), label=caption)
    if chosen.any():
        _name_actions(bar.ax, mdp)


def _action_levels(mdp: MDP) -> Any:
    """Where each action lies on an axis: at its own number, or else at its position."""
    are_numbers = all(isinstance(action, int) for action in mdp.actions)
    return np.array(mdp.actions if are_numbers else range(mdp.n_actions), float)


def _name_actions(axes: Axes, mdp: MDP) -> None:
    if mdp.n_actions <= text.MAX_ACTIONS:
        axes.set_yticks(_action_levels(mdp), [text.plain(a, 20) for a in mdp.actions])
