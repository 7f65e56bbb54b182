"""Targets such as `term/*/agent.py:train`, which a shell cannot expand because of the name."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path

from refq.checker.folders import MAX_FOLDER_FILES, is_wanted
from refq.checker.targets import split_name
from refq.errors import InputError, RefusalError

_WILDCARD = re.compile(r"[*?]|\[.+\]")


def is_pattern(text: str) -> bool:
    place = split_name(text)[0]
    return bool(_WILDCARD.search(place)) and not os.path.exists(place)


def expand(pattern: str) -> dict[str, Path | None]:
    """The targets that a pattern stands for, each with the last folder that a `*` matched.

    Such a folder gives a target even if it lacks the file, so that no student goes missing.
    """
    place, name = split_name(pattern)
    matches = dict(islice(_matches(Path(), Path(place).parts, None), MAX_FOLDER_FILES + 1))
    if len(matches) > MAX_FOLDER_FILES:
        raise RefusalError(f"{place} matches over {MAX_FOLDER_FILES:,} files: narrow the pattern")
    if not any(map(os.path.exists, matches)):
        raise InputError(f"no file matches {place}")
    return {f"{path}:{name}" if name else str(path): owner for path, owner in matches.items()}


def _matches(
    base: Path, parts: tuple[str, ...], owner: Path | None
) -> Iterator[tuple[Path, Path | None]]:
    if not parts:
        yield base, owner
        return
    part, rest = parts[0], parts[1:]
    if part == "**":
        here = _matches(base, rest or ("*",), owner)
        yield from (match for match in here if os.path.isfile(match[0]))
        for entry in _entries(base):
            if os.path.isdir(entry) and not entry.is_symlink():
                yield from _matches(entry, parts, owner)
    elif os.path.lexists(base / part):
        yield from _matches(base / part, rest, owner)
    else:
        for entry in (entry for entry in _entries(base) if fnmatch(entry.name, part)):
            if not rest:
                yield entry, owner
            elif os.path.isdir(entry):
                below = _matches(entry, rest, entry)
                yield next(below, (entry.joinpath(*rest), entry))
                yield from below


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(filter(is_wanted, folder.iterdir()))
    except OSError:  # It then lacks the file, and gets a report that says so.
        return []
