"""Places in the subject's source, and which statements fed another."""

from __future__ import annotations

import linecache
from collections.abc import Sequence
from dataclasses import dataclass

#: A file, and the first and last line.
Statement = tuple[str, tuple[int, int]]


@dataclass(eq=False)
class Site:
    """One statement or expression."""

    file: str
    #: The file as the user knows it.
    shown: str
    line: int
    #: The first and last line of the statement that it is in.
    span: tuple[int, int]
    text: str = ""
    #: The source of its two operands, bracketed where they need it.
    operands: tuple[str, str] = ("", "")
    #: A statement's variables: those that it sets, and those whose values or truth it depends on.
    defines: frozenset[str] = frozenset()
    uses: frozenset[str] = frozenset()

    @property
    def statement(self) -> Statement:
        return self.file, self.span

    @property
    def place(self) -> str:
        return f"{self.shown}:{self.span[0]}"

    @property
    def code(self) -> str:
        first, last = self.span
        return " ".join(linecache.getline(self.file, n).strip() for n in range(first, last + 1))


class Loop(Site):
    """A `for` or `while` statement. Its span is the whole of it."""

    def holds(self, file: str, line: int) -> bool:
        return file == self.file and self.span[0] <= line <= self.span[1]


def feeding(statements: Sequence[Site], store: Site) -> list[Site]:
    """Of the statements that ran before this store, those whose values went into it."""
    needed: set[str] = set()
    found: list[Site] = []
    for site in reversed(statements):
        is_store = site.statement == store.statement
        if is_store and found:
            break
        if is_store or (site.file == store.file and site.defines & needed):
            needed = (needed - site.defines) | site.uses
            found.append(site)
    return found[::-1]
