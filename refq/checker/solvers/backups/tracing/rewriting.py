"""Rewrite the loops that repeat their body, so that each can be given one more turn.

with _refq_repetition(3) as loop:
    while test or loop.goes_on(0):
        if loop.turn():
            if loop.exit == 1: return V
            break
        ...
        if delta < theta:
            if not loop.goes_on(1): return V
"""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable
from typing import Any

from refq.checker.read.hooks.repetitions import LOOPS, SCOPES, is_repetition, uncounted_exits
from refq.checker.solvers.loops import parsed

_PACING = ("_refq_due", "_refq_ages", "_refq_begin_turn")


class Repetitions(ast.NodeTransformer):
    """`add` is given a loop's line, and which of its exits no count leads to. It numbers it."""

    def __init__(self, add: Callable[[int, list[bool]], int]) -> None:
        self._add = add

    def visit_While(self, loop: ast.While | ast.For) -> ast.stmt:
        if not is_repetition(loop):
            self.generic_visit(loop)
            return loop
        number = self._add(loop.lineno, uncounted_exits(loop))
        name, exits = f"_refq_loop_{number}", _Exits(f"_refq_loop_{number}")
        loop.body = [exits.visit(statement) for statement in loop.body]
        self.generic_visit(loop)
        leave = parsed(f"if {name}.turn(): break", loop)
        for index, statement in enumerate(exits.statements, 1):
            leave.body.insert(0, branch := parsed(f"if {name}.exit == {index}: pass", statement))
            branch.body = [copy.deepcopy(statement)]
        loop.body.insert(0, leave)
        if isinstance(loop, ast.While):
            loop.test = ast.BoolOp(ast.Or(), [loop.test, parsed(f"{name}.goes_on(0)", loop).value])
        else:
            loop.iter = _call(f"{name}.repeat()", loop.iter)
        whole = parsed(f"with _refq_repetition({number}) as {name}: pass", loop)
        whole.body = [loop]
        return whole

    visit_For = visit_While  # type: ignore[assignment]

    def visit_ListComp(self, node: ast.ListComp | ast.DictComp) -> ast.expr:
        """It may pick an action for each state, and stores them where no hook sees it."""
        return _call("_refq_built(_refq_count())", self.generic_visit(node))

    visit_DictComp = visit_ListComp

    def visit_JoinedStr(self, text: ast.JoinedStr) -> ast.expr:
        """The reader's rewriting leaves an f-string alone, so its parts are computed before it."""
        call = parsed("(lambda *_refq_parts: None)()", text).value
        for part in text.values:
            if isinstance(part, ast.FormattedValue):
                call.args.append(self.visit(part.value))
                part.value = parsed(f"_refq_parts[{len(call.args) - 1}]", text).value
        call.func.body = text
        return call


class Uncounted(ast.NodeTransformer):
    """Drops the counters by which the reader paces a learner. They would slow every sweep."""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, (ast.If, ast.Assign, ast.AugAssign)):
            head = next(ast.iter_child_nodes(node))
            if any(getattr(n, "id", "") in _PACING for n in ast.walk(head)):
                return None
        return node if isinstance(node, ast.expr) else self.generic_visit(node)


class _Exits(ast.NodeTransformer):
    """Each `break` and `return` of the loop itself asks first."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.statements: list[ast.stmt] = []

    def visit(self, node: ast.AST) -> Any:
        if not isinstance(node, (ast.Break, ast.Return)):
            return node if isinstance(node, (*SCOPES, *LOOPS)) else self.generic_visit(node)
        self.statements.append(node)
        asking = parsed(f"if not {self._name}.goes_on({len(self.statements)}): pass", node)
        asking.body = [node]
        return asking


def _call(source: str, last_argument: ast.AST) -> Any:
    call = parsed(source, last_argument).value
    call.args.append(last_argument)
    return call
