"""The ways in which people lay a table out, and reading one without touching it."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from refq.checker.probe.world import World
from refq.checker.trace import Floats


@dataclass(frozen=True)
class Layout:
    """The keys that lead to each watched value, state by state."""

    paths: list[tuple[Any, ...]]
    n_actions: int
    #: The shape of an array laid out so. None if only a mapping can be.
    shape: tuple[int, ...] | None
    #: The keys are the states and actions themselves, not a code that refq has to guess.
    plain: bool

    def suits(self, table: Any) -> bool:
        """Could this object be a table in this layout? An empty mapping may become one."""
        table = _container(table)
        if isinstance(table, Mapping):
            is_empty = all(isinstance(row, Mapping) and not row for row in table.values())
            return is_empty or not np.isnan(self.read(table)).all()
        shape = _shape(table, self.n_actions)
        if self.shape is None or len(shape) != len(self.shape):
            return False
        # There may be spare rows, as for a sentinel state, but no spare actions.
        sizes = zip(shape, self.shape, strict=True)
        fits = all(
            has == needs or needs < has <= needs + 2 != self.n_actions + 2 for has, needs in sizes
        )
        return fits and not np.isnan(self.read(table)).all()

    def read(self, table: Any) -> Floats:
        """The watched values as (states, actions), with NaN where the table holds none."""
        table = _container(table)
        if isinstance(table, np.ndarray) and self.shape and table.ndim == len(self.shape):
            with contextlib.suppress(IndexError, TypeError, ValueError):
                return np.asarray(table[self.index], float).reshape(-1, self.n_actions)
        return np.array([_look_up(table, path) for path in self.paths]).reshape(-1, self.n_actions)

    @cached_property
    def index(self) -> tuple[Any, ...]:
        return tuple(np.array(self.paths).T)


def _container(table: Any) -> Any:
    """Data frames and tensors as plain mappings and arrays."""
    if isinstance(table, np.ndarray | dict | list | tuple):
        return table
    if hasattr(type(table), "iloc") and table.ndim == 2 and table.index.is_unique:
        return table.to_dict("index")
    if hasattr(type(table), "__array__") and not isinstance(table, np.generic):
        return np.asarray(table.detach() if hasattr(table, "detach") else table)
    return table


def _shape(table: Any, n_actions: int) -> tuple[int, ...]:
    if isinstance(table, np.ndarray):
        return table.shape if table.dtype.kind in "fiu" else ()
    if isinstance(table, list | tuple) and table and table[0] is not table:
        row = table[0]
        return len(table), *((n_actions,) if isinstance(row, dict) else _shape(row, n_actions))
    return ()


def _look_up(table: Any, path: tuple[Any, ...]) -> float:
    try:
        for key in path:
            # `get` creates nothing in a defaultdict.
            table = table.get(key) if isinstance(table, dict) else table[key]
    except (TypeError, LookupError):
        return math.nan
    return (
        float(table)
        if isinstance(table, float | Real) and not isinstance(table, bool)
        else math.nan
    )


def layouts(world: World) -> Iterator[Layout]:
    """Every layout that a table for this world may have, the commonest first."""
    n_actions = len(world.actions)
    for keys, shape, plain in _state_codes(world):

        def layout(
            path: Any, shape: tuple[int, ...] | None, keys: list[Any] = keys, plain: bool = plain
        ) -> Layout:
            paths = [path(key, action) for key in keys for action in range(n_actions)]
            return Layout(paths, n_actions, shape, plain)

        is_tuple = isinstance(keys[0], tuple)
        if shape:
            yield layout(lambda s, a: (*np.atleast_1d(s).tolist(), a), (*shape, n_actions))
            yield layout(lambda s, a: (a, *np.atleast_1d(s).tolist()), (n_actions, *shape))
        if is_tuple or not shape:
            yield layout(lambda s, a: (s, a), None)
        if is_tuple:
            yield layout(lambda s, a: ((*s, a),), None)
        elif shape:
            yield layout(lambda s, a: (s * n_actions + a,), (shape[0] * n_actions,), plain=False)
            yield layout(lambda s, a: ((a, s),), None)
        yield layout(lambda s, a: ((s, a),), None)


def _state_codes(world: World) -> Iterator[tuple[list[Any], tuple[int, ...] | None, bool]]:
    """The states as a table may know them, with the shape that they span."""
    yield world.states, world.shape, True
    yield [str(world.observation(state)) for state in range(len(world.states))], None, True
    if len(world.shape) > 1:
        indices = np.ravel_multi_index(tuple(np.array(world.states).T), world.shape, mode="clip")
        yield indices.tolist(), (world.n_states,), False
        return
    real = world.real.unwrapped if world.real else None
    columns = (
        getattr(real, "ncol", None) or getattr(real, "shape", (0, math.isqrt(world.n_states)))[-1]
    )
    if world.n_states % columns == 0:
        yield (
            [divmod(s, columns) for s in world.states],
            (world.n_states // columns, columns),
            False,
        )
