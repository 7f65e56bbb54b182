"""What rewritten code calls while a sweep is read. Each does what Python would, and takes notes."""

from __future__ import annotations

import builtins
import functools
import sys
from collections.abc import Iterator, Sized
from typing import Any

from refq.checker.names import solver_role_of
from refq.checker.read.expressions import KINDS, NUMBERS, plain, unwrap
from refq.checker.read.hooks.arithmetic import IN_PLACE, OPERATORS
from refq.checker.read.hooks.subscripts import Opened, Target
from refq.checker.read.sites import Site
from refq.checker.solvers.backups.tracing.calls import Calls
from refq.checker.solvers.backups.tracing.reading import (
    LOOKED_UP,
    Reading,
    Store,
    Test,
    Turn,
    nesting,
)
from refq.checker.solvers.backups.tracing.shadows import Shadows
from refq.checker.solvers.backups.tracing.traced import CUT, Cell, Change, Followed, Traced

#: The most plain data to keep of what is stored after one choice.
_MAX_STORES = 200


class Hooks:
    def __init__(self) -> None:
        self.sites: list[Site] = []
        self.on: list[bool] = []
        self.reading, self.shadows = Reading("", "", {}, [], is_on=False), Shadows()
        self._built_up: Any = None
        names = "on enter binary negate compare load attribute each open augment target"
        hooks = {name: getattr(self, name) for name in [*names.split(), "callee", "built", "count"]}
        hooks |= dict.fromkeys(["unpack", "saw"], lambda _site, result: result)
        hooks |= {"slice": slice, "unwrap": unwrap}
        vars(builtins).update({f"_refq_{name}": hook for name, hook in hooks.items()})

    def add(self, site: Site) -> int:
        self.sites.append(site)
        self.on.append(self.reading.is_on)
        return len(self.sites) - 1

    def start(self, reading: Reading) -> None:
        self.stop()
        self.reading, self.on[:] = reading, [True] * len(self.on)

    def stop(self) -> None:
        self.reading.is_on, self.shadows, self.on[:] = False, Shadows(), [False] * len(self.on)

    def enter(self, site: int) -> bool:
        reading = self.reading
        reading.site = self.sites[site]
        if not reading.is_on:
            self.stop()
        elif reading.is_in_sweep:
            reading.places.add(reading.site)
        return reading.is_on

    def binary(
        self,
        _site: int,
        name: str,
        left: Any,
        right: Any,
        _target: Any = None,
        in_place: bool = False,
    ) -> Any:
        operate = (IN_PLACE if in_place else OPERATORS)[name]
        reading, kinds = self.reading, (KINDS[type(left)], KINDS[type(right)])
        if name in ("Add", "Sub"):
            reading.last_used[0] = reading.operations
        if "array" not in kinds:
            result = operate(left, right)
            if name in ("Mult", "Div") and kinds[0] in NUMBERS and not isinstance(result, Followed):
                # A discount may go into a probability before either meets a value.
                reading.factors.update(x for x in (left, right) if type(x) is float and 0.5 < x < 1)
                reading.products.add(result if KINDS[type(result)] in NUMBERS else 0)
            return result
        if name == "Add" and any(map(self.shadows.holds_traced, (left, right))):
            reading.adds_arrays = reading.adds_arrays or any(map(self._holds_plain, (left, right)))
        if not in_place or KINDS[type(left)] != "array":
            return self.shadows.twice(operate, left, right)
        self._store(left, ..., self.shadows.twice(OPERATORS[name], left, right))
        return left

    def _holds_plain(self, operand: Any) -> bool:
        """Is it an array with entries that may be rewards?"""
        entries = sys.modules["numpy"].asarray(self.shadows.lift(operand))
        return entries.ndim > 0 and any(x and not isinstance(x, Followed) for x in entries.flat)

    def negate(self, _site: int, value: Any) -> Any:
        return (
            self.shadows.twice(type(value).__neg__, value)
            if KINDS[type(value)] == "array"
            else -value
        )

    def compare(self, number: int, name: str, left: Any, right: Any) -> Any:
        site, reading = self.sites[number], self.reading
        if reading.is_in_sweep and name not in ("Eq", "NotEq"):
            for change, bound, text in zip((right, left), (left, right), site.operands):
                if KINDS[type(bound)] in NUMBERS and not isinstance(bound, Followed) and bound > 0:
                    self._note_test(site, change, float(bound), text)
        if "array" in (KINDS[type(left)], KINDS[type(right)]) and name not in ("Eq", "NotEq"):
            return self.shadows.twice(OPERATORS[name], left, right)
        return OPERATORS[name](left, right)

    def _note_test(self, site: Site, change: Any, threshold: float, name: str) -> None:
        reading, kind = self.reading, KINDS[type(change)]
        if kind == "array" and (shadow := self.shadows.find(change)) is not None:
            for entry in shadow.flat:
                self._note_test(site, entry, threshold, name)
        elif isinstance(change, Change):
            reading.tests.append(Test(site, float(change), threshold, change.is_plain))
        elif (
            kind in NUMBERS
            and not isinstance(change, Traced)
            and threshold < 1
            and not reading.turn
        ):
            # The change may be the 0 that its maximum started at, or have been through a norm.
            is_named = solver_role_of(name.rpartition(".")[2]) == "tolerance"
            if change == 0 or (is_named and "delta" not in name.lower()):
                reading.likely_test = Test(site, float(change), threshold, is_plain=change == 0)

    def load(self, site: int, box: Any, key: Any) -> Any:
        value, choice = self.shadows.entry(box, key), self.reading.latest
        if type(value) is Traced and self.reading.is_in_sweep:
            self._note_listed(box)
        elif KINDS[type(value)] in ("int", "array") and not self.shadows.holds_traced(value):
            self.reading.last_used[id(box)] = self.reading.operations
        # As in `actions[best]` or `arrows[best]`, which show the action whatever it is turned into.
        if choice and isinstance(box, Sized) and len(box) == len(choice.options):
            is_key = KINDS[type(key)] == "int" or isinstance(box, dict)
            if is_key and not self.shadows.holds_traced(value):
                self._note_store(None, LOOKED_UP, key, self.sites[site])
        return value

    def _note_listed(self, box: Any) -> None:
        if KINDS[type(box)] == "array":
            box = self.shadows.make(box).flat
        if hasattr(box, "__len__") and len(box) <= _MAX_STORES:
            self.reading.listed.update(map(id, box.values() if isinstance(box, dict) else box))

    def attribute(self, _site: int, owner: Any, name: str) -> Any:
        return getattr(owner, name)

    def each(self, _site: int, items: Any) -> Iterator[Any]:
        reading, seen = self.reading, list[Any]()
        outer = reading.turn
        shadow = self.shadows.find(items) if KINDS[type(items)] == "array" else None
        try:
            for position, item in enumerate(items):
                seen.append(item)
                reading.turn = Turn(outer, seen, position)
                yield item if shadow is None else self.shadows.entry(items, position)
        finally:
            reading.turn = outer

    def open(self, site: int, box: Any, key: Any, by_name: bool) -> Opened:
        value = getattr(box, key) if by_name else self.shadows.entry(box, key)
        if type(value) is Cell and value.stored is not None:  # A sum that is built up in place.
            value = self._built_up = value.stored
        return Opened(site, box, key, by_name, value)

    def augment(self, target: Opened, site: int, name: str, operand: Any) -> None:
        result = self.binary(site, name, target.value, operand, target.site, True)
        self.target(*target[:4]).value = result

    def target(self, _site: int, box: Any, key: Any, by_name: bool) -> Any:
        return Target(functools.partial(setattr if by_name else self._store, box, key))

    def _store(self, box: Any, key: Any, value: Any) -> None:
        kind, shadows, is_traced = KINDS[type(box)], self.shadows, self.shadows.holds_traced(value)
        if not is_traced:
            self._note_store(box, key, value)
        elif isinstance(value, Traced) and _is_earlier(value.turn, self.reading.turn):
            self.reading.carried.add(id(value))
        if kind in ("list", "dict") and not isinstance(key, slice):
            old = box[key] if kind == "list" else dict.get(box, key)
            box[key] = self._settled(box, old, value, value)
            return
        is_shadowed = kind == "array" and box.dtype.kind in "fi"
        shadow = (shadows.make if is_traced else shadows.find)(box) if is_shadowed else None
        box[key] = value
        if shadow is None:
            return
        if KINDS[type(old := shadow[key])] != "array":
            new = shadows.lift(value).item() if KINDS[type(value)] == "array" else value
            shadow[key] = self._settled(box, old, new, box[key].item())
        else:
            settle = sys.modules["numpy"].frompyfunc(functools.partial(self._settled, box), 3, 1)
            shadow[key] = settle(old, shadows.lift(value), box[key])

    def _settled(self, box: Any, old: Any, new: Any, held: Any) -> Any:
        """What a container is to hold. A backup ends at the table: later ones read it as a cell."""
        if KINDS[type(new)] not in NUMBERS or not self.reading.is_on:
            return new
        if isinstance(new, Traced) and held != new and new == new:
            new = new.near(held, CUT * (type(held) is int))
        if type(old) is Traced and not isinstance(new, Followed):
            self.reading.replaced.append((box, old))
        if type(old) is not Cell or not self.reading.is_in_sweep:
            return new
        if not isinstance(new, Traced):
            return old.holding(held, new) if old.table.is_read else new
        if new.table is not old.table or (type(new) is Cell and new.path == old.path):
            return new
        if isinstance(old.stored, Traced) and old.stored is not self._built_up:
            self.reading.overwritten[old.path] = old.stored
        elif new.swept & old.cells and (old.stored is self._built_up or not old.stored):
            self.reading.half_done[old.path] = new
        new.use()
        return old.holding(held, new)

    def _append(self, items: list[Any], value: Any) -> None:
        if not self.shadows.holds_traced(value):
            self._note_store(items, None, value)
        items.append(value)

    def _note_store(self, box: Any, key: Any, value: Any, site: Site | None = None) -> None:
        reading, choice = self.reading, self.reading.latest
        if choice and len(choice.stores) < _MAX_STORES:
            choice.stores.append(
                Store(site or reading.site, reading.turn, _label(key), _label(value), box)
            )

    def built(self, count: int, box: Any) -> Any:
        """A comprehension has ended, which may have picked an action for each state.

        `count` is the number of choices that there were before it.
        """
        if self.reading.is_on and not self.shadows.holds_traced(box):
            choices = [choice for choice in self.reading.choices[count:] if choice.options]
            entries = list(box.items()) if type(box) is dict else [(None, item) for item in box]
            # The turns of its own loop tell which entry each is for, unless it has several loops.
            depth = len(nesting(self.reading.turn))
            for order, choice in enumerate(choices):
                turns = nesting(choice.options[0].turn)[depth:]
                is_own = turns and len(turns[0].items) == len(box)
                if is_own or len(choices) == len(box):
                    key, value = entries[turns[0].position if is_own else order]
                    if not isinstance(value, Followed):
                        choice.stores.append(Store(None, None, _label(key), _label(value), box))
        return box

    def count(self) -> int:
        return len(self.reading.choices)

    def callee(self, _site: int, function: Any) -> Any:
        if (
            type(owner := getattr(function, "__self__", None)) is list
            and function.__name__ == "append"
        ):
            return functools.partial(self._append, owner)
        return Calls(self.reading, self.shadows, self.each, self.binary).callee(function)


def _is_earlier(turn: Turn | None, now: Turn | None) -> bool:
    return now is not None and any(t.items is now.items and t is not now for t in nesting(turn))


def _label(value: Any) -> Any:
    """Plain data. A key loses its slices, so that of a row is the state."""
    if isinstance(value, (set, frozenset, tuple)):
        return tuple(plain(part) for part in value if not isinstance(part, slice))
    return None if isinstance(value, slice) else plain(value)
