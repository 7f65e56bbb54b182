"""Where a grid world's states lie, for drawing them and for naming them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

WALL = "#"
#: Each direction's change of (row, column).
MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}


@dataclass(frozen=True)
class Layout:
    """A map with one letter per cell. The states are the cells that are not walls, row by row."""

    rows: tuple[str, ...]
    #: The direction of each action, as a key of `MOVES`.
    directions: tuple[str, ...] = tuple(MOVES)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.rows[0])

    @cached_property
    def letters(self) -> NDArray[np.bytes_]:
        """The map as an array."""
        return np.frombuffer("".join(self.rows).encode("ascii"), "S1").reshape(self.shape)

    @cached_property
    def cells(self) -> NDArray[np.intp]:
        """Each state's position in the flattened map."""
        return np.flatnonzero(self.letters != WALL.encode())


class Cells(Sequence[tuple[int, int]]):
    """The labels (row, column) of a layout's states, made on demand since there may be millions."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout

    def __len__(self) -> int:
        return len(self.layout.cells)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return tuple(self[s] for s in range(len(self))[index])
        return divmod(int(self.layout.cells[index]), self.layout.shape[1])

    def __iter__(self) -> Iterator[tuple[int, int]]:
        rows, columns = np.divmod(self.layout.cells, self.layout.shape[1])
        return zip(rows.tolist(), columns.tolist(), strict=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and tuple(self) == tuple(other)

    def __repr__(self) -> str:
        return f"<{len(self):,} cells (row, column)>"
