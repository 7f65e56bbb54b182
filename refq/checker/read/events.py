"""What the reader notes while the subject runs. An event's time is its place in its stream."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Union

from refq.checker.read.expressions import Cell, Node
from refq.checker.read.sites import Site

if TYPE_CHECKING:
    from refq.checker.read.tables import Table

Path = tuple[Hashable, ...]
#: The old and the new value of each cell.
Changes = dict[Path, tuple[float, float]]


@dataclass(eq=False)
class Write:
    """A number stored in a table."""

    site: Site
    #: The cell, with the value that it had.
    cell: Cell
    expression: Node
    #: As the table holds it, and the relative rounding of its type.
    new: float
    rounding: float
    was_stored: bool
    #: The rows of this cell and of those it reads, along `axis`, just before.
    rows: dict[tuple[Table, Path], dict[Hashable, float]] = field(default_factory=dict)
    axis: int = -1
    #: It adds something to a value of its own table that it scaled.
    is_update: bool = True
    #: The statements that fed it, when it first had this form.
    statements: Sequence[Site] = ()
    #: The table holds it as an integer.
    is_whole: bool = False
    #: The bracket that it scaled and added, and all the cells that this very error moved.
    error: Node | None = None
    changes: Changes = field(default_factory=dict)
    #: The error was used for several cells, or for one of them twice.
    is_spread: bool = False
    repeats: bool = False
    time: int = 0

    @property
    def computed(self) -> float | None:
        """The value before the table cut it to an integer, if it did."""
        value = self.expression.value
        return value if self.is_whole and value != self.new else None


@dataclass(eq=False)
class Sweep:
    """Many entries of an array changed at once."""

    site: Site
    table: Table
    changes: Changes
    #: The number that was spread over them, if it was made of the table's own values.
    spread: Node | None = None
    time: int = 0


@dataclass(eq=False)
class Call:
    """A call that may be a step of the world, or that resets one."""

    site: Site
    function: Hashable
    #: The identity of the object whose method it is.
    owner: int
    #: `gym` for the outermost call on a Gymnasium environment or a probe.
    is_gym: bool
    is_reset: bool
    #: None if it was noticed only as it returned.
    arguments: Sequence[Any] | None
    results: Sequence[Any]
    #: Old Gym says in its info if `done` was a time limit.
    was_cut: bool = False
    #: The function itself, with the arguments and the named arguments that it was given.
    live: tuple[Any, tuple[Any, ...], dict[str, Any]] | None = None
    #: Its statement unpacks it, and so is watched for endings.
    is_watched: bool = False
    #: Of an ending, the steps that its statement took since the last one, read or not.
    age: int | None = None
    started: int = 0
    time: int = 0


@dataclass(eq=False)
class Look:
    """Cells of a table were compared."""

    site: Site
    cells: Sequence[Cell]
    #: As they stand, with no noise, bonus or other arithmetic.
    is_direct: bool
    #: The maximum or the like that came of it.
    result: Node | None = None
    #: One random number went into them all.
    shares_noise: bool = False
    time: int = 0


@dataclass(eq=False)
class Draw:
    """A random number was drawn."""

    site: Site
    #: Of a draw among a few things: those, and the one that came up.
    outcomes: Collection[Hashable] = ()
    result: Hashable = None
    time: int = 0


@dataclass(eq=False)
class Toss:
    """A random number was compared with a threshold."""

    site: Site
    is_below: bool
    is_uniform: bool
    threshold: Node
    #: The threshold's source.
    name: str
    time: int = 0


@dataclass(eq=False)
class Append:
    """A list grew by a number, a label or a tuple of them, as one that keeps an episode does."""

    site: Site
    #: The list as the code calls it. Several lines may append to it.
    name: str
    box: Any
    index: int
    fields: Sequence[Any]
    #: The entry that was last until then.
    before: Any
    time: int = 0


@dataclass(eq=False)
class Tally:
    """Something made of rewards was added to a cell, or to a list that a table holds."""

    site: Site
    cell: Cell
    value: Node
    time: int = 0


@dataclass(eq=False)
class Count:
    """A cell went up by 1."""

    cell: Cell
    time: int = 0


@dataclass(eq=False)
class Quotient:
    """A tally was divided."""

    site: Site
    table: Table
    path: Path
    #: The table whose count for the same cell it was divided by. A list is its own count.
    divisor: Table | None
    time: int = 0


class Turn(NamedTuple):
    """A loop began a turn, just before the event with this time."""

    time: int
    is_first: bool


Event = Union[Write, Sweep, Call, Look, Draw, Toss, Append, Tally, Count, Quotient]


@dataclass(eq=False)
class Stream:
    """What one thread did during one window."""

    thread: int
    events: list[Event] = field(default_factory=list)
    #: The tables whose cells were compared.
    compared: set[Table] = field(default_factory=set)
    turns: dict[Site, list[Turn]] = field(default_factory=dict)
    #: The cells of learned tables that a `key=` function is reading.
    loaded: list[Cell] | None = None
    #: Inside a Gymnasium environment's own call.
    in_gym: bool = False
    #: The updates that were made before it, read or not.
    progress: int = 0

    def add(self, event: Event) -> None:
        event.time = len(self.events)
        self.events.append(event)

    def samples_between(self, writes: Sequence[Write]) -> bool:
        """Does it draw, or step Gymnasium, between these updates? A solver's sweep does not."""
        between = self.events[writes[0].time : writes[-1].time] if writes else []
        return any(isinstance(e, Draw) or (isinstance(e, Call) and e.is_gym) for e in between)
