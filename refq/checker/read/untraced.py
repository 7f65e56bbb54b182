"""Recover a next value that the reader lost sight of, from where it stands in the target.

It may have passed through compiled code, or been stored before the window opened. The target is
then `reward + gamma * x` with no cell in it, and the judge holds x to the table's values.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from refq.checker.read.events import Look, Stream
from refq.checker.read.expressions import Node, Operation, Returned
from refq.checker.read.rule import NextValue, Rule, is_named
from refq.checker.read.sites import Site
from refq.checker.read.terms import Factor

_DEPTH = 4


def recover_next_values(rules: Sequence[Rule]) -> None:
    traced = [rule for rule in rules if rule.next]
    discounting = {site for rule in traced[:200] for site in rule.expansion.sites}
    lost = [
        (rule, list(_products(rule.expansion.addends[0].node, _DEPTH)))
        for rule in rules
        if not rule.next and rule.is_well_formed and len(rule.expansion.addends) == 1
    ]
    counts = Counter(node.site for _, nodes in lost for node in nodes if _is_discounting(node))
    discounting |= {site for site, count in counts.items() if site and count > len(rules) / 2}
    for rule, nodes in lost:
        for node in nodes:
            if node.site in discounting and node.value and rule.reward is not None:
                assert node.site
                at = _discount_at(node, node.site)
                factor = Factor(node.parts[at].value, node.site.operands[at])
                value = node.parts[1 - at].value
                rule.next = NextValue(value, rule.alpha * factor.value, [factor], "other")
                rule.reward -= node.value
                # Among targets that were followed, it is one whose value is older than the window.
                rule.is_ambiguous |= len(traced) > len(rules) / 2
                break


def recover_zero_maxima(stream: Stream, rules: Sequence[Rule]) -> None:
    """A loop that finds nothing above its starting 0 leaves no cell in the target, only looks."""
    for before, rule in zip(rules, rules[1:]):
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
            rule.next = NextValue(0.0, rule.alpha * factor.value, [factor], "max", weights)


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
