"""An array of floats cannot hold traced numbers, so it gets a shadow: an array of objects.

The program sees only its own arrays. Whatever it does to them is done to their shadows too.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from typing import Any

from refq.checker.read.expressions import KINDS
from refq.checker.solvers.backups.tracing.traced import Cell, Followed, weighted_sum

#: The shadows that are kept before those of arrays that the program has let go are dropped.
_SOME = 200


class Shadows:
    def __init__(self) -> None:
        #: Each array is kept alive, so that no identity is used twice.
        self._arrays: dict[int, tuple[Any, Any]] = {}
        self._limit = _SOME

    def get(self, array: Any) -> Any:
        return self._arrays.get(id(array), (None, None))[1]

    def put(self, array: Any, shadow: Any) -> None:
        if len(self._arrays) > self._limit:
            # One reference is the pair's, and one is the argument's.
            self._arrays = {i: p for i, p in self._arrays.items() if sys.getrefcount(p[0]) > 2}
            self._limit = _SOME + 2 * len(self._arrays)
        self._arrays[id(array)] = array, shadow

    def make(self, array: Any) -> Any:
        """The shadow, which is made if need be. That of a view is a view of its base's."""
        if (shadow := self.get(array)) is not None:
            return shadow
        base, numpy = array.base, sys.modules["numpy"]
        if type(base) is numpy.ndarray and base.dtype == array.dtype and base.flags.c_contiguous:
            whole = self.make(base).reshape(-1)
            start = (array.ctypes.data - base.ctypes.data) // array.itemsize
            steps = [stride // array.itemsize * whole.itemsize for stride in array.strides]
            shadow = numpy.ndarray(array.shape, object, whole, start * whole.itemsize, steps)
        else:
            shadow = array.astype(object, order="C")
        self.put(array, shadow)
        return shadow

    def find(self, array: Any) -> Any:
        """The shadow, if the array or its base has one."""
        is_shadowed = id(array) in self._arrays or id(array.base) in self._arrays
        return self.make(array) if is_shadowed else None

    def holds_traced(self, value: Any) -> bool:
        kind = KINDS[type(value)]
        if kind == "array":
            return self.find(value) is not None
        if kind in ("list", "tuple"):
            return any(map(self.holds_traced, value))
        return isinstance(value, Followed)

    def lift(self, value: Any) -> Any:
        """An operand as numpy must be given it, for the operators of traced numbers to run."""
        if not self.holds_traced(value):
            return value
        if KINDS[type(value)] == "array":
            return self.find(value)
        return sys.modules["numpy"].array(self._nested(value), object)

    def _nested(self, value: Any) -> Any:
        kind = KINDS[type(value)]
        if kind in ("list", "tuple"):
            return [self._nested(item) for item in value]
        return self.lift(value) if kind == "array" else value

    def twice(self, function: Callable[..., Any], *operands: Any, **named: Any) -> Any:
        """Call a function of arrays, and again on their shadows."""
        if not any(map(self.holds_traced, operands)):
            return function(*operands, **named)
        result = function(*(float(x) if isinstance(x, Followed) else x for x in operands), **named)
        # What cannot be followed is left unused, and that is noticed.
        with contextlib.suppress(Exception):
            named.pop("dtype", None)
            is_product = function.__name__ in ("matmul", "dot") and len(operands) == 2
            if is_product and (twin := self.product(*operands)) is not None:
                return self.join(result, twin.reshape(result.shape))
            return self.join(result, function(*map(self.lift, operands), **named))
        return result

    def entry(self, box: Any, key: Any) -> Any:
        value = box[key]
        if KINDS[type(box)] == "array" and (shadow := self.find(box)) is not None:
            twin = shadow[key]
            is_stale = isinstance(twin, Followed) and twin != value
            value = value if is_stale else self.join(value, twin)
        # Each reading of a cell is an option of its own, in whichever state it is compared.
        return value.holding(value, value.stored) if type(value) is Cell else value

    def product(self, left: Any, right: Any) -> Any:
        """The shadow of probabilities times the table, or None. Entry by entry it would be slow."""
        if KINDS[type(left)] != "array" or KINDS[type(right)] != "array":
            return None
        is_left = self.holds_traced(left)
        weights, table = (right, self.find(left)) if is_left else (left, self.find(right))
        if table is None or set(map(type, table.flat)) != {Cell}:
            return None
        is_simple = (weights.ndim == 1 and table.ndim <= 2) or (table.ndim == 1 and not is_left)
        if not is_simple or self.holds_traced(weights) or weights.min() < 0:
            return None
        size = weights.shape[-1]
        lines = (table if is_left else table.T).reshape(-1, size).tolist()
        sums = [
            weighted_sum(row, line) for row in weights.reshape(-1, size).tolist() for line in lines
        ]
        return sys.modules["numpy"].array(sums, object)

    def join(self, result: Any, twin: Any) -> Any:
        """The program's own result, with the make-up of the one that came of the shadows."""
        if KINDS[type(twin)] == "array" and not twin.ndim:
            twin = twin.item()
        if KINDS[type(result)] != "array":
            return twin if isinstance(twin, Followed) else result
        if KINDS[type(twin)] == "array" and twin.dtype == object and twin.shape == result.shape:
            if result.base is None or id(result.base) in self._arrays:
                is_own = result.base is None and not twin.flags.c_contiguous
                self.put(result, twin.copy() if is_own else twin)
            else:  # A view of an array that numpy made, whose own views lead back to that one.
                self.make(result)[...] = twin
        return result
