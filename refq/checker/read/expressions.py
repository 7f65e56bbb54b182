"""What a number was made of.

The subject's values stay as they are. A side table, keyed by identity, holds each one's make-up,
and so follows it through variables, calls and containers.
"""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from refq.checker.read.sites import Site

if TYPE_CHECKING:
    from refq.checker.read.events import Append, Call
    from refq.checker.read.tables import Table

#: The most parts that an expression keeps. A longer one is only its value.
MAX_SIZE = 4000
#: The parts of a reward in which to look for where it came from.
_MAX_REWARD_PARTS = 64

NO_TABLES: frozenset[Table] = frozenset()


class Node:
    """A number. As it stands, one whose make-up is not known."""

    __slots__ = ("parts", "site", "size", "tables", "value")
    size: int
    #: The containers whose entries went into it.
    tables: frozenset[Table]

    def __init__(self, value: float, site: Site | None = None, parts: Sequence[Node] = ()) -> None:
        self.value, self.site, self.parts = value, site, parts
        size, tables = 1, NO_TABLES
        for part in parts:
            size += part.size
            if part.tables and part.tables is not tables:
                tables = tables | part.tables if tables else part.tables
        self.tables, self.size = tables, size
        # A return is cut before the update that holds it is.
        if size > MAX_SIZE and (size > 2 * MAX_SIZE or not is_learned(self)):
            self.parts, self.size = (), 1

    def walk(self) -> Iterator[Node]:
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += node.parts


class Operation(Node):
    """`Add`, `Sub`, `Mult`, `Div` or `Pow` of two parts."""

    __slots__ = ("operator",)
    operator: str


class Sum(Node):
    """A weighted sum of its parts, such as a mean, a dot product or a negation."""

    __slots__ = ("weights",)
    weights: Sequence[float]


class Cell(Node):
    """An entry of a container. Its part, if it has one, is what had been stored there."""

    __slots__ = ("keys", "path", "root", "table")
    table: Table
    #: Its coordinates in the table.
    path: tuple[Hashable, ...]
    #: The container in which it can be looked up again, and the key at each level of that.
    root: Any
    keys: tuple[Any, ...]


class Reduction(Node):
    """One number from several cells: `max`, `min`, `argmax`, `argmin` or `other`."""

    __slots__ = ("how",)
    how: str


class Altered(Node):
    """Its one part after a function that changed it, such as `clip` or `round`."""

    __slots__ = ()


class Returned(Node):
    """A number among the several that a call returned."""

    __slots__ = ("call", "position")
    call: Call
    position: int


class Kept(Node):
    """A number that was appended to a list, alone or in a tuple."""

    __slots__ = ("append", "position")
    append: Append
    position: int


class Total(Node):
    """The sum of one state's list of returns."""

    __slots__ = ("cell", "count")
    cell: Cell
    count: int


class Mean(Node):
    """One state's sum of returns, divided by something."""

    __slots__ = ("table",)
    table: Table


class Random(Node):
    """A random draw."""

    __slots__ = ("is_uniform",)
    #: From 0 to 1.
    is_uniform: bool


def is_learned(node: Node) -> bool:
    """Did a value of a learned table go into it?"""
    return any(table.is_learned for table in node.tables)


def is_cell(node: Node, cell: Cell) -> bool:
    return type(node) is Cell and node.table is cell.table and node.path == cell.path


def is_action(node: Node) -> bool:
    return isinstance(node, Reduction) and node.how.startswith("arg")


def holds_a_value(node: Node) -> bool:
    """Did a learned value go into it, other than through the action that it led to?"""
    if not is_learned(node) or is_action(node):
        return False
    return not node.parts or any(map(holds_a_value, node.parts))


def rewards_in(*nodes: Node) -> Iterator[Returned | Kept]:
    """The results of calls and the entries of lists that went into these, outermost first."""
    pending = deque(nodes)
    for _ in range(_MAX_REWARD_PARTS):
        if not pending:
            return
        node = pending.popleft()
        if isinstance(node, (Returned, Kept)):
            yield node
        # A call passes on an inner call's reward, and is not made of its other parts.
        pending += [
            p for p in node.parts if isinstance(p, Returned) or not isinstance(node, Returned)
        ]


def holds_a_return(*nodes: Node) -> bool:
    """Do they hold what one line gave at several times, as a sum of rewards does?"""
    found = rewards_in(*nodes)
    events = {node.call if isinstance(node, Returned) else node.append for node in found}
    return len({getattr(event, "name", event.site) for event in events}) < len(events)


def made(kind: Any, value: float, site: Site | None, parts: Sequence[Node], **fields: Any) -> Any:
    node = kind(value, site, parts)
    for name, field in fields.items():
        setattr(node, name, field)
    return node


class _IntegerType(type):
    @property
    def dtype(cls) -> Any:
        """numpy asks a class for this, as when a Gymnasium space checks its size's type."""
        return sys.modules["numpy"].dtype(int)


class Integer(int, metaclass=_IntegerType):
    """Small integers are shared objects, so one that is followed needs an identity of its own."""

    __slots__ = ()

    def __reduce_ex__(self, _: Any) -> tuple[type, tuple[int]]:
        return int, (int(self),)


Integer.__name__ = "int"  # As the subject's error messages are to call it.


def unwrap(value: Any) -> Any:
    return int(value) if type(value) is Integer else value


class _Kinds(dict[type, str]):
    """What each type is to the reader. numpy and pandas are known by name, and never imported."""

    def __missing__(self, kind: type) -> str:
        names = {(base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__}
        self[kind] = next((name for name, bases in _BASES.items() if names & bases), "")
        return self[kind]


_BASES = {
    "flag": {("builtins", "bool"), ("numpy", "bool"), ("numpy", "bool_")},
    "label": {("enum", "Enum")},
    "float": {("builtins", "float"), ("numpy", "floating")},
    "int": {("builtins", "int"), ("numpy", "integer")},
    "array": {("numpy", "ndarray")},
    "list": {("builtins", "list"), ("array", "array")},
    "dict": {("builtins", "dict")},
    "tuple": {("builtins", "tuple")},
    "series": {("pandas", "Series")},
    "frame": {("pandas", "DataFrame")},
    "indexer": {("pandas", "NDFrameIndexerBase")},
}
KINDS = _Kinds()
NUMBERS = ("float", "int")


def is_number(value: Any) -> bool:
    return KINDS[type(value)] in NUMBERS


def plain(value: Any) -> Any:
    """A label as builtin, hashable data, apart from any object that may change."""
    kind = type(value)
    if kind in (int, str, float, bool) or value is None:
        return value
    name = KINDS[kind]
    if name in ("tuple", "list"):
        return tuple(map(plain, value))
    if name == "dict":
        return tuple((key, plain(item)) for key, item in value.items())
    if name == "array":
        return plain(value.tolist()) if value.size <= 256 else None
    if kind is Integer or (name in ("int", "float", "flag") and hasattr(value, "item")):
        return int(value) if kind is Integer else value.item()
    return value if isinstance(value, Hashable) else None


class Makeup:
    """The side table. It keeps its values alive, so that no identity is used twice."""

    def __init__(self) -> None:
        self.numbers: dict[int, tuple[Any, Node]] = {}
        self.vectors: dict[int, tuple[Any, list[Node]]] = {}

    def of(self, value: Any) -> Node | None:
        entry = self.numbers.get(id(value))
        return entry[1] if entry else None

    def tag(self, value: Any, node: Node) -> Any:
        """An equal value that no other variable holds, and whose make-up is this."""
        kind = type(value)
        if kind is float:
            value = value * 1.0
        elif kind is int or kind is Integer:
            value = Integer(value)
        elif hasattr(value, "dtype"):
            value = value.copy()
        else:
            return value
        self.numbers[id(value)] = value, node
        return value

    def tag_new(self, value: Any, node: Node) -> Any:
        """The same, for a value that has only just been computed."""
        if type(value) is int:
            value = Integer(value)
        self.numbers[id(value)] = value, node
        return value

    def clear(self) -> None:
        self.numbers.clear()
        self.vectors.clear()
