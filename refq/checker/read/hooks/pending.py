"""The lines that may be a further learner's update, for a run that is stopped before its end."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from refq.checker.read.rule import is_named
from refq.checker.read.sites import Site

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


class Candidate(NamedTuple):
    file: str
    line: int
    #: The module's statement that it is in, and the classes and functions within that.
    blocks: tuple[ast.AST, ...]


class Candidates:
    """They say only whether to go on with a run, and never decide a verdict."""

    def __init__(self) -> None:
        self._found: list[Candidate] = []
        self._mentioned: set[str] = set()

    def add(self, tree: ast.Module, file: str) -> None:
        for node in ast.walk(tree):
            if isinstance(node, (ast.Name, ast.Attribute)):
                self._mentioned.add(node.id if isinstance(node, ast.Name) else node.attr)
        for statement in tree.body:
            self._found += [
                Candidate(file, *found) for found in _updates_in(statement, (statement,))
            ]

    def waiting(self, sites: Sequence[Site], run: Sequence[Site]) -> Site | None:
        """One that has not run, in a function that something calls and that has made no update."""
        ran = {(site.file, site.line) for site in run}
        begun = {each.blocks[-1] for each in self._found if (each.file, each.line) in ran}
        lines = {
            (each.file, each.line)
            for each in self._found
            if each.blocks[-1] not in begun
            if all(b.name in self._mentioned for b in each.blocks if isinstance(b, _DEFINITIONS))
        }
        return next((site for site in sites if (site.file, site.line) in lines), None)


def _updates_in(
    node: ast.AST, blocks: tuple[ast.AST, ...]
) -> Iterator[tuple[int, tuple[ast.AST, ...]]]:
    if isinstance(node, (ast.Assign, ast.AugAssign)) and _may_update(node):
        yield node.lineno, blocks
    for child in ast.iter_child_nodes(node):
        yield from _updates_in(child, (*blocks, node) if isinstance(node, _DEFINITIONS) else blocks)


def _may_update(node: ast.Assign | ast.AugAssign) -> bool:
    """Does it store a product that holds the old entry, or add one with a step size in it?"""
    target = node.targets[0] if isinstance(node, ast.Assign) else node.target
    entry, parts = ast.unparse(target), list(ast.walk(node.value))
    reads_it = any(isinstance(p, ast.Subscript) and ast.unparse(p) == entry for p in parts)
    products = [p for p in parts if isinstance(p, ast.BinOp) and type(p.op) in (ast.Mult, ast.Div)]
    has_step_size = any(is_named(ast.unparse(product.left), "alpha") for product in products)
    is_added = isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add)
    return bool(products) and (reads_it or (has_step_size and is_added))
