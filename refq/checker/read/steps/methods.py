"""What is not plain one-step learning: other methods, and deliberate changes to the rule."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence

from refq.checker.read.events import Stream, Sweep, Write
from refq.checker.read.expressions import Cell
from refq.checker.read.rule import Rule, read_rule
from refq.checker.read.sites import Site
from refq.checker.read.steps.alignment import Stretch, is_delayed
from refq.checker.read.steps.episodes import Episodes
from refq.checker.read.steps.grouping import Rules
from refq.checker.read.steps.layout import Layout
from refq.checker.read.tables import Table
from refq.checker.read.world import World, share

#: The fewest times that a table is changed between updates, for that to be part of the method.
_MIN_CHANGES = 5
_LONGEST_LAG = 32
#: The share of updates that must have a form, for it to be the method and no accident.
_SOME = 0.1
_UNJUDGED = "refq does not judge that."
SPREAD = (
    "One number is spread over several cells, and it is no TD error of one cell. Function "
    f"approximation and true online traces do so. {_UNJUDGED}"
)
SEVERAL_STATES = (
    "Each target takes in several states, as a solver's backup, a flat table or function "
    f"approximation does. {_UNJUDGED}"
)
OUT_OF_ORDER = "Its targets mostly look at another state than the one that is updated next."
NO_STEPS = (
    "It averages returns or rewards, and refq could not tell which step of which episode each "
    "belongs to. A world with a step function would show that."
)


def sweeps_in(streams: Sequence[Stream]) -> dict[Table, Site]:
    """The tables that spread something of their own over many cells, though it is no TD error."""
    sweeps = (e for stream in streams for e in stream.events if isinstance(e, Sweep))
    return {sweep.table: sweep.site for sweep in sweeps if sweep.spread}


def takes_several_states(layout: Layout, world: World | None, rules: Sequence[Rule]) -> bool:
    return share(len(_states_read(layout, rule, world)) > 1 for rule in rules) > _SOME


def learns_from_returns(layout: Layout, world: World | None, own: Rules) -> bool:
    """Do its targets hold several rewards, share one, or look further ahead than the next state?"""
    rules = [rule for found in own.values() for rule in found]
    sums_rewards = share(r.sums_rewards for r in rules) > _SOME
    steps_ahead = lag(layout, own)
    if steps_ahead > 1 or (
        sums_rewards and (steps_ahead != 1 or (world and is_delayed(world, own)))
    ):
        return True
    steps = [
        {r.call for r in rule.rewards() if world and r.call.function == world.function}
        for rule in rules
    ]
    uses = Counter(call for found in steps for call in found)
    is_credited = share(count > 1 for count in uses.values()) > _SOME
    is_one_step = layout.has_actions and any(steps) and _has_states(layout, rules)
    return not any(rule.next for rule in rules) and (is_credited or not is_one_step)


def _states_read(layout: Layout, rule: Rule, world: World | None) -> set[Hashable]:
    states = {layout.locate(cell)[1] for cell, _ in rule.next.cells} if rule.next else set()
    if world and layout.has_actions:
        return states - {layout.locate(rule.write.cell)[1]}
    if world is None:  # With no step to go by, one of a backup's cells may pass for the old value.
        cells = [term.node for term in rule.expansion.values if isinstance(term.node, Cell)]
        states |= {layout.locate(cell)[1] for cell in cells} - {layout.locate(rule.write.cell)[1]}
    return states


def _has_states(layout: Layout, rules: Sequence[Rule]) -> bool:
    return len({layout.locate(rule.write.cell)[1] for rule in rules}) > 1


def lag(layout: Layout, own: Rules) -> int:
    """How many updates later the state that a target looks at is updated. 0 if that varies."""
    rules = max(own.values(), key=len)[:1000]
    states = [layout.locate(rule.write.cell)[1] for rule in rules]
    ahead = [
        (at, layout.locate(rule.next.cells[0][0])[1])
        for at, rule in enumerate(rules[:-_LONGEST_LAG])
        if rule.next and rule.next.cells
    ]

    def fit(steps: int) -> float:
        return share(states[at + steps] == state for at, state in ahead)

    best = max(range(_LONGEST_LAG), key=fit)
    return best if (fit(best) > 0.95 and fit(1) < 0.9) or (best == 1 and fit(1) > 0.5) else 0


def _other_writes(layout: Layout, stream: Stream) -> list[Write | Sweep]:
    events = [e for e in stream.events if isinstance(e, (Write, Sweep))]
    return [
        e for e in events if (e.cell.table if isinstance(e, Write) else e.table) in layout.tables
    ]


def with_plain_stores(layout: Layout, own: Rules) -> Rules:
    """Add the stores that stand in for an update, though they read nothing of the table."""
    added: Rules = {}
    for stream, rules in own.items():
        by_write, sites = {rule.write: rule for rule in rules}, {rule.write.site for rule in rules}
        writes = [write for write in _other_writes(layout, stream) if isinstance(write, Write)]
        kept = added[stream] = []
        for before, write, after in zip([None, *writes], writes, [*writes[1:], None]):
            if write in by_write:
                kept.append(by_write[write])
            elif before and kept and not write.is_update and write.axis == layout.axis:
                rule = read_rule(write)
                if _stands_in(layout, kept[-1], rule, sites) and _is_lone(
                    layout, write, before, after
                ):
                    kept.append(rule)
    return added


def _stands_in(layout: Layout, last: Rule, rule: Rule, sites: set[Site]) -> bool:
    """It stores a step's reward, or a constant in the state that the last update looked to."""
    write, has_reward = rule.write, any(True for _ in rule.rewards())
    ahead = [layout.locate(cell)[1] for cell, _ in last.next.cells] if last.next else []
    is_due = layout.locate(write.cell)[1] in ahead
    if write.site in sites and (has_reward or write.expression.parts):
        return True
    if not write.was_stored:
        return has_reward and layout.has_actions
    return (is_due or (not ahead and has_reward)) and (has_reward or not rule.kept)


def _is_lone(layout: Layout, write: Write, before: Write, after: Write | None) -> bool:
    """It is not one of several that fill a row, or an addition to the update just before."""
    state = layout.locate(write.cell)[1]
    fills = any(
        other
        and other.site is write.site
        and abs(other.time - write.time) == 1
        and layout.locate(other.cell)[1] == state
        for other in (before, after)
    )
    is_addition = before.cell.path == write.cell.path and write.time - before.time == 1
    return not (fills or is_addition)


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


def doubt_about_order(stretches: Sequence[Stretch], episodes: Episodes) -> str | None:
    moves = [move for stretch in stretches for move in stretch.moves if move.ahead is not None]
    if episodes.is_in_order or not moves:
        return None
    updated = {move.state for stretch in stretches for move in stretch.moves}
    if share(move.ahead in updated for move in moves) < 0.1:
        return (
            "The states that its targets look at are never updated, so their values stay as they "
            "began. In a game of two players, those are the opponent's."
        )
    if any(stretch.replays for stretch in stretches):
        return "It plans, and its real steps do not go on from the states that they reached."
    # A world that is told no state keeps its own, so it cannot be sampled at random.
    if share(move.step and len(move.step.call.arguments or ()) == 1 for move in moves) > 0.5:
        return OUT_OF_ORDER
    return None
