"""Evaluation by a linear solve makes no sweeps, so refq gives it one that it can read."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from refq.checker.solvers.backups.tracing.reading import Reading

_FILE = "numpy.linalg.solve"
#: The loop makes a turn only if it is kept back.
_SOURCE = """
def solve(_refq_weights, _refq_rewards, values, _refq_caller):
    while False:
        values = _refq_rewards + _refq_weights.dot(values)
    return values
"""


def made(reading: Reading) -> bool:
    return reading.place.startswith(_FILE)


def watch(
    linalg: Any, rewrite: Callable[[ast.Module, str], ast.Module], is_own: Callable[[str], bool]
) -> None:
    """Where the program solves (I - weights) values = rewards, hand the answer to that loop."""
    numpy, namespace = sys.modules["numpy"], dict[str, Any]()
    exact, invert = linalg.solve, linalg.inv
    exec(
        compile(ast.fix_missing_locations(rewrite(ast.parse(_SOURCE), _FILE)), _FILE, "exec"),
        namespace,
    )

    def swept(a: Any, b: Any, values: Any, caller: FrameType) -> Any:
        if values.ndim != 1 or not is_own(caller.f_code.co_filename):
            return values
        sign = numpy.sign(numpy.trace(a))
        weights = numpy.eye(len(values)) - sign * numpy.asarray(a)
        # Columns that add up to the discount, and not rows, give how often states are visited.
        if weights.min() < 0 or weights.sum(axis=1).max() > 1 + 1e-9:
            return values
        return namespace["solve"](weights, sign * numpy.asarray(b), values, caller)

    class Inverse(numpy.ndarray):  # type: ignore[name-defined,misc]
        of = None

        def dot(self, b: Any) -> Any:
            values = numpy.asarray(self) @ b
            return values if self.of is None else swept(self.of, b, values, sys._getframe(1))

        __matmul__ = dot

    def inv(a: Any) -> Any:
        if not is_own(sys._getframe(1).f_code.co_filename) or numpy.ndim(a) != 2:
            return invert(a)
        inverse = numpy.asarray(invert(a)).view(Inverse)
        inverse.of = a
        return inverse

    linalg.solve, linalg.inv = lambda a, b: swept(a, b, exact(a, b), sys._getframe(1)), inv
