"""The model that a sweep's backups imply, and what the program's variables say of it."""

from __future__ import annotations

import contextlib
import inspect
import math
import operator
import re
from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any

from refq.checker.names import role_of, squash
from refq.checker.read.events import Path
from refq.checker.read.expressions import is_number, plain
from refq.checker.read.sites import Site
from refq.checker.report import Finding
from refq.checker.solvers.backups.judging.choices import Decision, by_line, by_state
from refq.checker.solvers.backups.tracing.containers import path_of
from refq.checker.solvers.backups.tracing.reading import Choice, Reading, Table
from refq.checker.solvers.backups.tracing.traced import NOT_LINEAR, Cell, Traced

#: Relative to the largest value. It allows for float32.
ROUNDING = 1e-6
#: How much a truncated sum, as over a Poisson distribution, may leave out.
SHORTFALL = 0.05
#: The steps for which an error is taken to build up at most, where no discount bounds them.
_LONGEST_HORIZON = 1000
_TERMINALS = "(terminal|absorbing)(s|(state|cell|pos|position)s?)?|(term|end|final)states?"
_TESTS = ("is_terminal", "isTerminal", "is_terminal_state", "terminal")
WRONG, NOT_OPTIMAL = "solver-values-wrong", "solver-policy-not-optimal"
MINIMISES = "It minimises. If it has costs, say so in a name. With rewards, that is a bug."

Decisions = dict[Path, Decision]


class Doubt(Exception):
    """Right code and wrong code could both behave so."""


class Fault(Exception):
    def __init__(self, id: str, detail: str, site: Site | None) -> None:
        lines = [{"place": site.place, "code": site.code}] if site else []
        self.detail = detail
        self.finding = Finding.of(id, detail, location=site and site.place, lines=lines)


class Model:
    def __init__(self, reading: Reading, table: Table, gamma: float | None) -> None:
        self.reading, self.table, self.values, self.bits = reading, table, table.values, table.bits
        self._stated_gamma = gamma
        self.backups = {s: b for s, b in reading.backups.items() if isinstance(b, Traced)}
        self._constants = {b for b in reading.backups.values() if not isinstance(b, Traced)}
        for choice in reading.choices:  # Entries of another table, that this sweep left alone.
            choice.constants |= {float(o) for o in choice.options if o.table is not table}
            choice.options = [option for option in choice.options if option.table is table]
        choices = [choice for choice in reading.choices if choice.options]
        lines = {c.site for c in choices if c.is_in_sweep and (c.kept or self._is_floor(c))}
        #: The choices that went into backups, and those that only pick a policy.
        self.maxima = [c for c in choices if c.is_in_sweep and c.site in lines]
        self.picks = [c for c in choices if not (c.is_in_sweep and c.site in lines)]
        #: What the sweep added to each value.
        self.changes = {s: reading.swept[s] - v for s, v in self.values.items()}
        self.residual = max(map(abs, self.changes.values()))
        self.test = reading.stopping_test
        self.threshold = self.test.threshold if self.test else 0.0
        self.scale = max(map(abs, self.values.values()))
        self.rounding = ROUNDING * self.scale
        #: How far apart two values may be that would be equal at the fixed point.
        self.tolerance = 2 * (self.threshold or self.residual) + self.rounding

    def _is_floor(self, choice: Choice) -> bool:
        """A plain number won it, and so was stored in place of an option."""
        values = list(map(float, choice.options))
        return any(
            c in self._constants and not min(values) < c < max(values) for c in choice.constants
        )

    def decisions(self, choices: list[Choice]) -> Decisions:
        return by_state(choices, list(self.backups)) or by_state(choices, list(self.values))

    @cached_property
    def lookaheads(self) -> list[Decisions]:
        """The choices of each line that picks actions. Others compare values for a plot or such."""
        found = []
        for choices in by_line(self.picks) if self.reading.operations <= self.reading.limit else ():
            decisions, options = self.decisions(choices), [o for c in choices for o in c.options]
            is_choosing = len(choices) > 1 and any(len(d.values) > 1 for d in decisions.values())
            are_cells = all(type(option) is Cell for option in options)
            if is_choosing and not any(option.marks & NOT_LINEAR for option in options):
                if not (are_cells and all(len(d.actions) == 1 for d in decisions.values())):
                    found.append({s: d for s, d in decisions.items() if s in self.backups})
            elif not are_cells and len(choices) > 1:
                where = place_of(choices[0])
                raise Doubt(f"refq cannot tell which states and actions are compared at {where}.")
        return [decisions for decisions in found if decisions]

    @cached_property
    def targets(self) -> list[Traced]:
        """Each backup, and each action's part in one, unless it only keeps a state as it is."""
        idle = {id(b) for state, b in self.backups.items() if self.stays(state, b) and not b.reward}
        stored = {id(each) for b in self.backups.values() for each in (b, b.origin)}
        # A maximum may also be discounted and rewarded afterwards.
        whole = [c for c in self.maxima if not c.kept or not stored.isdisjoint(map(id, c.kept))]
        targets = [*self.backups.values(), *(option for c in whole for option in c.options)]
        return [target for target in targets if target.weight and id(target) not in idle]

    def is_read(self, state: Path) -> bool:
        return bool(self._cells_read & self.bits[state])

    @cached_property
    def _cells_read(self) -> int:
        options = [option for choice in self.maxima for option in choice.options if choice.kept]
        return reduce(operator.or_, (number.cells for number in self.targets + options), 0)

    def stays(self, state: Path, target: Traced) -> bool:
        return target.cells == self.bits[state]

    @cached_property
    def resting(self) -> list[Path]:
        """The states that lead to no other, as terminal states and walls do."""
        backups, bits = self.backups, self.bits
        return [s for s in self.values if s not in backups or not backups[s].cells & ~bits[s]]

    @cached_property
    def has_endings(self) -> bool:
        """Some step leads to a state that rests, or takes in no next value."""
        numbers = [*self.backups.values(), *(o for choice in self.maxima for o in choice.options)]
        is_cut = any(number.weight < (1 - SHORTFALL) * self.weight for number in numbers)
        is_plain = any(choice.constants - {0} for choice in self.maxima)
        return is_cut or is_plain or self.reads_an_end

    @property
    def reads_an_end(self) -> bool:
        unpaid = (s for s in self.resting if s not in self.backups or not self.backups[s].reward)
        return any(map(self.is_read, unpaid))

    @cached_property
    def weight(self) -> float:
        """The discount, times the chance of going on from where that is greatest."""
        return max((target.weight for target in self.targets), default=0.0)

    @property
    def horizon(self) -> float:
        return 1 / max(1 - self.weight, 1 / _LONGEST_HORIZON)

    @cached_property
    def discounts(self) -> dict[str, float]:
        """The discounts that the code has at hand, by their usual names."""
        if self._stated_gamma is not None:
            return {"the stated discount": self._stated_gamma}
        return {
            name: float(value)
            for name, value in self.reading.variables.items()
            if is_number(value) and 0 < value <= 1
            if role_of(name.rpartition(".")[2]) == "gamma"
        }

    @property
    def is_discounted(self) -> bool:
        return any(math.isclose(self.weight, g) and g < 1 for g in self.discounts.values())

    @cached_property
    def terminals(self) -> dict[Path, str]:
        """The states that the program calls terminal, in a variable or by a test."""
        found = self.states_named(_TERMINALS)
        at_hand = self.reading.variables
        methods = {
            f"{name}.{test}": getattr(owner, test)
            for name, owner in at_hand.items()
            for test in _TESTS
            if inspect.isfunction(getattr(type(owner), test, None))
        }
        for name, test in (at_hand | methods).items():
            if name.rpartition(".")[2] in _TESTS and inspect.isroutine(test):
                found |= dict.fromkeys(self._states_that(test), name)
        return found

    def _states_that(self, test: Callable[..., Any]) -> list[Path]:
        with contextlib.suppress(Exception):
            is_whole = len(inspect.signature(test).parameters) == 1
            found = [s for s in self.values if (test(s) if is_whole and s[1:] else test(*s))]
            return found if len(found) < len(self.values) / 2 else []
        return []

    def states_named(self, pattern: str) -> dict[Path, str]:
        """The states that variables with such names hold or list, each with its variable."""
        found: dict[Path, str] = {}
        for name, value in self.reading.variables.items():
            if re.fullmatch(pattern, squash(name.rpartition(".")[2])):
                found |= dict.fromkeys(self._states_in(value), name)
        return found

    def _states_in(self, value: Any) -> list[Path]:
        if type(value) in (int, str, tuple) and path_of(value) in self.values:
            return [path_of(value)]
        listed = list(value) if isinstance(value, (list, set, frozenset, tuple, dict)) else []
        are_flags = len(listed) >= len(self.values) or any(type(plain(s)) is bool for s in listed)
        paths = list(map(path_of, listed))
        return paths if not are_flags and all(path in self.values for path in paths) else []

    @property
    def speaks_of_costs(self) -> bool:
        names = [self.reading.function, *self.reading.variables]
        names += [site.code for site in self.reading.places]
        return any("cost" in name.lower() for name in names)

    def cell(self, state: Path) -> str:
        return f"{self.table.name}[{', '.join(map(repr, state))}]"


def place_of(made: Traced | Choice) -> str:
    return made.site.place if made.site else "a line that was not read"
