"""The hooks for subscripts and attributes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from refq.checker.read import frames
from refq.checker.read.expressions import KINDS, NUMBERS, Cell, Node, is_number
from refq.checker.read.hooks.arithmetic import Arithmetic
from refq.checker.read.hooks.writes import Writes
from refq.checker.read.recording import Recording
from refq.checker.read.sites import Site
from refq.checker.read.tables import MAX_ROW, Place, is_row, key_in, selected

_BOXES = ("array", "list", "dict")


class Opened(NamedTuple):
    """The target of an augmented assignment, and the value that it had."""

    site: int
    box: Any
    key: Any
    by_name: bool
    value: Any


class Target:
    """Stands on the left of an assignment, and stores what is assigned to its `value`."""

    def __init__(self, store: Callable[[Any], None]) -> None:
        vars(self)["store"] = store

    def __setattr__(self, _name: str, value: Any) -> None:
        vars(self)["store"](value)


class Subscripts:
    def __init__(
        self,
        recording: Recording,
        writes: Writes,
        arithmetic: Arithmetic,
        adopt: Callable[[Any], object],
    ) -> None:
        self._recording, self._writes, self._arithmetic = recording, writes, arithmetic
        self._windows, self._sites, self._adopt = recording.windows, recording.windows.sites, adopt

    def load(self, site: int, box: Any, key: Any) -> Any:
        kind = KINDS[type(box)]
        if not kind:
            self._adopt(getattr(type(box), "__getitem__", None))
        size = len(box) if kind == "dict" else 0
        value = box[key]
        if (kind in _BOXES or kind in frames.PANDAS) and self._windows.is_open:
            is_new = kind == "dict" and len(box) != size
            try:
                return self.loaded(self._sites[site], box, kind, key, value, is_new)
            except Exception as error:
                self._recording.failures.setdefault(self._sites[site], error)
        return value

    def loaded(self, site: Site, box: Any, kind: str, key: Any, value: Any, is_new: bool) -> Any:
        """The value, with its place noted. `is_new` says that it is a default."""
        recording, places, found = self._recording, self._recording.places, KINDS[type(value)]
        if found in NUMBERS:
            cell = self._cell(site, box, kind, key, value)
            if cell is None or (found == "int" and not cell.table.holds_floats and kind != "array"):
                return value
            if cell.table.is_learned and (loaded := recording.stream.loaded) is not None:
                loaded.append(cell)
            if is_new:
                cell.table.default = cell.value
            return recording.makeup.tag(value, cell)
        if kind in frames.PANDAS:
            if found == "series":
                frames.note_line(places, site, box, key, value)
        elif found in _BOXES and (plain_key := key_in(box, kind, key)) is not None:
            outer = places.of(box, site)
            places.nest(outer, plain_key, value)
            if is_new and is_row(value):
                outer.table.default = float(
                    next(iter(value.values() if found == "dict" else value))
                )
            if is_new and kind == "dict" and key not in box:
                places.put(Place(value, outer.table, outer.inner(value, plain_key).path, value, ()))
        elif type(value) is type(box) is list and (nodes := recording.elements(box, site)):
            return list(map(recording.makeup.tag, value, nodes[key]))
        elif found == kind == "array" and value.size <= MAX_ROW and value.dtype.kind in "fiu":
            recording.makeup.vectors[id(value)] = value, self._selection(site, box, key, value)
        return value

    def _selection(self, site: Site, array: Any, key: Any, value: Any) -> list[Node]:
        paths, values = selected(array, key), value.__array__().ravel().tolist()
        if tagged := self._recording.makeup.vectors.get(id(array)):
            return [tagged[1][max(path)] for path in paths]
        place = self._recording.places.of(array, site)
        return [place.cell(path, float(number), site) for path, number in zip(paths, values)]

    def _cell(self, site: Site, box: Any, kind: str, key: Any, value: Any) -> Cell | None:
        recording = self._recording
        if kind in frames.PANDAS:
            return frames.cell_at(recording.places, site, box, key, float(value))
        plain_key = key_in(box, kind, key)
        if kind == "array" and (plain_key is None or len(plain_key) < box.ndim):
            paths = selected(box, key)
            plain_key = paths[0] if len(paths) == 1 else None
        if plain_key is None and kind != "dict":
            return None
        origin = recording.makeup.of(value)
        if kind == "array" and (tagged := recording.makeup.vectors.get(id(box))):
            origin = tagged[1][max(plain_key)]
            # A view stands for the cells that it shows.
            if type(origin) is Cell and box.base is not None and type(origin.keys[-1]) is tuple:
                place = Place(
                    box,
                    origin.table,
                    origin.path[: -len(origin.keys[-1])],
                    origin.root,
                    origin.keys[:-1],
                )
                return place.cell(origin.keys[-1], float(value), site)
            origin = origin if origin.value == value else None
        return recording.places.of(box, site).cell(plain_key, float(value), site, origin)

    def attribute(self, site: int, owner: Any, name: str) -> Any:
        value, recording = getattr(owner, name), self._recording
        kind = KINDS[type(value)]
        if not (kind in _BOXES or kind in NUMBERS) or not self._windows.is_open:
            return value
        if KINDS[type(owner)] == "series" and kind == "array":
            if nodes := recording.elements(owner, self._sites[site]):
                recording.makeup.vectors[id(value)] = value, list(nodes)
        elif kind in NUMBERS:
            place = recording.places.of_attribute(owner, name)
            if kind == "float" or place.table.is_learned:
                cell = place.cell((), float(value), self._sites[site], recording.makeup.of(value))
                return recording.makeup.tag(value, cell)
        elif not recording.places.known(value) and not KINDS[type(owner)] and is_row(value):
            recording.places.put(recording.places.of_attribute(owner, name, value))
        return value

    def each(self, site: int, box: Any) -> Any:
        return self.entries(self._sites[site], box)

    def entries(self, site: Site, box: Any) -> Any:
        """What a loop over this is to run through: a row gives its cells."""
        if KINDS[type(box)] not in ("list", "array"):
            return box
        is_followed = id(box) in self._recording.makeup.vectors and box.ndim == 1
        return (
            self._entries(site, box) if is_followed or self._recording.is_learned_row(box) else box
        )

    def _entries(self, site: Site, row: Any) -> Iterator[Any]:
        for position, value in enumerate(row):
            with self._recording.guard(site):
                value = self.loaded(site, row, KINDS[type(row)], position, value, False)
            yield value

    def open(self, site: int, box: Any, key: Any, by_name: bool) -> Opened:
        value = (self.attribute if by_name else self.load)(site, box, key)
        return Opened(site, box, key, by_name, value)

    def augment(self, target: Opened, site: int, operator: str, operand: Any) -> None:
        result = self._arithmetic.binary(site, operator, target.value, operand, target.site, True)
        self.store(target.site, result, target.box, target.key, target.by_name)

    def target(self, site: int, box: Any, key: Any, by_name: bool) -> Target:
        return Target(lambda value: self.store(site, value, box, key, by_name))

    def store(self, site: int, value: Any, box: Any, key: Any, by_name: bool) -> None:
        kind, finish = "object" if by_name else KINDS[type(box)], None
        if not kind:
            self._adopt(getattr(type(box), "__setitem__", None))
        elif self._windows.is_open:
            with self._recording.guard(self._sites[site]):
                finish = self._begin_store(site, value, box, kind, key)
        if by_name:
            setattr(box, key, value)
        else:
            box[key] = value
        if finish:
            with self._recording.guard(self._sites[site]):
                finish()

    def _begin_store(
        self, number: int, value: Any, box: Any, kind: str, key: Any
    ) -> Callable[[], None] | None:
        """Note what is about to be overwritten. The function returned notes what replaced it."""
        recording, site = self._recording, self._sites[number]
        if (expression := recording.scalar(value, site)) is None or (
            kind == "object" and not is_number(value)
        ):
            if kind in ("list", "dict") and KINDS[type(value)] in _BOXES:
                if (plain_key := key_in(box, kind, key)) is not None:
                    recording.places.nest(recording.places.of(box, site), plain_key, value)
            elif kind == "array" and KINDS[type(value)] == "array":
                return self._begin_sweep(number, box, key, value)
            return None
        if kind == "array" and box.base is None and (copy := recording.makeup.vectors.get(id(box))):
            for path in selected(box, key):
                copy[1][max(path)] = expression
        old = _peek(box, kind, key)
        was_stored = old is not None
        if kind == "object":
            cell = recording.places.of_attribute(box, key).cell((), old or 0.0, site)
        elif (found := self._cell(site, box, kind, key, old or 0.0)) is None:
            return None
        else:
            cell = found
        cell.table.holds_floats |= KINDS[type(value)] != "int"
        write = self._writes.begin(number, cell, expression, was_stored)
        return (lambda: self._writes.finish(write, _stored(box, kind, key))) if write else None

    def _begin_sweep(
        self, site: int, array: Any, key: Any, value: Any
    ) -> Callable[[], None] | None:
        """A row, or several, assigned at once."""
        if not (
            self._recording.makeup.vectors.get(id(value)) or self._recording.places.known(value)
        ):
            return None
        view = self.load(site, array, key)
        if (before := self._writes.before_sweep(view, value, True)) is None:
            return None
        return lambda: self._writes.sweep(site, self._sites[site], view, before, view, value)


def _stored(box: Any, kind: str, key: Any) -> Any:
    if kind == "object":
        return getattr(box, key, None)
    if kind == "dict":
        return dict.get(box, key)
    try:
        return box[key]
    except (LookupError, TypeError, ValueError):  # The store is about to raise this, or add a row.
        return None


def _peek(box: Any, kind: str, key: Any) -> float | None:
    value = _stored(box, kind, key)
    is_single = KINDS[type(value)] == "array" and value.size == 1
    return float(value.item() if is_single else value) if is_single or is_number(value) else None
