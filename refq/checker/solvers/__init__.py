"""Check a solver: code that is given a whole model and returns its values or a policy.

`checking` is the parent's side. The other modules run in the subject's interpreter, from `task`.
`backups` judges a program that solves a model of its own.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from refq.checker.solvers.recognition import is_named_as_solver, is_solver

if TYPE_CHECKING:
    from refq.checker.solvers.checking import check_solver, excuse_termination

__all__ = ["check_solver", "excuse_termination", "is_named_as_solver", "is_solver"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    from refq.checker.solvers import checking

    return getattr(checking, name)
