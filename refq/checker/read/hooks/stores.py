"""Tell an update from other stores, by its make-up."""

from __future__ import annotations

import itertools

from refq.checker.read.events import Write
from refq.checker.read.expressions import (
    Cell,
    Node,
    Operation,
    Reduction,
    holds_a_return,
    is_action,
    is_cell,
    made,
)
from refq.checker.read.traces import cell_of, error_in

#: The parts of an expression among which its own line's operands are.
_NEAREST = 16


def updates(cell: Cell, expression: Node) -> bool:
    if not _adds_to_a_scaled_value(cell, expression):
        return False
    return not (_is_own_state(cell, expression) or is_a_return(cell, expression))


def error_added(cell: Cell, expression: Node) -> Node | None:
    """The bracket in `old + factors * (...)`."""
    if getattr(expression, "operator", "") not in ("Add", "Sub") or not expression.parts:
        return None
    old, added = expression.parts
    is_old = is_cell(old, cell) or not old.tables
    return error_in(added, cell.table) if is_old and cell.table in added.tables else None


def adds_anothers_error(cell: Cell, expression: Node) -> bool:
    """`two[s, a] += alpha * (target - one[s, a])`, where only `one` is learned."""
    if getattr(expression, "operator", "") != "Add" or not expression.parts:
        return False
    old, added = expression.parts
    tables = [table for table in added.tables if table.is_learned] if is_cell(old, cell) else []
    errors = ((error_in(added, table), table) for table in tables)
    subtracted = (cell_of(error, table) for error, table in errors if error)
    return any(other and other.path == cell.path for other in subtracted)


def only_scales(cell: Cell, expression: Node) -> bool:
    is_product = getattr(expression, "operator", "") == "Mult"
    return is_product and any(is_cell(part, cell) for part in expression.parts)


def both_stages(scaled: Write, cell: Cell, expression: Node) -> Node | None:
    """`q *= 1 - alpha` and then `q += alpha * target`, as one expression."""
    if not (isinstance(expression, Operation) and expression.operator == "Add"):
        return None
    if not (is_cell(scaled.cell, cell) and expression.parts and is_cell(expression.parts[0], cell)):
        return None
    parts = scaled.expression, expression.parts[1]
    return made(Operation, expression.value, expression.site, parts, operator="Add")


def _adds_to_a_scaled_value(cell: Cell, expression: Node) -> bool:
    """An update adds something to a value of its table that it has scaled, or to another one.

    Counting, summing and decaying do not.
    """
    adds = is_scaled = False
    pending = [(expression, False)] if cell.table in expression.tables else []
    while pending:
        node, in_product = pending.pop()
        if type(node) is Cell and node.table is cell.table:
            is_scaled |= in_product or node.path != cell.path
            continue
        operator = getattr(node, "operator", "")
        adds |= operator in ("Add", "Sub")
        in_product |= operator in ("Mult", "Div") or isinstance(node, Reduction)
        pending += [(part, in_product) for part in node.parts if cell.table in part.tables]
    return adds and is_scaled


def _is_own_state(cell: Cell, expression: Node) -> bool:
    """An object's number that is worked out from that object alone, as a world's physics is."""
    if cell.table.is_learned or not cell.table.is_of_objects or len(cell.path) > 1:
        return False
    pending, paths = [expression], set()
    while pending:
        node = pending.pop()
        if type(node) is Cell:
            paths |= {node.path} if node.table is cell.table else set()
        elif not is_action(node):
            pending += node.parts
    return paths <= {cell.path} and not holds_a_return(expression)


def is_a_return(cell: Cell, expression: Node) -> bool:
    """`returns[t] = reward + gamma * returns[t + 1]`, in a list that runs over time."""
    if cell.table.is_learned or len(cell.path) > 1 or type(cell.path[0]) is not int:
        return False
    parts = itertools.islice(expression.walk(), _NEAREST)
    read = [node.path for node in parts if type(node) is Cell and node.table is cell.table]
    return read[:1] == [(cell.path[0] + 1,)] and cell.path not in read
