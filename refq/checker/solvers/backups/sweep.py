"""What a sweep that was read amounts to, in the terms in which it is judged."""

from __future__ import annotations

import operator
import re
from collections.abc import Sequence
from functools import cached_property, reduce

from refq.checker.names import role_of, solver_role_of
from refq.checker.read.events import Path
from refq.checker.read.expressions import is_number
from refq.checker.read.sites import Site
from refq.checker.report import Finding
from refq.checker.solvers.backups.reading import Choice, Reading, Table
from refq.checker.solvers.backups.traced import Cell, Traced

#: Relative to the largest value. It allows for float32.
ROUNDING = 1e-6
_VALUES = re.compile(r"val|util|cost|(^|_)(new|old|prev|next)?[vquj](new|old|prev|next)?(_|\d|$)")


class Doubt(Exception):
    """Right code and wrong code could both behave so."""


class Fault(Exception):
    def __init__(self, id: str, detail: str, site: Site | None) -> None:
        lines = [{"place": site.place, "code": site.code}] if site else []
        self.detail = detail
        self.finding = Finding.of(id, detail, location=site and site.place, lines=lines)


def is_named_as_values(name: str) -> bool:
    return bool(_VALUES.search(name.rpartition(".")[2].lower()))


class Sweep:
    def __init__(self, reading: Reading, table: Table, gamma: float | None) -> None:
        self.reading, self.table, self.values = reading, table, table.values
        self._stated_gamma = gamma
        self.backups = {s: b for s, b in reading.backups.items() if isinstance(b, Traced)}
        self.bits = {state: 1 << at for at, state in enumerate(table.values)}
        self._constants = {b for b in reading.backups.values() if not isinstance(b, Traced)}
        choices = [c for c in reading.choices if c.options and c.options[0].table is table]
        #: The choices that went into backups, and those that only pick a policy.
        self.maxima = [c for c in choices if c.is_in_sweep and (c.kept or self._is_floor(c))]
        in_backups = set(self.maxima)
        self.picks = [choice for choice in choices if choice not in in_backups]
        self.test = reading.stopping_test
        self.threshold = self.test.threshold if self.test else 0.0
        self.rounding = ROUNDING * max(map(abs, table.values.values()))
        #: How far apart two values may be that would be equal at the fixed point.
        self.tolerance = 2 * self.threshold + self.rounding

    def _is_floor(self, choice: Choice) -> bool:
        """A plain number won it, and so was stored in place of an option."""
        values = list(map(float, choice.options))
        return any(
            c in self._constants and not min(values) < c < max(values) for c in choice.constants
        )

    @cached_property
    def targets(self) -> list[Traced]:
        """Each backup, and each action's part in one, unless it only keeps a state as it is."""
        idle = {id(b) for state, b in self.backups.items() if self.stays(state, b) and not b.reward}
        options = [o for choice in self.maxima for o in choice.options if self._is_whole(choice)]
        targets = [*self.backups.values(), *options]
        return [target for target in targets if target.weight and id(target) not in idle]

    def _is_whole(self, choice: Choice) -> bool:
        """It was stored as it is. A maximum may also be discounted and rewarded afterwards."""
        return not choice.kept or any(id(kept) in self._stored for kept in choice.kept)

    @cached_property
    def _stored(self) -> set[int]:
        return {id(each) for b in self.backups.values() for each in (b, b.origin)}

    def is_read(self, state: Path) -> bool:
        return bool(self._cells_read & self.bits[state])

    @cached_property
    def _cells_read(self) -> int:
        return reduce(operator.or_, (target.cells for target in self.targets), 0)

    def stays(self, state: Path, target: Traced) -> bool:
        return target.cells == self.bits[state]

    @cached_property
    def weight(self) -> float:
        """The discount, times the chance of going on from where that is greatest."""
        return max((target.weight for target in self.targets), default=0.0)

    @cached_property
    def discounts(self) -> dict[str, float]:
        """The discounts that the code has at hand, by their usual names."""
        if self._stated_gamma is not None:
            return {"the stated discount": self._stated_gamma}
        return {
            name: float(value)
            for name, value in self.reading.variables
            if is_number(value) and 0 < value <= 1
            if role_of(name.rpartition(".")[2]) == "gamma"
        }

    @cached_property
    def terminals(self) -> tuple[str, list[Path]]:
        """The states that a variable with a usual name lists as terminal."""
        for name, value in self.reading.variables:
            is_listed = isinstance(value, (list, set, frozenset, tuple, dict))
            if is_listed and solver_role_of(name.rpartition(".")[2]) == "terminals":
                paths = [tuple(s) if isinstance(s, (tuple, list)) else (s,) for s in value]
                if all(path in self.values for path in paths):
                    return name, paths
        return "", []

    @property
    def speaks_of_costs(self) -> bool:
        names = [self.reading.function, *(name for name, _ in self.reading.variables)]
        return any("cost" in name.lower() for name in names)

    def cell(self, state: Path) -> str:
        return f"{self.table.name}[{', '.join(map(repr, state))}]"

    def state_of(self, bit: int) -> Path:
        return list(self.values)[bit.bit_length() - 1]


def are_cells(choices: Sequence[Choice]) -> bool:
    return all(type(option) is Cell for choice in choices for option in choice.options)
