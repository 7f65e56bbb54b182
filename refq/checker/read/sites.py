"""Places in the subject's source."""

from __future__ import annotations

import linecache
from dataclasses import dataclass


@dataclass(eq=False)
class Site:
    """One statement or expression."""

    file: str
    #: The file as the user knows it.
    shown: str
    line: int
    #: The last line of the statement that it is in, and the first.
    span: tuple[int, int]
    text: str = ""
    #: The source of its two operands, bracketed where they need it.
    operands: tuple[str, str] = ("", "")

    @property
    def place(self) -> str:
        return f"{self.shown}:{self.span[0]}"

    @property
    def code(self) -> str:
        first, last = self.span
        return " ".join(linecache.getline(self.file, n).strip() for n in range(first, last + 1))
