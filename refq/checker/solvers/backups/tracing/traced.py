"""Floats that know what they were made of: reward + the sum of c_j V[s_j].

They compute exactly as floats do. Every maximum, whoever wrote it, comes down to comparisons, and
numpy applies these same operators to arrays of objects. So no function has to be known by name.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

from refq.checker.read.events import Path
from refq.checker.read.expressions import KINDS
from refq.checker.read.sites import Site
from refq.checker.solvers.backups.tracing.reading import Choice, Reading, Table, Turn

#: Marks: a reward was added to a value that had no discount yet, or to one that had.
EARLY_REWARD, LATE_REWARD = 1, 2
#: A reward was added whole to one outcome's share of a value; two such terms were summed.
UNWEIGHTED, REPEATED = 4, 8
#: It is no sum of values with positive weights; it was stored as an integer, and lost its fraction;
#: a share of one bare value was added to a sum with rewards, as in a damped backup.
NOT_LINEAR, CUT, BLENDED = 16, 32, 64
#: The most that is added to an action's value as a margin for ties.
_MARGIN = 1e-3
_SCALARS = ("float", "int", "flag")


class Followed(float):
    """Stands for a Python or a numpy float alike."""

    __slots__ = ()
    #: numpy's scalars leave an operation to the operand with the higher priority.
    __array_priority__ = 100

    def __reduce_ex__(self, _: Any) -> tuple[type, tuple[float]]:
        return float, (float(self),)

    def __deepcopy__(self, _: Any = None) -> Followed:
        return self

    def __index__(self) -> int:
        return int(self)

    __copy__ = copy = item = conjugate = __deepcopy__

    def round(self, digits: int = 0) -> Any:
        return round(self, digits)


class Change(Followed):
    """A difference of values, and what is made of it."""

    __slots__ = ("is_plain", "reading")
    is_plain: bool
    reading: Reading

    def __abs__(self) -> Change:
        return _change(self.reading, abs(float(self)), self.is_plain)

    def __neg__(self) -> Change:
        return _change(self.reading, -float(self), self.is_plain)


def _change(reading: Reading, value: float, is_plain: bool) -> Change:
    change = Change(value)
    change.reading, change.is_plain = reading, is_plain
    return change


def _difference(of: Traced, value: float) -> Change:
    of.table.reading.differences += 1
    return _change(of.table.reading, value, True)


class Traced(Followed):
    __slots__ = (
        *("cells", "choice", "marks", "origin", "paid", "reward"),
        *("site", "swept", "table", "time", "turn", "weight"),
    )
    table: Table
    #: The cells that went into it, as bits. Among them, those that this sweep had already written,
    #: and those that came with a reward equal to their own value.
    cells: int
    swept: int
    paid: int
    #: The sum of the cells' factors.
    weight: float
    reward: float
    marks: int
    time: int
    site: Site | None
    turn: Turn | None
    choice: Choice | None
    #: The number that this one is, but for rounding or a margin.
    origin: Traced | None

    def derive(self, value: float, factor: float = 1.0, marks: int = 0) -> Traced:
        """A number that is made of this one, times a factor."""
        reading, new = self.table.reading, Traced(value)
        new.table, new.marks = (
            self.table,
            (self.marks if factor == 1 else self.marks & ~(UNWEIGHTED | REPEATED)) | marks,
        )
        new.weight, new.reward = self.weight * factor, self.reward * factor
        new.cells, new.paid, new.swept = (
            (self.cells, self.paid, self.swept) if factor else (0, 0, 0)
        )
        self.table.is_read = True
        new.site, new.turn, new.choice, new.origin = reading.site, reading.turn, None, None
        reading.unused[id(new)] = new
        new.time = reading.operations = reading.operations + 1
        reading.is_on = reading.operations <= reading.limit
        self.use()
        return new

    def use(self) -> None:
        self.table.reading.unused.pop(id(self), None)
        if choice := (self.origin if self.origin is not None else self).choice:
            choice.kept.append(self)

    def near(self, value: float, marks: int = 0) -> Traced:
        """The same option, rounded or with a margin."""
        choice, self.choice = self.choice, None
        new, self.choice = self.derive(value, marks=marks), choice
        new.origin, new.turn = self if self.origin is None else self.origin, self.turn
        return new

    def __round__(self, digits: Any = None) -> Any:
        value = round(float(self), digits)
        return self.near(value) if digits is not None and is_live(self) else value

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Change:
        """As of a cell less the plain number that replaces it."""
        self.table.reading.unused.pop(id(self), None)
        return _difference(self, abs(float(self)))


class Cell(Traced):
    """An entry of the table. In a sweep, `stored` is the backup that it was just given."""

    __slots__ = ("path", "stored")
    path: Path
    stored: Traced | float | None

    @classmethod
    def of(cls, table: Table, path: Path, bit: int, value: float, stored: Any = None) -> Cell:
        cell = cls(value)
        cell.table, cell.path, cell.stored, cell.cells = table, path, stored, bit
        cell.weight, cell.marks, cell.paid, cell.choice, cell.origin = 1.0, 0, 0, None, None
        reading, cell.swept = table.reading, 0 if stored is None else bit
        cell.site, cell.turn, cell.reward = reading.site, reading.turn, 0.0
        cell.time = reading.operations = reading.operations + 1
        return cell

    def holding(self, value: float, stored: Any) -> Cell:
        return Cell.of(self.table, self.path, self.cells, value, stored)


def weighted_sum(weights: list[float], cells: list[Cell]) -> Traced:
    """What the operators would make of a dot product with no negative weight, in one step."""
    total = cells[0].derive(sum(map(operator.mul, weights, map(float, cells))))
    total.weight, total.cells, total.swept = sum(weights), 0, 0
    for cell in itertools.compress(cells, weights):
        total.cells |= cell.cells
        total.swept |= cell.swept
    return total


def is_live(value: Any) -> bool:
    return isinstance(value, Traced) and value.table.reading.is_on


def _add(own: Traced, other: Any, value: float) -> Any:
    if is_live(other):
        new = own.derive(value, marks=other.marks)
        new.weight, new.reward = own.weight + other.weight, own.reward + other.reward
        new.cells, new.paid = own.cells | other.cells, own.paid | other.paid
        new.swept |= other.swept
        if bool(own.marks) != bool(other.marks):
            bare = other.cells if own.marks else own.cells
            new.marks |= BLENDED * (not bare & (bare - 1))
        new.marks |= REPEATED * bool(own.marks & other.marks & UNWEIGHTED)
        new.marks |= NOT_LINEAR * (other.table is not own.table)
        other.use()
        return new
    if isinstance(other, Change):
        return own.derive(value, marks=NOT_LINEAR)
    reading = own.table.reading
    if not other:
        is_share = own.weight < 1 and not own.marks and reading.site in reading.adds_whole
        return own.derive(value, marks=UNWEIGHTED * is_share)
    if abs(other) <= _MARGIN and (own.choice or own.marks):
        return own.near(value)
    new = own.derive(value, marks=EARLY_REWARD if math.isclose(own.weight, 1) else LATE_REWARD)
    if own.weight <= 1 / 2 and not own.marks and other % 1 == 0 and other not in reading.products:
        new.marks |= UNWEIGHTED
        reading.adds_whole.add(reading.site)
    new.reward += float(other)
    if float(own) == other * own.weight and not own.marks:
        new.paid = own.cells
    return new


def _subtract(own: Traced, other: Any, value: float) -> Any:
    if not is_live(other):
        return _add(own, -1.0 * other, value)
    if Cell in (type(own), type(other)):
        for side in (own, other):
            own.table.reading.unused.pop(id(side), None)
        return _difference(own, value)
    compare(own, other)  # Two actions' values, as in a test for a tie.
    return value


def _subtract_from(own: Traced, other: Any, value: float) -> Any:
    return _difference(own, value) if type(own) is Cell else _bend(own, other, value)


def _multiply(own: Traced, other: Any, value: float) -> Any:
    if is_live(other):
        other.use()
    elif not isinstance(other, Change) and other >= 0:
        if 1 / 2 <= other < 1:
            own.table.reading.factors.add(float(other))
        return own.derive(value, float(other))
    return _bend(own, other, value)


def _divide(own: Traced, other: Any, value: float) -> Any:
    is_factor = not isinstance(other, Followed) and other > 0
    return own.derive(value, 1 / float(other)) if is_factor else _bend(own, other, value)


def _bend(own: Traced, other: Any, value: float) -> Any:
    return own.derive(value, marks=NOT_LINEAR)


def compare(own: Traced, other: Any) -> None:
    """Note that these are options of one choice."""
    reading, sides = own.table.reading, [own, other] if is_live(other) else [own]
    options = [side if side.origin is None else side.origin for side in sides]
    choice = options[0].choice or options[-1].choice or Choice(reading.site, reading.is_in_sweep)
    if not choice.options:
        reading.choices.append(choice)
        choice.span = reading.last_range
    for side, option in zip(sides, options):
        reading.unused.pop(id(side), None)
        if option.choice is not choice:
            joining = option.choice or Choice(None, False, [option])
            choice.absorb(joining)
            for each in joining.options:
                each.choice = choice
            joining.options = []
        choice.slack = max(choice.slack, abs(float(side) - float(option)))
    if len(sides) == 1 and math.isfinite(other):
        choice.constants.add(float(other) if abs(other) > _MARGIN else 0.0)
    reading.latest = choice


def _operator(name: str, note: Callable[..., Any], is_reflected: bool) -> Callable[..., Any]:
    operate = getattr(operator, name)

    def method(own: Any, other: Any) -> Any:
        is_float = isinstance(other, float)
        plain = float(other) if is_float else other
        value = operate(plain, float(own)) if is_reflected else operate(float(own), plain)
        if not (is_float or KINDS[type(other)] in _SCALARS):
            return value
        if type(own) is not Change:
            return note(own, other, value) if own.table.reading.is_on else value
        if name == "add" and is_live(other):
            return note(other, own, value)
        is_sum = name == "add" and getattr(other, "is_plain", not other)
        own.reading.differences_seen += is_sum
        return _change(own.reading, value, own.is_plain and is_sum)

    return method


def _comparison(name: str) -> Callable[..., Any]:
    operate = getattr(operator, name)

    is_ordering = name not in ("eq", "ne")

    def method(own: Any, other: Any) -> Any:
        if KINDS[type(other)] not in _SCALARS:
            return operate(float(own), other)
        if is_ordering and is_live(own) and not isinstance(other, Change):
            compare(own, other)
        elif type(own) is Change:
            own.reading.differences_seen += 1
        return operate(float(own), float(other))

    return method


for _name, _note, _reflected in (
    ("add", _add, _add),
    ("sub", _subtract, _subtract_from),
    ("mul", _multiply, _multiply),
    ("truediv", _divide, _bend),
    ("pow", _bend, _bend),
):
    for _kind in (Traced, Change):
        setattr(_kind, f"__{_name}__", _operator(_name, _note, False))
        setattr(_kind, f"__r{_name}__", _operator(_name, _reflected, True))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Followed, f"__{_name}__", _comparison(_name))
