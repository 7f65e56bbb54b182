"""A user's step function, with the functions and values that it refers to.

numba takes the values of globals as constants. So compiled code may be used again only while they
are what they were, and each plain function that it calls must be compiled too.
"""

import inspect
import pickle
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any


class Snapshot:
    """Equal to another if the function, and all that it reads, is unchanged."""

    def __init__(self, function: Any, compilable: Collection[Any]) -> None:
        self.function = function
        #: For each of the user's functions, the outer variables that it reads.
        self.reads: dict[Any, dict[str, Any]] = {}
        pending, key = [function], []
        while pending:
            each = pending.pop()
            known = each in compilable or str(each.__module__).partition(".")[0] == "numpy"
            if known or each in self.reads:
                continue
            names = sorted(set(_names(each.__code__)))
            reads = {name: each.__globals__[name] for name in names if name in each.__globals__}
            self.reads[each] = reads = reads | dict(inspect.getclosurevars(each).nonlocals)
            pending += filter(inspect.isfunction, reads.values())
            key += [each, each.__code__, *(_state(value, names) for value in reads.values())]
        self.key = tuple(key)

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Snapshot) and self.key == other.key

    def compiled(self, jit: Callable[[Any], Any]) -> Any:
        """A compiled copy, which calls compiled copies. The user's own are left as they are."""
        copies = {}
        for each in self.reads:
            cells = tuple(CellType() for _ in each.__code__.co_freevars)
            outer = dict(each.__globals__)
            copies[each] = FunctionType(each.__code__, outer, None, each.__defaults__, cells)
        jitted = {each: jit(copy) for each, copy in copies.items()}
        for each, copy in copies.items():
            cells_by_name = dict(
                zip(each.__code__.co_freevars, copy.__closure__ or (), strict=True)
            )
            for name, value in self.reads[each].items():
                value = jitted.get(value, value) if inspect.isfunction(value) else value
                if name in cells_by_name:
                    cells_by_name[name].cell_contents = value
                else:
                    copy.__globals__[name] = value
        return jitted[self.function]


def _names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that code names, in its comprehensions too."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _state(value: Any, names: list[str], within: tuple[Any, ...] = ()) -> Any:
    """Something hashable that changes when the value does."""
    if isinstance(value, ModuleType):
        used = [] if value in within else [vars(value)[n] for n in names if n in vars(value)]
        return tuple(_state(each, names, (*within, value)) for each in used)
    if not callable(value):
        with suppress(pickle.PickleError, TypeError, AttributeError):
            return pickle.dumps(value)
    return id(value)
