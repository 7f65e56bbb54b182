"""Read one write as `new = kept * old + alpha * (reward + gamma * next value)`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from refq.checker.names import role_of
from refq.checker.read.events import Path, Write
from refq.checker.read.expressions import (
    Cell,
    Kept,
    Node,
    Operation,
    Reduction,
    Returned,
    holds_a_return,
    is_cell,
    rewards_in,
)
from refq.checker.read.tables import Table, split
from refq.checker.read.terms import Expansion, Factor, Term, product


@dataclass
class NextValue:
    value: float
    #: Its factor in the new value: the step size times the discount, and any mask.
    weight: float
    factors: Sequence[Factor]
    how: str
    #: The cells that went into it, each with its weight.
    cells: list[tuple[Cell, float]] = field(default_factory=list)


@dataclass(eq=False)
class Rule:
    write: Write
    expansion: Expansion
    kept: float
    alpha: float
    alpha_name: str | None
    #: None if nothing is added.
    reward: float | None
    #: The old value and the reward have factors that add up to 1.
    is_well_formed: bool
    next: NextValue | None
    #: It is not plain which of its terms is the old value.
    is_ambiguous: bool = False

    @property
    def table(self) -> Table:
        return self.write.cell.table

    @property
    def gamma_name(self) -> str | None:
        """A factor of 1 may be a mask, unless its name says otherwise."""
        own = {f.name for term in self.expansion.addends for f in term.factors} | {self.alpha_name}
        factors = [f for f in self.next.factors if f.name] if self.next else []
        names = [f.name for f in factors if f.value != 1 or is_named(f.name, "gamma")]
        for name in own & set(names):
            names.remove(str(name))
        return " * ".join(names) or None

    @cached_property
    def sources(self) -> list[Returned | Kept]:
        """The results of calls and entries of lists that went into the reward, outermost first."""
        return list(rewards_in(*(term.node for term in self.expansion.addends)))

    def rewards(self) -> Iterator[Returned]:
        return (node for node in self.sources if isinstance(node, Returned))

    @cached_property
    def sums_rewards(self) -> bool:
        return holds_a_return(*(term.node for term in self.expansion.addends))

    def next_rows(self) -> set[tuple[Table, Path]]:
        cells = self.next.cells if self.next else []
        return {(cell.table, split(cell.path, self.table.axis)[0]) for cell, _ in cells}

    def next_weights(self) -> dict[Hashable, float]:
        weights: dict[Hashable, float] = {}
        for cell, weight in self.next.cells if self.next else ():
            action = split(cell.path, self.table.axis)[1]
            weights[action] = weights.get(action, 0.0) + weight
        return weights


def is_named(source: str, role: str) -> bool:
    """Is this source a variable, an attribute or an entry with a usual name for the setting?"""
    name = source.strip("'\"])").replace("['", ".").rpartition(".")[2].partition("(")[0]
    return name.isidentifier() and role_of(name) == role


def read_rule(write: Write, models: frozenset[Table] = frozenset()) -> Rule:
    """`models` are learned tables that hold rewards, and no values."""
    cell = write.cell
    tables = frozenset(table for table, state in write.rows if len(state) + 1 == len(cell.path))
    expansion = Expansion(tables - models, cell)
    expansion.add(write.expression)
    own = [term for term in expansion.values if is_cell(term.node, cell)]
    plain = _rule(write, expansion, own)
    if not (own or write.was_stored) and isinstance(write.expression, Operation):
        # The old value of a cell that is not stored yet may have come from anywhere.
        plain.is_ambiguous = len(expansion.addends) != 1 or not plain.next or plain.alpha != 1
        return plain
    if plain.is_well_formed and (plain.next or plain.reward is not None):
        return plain
    others = [_rule(write, expansion, old) for old in _other_old_values(expansion, plain, own)]
    if others := [rule for rule in others if rule.is_well_formed and rule.reward is not None]:
        return max(others, key=lambda rule: 0 <= rule.kept <= 1)
    is_read_twice = sum(term.weight > 0 for term in own) > 1
    plain.is_ambiguous = is_read_twice and not (plain.is_well_formed or plain.next)
    return plain


def _other_old_values(
    expansion: Expansion, plain: Rule, own: Sequence[Term]
) -> Iterator[Sequence[Term]]:
    """Which other terms may be the old value, where those of the written cell make no rule."""
    cell = plain.write.cell
    # It may have read one cell, and written another.
    if not own and len(expansion.values) <= 3 and cell.table.has_actions:
        for term in expansion.values:
            if isinstance(term.node, Cell):
                yield [other for other in expansion.values if is_cell(other.node, term.node)]
    stays = plain.next_rows() <= {(cell.table, split(cell.path, cell.table.axis)[0])}
    if (
        stays
        and any(term.factors for term in own)
        and (not plain.next or plain.next.how in ("cell", "average"))
    ):
        # A step that stays in place may read its own cell as a next value too.
        for size in range(len(own) - 1, max(len(own) - 3, -1), -1):
            yield from itertools.combinations(own, size)


def _rule(write: Write, expansion: Expansion, old: Sequence[Term]) -> Rule:
    ahead = [term for term in expansion.values if not any(term is own for own in old)]
    kept, addends = sum(term.weight for term in old), expansion.addends
    alpha = 1 - kept
    names = [_step_size_in(term.node, term.factors, alpha) for term in addends]
    named = [name for name in names if name is not None]
    is_well_formed = len(named) == len(addends) or (
        bool(named) and all(n is not None or not t.node.value for n, t in zip(names, addends))
    )
    factors = [factor for term in (*old, *addends) for factor in term.factors]
    if not is_well_formed:
        main = max(addends, key=lambda term: isinstance(term.node, Returned))
        alpha, named = main.weight, [_name_of(main.factors)]
    elif not addends:
        named = [_name_of(factors)]
    reward = _reward(addends, alpha) if addends else None
    next_value = next_value_of(ahead, alpha) if ahead else None
    if alpha < 0 and not any(factor.name and factor.value < 0 for factor in factors):
        alpha = -alpha  # The sign is the formula's, and not the step size's.
        if next_value:
            next_value.weight = -next_value.weight
    alpha_name = next(filter(None, named), None)
    return Rule(write, expansion, kept, alpha, alpha_name, reward, is_well_formed, next_value)


def _reward(addends: Sequence[Term], alpha: float) -> float:
    if len(addends) == 1 and (not alpha or _is_near(addends[0].weight, alpha)):
        return addends[0].node.value
    return sum(term.weight * term.node.value for term in addends) / (alpha or 1)


def _name_of(factors: Sequence[Factor]) -> str:
    return " * ".join(dict.fromkeys(factor.name for factor in factors if factor.name))


def _is_near(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-13)


def _step_size_in(node: Node, factors: tuple[Factor, ...], alpha: float) -> str | None:
    """The name of the factors that give this addend, or all parts of it, the step size."""
    if _is_near(abs(product(factors)), abs(alpha)):
        return _name_of(factors)
    if not (isinstance(node, Operation) and node.parts and node.site) or len(factors) > 4:
        return None
    (left, right), names = node.parts, node.site.operands
    if node.operator in ("Add", "Sub"):
        found = [_step_size_in(part, factors, alpha) for part in node.parts if part.value]
        return found[0] if found and None not in found else None
    options = [(left, Factor(1 / right.value if right.value else 0.0, names[1]))]
    if node.operator == "Mult":
        options = [(right, Factor(left.value, names[0])), (left, Factor(right.value, names[1]))]
    found = [_step_size_in(part, (*factors, factor), alpha) for part, factor in options]
    return next((name for name in found if name is not None), None)


def next_value_of(terms: Sequence[Term], alpha: float) -> NextValue:
    if len(terms) == 1:
        node, factors = terms[0]
        how = node.how if isinstance(node, Reduction) else "cell"
        weighed = [(cell, 1.0) for cell in _cells_in(node)]
        return NextValue(node.value, terms[0].weight, factors, how, weighed)
    # The factors that all terms share are the discount, unless one of them makes the mean.
    shared = [same[0] for same in zip(*(term.factors for term in terms)) if len(set(same)) == 1]
    total = sum(term.weight for term in terms)
    cuts = range(len(shared), 0, -1)
    outer = next((shared[:n] for n in cuts if _is_near(product(shared[:n]), total)), shared)
    is_outside = not _is_near(product(outer), alpha) or any(
        is_named(f.name, "gamma") for f in outer
    )
    weight = product(outer) if is_outside else total
    shares = [term.weight / weight if weight else 1 / len(terms) for term in terms]
    cells = [part for term, share in zip(terms, shares) for part in _shared_out(term.node, share)]
    value = sum(share * term.node.value for term, share in zip(terms, shares))
    return NextValue(value, weight, outer, "average", cells)


def _cells_in(node: Node) -> list[Cell]:
    return [
        cell
        for cell in ([node] if isinstance(node, Cell) else node.parts)
        if isinstance(cell, Cell)
    ]


def _shared_out(node: Node, share: float) -> list[tuple[Cell, float]]:
    """A maximum's weight goes to the cell that attains it."""
    cells = _cells_in(node)
    winner = next((cell for cell in cells if cell.value == node.value), None)
    return [(cell, share if cell is winner else 0.0) for cell in cells]
