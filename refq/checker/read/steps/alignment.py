"""Match each update to the step that it learned from, and work out that step's states."""

from __future__ import annotations

import bisect
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from refq.checker.history import Transition
from refq.checker.read.events import Stream
from refq.checker.read.rule import Rule
from refq.checker.read.sites import Site
from refq.checker.read.steps.layout import Layout, Rows
from refq.checker.read.world import Step, World, flat, share, steps_in

#: The share of cases in which a regularity must hold to be relied on.
_NEARLY_ALL = 0.9
#: The share of updates that lead on to the next, where the rest end episodes.
_MOST = 0.7


@dataclass(eq=False)
class Move:
    """A step, an update, or both."""

    step: Step | None
    rule: Rule | None
    #: As the update has them: its own cell, and the row of its next value.
    state: Hashable = None
    action: Hashable = None
    ahead: Hashable = None
    transition: Transition = field(init=False)
    previous: Move | None = field(default=None, repr=False)
    following: Move | None = field(default=None, repr=False)

    @property
    def time(self) -> int:
        """That of its step, or else of its update."""
        event = self.step.call if self.step else self.rule and self.rule.write
        assert event
        return event.time

    @property
    def is_chained(self) -> bool:
        """Is the row that it looked ahead to the one that is updated next?"""
        following = self.following
        return self.ahead is not None and following is not None and following.state == self.ahead


@dataclass
class Stretch:
    """One learner's moves in one stream."""

    stream: Stream
    rows: Rows
    moves: list[Move]
    #: Further updates from steps that it had learned from, each with that move if it is known.
    replays: list[tuple[Move, Move | None]]


def align(
    layout: Layout, world: World | None, rules: dict[Stream, list[Rule]]
) -> tuple[list[Stretch], bool]:
    """The stretches, and whether updates come later than just after their steps."""
    if world is None:
        planning = _planning_sites(layout, max(rules.values(), key=len))
        return [_inline_stretch(layout, *item, planning) for item in rules.items()], False
    prompt = [_stretch(layout, world, *item, is_late=False) for item in rules.items()]
    if is_delayed(world, rules):
        late = [_stretch(layout, world, *item, is_late=True) for item in rules.items()]
        # If the cells are those of the latest steps, it is the reward that comes late.
        if _agreement(late) >= _agreement(prompt):
            return late, True
    return prompt, False


def _source(world: World, rule: Rule) -> Any:
    return next((r.call for r in rule.rewards() if r.call.function == world.function), None)


def is_delayed(world: World, rules: dict[Stream, list[Rule]]) -> bool:
    """Do most first uses of a reward come after a later step?"""
    late = []
    for stream, own in rules.items():
        times = [step.call.time for step in steps_in(stream, world)]
        firsts = {_source(world, rule): rule for rule in reversed(own)}
        firsts.pop(None, None)
        late += [
            bisect.bisect(times, rule.write.time) > bisect.bisect(times, call.time)
            for call, rule in firsts.items()
        ]
    return share(late) > 0.05


def _inline_stretch(
    layout: Layout, stream: Stream, rules: Sequence[Rule], planning: set[Site]
) -> Stretch:
    found = [(_move(layout, None, rule), rule.write.site in planning) for rule in rules]
    real = _linked([move for move, is_planned in found if not is_planned])
    replays: list[tuple[Move, Move | None]] = [(move, None) for move, planned in found if planned]
    return Stretch(stream, Rows(layout, stream), real, replays)


def _stretch(
    layout: Layout, world: World, stream: Stream, rules: Sequence[Rule], is_late: bool
) -> Stretch:
    rows = Rows(layout, stream)
    steps = steps_in(stream, world)
    times, by_call = [step.call.time for step in steps], {step.call: step for step in steps}
    replayed: list[tuple[Rule, Step | None]] = []
    counts = Counter(bisect.bisect(times, rule.write.time) for rule in rules)
    for rule in rules:
        source, at = by_call.get(_source(world, rule)), bisect.bisect(times, rule.write.time)
        latest = steps[at - 1] if at else None
        is_replay = (
            source is not None and source.rule is not None and _is_cell_of(rule, source.rule)
        )
        # A step's only update is its own, even if it repeats the last one's cell and reward.
        step = source if is_late or (is_replay and counts[at] > 1) else latest
        if step and step.rule is None:
            step.rule = rule
        elif step:
            replayed.append((rule, source))
    moves: dict[Step | None, Move] = {step: _move(layout, step, step.rule) for step in steps}
    for step, move in zip(steps, moves.values()):
        move.previous, move.following = moves.get(step.previous), moves.get(step.following)
    replays = [(_move(layout, None, rule), moves.get(step)) for rule, step in replayed]
    return Stretch(stream, rows, list(moves.values()), replays)


def _planning_sites(layout: Layout, rules: Sequence[Rule]) -> set[Site]:
    """With no steps to go by: the lines without whose updates the others form a chain."""

    def chained(left_out: set[Site]) -> float:
        moves = _linked([_move(layout, None, r) for r in rules if r.write.site not in left_out])
        return share(move.is_chained for move in moves if move.ahead is not None)

    sites = {rule.write.site for rule in rules}
    if len(sites) < 2 or chained(set()) >= _MOST:
        return set()
    best = max(sorted(sites, key=lambda s: s.line), key=lambda site: chained(sites - {site}))
    return sites - {best} if chained(sites - {best}) >= _MOST else set()


def _is_cell_of(rule: Rule, other: Rule) -> bool:
    return rule.write.cell.path == other.write.cell.path


def _linked(moves: list[Move]) -> list[Move]:
    for before, after in zip(moves, moves[1:]):
        before.following, after.previous = after, before
    return moves


def _move(layout: Layout, step: Step | None, rule: Rule | None) -> Move:
    if rule is None:
        return Move(step, None)
    _, state, action = layout.locate(rule.write.cell)
    ahead = layout.locate(rule.next.cells[0][0])[1] if rule.next and rule.next.cells else None
    return Move(step, rule, state, action, ahead)


def _agreement(stretches: Sequence[Stretch]) -> float:
    moves = [move for stretch in stretches for move in stretch.moves if move.rule and move.step]
    return share(move.step and move.action in (move.step.call.arguments or ()) for move in moves)


class Labels:
    """How the world's observations and actions are named in the table, where that is plain."""

    def __init__(self, moves: Sequence[Move]) -> None:
        learned = [(move, move.step) for move in moves if move.rule and move.step]
        self._states = {flat(s): s for m, _ in learned for s in (m.state, m.ahead) if s is not None}
        claims = (
            [(step.seen, move.state) for move, step in learned],
            [(step.observation, move.ahead) for move, step in learned],
        )
        self.is_literal = any(map(self._holds, claims))
        self.action_at = self._find_action(learned)

    def _holds(self, pairs: Sequence[tuple[Any, Hashable]]) -> bool:
        distinct = {pair for pair in pairs if pair[0] is not None and pair[1] is not None}
        agreeing = {seen for seen, state in distinct if self._named(seen) == state}
        observed = {seen for seen, _ in distinct}
        return len(agreeing) > 1 and len(agreeing) >= _NEARLY_ALL * len(observed)

    def _named(self, observation: Any) -> Hashable:
        return self._states.get(
            flat(observation), self._states.get((str(observation),), observation)
        )

    def state(self, observation: Any) -> Hashable:
        return self._named(observation) if self.is_literal and observation is not None else None

    def _find_action(self, learned: Sequence[tuple[Move, Step]]) -> int | None:
        """The argument that is mostly the action updated, or always that of the update before."""
        actions, agreement = {move.action for move, _ in learned}, {}
        for at in range(3):
            passed = [(move, _argument(step, at)) for move, step in learned]
            passed = [(move, argument) for move, argument in passed if argument is not None]
            same = share(move.action == argument for move, argument in passed)
            if passed and same < 1 < len({(m.action, a) for m, a in passed}) == len(actions):
                return None  # The world numbers the actions in its own way.
            early = share(
                m.previous.action == a for m, a in passed if m.previous and m.previous.rule
            )
            if len(actions) > 1 and share(a in actions for _, a in passed) >= _NEARLY_ALL:
                agreement[at] = max(same, early if early > _NEARLY_ALL else 0), same
        best = max(agreement, key=agreement.__getitem__, default=None)
        return best if best is not None and agreement[best][0] > 0.5 else _unrelated(learned)

    def action(self, move: Move) -> Hashable:
        """The action that the world was given."""
        passed = self.passed(move.step) if move.step else None
        return move.action if passed is None else passed

    def passed(self, step: Step) -> Hashable:
        return None if self.action_at is None else _argument(step, self.action_at)


def _unrelated(learned: Sequence[tuple[Move, Step]]) -> int | None:
    """The last argument, if it varies as an action does, and the pair updated does not tell it."""
    at = max((len(step.call.arguments or ()) for _, step in learned), default=0) - 1
    given = {(m.state, m.action, _argument(s, at)) for m, s in learned if s.call.arguments}
    actions, passed = ({triple[k] for triple in given} for k in (1, 2))
    is_unrelated = len(given) > 1.5 * len({triple[:2] for triple in given})
    return at if len(actions) == len(passed) > 1 and is_unrelated else None


def _argument(step: Step, at: int) -> Any:
    arguments = step.call.arguments or ()
    return arguments[at] if at < len(arguments) else None
