"""How each action was chosen: the draw that said whether to explore, and the values compared."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from refq.checker.history import Choice, Row, Transition
from refq.checker.read.events import Call, Draw, Event, Look, Stream, Toss, Write
from refq.checker.read.expressions import Node, Operation, Reduction, holds_a_value
from refq.checker.read.rule import is_named
from refq.checker.read.sites import Site
from refq.checker.read.steps.alignment import Labels, Move, Stretch
from refq.checker.read.steps.layout import Layout
from refq.checker.read.world import Step, World, flat, share, steps_in

#: The fewest draws of each outcome that show what the outcome means.
_MIN_CASES = 10
#: A difference between two shares is clear above this, over the root of the fewer cases.
_CLEAR_GAP = 2.5


class Decision(NamedTuple):
    """A move, with the events from which its action came."""

    move: Move
    choice: Choice
    events: Sequence[Event]
    #: The last at each site.
    tosses: dict[Site, Toss]


class Coin(NamedTuple):
    """The comparison that decides whether to explore."""

    site: Site
    explores_below: bool
    #: The actions bear it out, so the last toss before a step is the one that counted.
    is_proven: bool


def note_choices(layout: Layout, stretches: Sequence[Stretch]) -> None:
    """Set the `choice` of each transition that was learned from."""
    is_early = _chooses_early(layout, stretches)
    decisions = [d for stretch in stretches for d in _decisions(layout, stretch, is_early)]
    sites = dict.fromkeys(site for decision in decisions for site in decision.tosses)
    coins = filter(None, (_coin_at(site, decisions, stretches) for site in sites))
    coin = max(coins, key=lambda coin: coin.is_proven, default=None)
    for move, choice, events, tosses in decisions:
        move.transition.choice = choice
        if coin and (toss := tosses.get(coin.site)):
            _note_toss(choice, toss, coin.explores_below)
            # Where the policy was asked twice, either answer may be the action that was taken.
            asked = sum(isinstance(event, Toss) and event.site is coin.site for event in events)
            if coin.is_proven and asked == 1:
                events = [
                    toss,
                    Draw(toss.site),
                    *(event for event in events if event.time > toss.time),
                ]
        last = next((event for event in reversed(events) if isinstance(event, Draw)), None)
        if last and last.result == move.transition.action:
            choice.drawn_from = last.outcomes
        draws, tossed = (sum(isinstance(event, kind) for event in events) for kind in (Draw, Toss))
        choice.drew, choice.tossed_again = (
            draws > (choice.explored is not None) or not events,
            tossed > 1,
        )


def _chooses_early(layout: Layout, stretches: Sequence[Stretch]) -> bool:
    """Does it choose each action before the update that precedes it, as SARSA must?

    It matters in a world written inline, where only the updates mark the steps.
    """
    uses_next, looks_here, looks_ahead = [], [], []
    for stretch in stretches:
        for move in (move for move in stretch.moves if move.is_chained and not move.step):
            assert move.rule and move.following
            uses_next.append(list(move.rule.next_weights()) == [move.following.action])
            if move.previous and move.previous.rule and move.state != move.ahead:
                start, end = move.previous.rule.write.time, move.rule.write.time
                events = stretch.stream.events[start + 1 : end + 1]
                looks_here.append(_looks(layout, move, events))
                looks_ahead.append(_looks(layout, move.following, events))
    return share(uses_next) > 0.99 or share(looks_ahead) > 2 * share(looks_here)


def _decisions(layout: Layout, stretch: Stretch, is_early: bool) -> Iterator[Decision]:
    events = stretch.stream.events
    for move in stretch.moves:
        before = move.previous
        if move.rule is None or before is None:
            continue
        if move.step and before.step:
            start, end = before.step.call.time, move.step.call.started
        elif not is_early or move.transition.first is not False:
            start, end = before.rule.write.time if before.rule else 0, move.rule.write.time
        elif before.previous and before.previous.rule and before.rule:
            start, end = before.previous.rule.write.time, before.rule.write.time
        else:
            continue
        if not (rows := _rows(layout, stretch, move, (end, start + 1))):
            continue
        between = events[start + 1 : end]
        # Where several worlds take turns, the events of their choices are mixed.
        if move.step and any(_is_step_like(event, move.step.call) for event in between):
            between = []
        looks = _looks(layout, move, between)
        compared, place = _compared(layout, move, looks), looks[-1].site.place if looks else None
        is_clear = not (is_early and not move.step and move.transition.first is not False)
        tosses = _tosses(move, between) if is_clear else {}
        choice = Choice(rows, compared=compared, place=place, looked=bool(looks))
        choice.shares_noise = bool(looks) and looks[-1].shares_noise
        if (
            not looks
            and (move.step or is_early)
            and move.transition.first is False
            and before.state != move.state
        ):
            choice.stale_row = _stale_row(layout, before, between)
        written = before.rule.write.time if before.rule and before.rule.write.time < end else 0
        choice.is_early = bool(looks) and looks[-1].time < written
        yield Decision(move, choice, between, tosses)


def _tosses(move: Move, events: Sequence[Event]) -> dict[Site, Toss]:
    """Those that may say whether to explore. A threshold that is made of values is a softmax's."""
    tosses = [e for e in events if isinstance(e, Toss) and not holds_a_value(e.threshold)]
    # SARSA may choose once more as an episode ends, and then choose anew for the next.
    resets = [
        e.time for e in events if isinstance(e, Call) and e.is_reset and move.transition.first
    ]
    fresh = [toss for toss in tosses if resets and toss.time > resets[-1]]
    return {toss.site: toss for toss in fresh or tosses}


def _stale_row(layout: Layout, before: Move, events: Sequence[Event]) -> Row | None:
    """The last state's values, if they were compared after its step and before its update."""
    early = list(itertools.takewhile(lambda event: not isinstance(event, Write), events))
    looks = (
        [look for look in _looks(layout, before, early) if look.is_direct] if before.rule else []
    )
    return {layout.locate(cell)[2]: cell.value for look in looks for cell in look.cells} or None


def _is_step_like(event: Event, step: Call) -> bool:
    return isinstance(event, Call) and event.function == step.function and not event.is_reset


def _rows(layout: Layout, stretch: Stretch, move: Move, times: Sequence[int]) -> list[Row]:
    """Double Q may act on the sum of its tables, or on either."""
    assert move.rule
    side = layout.locate(move.rule.write.cell)[0]
    sides = (side, layout.other(side)) if layout.is_double else (side,)
    views: list[Row] = []
    for time in times:
        rows = [row for s in sides if (row := stretch.rows.at(s, move.state, time)) is not None]
        if len(rows) < len(sides):
            return []
        total = [{a: rows[0][a] + rows[1].get(a, 0.0) for a in rows[0]}] if rows[1:] else []
        views += [view for view in (*total, *rows) if view not in views]
    return views


def _looks(layout: Layout, move: Move, events: Sequence[Event]) -> list[Look]:
    """The last run of comparisons in this move's state, other than the one in a target."""
    looks: list[Look] = []
    is_stale = False
    for event in events:
        if isinstance(event, Write) and event.cell.table in layout.tables:
            nodes = event.expression.walk() if looks and not is_stale else ()
            targets = [node for node in nodes if isinstance(node, Reduction)]
            looks = [look for look in looks if look.result not in targets]
            is_stale = True
        elif isinstance(event, Look) and event.cells[0].table in layout.tables:
            is_here = layout.locate(event.cells[0])[1] == move.state
            looks = [*([] if is_stale else looks), event] if is_here else looks
            is_stale &= not is_here
    assert move.rule
    own = [term.node for term in move.rule.expansion.values]
    return [look for look in looks if look.result is None or look.result not in own]


def _compared(layout: Layout, move: Move, looks: Sequence[Look]) -> frozenset[Hashable] | None:
    if not _may_choose(looks):
        return None
    places = [layout.locate(cell) for look in looks for cell in look.cells]
    return frozenset(action for _, state, action in places if state == move.state)


def _may_choose(looks: Sequence[Look]) -> bool:
    """Are the values compared as they stand? A maximum alone names no action, and may be logged."""
    is_ranked = any(getattr(look.result, "how", "") not in ("max", "min") for look in looks)
    return is_ranked and all(look.is_direct for look in looks)


def _coin_at(
    site: Site, decisions: Sequence[Decision], stretches: Sequence[Stretch]
) -> Coin | None:
    """Only one outcome is followed by the best action, or by a look at the table."""
    looked: dict[bool, list[bool]] = {True: [], False: []}
    for stretch in stretches:
        events = stretch.stream.events
        for toss, after in zip(events, events[1:]):
            if isinstance(toss, Toss) and toss.site is site:
                looked[toss.is_below].append(isinstance(after, Look))
    took_best: dict[bool, list[bool]] = {True: [], False: []}
    tossed = [(d.move, d.choice, d.tosses[site]) for d in decisions if site in d.tosses]
    for move, choice, toss in tossed:
        offered = {*(choice.compared or choice.rows[0]), move.action}
        rows = [{a: value for a, value in row.items() if a in offered} for row in choice.rows]
        if all(rows) and len(set(rows[0].values())) > 1:
            values = [(row.get(move.action), max(row.values())) for row in rows]
            took_best[toss.is_below].append(any(value == best for value, best in values))
    if (
        len({(toss.is_below, move.action) for move, _, toss in tossed})
        == 2
        == len({m.action for m, *_ in tossed})
        == len({t.is_below for *_, t in tossed})
        and len(tossed) >= _MIN_CASES**2
    ):
        return None  # Its outcome is the action itself.
    by_looks, by_actions = _lower_outcome(looked), _lower_outcome(took_best)
    # Exploring may look at the table too, to leave out the best action.
    if by_looks is not None and not (by_actions is not None and share(took_best[by_looks]) > 0.7):
        return Coin(site, by_looks, by_actions is not None)
    # A greedy choice that takes the worst action is worse than a random one.
    if by_actions is not None:
        is_worst = share(took_best[by_actions]) < 0.05 and share(took_best[not by_actions]) < 0.7
        return Coin(site, by_actions != is_worst, True)
    if not is_named(_variable(tossed[0][2])[1], "epsilon"):
        return None
    # Only one outcome came up often. If that one is greedy, the other explores.
    common = len(looked[True]) > len(looked[False])
    # In a table that has learned nothing, a greedy choice is the first of the ties.
    took_first = [
        move.action == next(iter(choice.rows[0])) and len(set(choice.rows[0].values())) == 1
        for move, choice, toss in tossed
        if toss.is_below == common
    ]
    if max(share(looked[common]), share(took_best[common]), share(took_first)) >= 0.9:
        return Coin(site, not common, False)
    if all(len(trials) >= _MIN_CASES and share(trials) < 0.6 for trials in took_best.values()):
        return Coin(site, True, False)  # Neither is greedy, so the name decides.
    is_random = len(took_best[common]) >= _MIN_CASES > len(looked[not common])
    return Coin(site, common, False) if is_random and share(took_best[common]) > 0.05 else None


def _lower_outcome(trials: dict[bool, list[bool]]) -> bool | None:
    """The outcome after which the trials clearly succeed less often, if there is one."""
    gap = share(trials[False]) - share(trials[True])
    return gap > 0 if abs(gap) * math.sqrt(min(map(len, trials.values()))) > _CLEAR_GAP else None


def _variable(toss: Toss) -> tuple[Node, str, bool]:
    """The threshold's variable, its name, and whether the threshold is 1 minus that."""
    node = toss.threshold
    if not (isinstance(node, Operation) and node.operator == "Sub" and node.parts and node.site):
        return node, toss.name, False
    is_complement = node.parts[0].value == 1 and node.site.text in toss.name
    return (
        (node.parts[1], node.site.operands[1], True) if is_complement else (node, toss.name, False)
    )


def _note_toss(choice: Choice, toss: Toss, explores_below: bool) -> None:
    variable, name, is_complement = _variable(toss)
    threshold, is_epsilon = toss.threshold.value, is_named(name, "epsilon")
    choice.explored, choice.is_fair = toss.is_below == explores_below, toss.is_uniform
    if toss.is_uniform or (is_epsilon and 0 < threshold < 1):
        choice.epsilon = min(max(threshold if explores_below else 1 - threshold, 0.0), 1.0)
        choice.excess = threshold - choice.epsilon if is_epsilon and explores_below else 0.0
        if is_epsilon and explores_below == is_complement:
            choice.greedy_rate = variable.value
    if choice.explored or choice.place is None:
        choice.place = toss.site.place


def evaluations(
    layout: Layout, world: World, labels: Labels, streams: Sequence[Stream]
) -> list[Transition]:
    """The steps with no update, and no draw, that follow a look at one row of the table."""
    found = []
    for stream in (stream for stream in streams if not stream.compared.isdisjoint(layout.tables)):
        for step in steps_in(stream, world):
            events = (
                stream.events[step.previous.call.time : step.call.started] if step.previous else []
            )
            looks = [e for e in events if isinstance(e, Look) and e.cells[0].table in layout.tables]
            if not looks or any(isinstance(event, (Draw, Write)) for event in events):
                continue
            cells = [(layout.locate(cell), cell.value) for look in looks for cell in look.cells]
            row, action = {place[2]: value for place, value in cells}, labels.passed(step)
            is_one_row = len({place[:2] for place, _ in cells}) == 1
            if is_one_row and action in row and _may_choose(looks):
                choice = Choice([row], False, None, frozenset(row), False, looks[-1].site.place)
                state = cells[0][0][1]
                if (reached := _reached_before(world, labels, step, state)) not in (None, state):
                    state, choice.other_state = reached, state
                found.append(Transition(state, action, None, None, choice=choice))
    return found


def _reached_before(world: World, labels: Labels, step: Step, claimed: Hashable) -> Hashable:
    """The state that the last step reached, if this one surely goes on from there."""
    goes_on = world.flags_at and step.previous and not any(step.previous.flags)
    # A world that is told its state may be tried anywhere.
    given = step.call.arguments
    is_told = given is None or (len(given) > 1 and flat(claimed) in map(flat, given))
    return labels.state(step.seen) if goes_on and not (step.follows_reset or is_told) else None
