"""A learner's curves: the median over its seeds, in a band."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from refq.display import plots

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(title: str, curves: Any, seeds: int, measure: str | None) -> Figure:
    """Draw a run's `Curves`: the returns, and beside them what was measured, if that is named."""
    panels = {"measured": measure} if measure else {}
    panels["returns"] = "return per episode while learning"
    with plots.figure((10 if measure else 7, 4)) as figure:
        for position, (name, label) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(1, len(panels), position)
            if curves:
                _draw_band(axes, curves.at, np.atleast_2d(getattr(curves, name)), label)
                axes.set_xlabel(curves.unit)
        note = f"median and middle 90% of {seeds:,} seeds" if seeds > 1 else "one seed"
        figure.suptitle(f"{title}: {note}")
    return figure


def _draw_band(axes: Any, at: Any, values: Any, label: str) -> None:
    with warnings.catch_warnings():  # A stretch in which no episode ended is left out.
        warnings.simplefilter("ignore", RuntimeWarning)
        low, middle, high = np.nanquantile(values, [0.05, 0.5, 0.95], axis=0)
    known = np.isfinite(middle)
    axes.fill_between(at[known], low[known], high[known], alpha=0.25, linewidth=0)
    axes.plot(at[known], middle[known], marker="." if known.sum() < 20 else "")
    axes.set_ylabel(label)
    axes.grid(alpha=0.3)
    if not known.any():
        axes.text(0.5, 0.5, "nothing finite to show", ha="center", transform=axes.transAxes)
