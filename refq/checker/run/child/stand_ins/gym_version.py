"""Which gym a program was written for, as shown by what it does with `step` and `reset`."""

from __future__ import annotations

import ast
from collections.abc import Iterable


def expects_five_values(sources: Iterable[str]) -> bool:
    """Whether it was written for gym 0.26, where `reset` gives a pair and `step` five values."""
    unpacked: dict[str | None, set[int]] = {"step": set(), "reset": set()}
    has_new_ways = False
    for source in sources:
        try:
            nodes = list(ast.walk(ast.parse(source)))
        except SyntaxError:
            continue
        assignments = [
            (node.targets[0], node.value) for node in nodes if isinstance(node, ast.Assign)
        ]
        # With `result = env.step(action)`, what is done with `result` counts.
        results = {
            target.id: _method(v)
            for target, v in assignments
            if isinstance(target, ast.Name) and _method(v)
        }
        for target, value in assignments:
            if isinstance(target, (ast.Tuple, ast.List)) and not any(
                isinstance(e, ast.Starred) for e in target.elts
            ):
                is_step_result = results.get(getattr(value, "id", "")) == "step"
                unpacked.get("step" if is_step_result else _method(value), set()).add(
                    len(target.elts)
                )
            elif isinstance(value, ast.Subscript) and isinstance(target, ast.Name):
                is_own_first = getattr(value.value, "id", None) == target.id
                has_new_ways |= is_own_first and results.get(target.id) == "reset"
        for node in nodes:
            if isinstance(node, ast.keyword) and node.arg == "new_step_api":
                return False
            has_new_ways |= isinstance(node, ast.Subscript) and _method(node.value) == "reset"
    if unpacked["step"] & {4, 5}:
        return 5 in unpacked["step"]
    return has_new_ways or 2 in unpacked["reset"]


def _method(node: ast.expr) -> str | None:
    """The name, if this is a call of `step` or `reset`."""
    name = getattr(node.func, "attr", None) if isinstance(node, ast.Call) else None
    return name if name in ("step", "reset") else None
