"""What every plot shares: a figure, and the drawing of a grid."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from refq.display.text import plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from refq.model import MDP

SIZE = (8, 5)
#: Grids wider or taller than these get no numbers, and no arrows.
_MAX_NUMBERED, _MAX_ARROWED = 12, 40
MAX_TICKS = 30


@contextmanager
def figure(size: tuple[float, float] = SIZE) -> Iterator[Figure]:
    """Yield a figure. Text that is put in it within the block is never read as mathematics."""
    from refq.display.picture import Picture, style

    with style():
        yield Picture(figsize=size, layout="compressed")


def draw_grid(axes: Axes, mdp: MDP, values: Any, arrows: Any, label: str, cmap: str) -> None:
    """Colour each state by its value, and draw the actions marked in `arrows` (S, A).

    A state whose value is nan shows its letter on the map.
    """
    import numpy as np

    assert mdp.layout is not None
    layout = mdp.layout
    rows, columns = np.divmod(layout.cells, layout.shape[1])
    field = np.full(layout.shape, np.nan)
    field[rows, columns] = values
    axes.imshow(layout.letters == b"#", cmap="Greys", vmin=-0.15, vmax=1.3)
    image = axes.imshow(field, cmap=cmap)
    axes.figure.colorbar(image, ax=axes, label=label)
    axes.set(xlabel="column", ylabel="row")
    axes.locator_params(integer=True, min_n_ticks=1)
    if max(layout.shape) > _MAX_ARROWED:
        return
    lightness = image.to_rgba(np.ma.masked_invalid(values))[:, :3] @ [0.3, 0.59, 0.11]
    ink = np.where(np.isfinite(values) & (lightness < 0.5), "white", "black")
    numbered = max(layout.shape) <= _MAX_NUMBERED
    _draw_arrows(axes, mdp, arrows, ink, gap=0.25 if numbered else 0)
    # The longest number must fit between two arrows.
    size = min(8, 330 / max(layout.shape) / max(map(len, map(_short, values)))) if numbered else 8
    for y, x, value, colour in zip(rows, columns, values, ink, strict=True):
        if numbered or np.isnan(value):
            text = layout.rows[y][x] if np.isnan(value) else _short(value)
            axes.text(x, y, text, ha="center", va="center", color=colour, fontsize=size)


def _short(value: float) -> str:
    """A number that fits in a cell: 65k, not 6.5e+04."""
    from matplotlib.ticker import EngFormatter

    rounded = float(f"{value:.3g}")
    if not 1000 <= abs(rounded) < 1e15:
        return f"{value:.3g}"
    return "-" * (rounded < 0) + EngFormatter(sep="")(abs(rounded))


def _draw_arrows(axes: Axes, mdp: MDP, arrows: Any, ink: Any, gap: float) -> None:
    import numpy as np

    from refq.model.layout import MOVES

    assert mdp.layout is not None
    states, actions = np.nonzero(arrows)
    y, x = np.divmod(mdp.layout.cells[states], mdp.layout.shape[1])
    dy, dx = np.array([MOVES[to] for to in mdp.layout.directions])[actions].T
    length = 0.46 - gap
    size: Any = {
        "units": "xy",
        "angles": "xy",
        "scale_units": "xy",
        "scale": 1,
        "width": length / 6,
    }
    axes.quiver(x + gap * dx, y + gap * dy, length * dx, length * dy, color=ink[states], **size)


def outline_cells(axes: Axes, mdp: MDP, marked: Any) -> None:
    """Draw a red box in the cell of each marked state."""
    import numpy as np
    from matplotlib.collections import PolyCollection

    assert mdp.layout is not None
    y, x = np.divmod(mdp.layout.cells[marked], mdp.layout.shape[1])
    corners = 0.48 * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]])
    boxes: Any = np.column_stack([x, y])[:, None] + corners
    width = min(2, 30 / max(mdp.layout.shape))
    axes.add_collection(PolyCollection(boxes, facecolor="none", edgecolor="red", linewidth=width))


def label_states(axes: Axes, mdp: MDP) -> None:
    """Name the states along the horizontal axis, where there is room."""
    if mdp.n_states > MAX_TICKS:
        axes.set_xlabel("state, by position")
        return
    names = [plain(state, 16) for state in mdp.states]
    axes.set_xticks(range(mdp.n_states), names, rotation=90 if len("".join(names)) > 50 else 0)
    axes.set_xlabel("state")
