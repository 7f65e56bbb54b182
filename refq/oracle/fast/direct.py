"""Direct solves for a large policy, given as rows of weights and columns."""

from __future__ import annotations

from typing import Any

import numpy as np

from refq.oracle.bellman import Array
from refq.oracle.fast.stopping import DAMPING

#: With more fill than this in the mean row, a direct solve could exhaust the memory.
MAX_FILL = 1500
#: Up to this distance from the diagonal, a banded solve beats a general sparse one.
_BAND = 16


def solve(offsets: Array, weight: Array, column: Array, residual: Array) -> Array:
    """Solve `x = residual + DAMPING * weights @ x`."""
    n, (rows, columns, weights) = len(residual), _entries(offsets, weight, column)
    band = int(np.abs(rows - columns).max(initial=1))
    if band <= _BAND:
        from scipy.linalg import solve_banded

        cells = (band + rows - columns) * n + columns
        diagonals = -DAMPING * np.bincount(cells, weights, (2 * band + 1) * n).reshape(-1, n)
        diagonals[band] += 1
        return solve_banded((band, band), diagonals, residual, check_finite=False)
    from scipy.sparse.linalg import splu

    return splu(_matrix(n, rows, columns, weights)).solve(residual)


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
