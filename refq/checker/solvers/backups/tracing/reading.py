"""What is noted of a solver's last sweep, and of the code that follows it."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from refq.checker.read.events import Path
from refq.checker.read.sites import Site
from refq.checker.solvers.backups.tracing.rounds import Rounds

if TYPE_CHECKING:
    from refq.checker.solvers.backups.tracing.traced import Traced

#: The operations on values that one reading may follow.
MAX_OPERATIONS = 5_000_000
#: The key of a `Store` that is none: its value is the position at which a list was read.
LOOKED_UP = "looked up"


class Turn(NamedTuple):
    """One turn of a loop over states, actions or outcomes."""

    outer: Turn | None
    #: The items that the loop has given so far. It is one list for all of its turns.
    items: list[Any]
    position: int

    @property
    def item(self) -> Any:
        return self.items[self.position]


def nesting(turn: Turn | None) -> list[Turn]:
    """This turn and those around it, outermost first."""
    return [*nesting(turn.outer), turn] if turn else []


@dataclass(eq=False)
class Table:
    """A container of numbers that a loop changed."""

    name: str
    reading: Reading
    #: The values as the program left them.
    values: dict[Path, float]
    #: Something has been computed from its cells, so it is no mere room for results.
    is_read: bool = False

    @cached_property
    def bits(self) -> dict[Path, int]:
        """Each entry's bit in `Traced.cells`."""
        return {path: 1 << position for position, path in enumerate(self.values)}


class Store(NamedTuple):
    """Plain data was put into a container."""

    site: Site | None
    turn: Turn | None
    key: Hashable
    value: Any
    box: Any


@dataclass(eq=False)
class Choice:
    """Numbers that were compared with each other, as the values of a state's actions are."""

    site: Site | None
    is_in_sweep: bool
    options: list[Traced] = field(default_factory=list)
    #: The plain numbers among them: an action that ends the episode, or where a maximum starts.
    constants: set[float] = field(default_factory=set)
    #: The options that were stored, or went into another number.
    kept: list[Traced] = field(default_factory=list)
    #: How much rounding, or a margin for ties, may hide.
    slack: float = 0.0
    #: 1 if a function such as `argmax` took the greatest, and -1 if one took the least.
    direction: int = 0
    #: What was stored next, which may be the action.
    stores: list[Store] = field(default_factory=list)
    #: The last `numpy.arange` before it, which may stand for a loop over actions.
    span: Any = ()

    def absorb(self, other: Choice) -> None:
        self.options += other.options
        self.constants |= other.constants
        self.kept += other.kept
        self.stores += other.stores
        self.span = self.span if len(self.span) else other.span
        self.slack, self.direction = max(self.slack, other.slack), self.direction or other.direction


class Test(NamedTuple):
    """A change of the values was compared with a threshold."""

    site: Site
    change: float
    threshold: float
    #: The change is the largest or the sum of some differences, and no mean, ratio or span.
    is_plain: bool


@dataclass(eq=False)
class Reading:
    #: The loop, its function's name, and the variables that it has at hand, nearest first.
    place: str
    function: str
    variables: dict[str, Any]
    #: The loop's own function was called with these.
    arguments: list[Any]
    is_on: bool = True
    is_in_sweep: bool = True
    operations: int = 0
    limit: int = MAX_OPERATIONS
    #: Where the program is.
    site: Site | None = None
    turn: Turn | None = None
    places: set[Site] = field(default_factory=set)

    #: The variables whose tables the loop changed.
    names: list[str] = field(default_factory=list)
    has_floats: bool = False
    #: The table of values, what the sweep stored for each state, and what that left in the table.
    table: Table | None = None
    backups: dict[Path, Traced | float] = field(default_factory=dict)
    swept: dict[Path, float] = field(default_factory=dict)
    #: The states whose values the loop changed, and those that one sweep overwrote.
    changed: set[Path] = field(default_factory=set)
    overwritten: dict[Path, Traced] = field(default_factory=dict)
    #: The states whose backups read their own cells while they were being summed there.
    half_done: dict[Path, Traced] = field(default_factory=dict)
    #: The numbers that were stored in a later turn of the loop that computed them, by identity.
    carried: set[int] = field(default_factory=set)
    #: Those that were in a container from which one was taken.
    listed: set[int] = field(default_factory=set)
    #: The numbers that were computed from values, and have gone into nothing yet, by identity.
    unused: dict[int, Traced] = field(default_factory=dict)
    dropped: list[Traced] = field(default_factory=list)
    #: Those that a plain number replaced, as at a terminal state, each after its container.
    replaced: list[tuple[Any, Traced]] = field(default_factory=list)
    #: The numbers that values were multiplied by, and that may be a discount.
    factors: set[float] = field(default_factory=set)
    #: The plain numbers that came of a product or a quotient, as a reward times its chance does.
    products: set[float] = field(default_factory=set)
    #: The sites that added a whole reward to a share, where one of 0 then counts too.
    adds_whole: set[Site | None] = field(default_factory=set)
    #: Those that arrays hold are not noted.
    adds_arrays: bool = False
    choices: list[Choice] = field(default_factory=list)
    latest: Choice | None = None
    last_range: Any = ()
    #: When it last took whole numbers from each container, by identity, and under 0 last added.
    last_used: dict[int, int] = field(default_factory=dict)
    #: A statement that adds or looks up is waiting for the loop, and so is not read.
    is_awaited: bool = False
    tests: list[Test] = field(default_factory=list)
    #: The last comparison of plain numbers that looks like a stopping test.
    likely_test: Test | None = None
    #: The differences of values that were taken, and the times that one was compared or summed.
    differences: int = 0
    differences_seen: int = 0
    #: It has drawn a random number in the sweep, or after it.
    has_drawn: bool = False
    draws_later: bool = False
    #: No counter ends the loop, and refq stopped it.
    is_endless: bool = False
    #: It was read on its way, and has not ended.
    is_interim: bool = False
    #: The sweeps that it had made, and whether a test ended them that looks at no counter.
    sweeps: int = 0
    claims_converged: bool = False
    #: It had changed no table, and may be no loop of sweeps.
    is_guess: bool = False
    #: It made all the sweeps of its `for` loop.
    has_run_out: bool = False
    rounds: Rounds | None = None

    @property
    def stopping_test(self) -> Test | None:
        """The last, with the largest change that it met if it is made for each state."""
        if not self.tests:
            return self.likely_test
        same = [test for test in self.tests if test.site is self.tests[-1].site]
        return max(same, key=lambda test: test.change)
