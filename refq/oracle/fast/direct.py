"""Direct solves for a large policy, given as rows of weights and columns."""

from __future__ import annotations

from typing import Any

import numpy as np

from refq.oracle import compiled
from refq.oracle.bellman import Array
from refq.oracle.fast import banded
from refq.oracle.fast.stopping import DAMPING

#: With more fill than this in the mean row, a direct solve could exhaust the memory.
MAX_FILL = 1500
#: Up to this many products a row, a banded solve beats a general sparse one.
_MAX_BAND_COST = 300


def solve(offsets: Array, weight: Array, column: Array, residual: Array) -> Array:
    """Solve `x = residual + DAMPING * weights @ x`."""
    offsets, column = offsets.view(np.uint64), column.view(np.uint32)
    if band := banded.find(offsets, weight, column, _MAX_BAND_COST):
        return banded.evaluate(offsets, DAMPING * weight, column, residual, band)
    from scipy.sparse.linalg import splu

    matrix = _matrix(len(residual), *_entries(offsets, weight, column))
    return compiled.in_background(lambda: splu(matrix).solve(residual))


def fill(offsets: Array, weight: Array, column: Array) -> float:
    """An estimate of the entries per row that `solve` needs: the envelope in a good order."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    n, (rows, columns, weights) = len(offsets) - 1, _entries(offsets, weight, column)
    place = reverse_cuthill_mckee(_matrix(n, rows, columns, weights)).argsort()
    ends, reach = (place[rows], place[columns]), np.zeros(n, np.int64)
    np.maximum.at(reach, np.maximum(*ends), np.abs(np.subtract(*ends)))
    return float(reach.mean())


def _entries(offsets: Array, weight: Array, column: Array) -> tuple[Array, Array, Array]:
    rows = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets).astype(np.int64))
    used = weight > 0
    return rows[used], column[used].astype(np.int64), weight[used]


def _matrix(n: int, rows: Array, columns: Array, weights: Array) -> Any:
    from scipy.sparse import csc_matrix, identity

    return identity(n, format="csc") - csc_matrix((DAMPING * weights, (rows, columns)), (n, n))
