"""Follow traced numbers through numpy's functions and the builtin ones."""

from __future__ import annotations

import copy
import functools
import itertools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from refq.checker.read.expressions import KINDS
from refq.checker.solvers.backups.tracing.reading import Reading, Test
from refq.checker.solvers.backups.tracing.shadows import Shadows
from refq.checker.solvers.backups.tracing.traced import Change, Followed, is_live

_DIRECTIONS = {"max": 1, "min": -1}
#: numpy's functions that act on the world outside, and must not be called twice.
_WITH_EFFECTS = ("save", "savez", "savez_compressed", "savetxt", "tofile", "dump")
#: Before a sweep begins, these draw the order of its states, and no outcome.
_ORDERINGS = ("shuffle", "permutation", "sample")


@dataclass
class Calls:
    reading: Reading
    shadows: Shadows
    #: Goes through items as a loop of the program would.
    each: Callable[[int, Any], Iterator[Any]]
    #: Applies an operator as the program would.
    binary: Callable[[int, str, Any, Any], Any]

    def callee(self, function: Any) -> Any:
        owner, name = getattr(function, "__self__", None), getattr(function, "__name__", "")
        maker = function if owner is None or isinstance(owner, ModuleType) else type(owner)
        module = str(getattr(maker, "__module__", type(maker).__module__))
        if "random" in module or module.startswith("gym"):
            is_order = name in _ORDERINGS and self.reading.turn is None
            self.reading.has_drawn |= self.reading.is_in_sweep and not is_order
            self.reading.draws_later = True
        elif module.partition(".")[0] == "numpy" and name not in _WITH_EFFECTS:
            return functools.partial(self._numpy, function, name, owner)
        elif function in (max, min):
            return functools.partial(self._extreme, function)
        elif function is float:
            return lambda value=0.0: value if isinstance(value, Followed) else float(value)
        elif function is sum:
            return self._sum
        elif function in (list, tuple, sorted, enumerate, zip):
            return lambda *given, **named: function(*map(self._iterable, given), **named)
        elif name == "fabs":
            return abs
        elif function in (abs, copy.copy, copy.deepcopy):
            return functools.partial(self._on_array, function)
        return function

    def _on_array(self, function: Any, value: Any, *more: Any) -> Any:
        is_array = KINDS[type(value)] == "array"
        return self.shadows.twice(function, value) if is_array else function(value, *more)

    def _iterable(self, value: Any) -> Any:
        if KINDS[type(value)] == "array" and self.shadows.find(value) is not None:
            return [self.shadows.entry(value, at) for at in range(len(value))]
        return value

    def _sum(self, items: Any, /, start: Any = 0) -> Any:
        """The builtin would add arrays without their shadows."""
        rest = iter(self._iterable(items))
        first = list(itertools.islice(rest, 1))
        terms = itertools.chain(first, rest)
        if not any(KINDS[type(term)] == "array" for term in (start, *first)):
            return sum(terms, start)
        return functools.reduce(functools.partial(self.binary, 0, "Add"), terms, start)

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
        if name == "arange":
            self.reading.last_range = numbers = function(*operands, **named)
            return numbers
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
        return self._directed(name, lambda: self.shadows.twice(function, *operands, **named))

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
