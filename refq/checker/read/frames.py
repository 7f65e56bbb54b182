"""Data frames as tables: a cell's path is its two labels."""

from __future__ import annotations

from typing import Any

from refq.checker.read.expressions import KINDS, Cell, is_number, plain
from refq.checker.read.sites import Site
from refq.checker.read.tables import MAX_ROW, Place, Places

PANDAS = ("frame", "series", "indexer")


def cell_at(places: Places, site: Site, box: Any, key: Any, value: float) -> Cell | None:
    """The cell that a subscript of a frame, of one of its lines, or of an indexer stands for."""
    data, by_position = _target(box)
    if KINDS[type(data)] == "frame" and isinstance(key, tuple) and len(key) == 2:
        labels = (data.index[key[0]], data.columns[key[1]]) if by_position else key
        return places.of(data, site).cell(tuple(map(plain, labels)), value, site)
    if KINDS[type(data)] != "series":
        return None
    label = data.index[key] if by_position or key not in data.index else key
    line = places.of(data, site)
    return (
        _cell_of_line(line, label, value, site)
        if line.keys
        else line.cell(plain(label), value, site)
    )


def note_line(places: Places, site: Site, box: Any, key: Any, series: Any) -> None:
    """Note which row or column of a frame this series is. `keys` holds the axis that it fixes."""
    data, _ = _target(box)
    if KINDS[type(data)] == "frame":
        is_column = box is data or (isinstance(key, tuple) and key[0] == slice(None))
        frame = places.of(data, site)
        places.put(Place(series, frame.table, (plain(series.name),), data, (int(is_column),)))
    elif line := places.known(data):
        places.put(line._replace(box=series))


def cells_of(places: Places, site: Site, series: Any) -> list[Cell] | None:
    line = places.known(series)
    if (
        line is None
        or not line.keys
        or len(series) > MAX_ROW
        or not all(map(is_number, series.tolist()))
    ):
        return None
    return [_cell_of_line(line, label, float(value), site) for label, value in series.items()]


def _cell_of_line(line: Place, label: Any, value: float, site: Site) -> Cell:
    path = (plain(label), *line.path) if line.keys[0] else (*line.path, plain(label))
    return Place(line.root, line.table, (), line.root, ()).cell(path, value, site)


def _target(box: Any) -> tuple[Any, bool]:
    is_indexer = KINDS[type(box)] == "indexer"
    return (box.obj, box.name in ("iloc", "iat")) if is_indexer else (box, False)
