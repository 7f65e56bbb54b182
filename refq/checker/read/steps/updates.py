"""From one learner's rules to its `History`."""

from __future__ import annotations

import math
from collections.abc import Sequence

from refq.checker.history import History, Reading, Row, Setting, Spread, Transition, Update
from refq.checker.read.events import Draw, Look, Write
from refq.checker.read.rule import Rule
from refq.checker.read.sites import Site
from refq.checker.read.steps.alignment import Move, Stretch
from refq.checker.read.steps.episodes import Episodes
from refq.checker.read.steps.layout import Layout
from refq.checker.read.traces import shares

#: The events before a write in which to look for how its next action was found.
_RECENT = 100


class Updates:
    def __init__(self, layout: Layout, rules: Sequence[Rule]) -> None:
        self._layout, self._has_traces = layout, has_traces(rules)
        ahead = [rule for rule in rules if rule.next and rule.next.weight and rule.alpha]
        #: With no next value that counts at all, a factor of 0 is the discount, and not a mask.
        self._is_myopic = not ahead
        self._gamma = _gamma(ahead[0]) if ahead else 0.0
        self._is_altered = any(rule.expansion.altered for rule in rules)
        self._shapes = Shapes(self._has_traces)

    def of(self, stretch: Stretch) -> list[Update]:
        for move, original in stretch.replays:
            is_same = original and (original.state, original.action) == (move.state, move.action)
            move.transition = Transition(move.state, move.action, None, move.ahead, None, last=None)
            move.transition.origin = original.transition if original else None
            if original and is_same:
                move.transition.terminated = original.transition.terminated
        moves = [*stretch.moves, *(move for move, _ in stretch.replays)]
        learned = [(move.rule, move) for move in moves if move.rule]
        for rule, move in learned:
            move.transition.is_unclear = rule.is_ambiguous or rule.expansion.is_quadratic
        learned = [(rule, move) for rule, move in learned if not move.transition.is_unclear]
        learned.sort(key=lambda pair: pair[0].write.time)
        updates = [self._update(stretch, move, rule) for rule, move in learned]
        # A window may open or close while an error is being spread.
        for (rule, _), update in list(zip(learned, updates))[1:-1] if self._has_traces else ():
            update.spread = self._spread(rule.write)
        return updates

    def _update(self, stretch: Stretch, move: Move, rule: Rule) -> Update:
        layout, write, transition = self._layout, rule.write, move.transition
        side, expansion = layout.locate(write.cell)[0], rule.expansion
        if self._bootstraps(rule) and rule.alpha:
            self._gamma = _gamma(rule)
        own = [
            t.node.value for t in expansion.values if getattr(t.node, "path", 0) == write.cell.path
        ]
        old = own[0] if own and rule.kept else write.cell.value
        # What was altered is judged as it would have been, so that other faults still show.
        new = expansion.linear_value if expansion.altered else write.new
        reward = (transition.reward or 0.0) if rule.reward is None else rule.reward
        size = abs(old) + abs(new) + abs(reward) + abs(rule.next.value if rule.next else 0.0)
        next_row, *others = rows = self._next_rows(stretch, move, rule)
        stored = stretch.rows.stored(side, transition.next_state, write.time) or ()
        reading = self._reading(stretch, move, rule)
        if write.was_stored and not own:  # What it kept is another cell, if only of equal value.
            reading.kept = 0.0
        update = Update(
            transition,
            move.state,
            move.action,
            old,
            new,
            reward,
            rule.alpha,
            self._gamma,
            row=stretch.rows.at(side, move.state, write.time),
            next_row=None if None in rows else next_row,
            tolerance=(8 * write.rounding + 1e-6) * size + 1e-300,
            other_row=others[0] if others and None not in rows else None,
            unstored=frozenset(next_row or ()).difference(stored, reading.weights),
            is_first_visit=not write.was_stored,
            place=write.site.place,
            reading=reading,
        )
        transition.update = transition.update or update
        return update

    def _spread(self, write: Write) -> Spread | None:
        if write.error is None or (found := shares(write)) is None:
            return None
        pairs = {path: self._layout.place(write.cell.table, path)[1:] for path in found}
        changes = {pair: write.changes[path] for path, pair in pairs.items()}
        return Spread(changes, {pair: found[path] for path, pair in pairs.items()}, write.repeats)

    def _bootstraps(self, rule: Rule) -> bool:
        return rule.next is not None and bool(rule.next.weight or self._is_myopic or not rule.alpha)

    def _next_rows(self, stretch: Stretch, move: Move, rule: Rule) -> list[Row | None]:
        """The next state's row, and Double Q's other one, with the values as they were read."""
        layout, next_state = self._layout, move.transition.next_state
        side = layout.locate(rule.write.cell)[0]
        sides = (side, layout.other(side)) if layout.is_double else (side,)
        rows = [stretch.rows.at(each, next_state, rule.write.time) for each in sides]
        if rule.next and rule.next.cells and move.ahead == next_state:
            at = int(layout.locate(rule.next.cells[0][0])[0] in sides[1:])
            values = {layout.locate(cell)[2]: cell.value for cell, _ in rule.next.cells}
            rows[at] = {**(rows[at] or {}), **values}
        return rows

    def _reading(self, stretch: Stretch, move: Move, rule: Rule) -> Reading:
        layout, write, ahead = self._layout, rule.write, rule.next
        reading = Reading(*self._shapes.of(rule), rule.kept, rule.alpha_name, rule.gamma_name)
        reading.next_state = move.transition.next_state if move.ahead is None else move.ahead
        reading.weights = rule.next_weights() if layout.has_actions else {None: 1.0}
        reading.sums_rewards = rule.sums_rewards
        # Whole numbers cannot hold a part of a step, which shows even while they are all 0.
        is_cut = write.is_whole and 0 < rule.alpha < 1 and not self._is_altered
        reading.computed = write.expression.value if is_cut else write.computed
        if ahead:
            reading.next_value, reading.how = (
                ahead.value if self._bootstraps(rule) else None,
                ahead.how,
            )
            sides = {
                layout.locate(cell)[0] for cell in (write.cell, *(c for c, _ in ahead.cells[:1]))
            }
            reading.is_own_table = len(sides) == 1
        for event in reversed(stretch.stream.events[max(write.time - _RECENT, 0) : write.time]):
            if (isinstance(event, Write) and event.is_update) or (
                move.step and event is move.step.call
            ):
                break
            reading.drew |= isinstance(event, Draw)
            if isinstance(event, Look) and event.cells[0].table in layout.tables:
                reading.compared |= layout.locate(event.cells[0])[1] == move.ahead
        return reading


class Shapes:
    """A rule's text and lines, worked out once for each path through the code."""

    def __init__(self, has_traces: bool = False) -> None:
        self._has_traces = has_traces
        self._known: dict[tuple[Site, ...], tuple[str, list[tuple[str, str]]]] = {}

    def of(self, rule: Rule) -> tuple[str, list[tuple[str, str]]]:
        write, expansion = rule.write, rule.expansion
        if (sites := (*expansion.sites, write.site)) not in self._known:
            made = sorted((*write.statements, *expansion.sites), key=_position)
            lines = {site.place: site.code for site in made}
            lines.pop(write.site.place, None)
            lines[write.site.place] = write.site.code
            self._known[sites] = self._text(rule), list(lines.items())
        return self._known[sites]

    def _text(self, rule: Rule) -> str:
        write, expansion = rule.write, rule.expansion
        if self._has_traces and write.error:
            return f"{write.site.code}, with the error {expansion.text(write.error)}"
        return f"{write.site.text} = {expansion.text(write.expression)}"


def has_traces(rules: Sequence[Rule]) -> bool:
    return any(rule.write.is_spread for rule in rules)


def _position(site: Site) -> tuple[str, int]:
    return site.file, site.line


def _gamma(rule: Rule) -> float:
    assert rule.next
    return rule.next.weight / rule.alpha


def history_of(
    layout: Layout,
    rules: Sequence[Rule],
    stretches: Sequence[Stretch],
    episodes: Episodes,
    settings: dict[str, Setting],
    is_late: bool,
) -> History:
    builder = Updates(layout, rules)
    updates = [update for stretch in stretches for update in builder.of(stretch)]
    # Once a value has overflowed, the updates that follow show nothing.
    finite = [u for u in updates if math.isfinite(u.tolerance) and math.isfinite(u.alpha * u.gamma)]
    moves = [move for stretch in stretches for move in stretch.moves]
    learns_endings = any(move.rule and move.transition.terminated for move in moves)
    for stretch in stretches[: 1 if is_late else None]:
        # An ending that comes before a learner's first update may be that of the run before it.
        _note_skipped(layout, stretch, learns_endings or is_late or stretch is stretches[0])
    return History(
        [move.transition for move in moves if move.state is not None or move.transition.is_skipped],
        finite,
        "known" if episodes.is_known else "own",
        settings,
        episodes.has_one_flag,
        layout.tables[0].name,
        is_late,
        has_traces=has_traces(rules),
    )


def _note_skipped(layout: Layout, stretch: Stretch, excuses_opening: bool) -> None:
    """A step with no write after it, between two that have one, in an episode of training.

    A window may open on an ending. That is taken for one of training only if none is learned from.
    """
    moves, events = stretch.moves, stretch.stream.events
    learned = [at for at, move in enumerate(moves) if move.rule]
    side = layout.locate(layout.rules[0].write.cell)[0]
    # One that learns a step late writes after each step, for the step before.
    is_steady = all(move.rule for move in moves[:-2] if move.transition.last is False)
    claimed = {move.rule.write for move in moves if move.rule and is_steady}
    episode: list[Move] = []
    opens_on_one = learned[:1] == [1] and moves[0].transition.terminated and not excuses_opening
    for move in moves[0 if opens_on_one else learned[0] : learned[-1] + 1] if learned else ():
        # An episode on another copy of the world may have been left with no sign.
        if episode and move.transition.first:
            episode = []
        episode.append(move)
        if move.transition.last or move is moves[learned[-1]]:
            is_training = move is moves[0] or any(other.rule for other in episode)
            for other in (other for other in episode if is_training and not other.rule):
                assert other.step
                end = other.step.following.call.time if other.step.following else None
                writes = [e for e in events[other.step.call.time : end] if isinstance(e, Write)]
                other.transition.is_skipped = not any(
                    _may_learn(layout, write) for write in writes if write not in claimed
                )
                row = stretch.rows.at(side, other.transition.state, other.step.call.time)
                other.transition.value = (row or {}).get(other.transition.action)
            episode = []


def _may_learn(layout: Layout, write: Write) -> bool:
    """Where learners take turns in one world, the step may be another's, and in its table."""
    if write.cell.table in layout.tables:
        return write.was_stored or write.is_update
    return write.is_update and len(write.cell.path) == len(layout.rules[0].write.cell.path)
