"""Where a number lives: in which table, and at which coordinates.

Any container may turn out to be a table. Arrays, nested lists, dicts of rows or of pairs, data
frames and the attributes of objects all become paths such as `(state, action)`.
"""

from __future__ import annotations

import math
import re
import sys
from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from refq.checker.read.events import Path
from refq.checker.read.expressions import (
    KINDS,
    NUMBERS,
    Cell,
    Node,
    holds_a_value,
    is_action,
    is_learned,
    is_number,
    plain,
)
from refq.checker.read.sites import Site

#: The most actions in a row.
MAX_ROW = 512
#: The most containers that a stored number remembers having come from.
_MAX_SOURCES = 64
#: A square of a grid, and those around it.
_MAX_NEIGHBOURS = 9

_ABSENT: Any = object()
_JOINED = re.compile(r".+([_|:] ?)[^\W_]+(?:-\w+)?")


class Table:
    def __init__(self, name: str, root: Any = None, is_of_objects: bool = False) -> None:
        self.name, self.root, self.is_of_objects = name, root, is_of_objects
        self.alone = frozenset([self])
        #: An update has written to it.
        self.is_learned = False
        #: It holds sums or counts of returns, and is remembered from one window to the next.
        self.is_kept = False
        #: A cell was raised by 1 or to 1, and one was made smaller by a factor, as traces are.
        self.is_marked = self.is_decayed = False
        self.holds_floats = False
        #: Each update makes a new array of it.
        self.is_remade = False
        #: The rewards that an array was given, which it does not keep as the objects they were.
        self.rewards: dict[Path, Node] = {}
        #: What a cell that it does not hold yet was last read as.
        self.default = 0.0
        #: The keys under which one and the same row was found.
        self.shared_rows: set[Path] = set()
        #: How often each line took `max` or `min` of a row that is a dict, and so got a key.
        self.keys_ranked: Counter[Site] = Counter()
        self._axes: Counter[int] = Counter()
        #: The comparisons of a few cells that lie along no one coordinate.
        self._across = 0
        #: The coordinate that is the action: the one along which its cells are compared.
        self.axis = -1
        self._labels: dict[int, dict[Hashable, None]] = {}

    @property
    def has_actions(self) -> bool:
        """State values on a grid are compared too, along every coordinate."""
        along = self._axes[self.axis]
        return along > sum(self._axes.values()) - along + self._across

    def note_compared(self, cells: Sequence[Cell]) -> None:
        first, last = cells[0].path, cells[-1].path
        paths = {cell.path for cell in cells[:_MAX_NEIGHBOURS]} | {last}
        axes = [axis for axis, labels in enumerate(zip(*paths)) if len(set(labels)) > 1]
        self._across += len(axes) > 1 and 2 < len(cells) <= _MAX_NEIGHBOURS
        if len(axes) == 1 and len(first) == len(last) > 1:
            axis = -1 if axes[0] == len(first) - 1 else axes[0]
            self._axes[axis] += 1
            self.axis = axis if self._axes[axis] > self._axes[self.axis] else self.axis

    def note_key(self, path: Path) -> None:
        """A dict of pairs has no rows, so its actions are those that its keys have shown."""
        for axis in {0, -1, self.axis}:
            labels = self._labels.setdefault(axis, {})
            if len(labels) <= 64 and axis < len(path):
                labels[path[axis]] = None

    def row(self, cell: Cell) -> dict[Hashable, float]:
        """The values that are stored beside this cell, along the axis of the actions."""
        if KINDS[type(cell.root)] == "frame":
            line = (
                cell.root[cell.path[1]] if self.axis == 0 else cell.root.loc[[cell.path[0]]].iloc[0]
            )
            return {plain(label): float(v) for label, v in line.items() if is_number(v)}
        if self.axis >= len(cell.path):
            return {}
        # Count back from the end, to the key that holds the action.
        behind, level = len(cell.path) - self.axis % len(cell.path), len(cell.keys) - 1
        while level >= 0 and behind > (width := len(_parts(cell.keys[level]))):
            behind, level = behind - width, level - 1
        box = _peek(cell.root, cell.keys[:level]) if level >= 0 else _ABSENT
        if box is _ABSENT:
            return {}
        key, rest = cell.keys[level], cell.keys[level + 1 :]
        if type(key) not in (tuple, _Joined):
            items = box.items() if hasattr(box, "items") else enumerate(box)
            items = items if len(box) <= MAX_ROW else ()
        elif isinstance(box, dict):
            head, tail = key[: len(key) - behind], key[len(key) - behind + 1 :]
            labels = self._labels.get(self.axis, ())
            whole: Any = key.separator.join if type(key) is _Joined else tuple
            items = [(a, dict.get(box, whole((*head, a, *tail)))) for a in labels]
        else:
            at = len(key) - behind
            key, rest = sum(map(_parts, rest), key), ()
            line = box.__array__()[(*key[:at], slice(MAX_ROW), *key[at + 1 :])]
            items = enumerate(line.tolist())
        found = ((action, _peek(item, rest)) for action, item in items) if rest else items
        # An action that a state does not have may be marked with NaN.
        return {plain(a): float(v) for a, v in found if is_number(v) and not math.isnan(v)}


class _Action(tuple[Any, ...]):
    """A move such as `(0, 1)`, in the row of a position. It is one coordinate, and not two."""


class _Joined(tuple[str, ...]):
    """A text such as `"5_north"`, which may be a state and an action."""

    separator: str


def joined(key: Any) -> Any:
    """The key of a number in a flat dict, in its parts if it is such a text."""
    if type(key) is str and (match := _JOINED.fullmatch(key)):
        key = _Joined(key.split(match[1]))
        key.separator = match[1]
    return key


def _parts(key: Any) -> Path:
    return tuple(key) if type(key) in (tuple, _Joined) else (key,)


def _peek(box: Any, keys: Sequence[Any]) -> Any:
    """An entry, without making a `defaultdict` create it."""
    for key in keys:
        if box is not _ABSENT:
            box = dict.get(box, key, _ABSENT) if isinstance(box, dict) else box[key]
    return box


def split(path: Path, axis: int) -> tuple[Path, Hashable]:
    """The coordinates of the state, and the action."""
    at = axis % len(path)
    return path[:at] + path[at + 1 :], path[at]


class Place(NamedTuple):
    """Where a container lies in its table."""

    box: Any
    table: Table
    path: Path
    root: Any
    keys: tuple[Any, ...]

    def inner(self, box: Any, key: Any) -> Place:
        return Place(box, self.table, self.path + _parts(key), self.root, (*self.keys, key))

    def cell(self, key: Any, value: float, site: Site | None, origin: Node | None = None) -> Cell:
        table = self.table
        if self.keys and type(self.keys[-1]) is type(key) is tuple and isinstance(self.box, dict):
            key = _Action(key)
        elif not self.path:
            key = joined(key)
        path = self.path + _parts(key)
        if isinstance(self.box, dict) and len(path) > len(self.path) + 1:
            table.note_key(path)
        if table.rewards and (given := table.rewards.get(path)) and given.value == value:
            origin = origin or given
        # A world's state may be worked out from actions, and is no value for that.
        if origin and is_learned(origin) and not (is_action(origin) or holds_a_value(origin)):
            origin = None
        # A table that is made anew at each step would carry all those before it along.
        is_passed_on = (
            origin and len(origin.tables) < _MAX_SOURCES and not (table.is_learned or table.is_kept)
        )
        cell = Cell(value, site, (origin,) if origin and is_passed_on else ())
        cell.table, cell.root, cell.keys, cell.path = table, self.root, (*self.keys, key), path
        cell.tables = cell.tables | table.alone if cell.tables else table.alone
        return cell


class Places:
    """The containers that the subject has reached, by identity."""

    def __init__(self) -> None:
        self._places: dict[int, Place] = {}
        #: The last copy of a whole table, or of such a copy, and the table.
        self._copy: tuple[Any, Table | None] = None, None
        #: The tables that hold sums or lists of returns, each with its first cell.
        self.tallied: dict[Table, Path] = {}
        self._by_name: dict[tuple[str, str], Table] = {}
        self._of_objects: dict[tuple[type, str], Table] = {}

    def known(self, box: Any) -> Place | None:
        return self._places.get(id(box))

    def of(self, box: Any, site: Site) -> Place:
        """Its place, which is the top of a table if it was not taken out of another container."""
        if place := self._places.get(id(box)):
            return place
        name = site.operands[0] or site.text
        table = self._by_name.get((site.file, name))
        # Some code copies its table at each step, and a data frame is made anew as it grows.
        is_copy = self._copy[0] is box and self._copy[1] is table
        if table and (is_copy or _succeeds(table, box)):
            table.root = box
        else:
            table = Table(name, box)
        return self.put(Place(box, table, (), box, ()))

    def note_copy(self, original: Any, copy: Any) -> None:
        place = self.known(original)
        if place and not place.keys and place.table.is_learned:
            self._copy = copy, place.table
        elif original is self._copy[0]:
            self._copy = copy, self._copy[1]

    def put(self, place: Place) -> Place:
        self._places[id(place.box)] = place
        return place

    def note_learned(self, table: Table, site: Site) -> None:
        table.is_learned = True
        self._by_name[site.file, site.operands[0]] = self._by_name[site.file, table.name] = table

    def nest(self, outer: Place, key: Any, box: Any) -> None:
        """Note that this container was found in another."""
        before = self._places.get(id(box))
        if before and before.table is outer.table:
            is_shared = before.keys[:-1] == outer.keys and before.keys[-1:] != (key,)
            if is_shared and before.keys and _peek(before.root, before.keys) is box:
                outer.table.shared_rows |= {before.path, outer.path + _parts(key)}
        elif before and before.table.is_learned:
            return
        if KINDS[type(outer.box)] == "array" or getattr(box, "ndim", 1) == 1:
            self.put(outer.inner(box, key))

    def of_attribute(self, owner: Any, name: str, box: Any = None) -> Place:
        """The objects of one class make one table of an attribute, with a row for each object."""
        kind = type(owner)
        if (table := self._of_objects.get((kind, name))) is None:
            table = self._of_objects[kind, name] = Table(name, is_of_objects=True)
        return Place(box, table, (f"{kind.__name__} {id(owner):x}",), box, ())

    def forget_the_unlearned(self) -> None:
        """Views of an array are made anew at each step, and so are forgotten too."""
        self._places = {
            identity: place
            for identity, place in self._places.items()
            if (place.table.is_learned or place.table.is_kept)
            and (not place.keys or KINDS[type(place.root)] != "array")
        }

    def kept(self) -> set[Table]:
        return {place.table for place in self._places.values() if place.table.is_kept}


def _succeeds(table: Table, box: Any) -> bool:
    if table.is_remade:
        return getattr(box, "shape", None) == table.root.shape
    return KINDS[type(box)] == KINDS[type(table.root)] == "frame" and len(box) > len(table.root)


def key_in(box: Any, kind: str, key: Any) -> Any:
    """The key in the one form that paths use, or None if it selects several entries."""
    if kind == "dict":
        return plain(key)
    if kind == "list":
        return int(key) % len(box) if _is_index(key) or KINDS[type(key)] == "flag" else None
    if type(key) is not tuple:
        return (int(key) % len(box),) if _is_index(key) and not _is_matrix(box) else None
    while key and type(key[-1]) is slice and key[-1] == slice(None):
        key = key[:-1]
    if all(map(_is_index, key)) and not (_is_matrix(box) and len(key) < 2):
        return tuple([int(part) % size for part, size in zip(key, box.shape)])
    return None


def _is_index(key: Any) -> bool:
    """An integer, or a member of an `IntEnum`."""
    return KINDS[type(key)] == "int" or (KINDS[type(key)] == "label" and isinstance(key, int))


def _is_matrix(array: Any) -> bool:
    return type(array).__name__ == "matrix"


def selected(array: Any, key: Any) -> list[tuple[int, ...]]:
    """The coordinates of the entries that any index selects from an array."""
    numpy = sys.modules["numpy"]
    grids = numpy.indices(array.shape, sparse=True)
    axes = [numpy.ravel(numpy.broadcast_to(grid, array.shape)[key]).tolist() for grid in grids]
    return list(zip(*axes))


def is_row(box: Any) -> bool:
    """Does it hold numbers directly, each under one label?"""
    kind = KINDS[type(box)]
    if kind == "array":
        return box.ndim == 1 and box.dtype.kind in "fiu"
    if kind not in ("list", "dict") or not box:
        return False
    key, first = next(iter(box.items())) if kind == "dict" else (0, box[0])
    return KINDS[type(first)] in NUMBERS and not (isinstance(joined(key), tuple) and len(box) > 9)
