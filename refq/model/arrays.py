"""Models given as transition and reward arrays."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError
from refq.model.validation import check_size, name_pair

#: Single-precision rows are rescaled when their sum is this close to 1.
_SINGLE_TOLERANCE = 1e-5


class _Rows(NamedTuple):
    """The non-zero entries of a matrix, row by row."""

    counts: NDArray[Any]
    columns: NDArray[Any]
    values: NDArray[Any]


def by_action(P: Any, R: Any, start: Any) -> dict[str, Any]:
    """The fields of a model from `P`, which has a matrix per action or a row per pair."""
    P, R = _array(P, "P"), _array(R, "R")
    shape = _shape(P)
    if len(shape) == 3 and shape[1] == shape[2] and all(shape):
        n_actions, n_states = shape[:2]
    elif len(shape) == 2 and all(shape) and shape[0] % shape[1] == 0:
        n_actions, n_states = shape[0] // shape[1], shape[1]
    else:
        raise InputError(
            f"P has shape {shape}; expected (A, S, S) or (S * A, S). "
            "For (S, A, S), swap the first two axes or use MDP.from_quantecon"
        )
    check_size(n_states, n_actions)
    rows = _rows(_row_per_pair(P))
    if _shape(R) == (n_actions, n_states, n_states):
        return _fields(n_states, n_actions, rows, _reward_per_outcome(R, rows), start)
    if _shape(R) not in ((n_states, n_actions), (n_states,)):
        raise InputError(
            f"R has shape {_shape(R)}; P has {n_states} states and {n_actions} actions, "
            f"so expected {(n_states, n_actions)}"
        )
    dense = R.toarray() if _is_sparse(R) else R
    reward = np.broadcast_to(dense.reshape(n_states, -1), (n_states, n_actions)).ravel()
    return _with_pair_rewards(n_states, n_actions, rows, reward, start)


def by_state(R: Any, Q: Any, s_indices: Any, a_indices: Any, start: Any) -> dict[str, Any]:
    """The fields of a model from QuantEcon's product form or its state-action form."""
    R, Q = _array(R, "R"), _array(Q, "Q")
    shapes = f"R has shape {_shape(R)} and Q has shape {_shape(Q)}"
    if s_indices is None and a_indices is None:
        if len(_shape(R)) != 2 or _shape(Q) != (*R.shape, len(R)) or isinstance(Q, list):
            raise InputError(f"{shapes}; expected (S, A) and (S, A, S), or s_indices and a_indices")
        return by_action(Q.reshape(R.size, len(R)), R, start)
    s, a = np.asarray(s_indices), np.asarray(a_indices)
    if len(_shape(Q)) != 2 or not s.shape == a.shape == _shape(R) == Q.shape[:1] != (0,):
        raise InputError(f"{shapes}; expected (L,) and (L, S), with L indices of each kind")
    n_states = Q.shape[1]
    if {s.dtype.kind, a.dtype.kind} - set("iu") or min(s.min(), a.min()) < 0 or s.max() >= n_states:
        raise InputError(f"the indices must be integers from 0, with states below {n_states}")
    n_actions = int(a.max()) + 1
    check_size(n_states, n_actions)
    pairs, order = np.unique(s.astype(np.int64) * n_actions + a.astype(np.int64), True)
    if len(pairs) < len(s):
        row = np.setdiff1d(np.arange(len(s)), order)[0]
        raise InputError(f"{name_pair(int(s[row]), int(a[row]))} is listed twice")
    rows = _rows((Q.tocsr() if _is_sparse(Q) else Q)[order])
    counts = np.zeros(n_states * n_actions, np.int64)
    reward = np.full(len(counts), -np.inf, R.dtype if R.dtype == object else float)
    counts[pairs], reward[pairs] = rows.counts, R[order]
    return _with_pair_rewards(n_states, n_actions, rows._replace(counts=counts), reward, start)


def _is_sparse(array: Any) -> bool:
    return hasattr(array, "tocsr")


def _array(array: Any, name: str) -> Any:
    """A numpy array, a sparse matrix, or a list of sparse matrices of one shape."""
    if _is_sparse(array):
        result = array
    elif np.iterable(array) and {_is_sparse(part) for part in array} == {True}:
        if len({matrix.shape for matrix in array}) > 1:
            raise InputError(f"the matrices of {name} differ in shape")
        return [_array(matrix, name) for matrix in array]
    else:
        try:
            nested = isinstance(array, np.ndarray) and array.dtype == object
            result = np.asarray(array.tolist() if nested else array)
        except ValueError:
            raise InputError(f"the rows of {name} differ in length") from None
    if result.dtype.kind not in "biufOU":
        raise InputError(f"{name} holds {result.dtype}; expected real numbers")
    return result.astype(object) if result.dtype.kind == "U" else result


def _shape(array: Any) -> tuple[int, ...]:
    return (len(array), *array[0].shape) if isinstance(array, list) else array.shape


def _row_per_pair(matrices: Any) -> Any:
    """Interleave the matrices of the actions, so that the pair (s, a) is row `s * A + a`."""
    if len(_shape(matrices)) == 2:
        return matrices
    n_actions, n_states, _ = _shape(matrices)
    if isinstance(matrices, np.ndarray):
        return matrices.swapaxes(0, 1).reshape(n_states * n_actions, n_states)
    from scipy.sparse import vstack

    order = np.arange(n_actions * n_states).reshape(n_actions, n_states).T.ravel()
    return vstack(list(matrices), format="csr")[order]


def _rows(matrix: Any) -> _Rows:
    if _is_sparse(matrix):
        matrix = matrix.tocsr()
        return _Rows(np.diff(matrix.indptr), matrix.indices.copy(), matrix.data.copy())
    stored = matrix != 0
    columns = np.broadcast_to(np.arange(matrix.shape[1], dtype=np.int32), matrix.shape)
    return _Rows(stored.sum(axis=1), columns[stored], matrix[stored])


def _reward_per_outcome(R: Any, rows: _Rows) -> NDArray[Any]:
    pairs = np.repeat(np.arange(len(rows.counts)), rows.counts)
    return np.asarray(_row_per_pair(R)[pairs, rows.columns]).ravel()


def _with_pair_rewards(
    n_states: int, n_actions: int, rows: _Rows, reward: NDArray[Any], start: Any
) -> dict[str, Any]:
    available = reward != -np.inf
    if not available.all():
        stuck = ~available.reshape(n_states, n_actions).any(axis=1)
        if stuck.any():
            raise InputError(f"state {stuck.argmax()} has no action with a reward above -inf")
        kept = np.repeat(available, rows.counts)
        rows = _Rows(rows.counts * available, rows.columns[kept], rows.values[kept])
    reward = np.repeat(_widened(reward), rows.counts)
    return _fields(n_states, n_actions, rows, reward, start, available)


def _fields(
    n_states: int, n_actions: int, rows: _Rows, reward: Any, start: Any, available: Any = True
) -> dict[str, Any]:
    empty = (rows.counts == 0) & available
    if empty.any():
        raise InputError(
            f"{name_pair(*divmod(int(empty.argmax()), n_actions))}: the probabilities sum to 0, "
            "not 1; make an end state loop to itself, or give an unavailable action reward -inf"
        )
    offsets = np.zeros(len(rows.counts) + 1, np.int64)
    np.cumsum(rows.counts, out=offsets[1:])
    probability = _widened(rows.values)
    if rows.values.dtype == np.float32:
        totals = np.add.reduceat(probability, offsets[:-1][rows.counts > 0])
        totals[~(abs(totals - 1) < _SINGLE_TOLERANCE)] = 1
        probability /= np.repeat(totals, rows.counts[rows.counts > 0])
    return {
        "states": range(n_states),
        "actions": range(n_actions),
        "offsets": offsets,
        "probability": probability,
        "next_state": rows.columns,
        "reward": _widened(reward),
        "terminated": np.zeros(len(probability), bool),
        "start": np.eye(1, n_states)[0] if start is None else _start(start),
    }


def _start(start: Any) -> NDArray[Any]:
    if np.ndim(start) != 1:
        raise InputError("start must hold one probability per state")
    return _widened(_array(start, "start")).copy()


def _widened(numbers: NDArray[Any]) -> NDArray[Any]:
    """Floats where they lose nothing: fractions, text and very large integers stay as they are."""
    if numbers.dtype.kind in "iu" and (abs(numbers.astype(float)) >= 2**53).any():
        return numbers.astype(object)
    return numbers if numbers.dtype == object else numbers.astype(np.float64, copy=False)
