"""The one reader of delimited text, for models, transition logs and tables.

It takes files as spreadsheets save them: a byte-order mark, commas, semicolons or tabs, decimal
commas, headings in any case and spacing, a title above them, and blank rows.
"""

from __future__ import annotations

import csv
import io
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count, islice
from pathlib import Path

import numpy as np

from refq.errors import InputError, RefusalError
from refq.model.readers.cells import Column as Column
from refq.model.readers.cells import plain_numbers

#: The largest text file that is read. Larger models go through `MDP.from_arrays`.
MAX_FILE_BYTES = 500_000_000
_DELIMITERS = "\t;|, "
_TITLE_LINES = 50
# Rows are transposed a few at a time, so that their strings are freed early.
_BATCH = 512

#: A line's number and its cells.
Row = tuple[int, list[str]]
FilePath = str | os.PathLike[str]


class NoHeadingsError(InputError):
    """No row names all the required columns."""


def check_file(path: FilePath) -> None:
    """Refuse what is no file, or too large to read."""
    if not Path(path).is_file():
        cause = "it is not a file" if Path(path).exists() else "no such file"
        raise InputError(f"{path}: {cause}")
    if (size := Path(path).stat().st_size) > MAX_FILE_BYTES:
        raise RefusalError(
            f"{path} has {size:,} bytes and the limit is {MAX_FILE_BYTES:,}; "
            "shorten it, or pass arrays from Python"
        )


def read_text(path: FilePath) -> str:
    """A UTF-8 file's text."""
    check_file(path)
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text; save it as UTF-8") from None


def heading_key(heading: str) -> str:
    """What `Next State`, `next_state` and `nextState` have in common."""
    return re.sub(r"[\s_.#-]", "", heading).casefold()


def read_columns(
    path: FilePath,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    numeric: Collection[str] = (),
    aliases: Mapping[str, str] | None = None,
) -> dict[str, Column]:
    """The named columns of a file with headings. Other columns are ignored.

    The cells of `numeric` columns are respelled with a decimal point, and keep their digits.
    `aliases` maps other headings to the names that they stand for.
    """
    text = read_text(path)
    names = {name: name for name in (*required, *optional)}
    line, delimiter, headings = _find_headings(path, text, required, names, aliases or {})
    wanted = {name: position for position, name in enumerate(headings) if name in names}
    for name in wanted:
        if headings.count(name) > 1:
            raise InputError(f"{path}, line {line}: two columns are headed {name}; remove one")
    _refuse_second_table(path, text, line)
    rows = _rows(path, text, delimiter, skip=line)
    return to_columns(path, rows, len(headings), wanted, numeric, delimiter)


def _refuse_second_table(path: FilePath, text: str, heading_line: int) -> None:
    *above, headings = text[: 1 << 20].split("\n")[:heading_line]
    if (again := text.find(f"\n{headings}\n", len("\n".join([*above, headings])))) >= 0:
        line = text.count("\n", 0, again) + 2
        raise InputError(f"{path}, line {line}: the headings come again; keep one table to a file")


def read_rows(path: FilePath, most: int | None = None) -> tuple[list[Row], str]:
    """The rows that are not blank and their delimiter, for a file that may have no headings."""
    text = read_text(path)
    last = re.sub(r'"[^"]*"', "0", text.rstrip().rpartition("\n")[2].strip(" "))
    delimiter = next((d for d in _DELIMITERS if d in last), ";")
    return list(islice(_rows(path, text, delimiter, skip=0), most)), delimiter


def trimmed(cells: list[str]) -> list[str]:
    """A row without the empty cells at its end."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return cells[:width]


def uncommented(cells: list[str]) -> list[str]:
    """A row of headings, without the # that numpy.savetxt puts before them."""
    return [cell.lstrip("# ").strip() for cell in trimmed(cells[cells[:1] == ["#"] :])]


def _find_headings(
    path: FilePath,
    text: str,
    required: Sequence[str],
    names: Mapping[str, str],
    aliases: Mapping[str, str],
) -> tuple[int, str, list[str]]:
    """The line, delimiter and names of the first row that has every required heading."""
    proper = {heading_key(name): name for name in names}
    other = {heading_key(alias): name for alias, name in aliases.items()}
    nearest = (0, list(required))
    for line, content in enumerate(text[: 1 << 20].split("\n")[:_TITLE_LINES], 1):
        for delimiter in _DELIMITERS:
            cells = next(_reader([content[: 1 << 16].strip(" ")], delimiter, strict=False), [])
            keys = [heading_key(cell) for cell in cells]
            found = [proper.get(key, key and "?") for key in keys]
            headings = [
                other[key] if key in other and other[key] not in found else name
                for key, name in zip(keys, found, strict=True)
            ]
            missing = [name for name in required if name not in headings]
            if not missing:
                while not headings[-1]:
                    headings.pop()
                return line, delimiter, headings
            if len(missing) < len(nearest[1]):
                nearest = (line, missing)
    line, missing = nearest
    cause = f", line {line}: no column is headed {', '.join(missing)}" if line else ": no headings"
    raise NoHeadingsError(
        f"{path}{cause}; the first row must name the columns {', '.join(required)}"
    )


def _reader(lines: Iterable[str], delimiter: str, strict: bool = True) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _rows(path: FilePath, text: str, delimiter: str, skip: int) -> Iterator[Row]:
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")
    reader = _reader(islice(lines, skip, None), delimiter)
    line = skip
    try:
        for cells in reader:
            if "".join(cells).strip() and not (cells[0][:1] == "#" and not any(cells[1:])):
                yield line + 1, cells
            line = skip + reader.line_num  # type: ignore[attr-defined]
    except csv.Error as error:
        raise InputError(f"{path}, line {line + 1}: {error}; check its quotation marks") from None


def to_columns(
    path: FilePath,
    rows: Iterable[Row],
    width: int,
    wanted: Mapping[str, int],
    numeric: Collection[str],
    delimiter: str,
) -> dict[str, Column]:
    """Turn rows of `width` cells into the columns at the `wanted` positions."""
    indexes = {name: defaultdict[str, int](count().__next__) for name in wanted}
    codes: dict[str, list[int]] = {name: [] for name in wanted}
    lines: list[int] = []
    rows = iter(rows)
    while batch := list(islice(rows, _BATCH)):
        lines += [line for line, _ in batch]
        fitted = [c if len(c) == width else _fit(path, line, c, width) for line, c in batch]
        cells = list(zip(*fitted, strict=True))
        for name, position in wanted.items():
            codes[name] += map(indexes[name].__getitem__, cells[position])
    if not lines:
        raise InputError(f"{path}: there are no rows below the headings")
    numbers = np.array(lines, np.int64)
    columns = {
        name: Column(
            str(path), name, [*map(str.strip, index)], np.array(codes.pop(name), np.int32), numbers
        )
        for name, index in indexes.items()
    }
    respelled = plain_numbers([columns[name] for name in columns if name in numeric], delimiter)
    return columns | {column.name: column for column in respelled}


def _fit(path: FilePath, line: int, cells: list[str], width: int) -> list[str]:
    if len(cells) < width or "".join(cells[width:]).strip():
        fix = "fill in the rest" if len(cells) < width else "quote any cell that has a separator"
        raise InputError(
            f"{path}, line {line}: expected {width} cells and found {len(cells)}; {fix}"
        )
    return cells[:width]
