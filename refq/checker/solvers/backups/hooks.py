"""What rewritten code calls while a sweep is read. Each does what Python would, and takes notes."""

from __future__ import annotations

import builtins
import contextlib
import copy
import functools
import sys
from collections.abc import Callable, Iterator, Sized
from types import ModuleType
from typing import Any

from refq.checker.names import solver_role_of
from refq.checker.read.arithmetic import IN_PLACE, OPERATORS
from refq.checker.read.expressions import KINDS, NUMBERS, plain, unwrap
from refq.checker.read.sites import Site
from refq.checker.read.subscripts import Opened, Target
from refq.checker.solvers.backups.reading import LOOKED_UP, Reading, Store, Test, Turn, nesting
from refq.checker.solvers.backups.shadows import Shadows
from refq.checker.solvers.backups.traced import CUT, Cell, Change, Followed, Traced, is_live

_NEVER = 2**62
_DIRECTIONS = {"max": 1, "min": -1}
#: numpy's functions that act on the world outside, and must not be called twice.
_WITH_EFFECTS = ("save", "savez", "savez_compressed", "savetxt", "tofile", "dump")
#: The most plain data to keep of what is stored after one choice.
_MAX_STORES = 200


class Hooks:
    def __init__(self) -> None:
        self.sites: list[Site] = []
        self.on: list[bool] = []
        self.due: list[int] = []
        self.reading, self.shadows = Reading("", "", [], [], is_on=False), Shadows()
        self._built_up: Any = None
        names = "on due enter binary negate compare load attribute each open augment target"
        hooks = {name: getattr(self, name) for name in [*names.split(), "callee", "built", "count"]}
        hooks |= dict.fromkeys(["unpack", "saw"], lambda _site, result: result)
        hooks |= {"slice": slice, "unwrap": unwrap, "turns": _NEVER}
        vars(builtins).update({f"_refq_{name}": hook for name, hook in hooks.items()})

    def add(self, site: Site) -> int:
        self.sites.append(site)
        self.on.append(self.reading.is_on)
        self.due.append(_NEVER)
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

    def _twice(self, function: Callable[..., Any], *operands: Any, **named: Any) -> Any:
        """Call a function of arrays, and again on their shadows."""
        shadows = self.shadows
        if not any(map(shadows.holds_traced, operands)):
            return function(*operands, **named)
        result = function(*(float(x) if isinstance(x, Followed) else x for x in operands), **named)
        # What cannot be followed is left unused, and that is noticed.
        with contextlib.suppress(Exception):
            named.pop("dtype", None)
            is_product = function.__name__ in ("matmul", "dot") and len(operands) == 2
            if is_product and (twin := shadows.product(*operands)) is not None:
                return shadows.join(result, twin.reshape(result.shape))
            return shadows.join(result, function(*map(shadows.lift, operands), **named))
        return result

    def binary(self, _site: int, name: str, left: Any, right: Any, target: Any = None) -> Any:
        operate = (OPERATORS if target is None else IN_PLACE)[name]
        if KINDS[type(left)] != "array" and KINDS[type(right)] != "array":
            return operate(left, right)
        if target is None or KINDS[type(left)] != "array":
            return self._twice(operate, left, right)
        self._store(left, ..., self._twice(OPERATORS[name], left, right))
        return left

    def negate(self, _site: int, value: Any) -> Any:
        return self._twice(type(value).__neg__, value) if KINDS[type(value)] == "array" else -value

    def compare(self, number: int, name: str, left: Any, right: Any) -> Any:
        site, reading = self.sites[number], self.reading
        if reading.is_in_sweep and name not in ("Eq", "NotEq"):
            for change, bound, text in zip((right, left), (left, right), site.operands):
                if KINDS[type(bound)] in NUMBERS and not isinstance(bound, Followed) and bound > 0:
                    self._note_test(site, change, float(bound), text)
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
        value, choice = self._entry(box, key), self.reading.latest
        # As in `actions[best]`, which shows the position of the action whatever it is called.
        is_listed = (
            KINDS[type(key)] == "int" and isinstance(box, Sized) and not isinstance(box, dict)
        )
        is_action = choice and is_listed and len(box) == len(choice.options)
        if is_action and not self.shadows.holds_traced(value):
            self._note_store(LOOKED_UP, key, self.sites[site])
        return value

    def _entry(self, box: Any, key: Any) -> Any:
        value = box[key]
        if KINDS[type(box)] == "array" and (shadow := self.shadows.find(box)) is not None:
            twin = shadow[key]
            is_stale = isinstance(twin, Followed) and twin != value
            value = value if is_stale else self.shadows.join(value, twin)
        # Each reading of a cell is an option of its own, in whichever state it is compared.
        return value.holding(value, value.stored) if type(value) is Cell else value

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
                yield item if shadow is None else self._entry(items, position)
        finally:
            reading.turn = outer

    def open(self, site: int, box: Any, key: Any, by_name: bool) -> Opened:
        value = getattr(box, key) if by_name else self._entry(box, key)
        if type(value) is Cell and value.stored is not None:  # A sum that is built up in place.
            value = self._built_up = value.stored
        return Opened(site, box, key, by_name, value)

    def augment(self, target: Opened, site: int, name: str, operand: Any) -> None:
        result = self.binary(site, name, target.value, operand, target.site)
        self.target(*target[:4]).value = result

    def target(self, _site: int, box: Any, key: Any, by_name: bool) -> Any:
        return Target(functools.partial(setattr if by_name else self._store, box, key))

    def _store(self, box: Any, key: Any, value: Any) -> None:
        kind, shadows, is_traced = KINDS[type(box)], self.shadows, self.shadows.holds_traced(value)
        if not is_traced:
            self._note_store(key, value)
        if kind in ("list", "dict") and not isinstance(key, slice):
            old = box[key] if kind == "list" else dict.get(box, key)
            box[key] = self._settled(old, value, value)
            return
        is_shadowed = kind == "array" and box.dtype.kind in "fi"
        shadow = (shadows.make if is_traced else shadows.find)(box) if is_shadowed else None
        box[key] = value
        if shadow is None:
            return
        if KINDS[type(old := shadow[key])] != "array":
            new = shadows.lift(value).item() if KINDS[type(value)] == "array" else value
            shadow[key] = self._settled(old, new, box[key].item())
        else:
            settle = sys.modules["numpy"].frompyfunc(self._settled, 3, 1)
            shadow[key] = settle(old, shadows.lift(value), box[key])

    def _settled(self, old: Any, new: Any, held: Any) -> Any:
        """What a container is to hold. A backup ends at the table: later ones read it as a cell."""
        if KINDS[type(new)] not in NUMBERS or not self.reading.is_on:
            return new
        if isinstance(new, Traced) and held != new and new == new:
            new = new.near(held, CUT * (type(held) is int))
        if type(old) is not Cell or not self.reading.is_in_sweep:
            return new
        if not isinstance(new, Traced):
            return old.holding(held, new) if old.table.is_read else new
        if new.table is not old.table or (type(new) is Cell and new.path == old.path):
            return new
        if isinstance(old.stored, Traced) and old.stored is not self._built_up:
            self.reading.overwritten[old.path] = old.stored
        elif new.swept & old.cells:  # It has read its own cell half done.
            self.reading.overwritten[old.path] = new
        new.use()
        return old.holding(held, new)

    def _note_store(self, key: Any, value: Any, site: Site | None = None) -> None:
        reading, choice = self.reading, self.reading.latest
        if choice and len(choice.stores) < _MAX_STORES:
            choice.stores.append(
                Store(site or reading.site, reading.turn, _label(key), _label(value))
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
                        choice.stores.append(Store(None, None, _label(key), _label(value)))
        return box

    def count(self) -> int:
        return len(self.reading.choices)

    def callee(self, _site: int, function: Any) -> Any:
        owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
        maker = function if owner is None or isinstance(owner, ModuleType) else type(owner)
        module = str(getattr(maker, "__module__", type(maker).__module__))
        if "random" in module or module.startswith("gym"):
            self.reading.has_drawn |= self.reading.is_in_sweep
        elif module.partition(".")[0] == "numpy" and name not in _WITH_EFFECTS:
            return functools.partial(self._numpy, function, name, owner)
        elif function in (max, min):
            return functools.partial(self._extreme, function)
        elif function is float:
            return lambda value=0.0: value if isinstance(value, Followed) else float(value)
        elif function in (sum, list, tuple, sorted, enumerate, zip):
            return lambda *given, **named: function(*map(self._iterable, given), **named)
        elif name == "fabs":
            return abs
        elif name == "append" and type(owner) is list:
            return functools.partial(self._append, owner)
        elif function in (abs, copy.copy, copy.deepcopy):
            return functools.partial(self._on_array, function)
        return function

    def _on_array(self, function: Any, value: Any, *more: Any) -> Any:
        is_array = KINDS[type(value)] == "array"
        return self._twice(function, value) if is_array else function(value, *more)

    def _iterable(self, value: Any) -> Any:
        if KINDS[type(value)] == "array" and self.shadows.find(value) is not None:
            return [self._entry(value, at) for at in range(len(value))]
        return value

    def _append(self, items: list[Any], value: Any) -> None:
        if not self.shadows.holds_traced(value):
            self._note_store(None, value)
        items.append(value)

    def _extreme(self, function: Any, *operands: Any, **named: Any) -> Any:
        operands = tuple(map(self._iterable, operands))
        if named.get("key") and len(operands) == 1:
            operands = (self.each(0, operands[0]),)
        return self._directed(function.__name__, lambda: function(*operands, **named))

    def _directed(self, name: str, call: Callable[[], Any]) -> Any:
        """Note which way a function such as `max` or `argmin` chose."""
        reading, direction = self.reading, _DIRECTIONS.get(name[-3:], 0)
        before, reading.latest, count = reading.latest, None, len(reading.choices)
        result = call()
        for choice in filter(None, [*reading.choices[count:], reading.latest]):
            choice.direction = direction or choice.direction
        reading.latest = reading.latest or before
        return result

    def _numpy(self, function: Any, name: str, owner: Any, /, *operands: Any, **named: Any) -> Any:
        shadows, is_method = self.shadows, KINDS[type(owner)] == "array"
        if is_method:
            function, operands = getattr(type(owner), name), (owner, *operands)
        if not operands or not any(map(shadows.holds_traced, operands)):
            return function(*operands, **named)
        if name in ("allclose", "isclose", "array_equal"):
            self._note_closeness(name, operands, named)
        elif name in ("round", "around", "astype", "float64", "float32"):
            result = function(*operands, **named)
            keep = sys.modules["numpy"].frompyfunc(_as_rounded, 2, 1)
            return shadows.join(result, keep(shadows.lift(operands[0]), result))
        elif name == "tolist":
            return shadows.lift(owner).tolist()
        return self._directed(name, lambda: self._twice(function, *operands, **named))

    def _note_closeness(self, name: str, operands: Any, named: dict[str, Any]) -> None:
        numpy, reading = sys.modules["numpy"], self.reading
        bounds = {"rtol": 1e-5, "atol": 1e-8} | dict(zip(("rtol", "atol"), operands[2:])) | named
        size = float(numpy.max(numpy.abs(operands[1])))
        threshold = 0.0 if name == "array_equal" else bounds["atol"] + bounds["rtol"] * size
        changes = numpy.ravel(numpy.subtract(*map(self.shadows.lift, operands[:2])))
        if reading.is_in_sweep and reading.site and any(type(c) is Change for c in changes):
            reading.tests.append(Test(reading.site, float(abs(changes).max()), threshold, False))
        elif reading.latest:
            reading.latest.slack = max(reading.latest.slack, threshold)


def _as_rounded(number: Any, value: Any) -> Any:
    if is_live(number) and type(value) is float:
        return number if value == number else number.near(value)
    return value


def _label(value: Any) -> Any:
    """Plain data. A key loses its slices, so that of a row is the state."""
    if isinstance(value, (set, frozenset, tuple)):
        return tuple(plain(part) for part in value if not isinstance(part, slice))
    return None if isinstance(value, slice) else plain(value)
