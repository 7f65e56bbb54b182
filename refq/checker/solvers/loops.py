"""Rewrite the subject's code so that its loops are counted, and can be stopped by that count."""

from __future__ import annotations

import ast
import builtins
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

#: Iterations that one top-level statement of a script may take, before it is cut short.
MAX_SCRIPT_ITERATIONS = 20_000
#: A loop that has gone round less often than this only waits for the loops inside it.
_MIN_ROUNDS = 100


class Endless(BaseException):
    """The iterations are used up. No `except Exception` in a solver swallows this."""


class LoopCounter:
    """Rewritten code calls this. An open loop is one that no count of its own will end."""

    def __init__(self) -> None:
        #: On import every loop counts. After that, only open ones do.
        self.is_importing = True
        self.iterations, self.limit = 0, math.inf
        #: What top-level statements raised, or `Endless` for those that were cut short.
        self.script_errors: list[BaseException] = []

    @contextmanager
    def top_level(self) -> Iterator[None]:
        """A script may also train, plot or crash, and still define its solver."""
        try:
            yield
        except (Exception, SystemExit, Endless) as error:
            if not self.is_importing:
                raise
            self.script_errors.append(error)
        if self.is_importing:
            self.iterations = 0

    def import_round(self) -> None:
        self.iterations += 1
        if self.iterations > MAX_SCRIPT_ITERATIONS:
            raise Endless

    def open_loop(self) -> Callable[[], None]:
        """What one run of an open loop calls on each round. Open loops inside it count too."""
        start, rounds = self.iterations, 0

        def count_round() -> None:
            nonlocal rounds
            rounds += 1
            self.iterations += 1
            if self.iterations - start > self.limit and rounds > _MIN_ROUNDS:
                raise Endless

        return count_round


COUNTER = LoopCounter()


def rewrite(module: ast.Module, _filename: str) -> ast.Module:
    vars(builtins)["_refq_loops"] = COUNTER
    for index, statement in enumerate(_Counting().visit(module).body):
        is_text = isinstance(getattr(statement, "value", None), ast.Constant)
        if not is_text and getattr(statement, "module", None) != "__future__":
            guard = module.body[index] = parsed("with _refq_loops.top_level(): pass", statement)
            guard.body = [statement]
    return module


class _Counting(ast.NodeTransformer):
    def visit_While(self, loop: ast.While | ast.For) -> list[ast.stmt]:
        is_open, name = _is_open(loop), f"_refq_loop_{loop.lineno}"
        self.generic_visit(loop)
        loop.body.insert(0, parsed("_refq_loops.is_importing and _refq_loops.import_round()", loop))
        if not is_open:
            return [loop]
        loop.body.insert(0, parsed(f"{name}()", loop))
        return [parsed(f"{name} = _refq_loops.open_loop()", loop), loop]

    visit_For = visit_While  # type: ignore[assignment]


def _is_open(loop: ast.While | ast.For) -> bool:
    """A `while` or an `itertools.count()` that compares no counter with anything."""
    counters, tested = set(), set()
    if isinstance(loop, ast.While):
        tested.add(ast.unparse(loop.test))
    elif isinstance(loop.iter, ast.Call) and ast.unparse(loop.iter.func).endswith("count"):
        counters.add(ast.unparse(loop.target))
    else:
        return False
    for node in ast.walk(loop):
        if isinstance(node, ast.Compare):
            tested.update(map(ast.unparse, [node.left, *node.comparators]))
        elif isinstance(node, (ast.Assign, ast.AugAssign)):
            counters.update(re.findall(r"^(\S+) (?:[+-]=|= \1 [+-]) \d+$", ast.unparse(node)))
    return not counters & tested


def parsed(source: str, at: ast.AST) -> Any:
    statement = ast.parse(source).body[0]
    for node in ast.walk(statement):
        ast.copy_location(node, at)
    return statement
