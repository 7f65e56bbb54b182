"""`int` of an array with one entry, which numpy no longer allows and much older code uses."""

from __future__ import annotations

import ast
import builtins
import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any


def calls_of_int(tree: ast.Module) -> list[ast.Name]:
    """The name in each call of the built-in with one argument. Empty if the code has its own."""
    nodes = list(ast.walk(tree))
    if any(getattr(n, "id", "") == "int" and isinstance(n.ctx, ast.Store) for n in nodes):  # type: ignore[attr-defined]
        return []
    called = (n.func for n in nodes if isinstance(n, ast.Call) and not (n.args[1:] or n.keywords))
    return [name for name in called if isinstance(name, ast.Name) and name.id == "int"]


@contextlib.contextmanager
def of_single_entries(names: Sequence[ast.Name], note: Callable[[str], None]) -> Iterator[None]:
    """Have these calls compile to one that takes such an array. Reports still show `int`."""

    def convert(value: Any = 0) -> int:
        try:
            return int(value)
        except TypeError:
            if getattr(value, "size", 0) != 1:
                raise
        note("numpy no longer takes an array of one entry for a number, so refq did.")
        return int(value.item())

    convert.__name__, convert.__module__ = "int", "builtins"  # The reader knows it by these.
    vars(builtins).setdefault("_refq_int", convert)
    for name in names:
        name.id = "_refq_int"
    yield
    for name in names:
        name.id = "int"
