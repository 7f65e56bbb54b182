"""Recover a next value that the reader lost sight of, from where it stands in the target.

It may have passed through compiled code, or been stored before the window opened. The target is
then `reward + gamma * x` with no cell in it, and the judge holds x to the table's values.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from refq.checker.read.events import Look, Stream
from refq.checker.read.expressions import Node, Operation, Returned
from refq.checker.read.rule import NextValue, Rule, is_named
from refq.checker.read.sites import Site
from refq.checker.read.terms import Factor
from refq.checker.read.world import share

_DEPTH = 4
#: The targets that must have been followed, to show where the next value stands in the others.
_MIN_TRACED = 10


def recover_next_values(rules: Sequence[Rule]) -> None:
    traced = [rule for rule in rules if rule.next]
    lost = [r for r in rules if not r.next and r.is_well_formed and len(r.expansion.addends) == 1]
    if len(traced) >= _MIN_TRACED:
        _note_filled_slots(traced, rules)
        return
    found = [(rule, list(_products(rule.expansion.addends[0].node, _DEPTH))) for rule in lost]
    counts = Counter(node.site for _, nodes in found for node in nodes if _is_discounting(node))
    for rule, nodes in found:
        for node in nodes:
            if node.site and counts[node.site] > len(rules) / 2 and node.value:
                _take_as_next_value(rule, node, _discount_at(node, node.site))
                break


def _note_filled_slots(traced: Sequence[Rule], rules: Sequence[Rule]) -> None:
    """Where targets were followed, one whose value is older than the window shows nothing."""
    slots = {slot for rule in traced[:200] for slot in _slots(rule)}
    for rule in (rule for rule in rules if not rule.next):
        parts = list(itertools.islice(rule.write.expression.walk(), 16 * _DEPTH))
        operands = ((node, at) for node in parts for at in range(len(node.parts)))
        for node, at in ((node, at) for node, at in operands if (node.site, at) in slots):
            part = node.parts[at]
            is_paid_twice = isinstance(part, Returned) and parts.count(part) > 1
            if is_paid_twice and getattr(node, "operator", "") == "Mult":
                _take_as_next_value(rule, node, 1 - at)
            else:
                rule.is_ambiguous |= bool(part.value or part.tables)


def _take_as_next_value(rule: Rule, product: Node, discount_at: int) -> None:
    assert product.site
    factor = Factor(product.parts[discount_at].value, product.site.operands[discount_at])
    value = product.parts[1 - discount_at].value
    rule.next = NextValue(value, rule.alpha * factor.value, [factor], "other")
    rule.reward = (rule.reward or 0.0) - product.value


def _slots(rule: Rule) -> Iterator[tuple[Site | None, int]]:
    """The operands that are a next value itself, by their operator's site."""
    cells = {cell for cell, _ in rule.next.cells} if rule.next else set()
    for node in itertools.islice(rule.write.expression.walk(), 16 * _DEPTH):
        for at, part in enumerate(node.parts if isinstance(node, Operation) else ()):
            if not isinstance(part, Operation) and not cells.isdisjoint(part.walk()):
                yield node.site, at


def recover_zero_maxima(stream: Stream, rules: Sequence[Rule]) -> None:
    """A loop that finds nothing above its starting 0 leaves no cell in the target, only looks."""
    found = []
    for before, rule, after in zip(rules, rules[1:], rules[2:]):
        addends = rule.expansion.addends
        if rule.next or len(addends) != 1 or rule.table.axis != -1:
            continue
        zeros = [node for node in _products(addends[0].node, _DEPTH) if not node.value]
        looks = [
            e for e in stream.events[before.write.time : rule.write.time] if isinstance(e, Look)
        ]
        cells = {cell.path: cell for look in looks if not look.result for cell in look.cells}
        ahead = [cell for path, cell in cells.items() if path[:-1] == looks[-1].cells[0].path[:-1]]
        if zeros and len(ahead) > 1 and all(cell.value <= 0 for cell in ahead) and zeros[0].site:
            at = int(not zeros[0].parts[0].value)
            factor = Factor(zeros[0].parts[at].value, zeros[0].site.operands[at])
            weights = [(cell, 1.0) for cell in ahead]
            next_value = NextValue(0.0, rule.alpha * factor.value, [factor], "max", weights)
            found.append((rule, next_value, ahead[0].path[:-1] == after.write.cell.path[:-1]))
    # A return that is still 0 looks the same, and then the row is not the one updated next.
    if share(is_chained for *_, is_chained in found) > 0.5:
        for rule, next_value, _ in found:
            rule.next = next_value


def _products(node: Node, depth: int) -> Iterator[Operation]:
    """The products that are added to something in this expression."""
    if isinstance(node, Operation) and depth:
        for part in node.parts:
            if node.operator == "Add" and getattr(part, "operator", "") == "Mult" and part.parts:
                inner = part.parts[0]
                # A mask of 1 comes after the discount and the value.
                is_masked = part.parts[1].value == 1 and getattr(inner, "operator", "") == "Mult"
                yield inner if is_masked and inner.parts else part  # type: ignore[misc]
            yield from _products(part, depth - 1)


def _discount_at(node: Operation, site: Site) -> int:
    return int(is_named(site.operands[1], "gamma"))


def _is_discounting(node: Operation) -> bool:
    """A return, `reward + gamma * rest`, is no next value: its rest is made of rewards."""
    assert node.site
    at = _discount_at(node, node.site)
    value = node.parts[1 - at]
    is_return = isinstance(value, (Operation, Returned)) or any(value.parts)
    return 0 < node.parts[at].value <= 1 and not is_return
