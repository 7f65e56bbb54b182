"""From the credits of a Monte Carlo or n-step learner to its `History`.

The order of its updates says nothing of the order of its steps. So the steps come from the world's
calls, or else from the lists that keep an episode, and are named as the table names them.
"""

from __future__ import annotations

import bisect
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from refq.checker.history import History, Pair, Reading, Return, Transition
from refq.checker.read import time_limits
from refq.checker.read.alignment import Move, Stretch
from refq.checker.read.buffers import Column, steps_in_buffers, steps_in_result
from refq.checker.read.credits import Credit
from refq.checker.read.events import Append, Stream
from refq.checker.read.expressions import (
    Kept,
    Node,
    Operation,
    Returned,
    holds_a_return,
    rewards_in,
)
from refq.checker.read.layout import Layout, Rows
from refq.checker.read.updates import Shapes
from refq.checker.read.world import Step, World, find_world, flat, share, steps_in

#: The share of cases in which a regularity must hold to be relied on.
_NEARLY_ALL = 0.9
#: The credits from which the names of the steps, and n, are worked out.
_SAMPLE = 150

Credits = dict[Stream, list[Credit]]
#: A step's cell, as the flat tuple of its coordinates. None if that is not known.
Naming = Callable[[Step], Any]


class Timeline:
    """One stream's steps, in episodes, and the step that each reward came from."""

    def __init__(
        self, steps: Sequence[Step], sources: dict[Hashable, Step], world: World | None
    ) -> None:
        self.steps, self._sources, self.world = steps, sources, world
        self._times = [step.call.time for step in steps]
        self.episodes: list[list[Step]] = []
        self.episode_of: dict[Step, list[Step]] = {}
        for step in steps:
            if step.previous is None or self.opens(step):
                self.episodes.append([])
                self.episode_of[step] = self.episodes[-1]
            else:
                self.episode_of[step] = self.episode_of[step.previous]
            self.episode_of[step].append(step)

    def opens(self, step: Step) -> bool:
        """Is it known to begin an episode?"""
        before = step.previous
        if step.follows_reset or before is None or self.world is None:
            return step.follows_reset
        return any(before.flags) or (self._takes_its_state and not _goes_on(step))

    @functools.cached_property
    def _takes_its_state(self) -> bool:
        return share(_goes_on(step) for step in self.steps if step.previous) > 0.3

    def source_of(self, node: Node) -> Step | None:
        if isinstance(node, Returned):
            return self._sources.get((node.call, node.position))
        is_reward = isinstance(node, Kept) and (node.append, node.position) in self._sources
        # A running total is no reward, though it may be kept like one.
        if is_reward and not holds_a_return(*node.parts):
            return self._sources[node.append, node.position]  # type: ignore[attr-defined]
        return None

    def latest(self, time: int) -> Step | None:
        at = bisect.bisect(self._times, time)
        return self.steps[at - 1] if at else None

    def episode_for(self, credit: Credit) -> list[Step] | None:
        """That of its newest reward, since episodes may be learned from long after."""
        nodes = rewards_in(*(term.node for term in credit.rule.expansion.addends))
        steps = [step for step in map(self.source_of, nodes) if step]
        step = max(steps, key=lambda step: step.call.time, default=self.latest(credit.time))
        return self.episode_of[step] if step else None

    def first_step(self, credit: Credit) -> Step | None:
        return min(credit.weights(self.source_of)[0], key=lambda s: s.call.time, default=None)


def _goes_on(step: Step) -> bool:
    """Was the world given the state that it last returned?"""
    arguments = [flat(argument) for argument in step.call.arguments or ()]
    return bool(arguments) and flat(step.seen) == sum(arguments, ())[: len(flat(step.seen))]


class Episodic(NamedTuple):
    history: History
    stretches: list[Stretch]
    #: Where its steps were found, in words.
    origin: str


def history_of_returns(layout: Layout, credits: Credits) -> Episodic | None:
    """None if the steps, or their states, cannot be told."""
    world = find_world([c.rule for found in credits.values() for c in found], list(credits))
    for find in (_in_calls, _in_buffers, _in_games):
        timelines = find(credits, world)
        if timelines and (naming := _naming(credits, timelines)):
            return _history(layout, credits, timelines, naming)
    return None


def _columns(credits: Credits) -> Counter[Column]:
    """The lists whose entries went into the returns, other than lists of the returns themselves."""
    every = itertools.islice(itertools.chain(*credits.values()), _SAMPLE)
    nodes = (
        n for credit in every for n in rewards_in(*(t.node for t in credit.rule.expansion.addends))
    )
    return Counter(
        Column(node.append.name, node.position)
        for node in nodes
        if isinstance(node, Kept) and not any(isinstance(n, Kept) for n in rewards_in(*node.parts))
    )


def _in_calls(credits: Credits, world: World | None) -> dict[Stream, Timeline] | None:
    if world is None:
        return None
    columns, timelines = _columns(credits), {}
    for stream in credits:
        steps = steps_in(stream, world)
        sources: dict[Hashable, Step] = {(step.call, world.reward_at): step for step in steps}
        timelines[stream] = timeline = Timeline(steps, sources, world)
        # What a list keeps for each step is the reward as the code reshaped it.
        for column in columns:
            kept = [e for e in stream.events if isinstance(e, Append) and e.name == column.name]
            owners = {event: step for event in kept if (step := timeline.latest(event.time))}
            if len(set(owners.values())) == len(owners) > len(steps) / 2:
                for event, step in owners.items():
                    sources[event, column.position], step.learned = (
                        step,
                        event.fields[column.position],
                    )
    return timelines


def _in_buffers(credits: Credits, _world: World | None) -> dict[Stream, Timeline] | None:
    for column, _ in _columns(credits).most_common(1):
        return {
            stream: Timeline(
                list(steps.values()), {(e, column.position): s for e, s in steps.items()}, None
            )
            for stream, steps in steps_in_buffers(list(credits), column).items()
        }
    return None


def _in_games(credits: Credits, world: World | None) -> dict[Stream, Timeline] | None:
    timelines = {}
    for stream in credits if world else ():
        assert world
        games = {
            game: found for game in steps_in(stream, world) if (found := steps_in_result(game))
        }
        steps = list(itertools.chain(*games.values()))
        for before, step in zip(steps, steps[1:]):
            before.following, step.previous = step, before
        sources: dict[Hashable, Step] = {(g.call, world.reward_at): s[-1] for g, s in games.items()}
        timelines[stream] = Timeline(steps, sources, None)
    return timelines


def _parts_of(step: Step) -> list[Any]:
    return [step.seen, *(step.call.arguments or ())]


def _keys(steps: Sequence[Step]) -> Iterator[Naming]:
    """Each way in which up to three of the things known of a step may make its cell."""

    def key(positions: Sequence[int], step: Step) -> Any:
        parts = _parts_of(step)
        chosen = tuple(parts[at] if at < len(parts) else None for at in positions)
        return None if None in chosen else flat(chosen)

    known = [at for at in range(8) if any(key([at], step) for step in steps[:_SAMPLE])]
    # The state that a function is given is surer than the one that it last returned.
    for size in (1, 2, 3):
        for positions in itertools.permutations(
            [*known[1:], *known[:1]] if 0 in known else known, size
        ):
            yield functools.partial(key, positions)


def _naming(credits: Credits, timelines: dict[Stream, Timeline]) -> Naming | None:
    """The table is indexed by what is known of each step, as it stands or by a code of its own."""
    every = [(timelines[stream], credit) for stream, found in credits.items() for credit in found]
    whole = [
        (timeline, credit, episode)
        for timeline, credit in every
        if (episode := timeline.episode_for(credit)) and timeline.opens(episode[0])
    ]
    sample = whole[:: 1 + len(whole) // _SAMPLE]
    if len({credit.cell.path for _, credit, _ in sample}) < 2:
        return None
    steps = [step for timeline in timelines.values() for step in timeline.steps]
    claims = [(step, flat(c.cell.path)) for t, c, _ in sample if (step := t.first_step(c))]

    def fit(key: Naming) -> tuple[bool, float]:
        cells = {
            id(episode): set(map(key, episode))
            for episode in {id(e): e for *_, e in sample}.values()
        }
        is_visited = share(flat(c.cell.path) in cells[id(e)] for _, c, e in sample) >= _NEARLY_ALL
        return is_visited, share(key(step) == cell for step, cell in claims)

    width = len(flat(sample[0][1].cell.path))
    keys = list(_keys(steps))
    alike = [key for key in keys if len(key(sample[-1][2][-1]) or ()) == width]
    if alike and fit(literal := max(alike, key=fit))[0]:
        return literal
    claims = [(step, flat(c.cell.path)) for t, c, _ in whole if (step := t.first_step(c))]
    for key in keys:
        code = {key(step): cell for step, cell in claims}
        if len(code) < len(claims) / 2 and all(code[key(step)] == cell for step, cell in claims):
            return lambda step, key=key, code=code: code.get(key(step))  # type: ignore[misc]
    return None


def _history(
    layout: Layout, credits: Credits, timelines: dict[Stream, Timeline], naming: Naming
) -> Episodic:
    table = layout.tables[0]
    paths = {
        flat(credit.cell.path): credit.cell.path for found in credits.values() for credit in found
    }
    labels = {flat(rule.write.cell.path): rule.write.cell.path for rule in layout.rules}

    def pair_of(cell: Any) -> Pair:
        if cell is None:
            return None, None
        return layout.place(table, labels.get(cell) or paths.get(cell, cell))[1:]

    transitions: dict[Step, Transition] = {}
    stretches, returns, shapes = [], [], Shapes()
    for stream, timeline in timelines.items():
        moves = _moves(timeline, lambda step: pair_of(naming(step)))
        transitions.update({step: move.transition for step, move in moves.items()})
        episodes = {id(e): [transitions[step] for step in e] for e in timeline.episodes}
        for move in moves.values():
            move.rule = layout.rules[0] if move.state is not None else None
        stretches.append(Stretch(stream, Rows(layout, stream), list(moves.values()), []))
        for credit in credits[stream]:
            if episode := timeline.episode_for(credit):
                taken = bisect.bisect([step.call.time for step in episode], credit.time)
                weights = functools.partial(_weights, credit, timeline, transitions)
                returns.append(
                    _return(
                        credit,
                        episodes[id(episode)],
                        taken,
                        pair_of,
                        functools.cache(weights),
                        shapes,
                    )
                )
    world = next(iter(timelines.values())).world
    site = next(step for t in timelines.values() for step in t.steps).call.site
    history = History(
        list(transitions.values()), [], "known" if world and world.function == "gym" else "own"
    )
    history.table, history.returns, history.n = table.name, returns, _n(returns)
    history.sees_states, history.has_one_flag = (
        world is not None,
        bool(world and len(world.flags_at) == 1),
    )
    origin = (
        f"The world is `{site.text}` at {site.place}."
        if world
        else f"No call makes a single step, so its steps are from `{site.text}` at {site.place}."
    )
    return Episodic(history, stretches, origin)


def _moves(timeline: Timeline, pair_of: Callable[[Step], Pair]) -> dict[Step, Move]:
    moves: dict[Step, Move] = {}
    world = timeline.world
    for step in timeline.steps:
        moves[step] = move = Move(step, None, *pair_of(step))
        move.transition = transition = Transition(move.state, move.action, step.reward, None, None)
        transition.learned = step.learned
        transition.first = timeline.opens(step) or (None if step.previous is None else False)
        transition.last = (
            timeline.opens(step.following) if step.following else any(step.flags) or None
        )
        if world and step.flags:
            has_both = world.is_gym and len(step.flags) == 2
            transition.terminated = step.flags[0] if has_both else any(step.flags)
            transition.truncated = step.flags[1] if has_both else step.call.was_cut
        if step.previous:
            move.previous = before = moves[step.previous]
            before.following, transition.previous = move, before.transition
            if not transition.first:
                before.transition.next_state, before.transition.next_action = (
                    move.state,
                    move.action,
                )
    if world and len(world.flags_at) == 1:
        time_limits.split_one_flag(
            list(moves.values()), time_limits.count_ages(list(moves.values()))
        )
    return moves


def _weights(
    credit: Credit, timeline: Timeline, transitions: dict[Step, Transition]
) -> tuple[dict[Transition, float], bool]:
    weights, is_plain = credit.weights(timeline.source_of)
    return {transitions[step]: weight for step, weight in weights.items()}, is_plain


def _return(
    credit: Credit,
    episode: list[Transition],
    taken: int,
    pair_of: Callable[[Any], Pair],
    weights: Any,
    shapes: Shapes,
) -> Return:
    write, ahead = credit.rule.write, credit.next
    # The lines that sum a return ran many times over, so they are found in its make-up.
    sites = {
        node.site.place: node.site.code
        for t in credit.rule.expansion.addends
        for node in itertools.islice(t.node.walk(), 24)
        if isinstance(node, Operation) and node.site
    }
    text, lines = (
        (write.site.code, [(write.site.place, write.site.code)])
        if credit.alpha is None
        else shapes.of(credit.rule)
    )
    lines = [*(item for item in sorted(sites.items()) if item not in lines), *lines]
    reading = Reading(text, lines, credit.kept, how=ahead.how if ahead else "other")
    if write.is_whole and write.expression.value != write.new:
        reading.computed = write.expression.value
    return Return(
        episode,
        taken,
        pair_of(flat(credit.cell.path)),
        credit.cell.value,
        write.new,
        credit.alpha,
        credit.rewards,
        pair_of(flat(ahead.cells[0][0].path)) if ahead and ahead.cells else None,
        ahead.value if ahead else 0.0,
        ahead.weight / (credit.alpha or 1) if ahead else 0.0,
        weights,
        write.site.place,
        reading,
    )


def _n(returns: Sequence[Return]) -> int | None:
    """The steps from a target's first reward to its next value. None if it is Monte Carlo."""
    spans: Counter[int] = Counter()
    early = [each for each in returns if each.next_pair or each.taken < len(each.episode)]
    early = [each for each in early if each.episode[0].first]
    for each in early[:: 1 + len(early) // _SAMPLE]:
        places = [at for at, step in enumerate(each.episode) if step in each.weights()[0]]
        if places and not (each.episode[places[-1]].truncated):
            is_online = each.taken < len(each.episode)
            spans[
                (each.taken if is_online and len(places) == 1 else places[-1] + 1) - places[0]
            ] += 1
    return spans.most_common(1)[0][0] if spans else None
