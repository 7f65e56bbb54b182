"""Which gym a program was written for, as shown by what it does with `step` and `reset`."""

from __future__ import annotations

import ast
from collections.abc import Iterable


def expects_five_values(sources: Iterable[str]) -> bool:
    """Whether it was written for gym 0.26, where `reset` gives a pair and `step` five values."""
    unpacked: dict[str | None, set[int]] = {"step": set(), "reset": set(), "kept": set()}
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
            t.id: _method(v) for t, v in assignments if isinstance(t, ast.Name) and _method(v)
        }
        for target, value in assignments:
            if isinstance(target, (ast.Tuple, ast.List)) and not any(
                isinstance(e, ast.Starred) for e in target.elts
            ):
                is_kept = results.get(getattr(value, "id", "")) == "step"
                unpacked.get("kept" if is_kept else _method(value), set()).add(len(target.elts))
        for node in nodes:
            if isinstance(node, ast.keyword) and node.arg == "new_step_api":
                return False
            if isinstance(node, ast.Subscript):
                made_by = _method(node.value) or results.get(getattr(node.value, "id", ""))
                has_new_ways |= made_by == "reset"
    # Code may ask a result that it has kept for its length, and take either.
    if sizes := unpacked["step"] & {4, 5} or unpacked["kept"] & {4, 5}:
        return 5 in sizes
    return has_new_ways or 2 in unpacked["reset"]


def _method(node: ast.expr) -> str | None:
    """The name, if this is a call of `step` or `reset`."""
    name = getattr(node.func, "attr", None) if isinstance(node, ast.Call) else None
    return name if name in ("step", "reset") else None
