"""Which loops repeat their body, as a solver's loop of sweeps does, and what may end them."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

_COUNTS = ("range", "trange", "count", "tqdm")
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
LOOPS = (ast.For, ast.While)


def repetitions(tree: ast.AST) -> list[ast.stmt]:
    return [node for node in ast.walk(tree) if isinstance(node, LOOPS) and is_repetition(node)]


def is_repetition(loop: ast.While | ast.For) -> bool:
    """Does it work through something in each turn, and use its counter for no state or action?"""
    nodes = [node for statement in loop.body for node in ast.walk(statement)]
    kinds = {type(node) for node in nodes}
    if isinstance(loop, ast.While) and all(
        isinstance(s, (ast.Pass, ast.AugAssign)) for s in loop.body
    ):
        kinds |= set(map(type, ast.walk(loop.test)))  # Its test does the work.
    if kinds & {ast.Yield, ast.YieldFrom, ast.Await} or not kinds & {
        ast.For,
        ast.Call,
        ast.MatMult,
    }:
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
        elif not isinstance(node, (*SCOPES, *LOOPS)):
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


def uncounted_exits(loop: ast.While | ast.For) -> list[bool]:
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
