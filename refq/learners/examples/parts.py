"""What an example is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.model.mdp import MDP


@dataclass(frozen=True)
class Table:
    """Unrounded results, and how many decimals to show of them."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    decimals: int = 2
    #: If the other columns are curves over the first: what they measure.
    curves_of: str | None = None

    def column(self, name: str) -> list[Any]:
        return [row[self.header.index(name)] for row in self.rows]

    def cells(self) -> list[list[str]]:
        """The rows as text."""
        return [
            [f"{cell:z.{self.decimals}f}" if isinstance(cell, float) else str(cell) for cell in row]
            for row in self.rows
        ]


@dataclass(frozen=True)
class Example:
    """A setting, the tables computed for it, and what to see in them."""

    setting: str
    tables: Sequence[Table]
    lesson: str


def side_by_side(
    caption: str, mdp: MDP, tables: Mapping[str, NDArray[np.float64]], decimals: int = 2
) -> Table:
    """Q-tables next to each other, with a row for each state that is not terminal."""
    header = ["state", *(f"{name} {action}" for name in tables for action in mdp.actions)]
    joined = np.hstack(list(tables.values()))
    rows = [
        [mdp.states[s], *row.tolist()] for s, row in enumerate(joined) if mdp.available[s].any()
    ]
    return Table(caption, header, rows, decimals)


def with_interval(samples: NDArray[Any]) -> tuple[float, float]:
    """The mean over seeds, and the half-width of its 95% interval (normal approximation)."""
    return float(samples.mean()), float(1.96 * samples.std(ddof=1) / np.sqrt(len(samples)))


def greedy_path(mdp: MDP, policy: NDArray[np.intp], state: int) -> list[int] | None:
    """The states that a policy visits in a deterministic world, or None if it goes round."""
    path = [state]
    while len(path) <= mdp.n_states:
        outcome = mdp.offsets[path[-1] * mdp.n_actions + policy[path[-1]]]
        path.append(int(mdp.next_state[outcome]))
        if mdp.terminated[outcome]:
            return path
    return None
