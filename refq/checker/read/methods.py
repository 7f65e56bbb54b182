"""What is not plain one-step learning: other methods, and deliberate changes to the rule."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from refq.checker.read.alignment import Stretch
from refq.checker.read.episodes import Episodes
from refq.checker.read.events import Stream, Sweep, Write
from refq.checker.read.layout import Layout
from refq.checker.read.rule import Rule, read_rule
from refq.checker.read.sites import Site
from refq.checker.read.world import World, share

#: The fewest times that a table is changed between updates, for that to be part of the method.
_MIN_CHANGES = 5
_LONGEST_LAG = 32
_UNJUDGED = "refq does not judge that."
_TRACES = f"One error is spread over several cells, as eligibility traces do. {_UNJUDGED}"

Rules = dict[Stream, list[Rule]]


def sweeping_learners(streams: Sequence[Stream], make: Callable[..., Any]) -> Iterator[Any]:
    sweeps = [e for stream in streams for e in stream.events if isinstance(e, Sweep) and e.spread]
    for table, sweep in {sweep.table: sweep for sweep in sweeps}.items():
        yield make(table.name, sweep.site.place, None, _TRACES, True, update=sweep.site.text)


def other_method(layout: Layout, world: World | None, own: Rules) -> tuple[str, bool] | None:
    """What it is instead, and whether it may be no learner at all."""
    rules = [rule for found in own.values() for rule in found]
    states = [{layout.locate(cell)[1] for cell, _ in r.next.cells} for r in rules if r.next]
    if share(len(found) > 1 for found in states) > 0.1:
        return f"Each target takes in several states, as a solver's backup does. {_UNJUDGED}", True
    targets = [
        [term.node for term in rule.expansion.values + rule.expansion.addends] for rule in rules
    ]
    shared = share(
        a.write.cell.path != b.write.cell.path
        and bool(a.next and b.next)
        and len(set(first) & set(second)) > 2
        for a, b, first, second in zip(rules, rules[1:], targets, targets[1:])
    )
    if shared > 0.1:
        return _TRACES, False
    calls = [
        {r.call for r in rule.rewards() if world and r.call.function == world.function}
        for rule in rules
    ]
    is_monte_carlo = not any(rule.next for rule in rules)
    uses = Counter(call for found in calls for call in found)
    is_credited = is_monte_carlo and share(count > 1 for count in uses.values()) > 0.1
    if share(len(found) > 1 for found in calls) > 0.1 or is_credited or _lags(layout, own):
        name = "Monte Carlo" if is_monte_carlo else "n-step"
        return (
            f"Each target sums the rewards of several steps, as {name} methods do. {_UNJUDGED}",
            False,
        )
    if is_monte_carlo and not (layout.has_actions and any(calls) and _has_states(layout, rules)):
        is_marginal = not layout.has_actions
        return f"It averages returns or rewards, with no next value. {_UNJUDGED}", is_marginal
    return None


def _has_states(layout: Layout, rules: Sequence[Rule]) -> bool:
    return len({layout.locate(rule.write.cell)[1] for rule in rules}) > 1


def _lags(layout: Layout, own: Rules) -> bool:
    """Does each target look at the state that is updated some fixed number of updates later?"""
    rules = max(own.values(), key=len)[:1000]
    states = [layout.locate(rule.write.cell)[1] for rule in rules]
    ahead = [
        (at, layout.locate(rule.next.cells[0][0])[1])
        for at, rule in enumerate(rules[:-_LONGEST_LAG])
        if rule.next and rule.next.cells
    ]

    def fit(lag: int) -> float:
        return share(states[at + lag] == state for at, state in ahead)

    return fit(1) < 0.9 and fit(0) < 1 and any(fit(lag) > 0.95 for lag in range(2, _LONGEST_LAG))


def _other_writes(layout: Layout, stream: Stream) -> list[Write | Sweep]:
    events = [e for e in stream.events if isinstance(e, (Write, Sweep))]
    return [
        e for e in events if (e.cell.table if isinstance(e, Write) else e.table) in layout.tables
    ]


def with_overwrites(layout: Layout, own: Rules) -> Rules:
    """Add the lone stores of a plain number to the state that the last update looked ahead to."""
    added: Rules = {}
    for stream, rules in own.items():
        by_write = {rule.write: rule for rule in rules}
        writes = [write for write in _other_writes(layout, stream) if isinstance(write, Write)]
        added[stream] = []
        for at, write in enumerate(writes):
            if write in by_write:
                added[stream].append(by_write[write])
            elif not write.is_update and write.axis == layout.axis and added[stream]:
                if _is_overwrite(
                    layout, added[stream][-1], writes[at - 1], write, writes[at + 1 : at + 2]
                ):
                    added[stream].append(read_rule(write))
    return added


def _is_overwrite(
    layout: Layout, last: Rule, before: Write, write: Write, after: Sequence[Write]
) -> bool:
    state = layout.locate(write.cell)[1]
    if write.cell.table in write.expression.tables or not layout.has_actions:
        return False
    # A row is being filled, or a cell given its initial value just before its update.
    neighbours = [other for other in (before, *after) if not other.is_update]
    if any(
        layout.locate(other.cell)[1] == state
        for other in neighbours
        if other.site is write.site and not other.was_stored and not _is_reward(other)
    ):
        return False
    if any(
        other.cell.path == write.cell.path and not write.was_stored for other in after
    ) and not _is_reward(write):
        return False
    is_due = (
        bool(last.next and last.next.cells) and layout.locate(last.next.cells[0][0])[1] == state
    )  # type: ignore[union-attr]
    return _is_reward(write) or (is_due and write.was_stored and len(neighbours) == 0)


def _is_reward(write: Write) -> bool:
    return any(True for _ in read_rule(write).rewards())


def change_of_rule(layout: Layout, own: Rules) -> str | None:
    rules = [rule for found in own.values() for rule in found]
    if site := next((rule.expansion.altered for rule in rules if rule.expansion.altered), None):
        return f"`{site.text}` at {site.place} changes the rule. It may be meant to."
    for rule in rules:
        for cell, _ in rule.next.cells if rule.next else ():
            row = rule.write.rows.get((rule.table, cell.path[:-1]), {})
            if cell.table not in layout.tables and row.get(cell.path[-1]) != cell.value:
                return f"The next value comes from {cell.table.name}, as from a target table."
    changes: Counter[Site] = Counter()
    for stream in own:
        events = _other_writes(layout, stream)
        for before, event in zip(events, events[1:]):
            is_change = (
                bool(event.changes)
                if isinstance(event, Sweep)
                else (
                    not event.is_update
                    and event.cell.table in event.expression.tables
                    and event.new != event.cell.value
                )
            )
            changes[event.site] += is_change and isinstance(before, Write) and before.is_update
    for site, count in changes.most_common(1):
        if count >= _MIN_CHANGES:
            return (
                f"The table is also changed at {site.place}, outside the rule. It may be meant to."
            )
    return None


def doubt_about_order(own: Rules, stretches: Sequence[Stretch], episodes: Episodes) -> str | None:
    if len({stream.window for stream in own}) < len(own):
        return "Several threads update one table, so refq cannot tell what each of them read."
    moves = [move for stretch in stretches for move in stretch.moves if move.ahead is not None]
    if episodes.is_in_order or not moves:
        return None
    updated = {move.state for stretch in stretches for move in stretch.moves}
    if share(move.ahead in updated for move in moves) < 0.1:
        return (
            "The states that its targets look at are never updated, so their values stay as they "
            "began. In a game of two players, those are the opponent's."
        )
    pairs = {(move.ahead, move.following.state) for move in moves if move.following}
    if len(moves) > 5 * len(pairs) and len(pairs) < 1.5 * len({ahead for ahead, _ in pairs}):
        return "The state that it updates next is not the one that its target looked at."
    return None
