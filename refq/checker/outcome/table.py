"""A live table's values, and the row that belongs to each of the world's states."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any

from refq.checker.outcome.evidence import Rows, UnknownError
from refq.checker.read.events import Path
from refq.checker.read.expressions import KINDS, is_number, plain
from refq.checker.read.steps.layout import Layout
from refq.checker.read.tables import Table, joined
from refq.checker.read.world import flat
from refq.model.environments import label

MAX_CELLS = 200_000

Cells = dict[Table, dict[Path, float]]


def cells_of(tables: Sequence[Table], most: int = MAX_CELLS) -> Cells | None:
    """A copy of the tables' numbers, or None if there are more than `most` in one."""
    cells = {t: dict(itertools.islice(_cells(t.root, ()), most + 1)) for t in tables}
    return cells if all(0 < len(found) <= most for found in cells.values()) else None


def _cells(box: Any, path: Path) -> Iterator[tuple[Path, float]]:
    kind = KINDS[type(box)]
    if is_number(box):
        yield path, float(box)
    elif kind == "frame":
        for state, row in box.iterrows():
            yield from (((*path, plain(state), plain(a)), float(v)) for a, v in row.items())
    elif kind == "array":
        places = itertools.product(*map(range, box.shape))
        if box.dtype.kind in "fiu":
            yield from (((*path, *at), float(value)) for at, value in zip(places, box.flat))
        else:
            for at, inner in zip(places, box.flat):
                yield from _cells(inner, path + at)
    elif kind in ("list", "dict"):
        for key, inner in box.items() if kind == "dict" else enumerate(box):
            parts = joined(plain(key)) if is_number(inner) and not path else plain(key)
            yield from _cells(inner, path + (parts if isinstance(parts, tuple) else (parts,)))


def rows_of(layout: Layout, cells: Cells, sign: int) -> Rows:
    """By the table's own states. Double Q's two tables are averaged, and costs are negated."""
    rows: Rows = {}
    for table in layout.tables:
        for path, value in cells.get(table, {}).items():
            cell: Any = SimpleNamespace(table=table, path=path)
            _, state, action = layout.locate(cell)
            row, key = rows.setdefault(label(state), {}), label(action)
            row[key] = row.get(key, 0.0) + sign * value / (1 + layout.is_double)
    return rows


class Naming:
    """From an observation to the table's state, by a rule that holds for all pairs that were seen.

    The rules are: as it is, as text, and a sum of its coordinates, such as `row * width + column`.
    With none of them, only the observations that were seen have a state.
    """

    def __init__(self, pairs: set[tuple[Hashable, Hashable]]) -> None:
        self._seen = dict(pairs)
        if len(self._seen) < len(pairs) or not pairs:
            raise UnknownError("the table's states are not what the world's step returns")
        rules = (flat, _as_text, _as_list_text, self._as_sum)
        self._slopes = _slopes(self._seen)
        self._rule = next((r for r in rules if all(r(o) == flat(s) for o, s in pairs)), None)
        if self._rule is None and any(type(x) is float for o in self._seen for x in flat(o)):
            raise UnknownError("its observations are binned, so the world has no finite model")

    def __call__(self, observation: Hashable) -> tuple[Any, ...]:
        """The state's coordinates."""
        if observation in self._seen:
            return flat(self._seen[observation])
        if self._rule is None or not (state := self._rule(observation)):
            raise UnknownError(f"refq cannot tell which row of the table is for {observation!r}")
        return state

    def _as_sum(self, observation: Hashable) -> tuple[Any, ...]:
        origin, state = next(iter(self._seen.items()))
        if not self._slopes or len(flat(observation)) != len(flat(origin)):
            return ()
        moved = [(at, x - y) for at, (x, y) in enumerate(zip(flat(observation), flat(origin)))]
        if any(by and at not in self._slopes for at, by in moved):
            return ()
        return tuple(
            part + sum(by * self._slopes[at][i] for at, by in moved if by)
            for i, part in enumerate(flat(state))
        )


def _as_text(observation: Hashable) -> tuple[str]:
    return (str(observation),)


def _as_list_text(observation: Hashable) -> tuple[str]:
    return (str(list(flat(observation))),)


def _slopes(seen: dict[Hashable, Hashable]) -> dict[int, list[int]]:
    """How the state's coordinates change when one of the observation's grows by 1."""
    states = {flat(observation): flat(state) for observation, state in seen.items()}
    if not all(isinstance(x, int) for pair in states.items() for x in flat(pair)):
        return {}
    slopes = {}
    for point, state in states.items():
        for at in range(len(point)):
            if beside := states.get((*point[:at], point[at] + 1, *point[at + 1 :])):
                slopes[at] = [b - a for a, b in zip(state, beside)]
    return slopes
