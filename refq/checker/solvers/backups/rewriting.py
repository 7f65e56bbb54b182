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
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from refq.checker.solvers.loops import parsed

_COUNTS = ("range", "trange", "count", "tqdm")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_LOOPS = (ast.For, ast.While)


class Repetitions(ast.NodeTransformer):
    """`add` is given a loop's line, and which of its exits no count leads to. It numbers it."""

    def __init__(self, add: Callable[[int, list[bool]], int]) -> None:
        self._add = add

    def visit_While(self, loop: ast.While | ast.For) -> ast.stmt:
        if not _is_repetition(loop):
            self.generic_visit(loop)
            return loop
        number = self._add(loop.lineno, _uncounted(loop))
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
        return _call("_refq_built(_refq_count())", node)

    visit_DictComp = visit_ListComp


class _Exits(ast.NodeTransformer):
    """Each `break` and `return` of the loop itself asks first."""

    def __init__(self, name: str) -> None:
        self._name = name
        self.statements: list[ast.stmt] = []

    def visit(self, node: ast.AST) -> Any:
        if not isinstance(node, (ast.Break, ast.Return)):
            return node if isinstance(node, (*_SCOPES, *_LOOPS)) else self.generic_visit(node)
        self.statements.append(node)
        asking = parsed(f"if not {self._name}.goes_on({len(self.statements)}): pass", node)
        asking.body = [node]
        return asking


def repetitions(tree: ast.AST) -> list[ast.stmt]:
    return [node for node in ast.walk(tree) if isinstance(node, _LOOPS) and _is_repetition(node)]


def _is_repetition(loop: ast.While | ast.For) -> bool:
    """Does it work through something in each turn, and use its counter for no state or action?"""
    nodes = [node for statement in loop.body for node in ast.walk(statement)]
    kinds = set(map(type, nodes))
    if kinds & {ast.Yield, ast.YieldFrom, ast.Await} or not kinds & {ast.For, ast.Call}:
        return False
    if isinstance(loop, ast.For) and not ast.unparse(loop.iter).partition("(")[0].endswith(_COUNTS):
        return False
    counters = _counters(loop)
    keys = (n.slice for n in nodes if isinstance(n, ast.Subscript) and type(n.ctx) is ast.Load)
    if any(counters & _names(key) for key in keys):
        return False
    is_tested = isinstance(loop, ast.While) or bool(_exit_conditions(loop.body, set()))
    return is_tested or not any(counters.intersection(_computed_with(s)) for s in loop.body)


def _exit_conditions(nodes: Iterable[ast.AST], around: set[str]) -> list[set[str]]:
    """For each `break` and `return` of a loop, the variables in the tests that lead to it."""
    found = []
    for node in nodes:
        if isinstance(node, (ast.Break, ast.Return)):
            found.append(around)
        elif not isinstance(node, (*_SCOPES, *_LOOPS)):
            tested = _names(node.test) if isinstance(node, ast.If) else set()
            found += _exit_conditions(ast.iter_child_nodes(node), around | tested)
    return found


def _computed_with(node: ast.AST) -> Iterator[str]:
    """The variables that are used other than to report progress."""
    if isinstance(node, ast.Name):
        yield node.id
    elif not isinstance(node, (ast.Compare, ast.JoinedStr, ast.Expr)):
        for child in ast.iter_child_nodes(node):
            yield from _computed_with(child)


def _counters(loop: ast.While | ast.For) -> set[str]:
    stepped = [node.target for node in loop.body if isinstance(node, ast.AugAssign)]
    own = {target.id for target in stepped if isinstance(target, ast.Name)}
    return own if isinstance(loop, ast.While) else _names(loop.target)


def _uncounted(loop: ast.While | ast.For) -> list[bool]:
    """For the loop's own end and for each exit, is it free of whatever counts the turns?"""
    counting = _counters(loop)
    for node in loop.body:
        if isinstance(node, ast.AugAssign):
            counting |= _names(node.target)
        elif isinstance(node, ast.Assign):
            targets = _names(node.targets[0])
            is_stepped = isinstance(node.value, ast.BinOp) and targets & _names(node.value)
            counting |= targets if is_stepped or counting & _names(node.value) else set()
    own = isinstance(loop, ast.While) and not counting & _names(loop.test)
    return [own, *(not counting & names for names in _exit_conditions(loop.body, set()))]


def _names(node: ast.AST) -> set[str]:
    return {inner.id for inner in ast.walk(node) if isinstance(inner, ast.Name)}


def _call(source: str, last_argument: ast.expr) -> Any:
    call = parsed(source, last_argument).value
    call.args.append(last_argument)
    return call
