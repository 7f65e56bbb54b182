"""Which updates are one learner's? It may have several tables, and a table several learners."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator

from refq.checker.read.events import Stream
from refq.checker.read.rule import Rule
from refq.checker.read.sites import Site
from refq.checker.read.tables import Table

#: The turns between tables that read one another, for them to be one learner's however rarely.
_MIN_TURNS = 20
#: The updates that a learner must make, before or after another, to count as one of its own.
_MIN_PHASE = 100
_MAX_ALIKE = 12

Rules = dict[Stream, list[Rule]]


def models_in(rules: Rules) -> frozenset[Table]:
    """The tables that look ahead to nothing, and feed another's updates: a model's mean rewards."""
    every = [rule for found in rules.values() for rule in found]
    averages = {rule.table for rule in every} - {rule.table for rule in every if rule.next}
    return frozenset(
        t
        for rule in every
        for t in rule.expansion.tables & averages
        if t is not rule.table and rule.table not in averages
    )


def runs_in(rules: Rules) -> Iterator[Rules]:
    """Each learner's updates. Of many that one line makes in one window, the first few will do."""
    alike: Counter[tuple[Stream, Site]] = Counter()
    for own in (phase for tables in _groups(rules) for phase in _phases(rules, tables)):
        stream, found = next(iter(own.items()))
        alike[stream, found[0].write.site] += 1
        if alike[stream, found[0].write.site] <= _MAX_ALIKE:
            yield own


def _groups(rules: Rules) -> list[set[Table]]:
    """Tables are one learner's if they take turns, each going on from where the other looked."""
    counts = Counter(rule.table for found in rules.values() for rule in found)
    links: Counter[frozenset[Table]] = Counter()
    for found in rules.values():
        for rule, after in zip(found, found[1:]):
            if after.table is not rule.table:
                rows, pair = rule.next_rows(), frozenset((rule.table, after.table))
                is_next = any(after.write.cell.path[:-1] == state != () for _, state in rows)
                if any(table is after.table for table, _ in rows):
                    links[pair] += 1 + counts[rule.table] // _MIN_TURNS
                else:  # Two learners may also be trained side by side, on the same steps.
                    links[pair] += -1 if after.write.cell.path == rule.write.cell.path else is_next
    reads = {
        (r.table, table) for found in rules.values() for r in found for table, _ in r.next_rows()
    }
    groups = {table: {table} for table in counts}
    for pair, count in links.items():
        # Double Q's tables read each other, however few of its steps look ahead.
        is_mutual = reads.issuperset(itertools.permutations(pair))
        if len(pair) == 2 and (is_mutual or count > 0.2 * sum(counts[table] for table in pair)):
            joined = set().union(*(groups[table] for table in pair))
            groups.update(dict.fromkeys(joined, joined))
    cells = {(r.table, r.write.cell.path) for found in rules.values() for r in found}
    cells |= {
        (c.table, c.path)
        for found in rules.values()
        for r in found
        if r.next
        for c, _ in r.next.cells
    }
    sizes = Counter(table for table, _ in cells)
    # Code may make thousands of small lists that each hold a running sum.
    kept = (group for table, group in groups.items() if sizes[table] > 1 or table.has_actions)
    return list({id(group): group for group in kept}.values())


def _phases(rules: Rules, tables: set[Table]) -> list[Rules]:
    """These tables' updates, split where some lines leave off for good and others begin."""
    own = [(s, rule) for s, found in rules.items() for rule in found if rule.table in tables]
    last_at = {rule.write.site: at for at, (_, rule) in enumerate(own)}
    split: list[Rules] = [{}]
    start = end = 0
    for at, (stream, rule) in enumerate(own):
        if at > end and min(at - start, len(own) - at) >= _MIN_PHASE:
            split.append({})
            start = at
        end = max(end, last_at[rule.write.site])
        split[-1].setdefault(stream, []).append(rule)
    return split
