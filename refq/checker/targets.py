"""What a TARGET on the command line stands for."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from refq.errors import InputError

CODE_SUFFIXES = (".py", ".ipynb")
LOG_SUFFIXES = (".csv", ".tsv", ".txt", ".log")
CHECKABLE_SUFFIXES = CODE_SUFFIXES + LOG_SUFFIXES

_DOTTED = r"[^\W\d]\w*(\.[^\W\d]\w*)*"


def split_name(text: str) -> tuple[str, str]:
    """The two sides of `file.py:name`. The second is empty if there is no name."""
    place, _, name = text.rpartition(":")
    has_name = place and re.fullmatch(_DOTTED, name) and not os.path.exists(text)
    return (place, name) if has_name else (text, "")


@dataclass(frozen=True)
class Target:
    """A file or a module, and perhaps a name in it."""

    #: Where the command was given. The subject runs elsewhere.
    folder: Path
    path: Path | None = None
    module: str | None = None
    name: str | None = None

    @classmethod
    def parse(cls, text: str) -> "Target":
        place, name = split_name(text)
        path = Path(place)
        if path.is_dir() and not name:
            raise InputError(f"{place} is a folder: give refq.check one file, or use `refq check`")
        if path.is_file():
            if path.suffix.lower() not in (CODE_SUFFIXES if name else CHECKABLE_SUFFIXES):
                raise InputError(
                    f"refq checks {', '.join(CHECKABLE_SUFFIXES)} files, not {path.name}. For "
                    "another language use `refq check -- COMMAND`, and for a table `refq compare`"
                )
            return cls(Path.cwd(), path.resolve(), name=name or None)
        if name and re.fullmatch(_DOTTED, place) and path.suffix not in CODE_SUFFIXES:
            return cls(Path.cwd(), module=place, name=name)
        raise InputError(
            f"there is no file {place}. A target is a file, file.py:name or module:name"
        )

    @property
    def is_log(self) -> bool:
        return self.path is not None and self.path.suffix.lower() in LOG_SUFFIXES
