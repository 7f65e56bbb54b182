"""Route a module's arithmetic, subscripts and calls through the reader, as pytest does `assert`.

Reading is slow, so each statement is kept twice, behind a switch of its own:

    if _refq_on[7] and _refq_enter(7):
        _refq_store(8, _refq_binary(9, "Mult", alpha, error), q, key)
    else:
        q[key] = alpha * error
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from refq.checker.read.sites import Loop, Site

ARITHMETIC = ("Add", "Sub", "Mult", "Div", "MatMult", "Pow")
COMPARISONS = ("Lt", "LtE", "Gt", "GtE", "Eq", "NotEq")

#: These look at the frame that calls them.
_FRAME_READERS = ("super", "locals", "globals", "vars", "dir", "eval", "exec")

_UNREAD = (ast.Name, ast.Constant, ast.JoinedStr, ast.expr_context, ast.operator, ast.cmpop)

Node = TypeVar("Node", bound=ast.AST)


def rewrite(tree: ast.Module, file: str, shown: str, add: Callable[[Site], int]) -> ast.Module:
    """`add` gives each site its number."""
    return _Statements(_Expressions(file, shown, add)).visit(_Identities().visit(tree))


def _hook(name: str, *arguments: Any) -> ast.Call:
    nodes = [a if isinstance(a, ast.expr) else ast.Constant(a) for a in arguments]
    return ast.Call(ast.Name(f"_refq_{name}", ast.Load()), nodes, [])


def _statement(source: str, like: ast.stmt) -> ast.stmt:
    parsed = ast.parse(source).body[0]
    for node in ast.walk(parsed):
        ast.copy_location(node, like)
    return parsed


def _is_mangled(name: str) -> bool:
    return name.startswith("__")


class _Identities(ast.NodeTransformer):
    """The reader gives some integers a type of its own, which `is` and `type` must not see."""

    def visit_Compare(self, node: ast.Compare) -> ast.Compare:
        self.generic_visit(node)
        sides = [node.left, *node.comparators]
        is_flag = any(isinstance(s, ast.Constant) and type(s.value) is not int for s in sides)
        if isinstance(node.ops[0], (ast.Is, ast.IsNot)) and not is_flag:
            node.left, *node.comparators = map(self.unwrapped, sides)
        return node

    def visit_Call(self, node: ast.Call) -> ast.Call:
        self.generic_visit(node)
        is_type = isinstance(node.func, ast.Name) and node.func.id == "type"
        if is_type and len(node.args) == 1 and not isinstance(node.args[0], ast.Starred):
            node.args = [self.unwrapped(node.args[0])]
        return node

    def unwrapped(self, node: ast.expr) -> ast.expr:
        return ast.fix_missing_locations(ast.copy_location(_hook("unwrap", node), node))


class _Source(Site):
    """A site whose text is written out only if it is asked for."""

    def __init__(self, where: Site, node: ast.AST, operands: Sequence[ast.expr]) -> None:
        self.file, self.shown, self.span = where.file, where.shown, where.span
        self.line, self._node, self._operands = getattr(node, "lineno", 0), node, operands

    @functools.cached_property
    def text(self) -> str:  # type: ignore[override]
        return ast.unparse(self._node)

    @functools.cached_property
    def operands(self) -> tuple[str, str]:  # type: ignore[override]
        left, right, *_ = *map(_bracketed, self._operands), "", ""
        return left, right


class _Expressions(ast.NodeVisitor):
    """`visit` gives the version of an expression that is read, and leaves the original as it is."""

    def __init__(self, file: str, shown: str, add: Callable[[Site], int]) -> None:
        self.add = add
        #: The statement that is being rewritten.
        self.statement = Site(file, shown, 0, (0, 0))

    def site(self, node: ast.AST, *operands: ast.expr) -> int:
        return self.add(_Source(self.statement, node, operands))

    def switch(self) -> ast.expr:
        number = self.add(self.statement)
        is_on = ast.Subscript(ast.Name("_refq_on", ast.Load()), ast.Constant(number), ast.Load())
        return ast.BoolOp(ast.And(), [is_on, _hook("enter", number)])

    def key(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Slice):
            parts = (node.lower, node.upper, node.step)
            return _hook("slice", *(part and self.visit(part) for part in parts))
        if isinstance(node, ast.Tuple):
            return ast.Tuple([self.key(element) for element in node.elts], ast.Load())
        return self.visit(node)

    def each(self, node: ast.expr) -> ast.expr:
        return ast.copy_location(_hook("each", self.site(node), self.visit(node)), node)

    def visit(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.visit(item) for item in node]
        if not isinstance(node, ast.AST) or isinstance(node, _UNREAD):
            return node
        return ast.copy_location(super().visit(node), node)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        return type(node)(**{name: self.visit(field) for name, field in ast.iter_fields(node)})

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if (operator := type(node.op).__name__) not in ARITHMETIC:
            return self.generic_visit(node)
        site = self.site(node, node.left, node.right)
        return _hook("binary", site, operator, self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if not isinstance(node.op, ast.USub) or isinstance(node.operand, ast.Constant):
            return self.generic_visit(node)
        return _hook("negate", self.site(node, node.operand), self.visit(node.operand))

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        operator, right = type(node.ops[0]).__name__, node.comparators[0]
        if len(node.ops) > 1 or operator not in COMPARISONS:
            return self.generic_visit(node)
        site = self.site(node, node.left, right)
        return _hook("compare", site, operator, self.visit(node.left), self.visit(right))

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if not isinstance(node.ctx, ast.Load):
            return node
        site = self.site(node, _root(node))
        return _hook("load", site, self.visit(node.value), self.key(node.slice))

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if not isinstance(node.ctx, ast.Load) or _is_mangled(node.attr):
            return self.generic_visit(node)
        return _hook("attribute", self.site(node), self.visit(node.value), node.attr)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        function = node.func
        if isinstance(function, ast.Name) and function.id in _FRAME_READERS:
            return node
        is_method = isinstance(function, ast.Attribute)
        callee = self.generic_visit(function) if is_method else self.visit(function)
        arguments, keywords = self.visit(node.args), self.visit(node.keywords)
        return ast.Call(_hook("callee", self.site(node), callee), arguments, keywords)

    def visit_Starred(self, node: ast.Starred) -> ast.AST:
        is_read = isinstance(node.ctx, ast.Load)
        return ast.Starred(self.each(node.value), node.ctx) if is_read else node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        items = node.iter if node.is_async else self.each(node.iter)
        return ast.comprehension(node.target, items, self.visit(node.ifs), node.is_async)

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        """It may be called long after, so it has a switch of its own."""
        outer, span = self.statement, (node.lineno, node.end_lineno or node.lineno)
        self.statement = Site(outer.file, outer.shown, node.lineno, span)
        body = ast.IfExp(self.switch(), self.visit(node.body), node.body)
        self.statement = outer
        return ast.Lambda(node.args, body)


class _Statements(ast.NodeTransformer):
    """Keeps each statement twice."""

    def __init__(self, expressions: _Expressions) -> None:
        self.expressions = expressions
        #: The variables in the tests of the `if` statements around the one being rewritten.
        self.conditions: frozenset[str] = frozenset()

    def visit(self, node: Node) -> Any:
        if isinstance(node, ast.stmt):
            head = getattr(node, "test", None) or getattr(node, "iter", node)
            span = node.lineno, head.end_lineno or node.lineno
            file, shown = self.expressions.statement.file, self.expressions.statement.shown
            defines, uses = _variables(node, self.conditions)
            self.expressions.statement = Site(
                file, shown, span[0], span, defines=defines, uses=uses
            )
        return node if isinstance(node, ast.expr) else super().visit(node)

    def either(self, node: ast.expr, plain: ast.expr | None = None) -> ast.expr:
        switch, read = self.expressions.switch(), self.expressions.visit(node)
        return ast.copy_location(ast.IfExp(switch, read, plain or node), node)

    def visit_Expr(self, node: ast.Expr | ast.Return) -> ast.AST:
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if node.value and not is_docstring:
            node.value = self.either(node.value)
        return node

    visit_Return = visit_Expr

    def visit_If(self, node: ast.If) -> ast.AST:
        outer, self.conditions = self.conditions, self.conditions | _names_in(node.test)
        node.test = self.either(node.test)
        self.generic_visit(node)
        self.conditions = outer
        return node

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        read = self.expressions.each(node.iter)
        node.iter = ast.IfExp(self.expressions.switch(), read, node.iter)
        return self.with_marked_turns(node)

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        """Its turns are counted, to tell a loop that will never end."""
        site = self.expressions.site(node.test)
        node.test = self.either(node.test)
        loop = self.with_marked_turns(node)
        node.body[:0] = self.countdown(site, "turned", node)
        return [_statement(f"_refq_due[{site}] = _refq_turns", node), *loop]

    def with_marked_turns(self, node: ast.For | ast.While) -> list[ast.stmt]:
        """Turns show where episodes end. At one, the reader may also end a long training."""
        where, span = self.expressions.statement, (node.lineno, node.end_lineno or node.lineno)
        site = self.expressions.add(Loop(where.file, where.shown, node.lineno, span))
        self.generic_visit(node)
        turn = f"if _refq_on[{site}] and _refq_begin_turn({site}): break"
        node.body.insert(0, _statement(turn, node))
        return [_statement(f"_refq_ages[{site}] = None", node), node]

    def countdown(self, site: int, hook: str, like: ast.stmt) -> list[ast.stmt]:
        sources = f"_refq_due[{site}] -= 1", f"if _refq_due[{site}] < 0: _refq_{hook}({site})"
        return [_statement(source, like) for source in sources]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.value = node.value and self.either(node.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        expressions, sites = self.expressions, list[int]()
        targets = [self.target(target, sites) for target in node.targets]
        read, plain = expressions.visit(node.value), node.value
        if isinstance(node.targets[0], (ast.Tuple, ast.List)) and isinstance(plain, ast.Call):
            # A step's flags are watched all the time, since the rare endings matter most.
            site = expressions.site(plain)
            read, plain = _hook("unpack", site, read), _hook("saw", site, plain)
        if _adds_to_itself(node):  # As in `Q = Q + alpha * error * traces`.
            sites = sites or [expressions.site(node.targets[0], node.targets[0])]
            read.args.append(ast.Constant(sites[0]))
        if sites:
            unread = ast.copy_location(ast.Assign(node.targets, plain), node)
            return self.twice(unread, ast.Assign(targets, read), sites[0])
        node.value = ast.IfExp(expressions.switch(), read, plain)
        return node

    def target(self, node: ast.expr, sites: list[int]) -> ast.expr:
        """A target whose subscripts and attributes are stored by the reader. Notes their sites."""
        if isinstance(node, (ast.Tuple, ast.List)):
            return ast.Tuple([self.target(element, sites) for element in node.elts], ast.Store())
        if (cell := self.cell(node)) is None:
            return node
        sites.append(self.expressions.site(node, _root(node)))
        return ast.Attribute(_hook("target", sites[-1], *cell), "value", ast.Store())

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        target, operator, expressions = node.target, type(node.op).__name__, self.expressions
        cell = self.cell(target)
        if operator not in ARITHMETIC or not (cell or isinstance(target, ast.Name)):
            node.value = self.either(node.value)
            return node
        whole = ast.copy_location(ast.BinOp(target, node.op, node.value), node)
        step, value = expressions.site(whole, target, node.value), expressions.visit(node.value)
        site = expressions.site(target, _root(target))
        if isinstance(target, ast.Name):
            old = ast.Name(target.id, ast.Load())
            result = _hook("binary", step, operator, old, value, site, True)
            may_sweep = isinstance(node.value, ast.BinOp)  # As in `Q += alpha * error * traces`.
            return self.twice(node, ast.Assign([target], result), site if may_sweep else None)
        assert cell
        augment = _hook("augment", _hook("open", site, *cell), step, operator, value)
        return self.twice(node, ast.Expr(augment), site)

    def cell(self, target: ast.expr) -> tuple[Any, ...] | None:
        """The container and the key that an assignment writes to, and whether it is by name."""
        if isinstance(target, ast.Subscript):
            key = self.expressions.key(target.slice)
            return self.expressions.visit(target.value), key, False
        if isinstance(target, ast.Attribute) and not _is_mangled(target.attr):
            return self.expressions.visit(target.value), target.attr, True
        return None

    def twice(self, plain: ast.stmt, read: ast.stmt, site: int | None) -> ast.stmt:
        counted = [plain] if site is None else [plain, *self.countdown(site, "stored", plain)]
        both = ast.If(self.expressions.switch(), [ast.copy_location(read, plain)], counted)
        return ast.copy_location(both, plain)


def _adds_to_itself(node: ast.Assign) -> bool:
    target, value = node.targets[0], node.value
    if not (isinstance(value, ast.BinOp) and isinstance(value.op, ast.Add)):
        return False
    is_whole = isinstance(target, (ast.Name, ast.Attribute)) and isinstance(value.right, ast.BinOp)
    return is_whole and ast.unparse(target) == ast.unparse(value.left)


def _variables(node: ast.stmt, conditions: frozenset[str]) -> tuple[frozenset[str], frozenset[str]]:
    """The variable that an assignment sets, and those that it depends on."""
    if not isinstance(node, (ast.Assign, ast.AugAssign)):
        return frozenset(), frozenset()
    target = node.targets[0] if isinstance(node, ast.Assign) else node.target
    defines = frozenset([target.id] if isinstance(target, ast.Name) else [])
    own = defines if isinstance(node, ast.AugAssign) else frozenset()
    return defines, _names_in(node.value) | own | conditions


def _names_in(node: ast.AST) -> frozenset[str]:
    """States and actions are only indices and arguments, and are left out."""
    if isinstance(node, ast.Name):
        return frozenset([node.id])
    parts = [] if isinstance(node, (ast.Subscript, ast.Call)) else ast.iter_child_nodes(node)
    return frozenset().union(*map(_names_in, parts))


def _root(node: ast.expr) -> ast.expr:
    """What a chain of subscripts starts from: the table's name."""
    while isinstance(node, ast.Subscript):
        node = node.value
    is_indexer = isinstance(node, ast.Attribute) and node.attr in ("loc", "iloc", "at", "iat")
    return node.value if is_indexer and isinstance(node, ast.Attribute) else node


def _bracketed(node: ast.expr) -> str:
    is_sum = isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Sub))
    is_loose = isinstance(node, (ast.IfExp, ast.BoolOp, ast.Compare, ast.Lambda))
    is_not = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
    return f"({ast.unparse(node)})" if is_sum or is_loose or is_not else ast.unparse(node)
