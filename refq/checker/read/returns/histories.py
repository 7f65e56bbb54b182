"""From the credits of a Monte Carlo or n-step learner to its `History`."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections import Counter
from collections.abc import Sequence

from refq.checker.history import History, Reading, Return, Trajectory, Transition
from refq.checker.read.events import Look, Stream
from refq.checker.read.expressions import Operation
from refq.checker.read.returns.credits import Credit, Credits
from refq.checker.read.returns.naming import Naming, naming_of
from refq.checker.read.returns.timelines import Timeline, timelines_of
from refq.checker.read.steps import draws, time_limits
from refq.checker.read.steps.alignment import Move, Stretch
from refq.checker.read.steps.layout import Layout, Rows
from refq.checker.read.steps.updates import Shapes
from refq.checker.read.world import Step

#: The returns from which n is read, and the parts of one in which to find the lines that sum it.
_SAMPLE, _PARTS = 150, 24


def history_of_returns(layout: Layout, credits: Credits) -> tuple[History, str] | None:
    """The history, and where its steps were found. None if they, or their cells, cannot be told."""
    for timelines in timelines_of(credits):
        if naming := naming_of(layout, credits, timelines):
            return _Builder(layout, naming).history(credits, timelines), _origin(timelines)
    return None


def _origin(timelines: dict[Stream, Timeline]) -> str:
    timeline = max(timelines.values(), key=lambda timeline: len(timeline.steps))
    site = timeline.steps[0].call.site
    what = "The world is" if timeline.world else "No call makes one step, so its steps are from"
    return f"{what} `{site.text}` at {site.place}."


class _Builder:
    def __init__(self, layout: Layout, naming: Naming) -> None:
        self._layout, self._naming, self._shapes = layout, naming, Shapes()
        self._transitions: dict[Step, Transition] = {}
        self._episodes: dict[Step, Trajectory] = {}
        self._times: dict[Step, list[int]] = {}

    def history(self, credits: Credits, timelines: dict[Stream, Timeline]) -> History:
        layout, world = self._layout, next(iter(timelines.values())).world
        stretches = [Stretch(s, Rows(layout, s), self._moves(t), []) for s, t in timelines.items()]
        if layout.has_actions:
            draws.note_choices(layout, stretches)
        history = History(list(self._transitions.values()), [], "own", table=layout.tables[0].name)
        if world and world.function == "gym":
            history.world = "known"
        history.returns = [
            self._return(credit, timeline, episode)
            for stream, timeline in timelines.items()
            for credit in credits[stream]
            if (episode := timeline.episode_for(credit))
        ]
        history.n, history.sees_states = _n(history.returns), world is not None
        learning = (s.events[: found[-1].time] for s, found in credits.items() if found)
        cells = (e.cells[0] for events in learning for e in events if isinstance(e, Look))
        states = [layout.locate(cell)[1] for cell in cells if cell.table in layout.tables]
        # A report on its progress looks now and then, or at one state.
        history.is_consulted = len(set(states)) > 1 and len(states) > len(history.returns) / 10
        history.has_one_flag = world is not None and len(world.flags_at) == 1
        return history

    def _moves(self, timeline: Timeline) -> list[Move]:
        moves: dict[Step | None, Move] = {}
        for step in timeline.steps:
            cell = self._naming(step)
            state, action = (None, None) if cell is None else self._layout.pair(cell)
            # Any of its rules will do to say which table a choice was made from.
            move = Move(step, None if state is None else self._layout.rules[0], state, action)
            move.transition = self._transitions[step] = _transition(timeline, move, step)
            if before := moves.get(step.previous):
                move.previous, before.following = before, move
                move.transition.previous = before.transition
                if not move.transition.first:
                    before.transition.next_state, before.transition.next_action = state, action
            moves[step] = move
        for episode in timeline.episodes:
            self._episodes[episode[0]] = Trajectory(self._transitions[step] for step in episode)
            self._times[episode[0]] = [step.call.time for step in episode]
        found = list(moves.values())
        if timeline.world and len(timeline.world.flags_at) == 1:
            ages = time_limits.count_ages(found)
            time_limits.split_one_flag(found, ages, timeline.world.marks_limits)
        return found

    def _return(self, credit: Credit, timeline: Timeline, episode: Sequence[Step]) -> Return:
        @functools.cache
        def weights() -> tuple[dict[Transition, float], bool]:
            by_step, is_plain = credit.weights(timeline.source_of)
            return {self._transitions[step]: w for step, w in by_step.items()}, is_plain

        layout, write, ahead = self._layout, credit.rule.write, credit.next
        return Return(
            self._episodes[episode[0]],
            bisect.bisect(self._times[episode[0]], credit.time),
            layout.pair(layout.coordinates(credit.cell)),
            credit.cell.value,
            write.new,
            credit.alpha,
            credit.rewards,
            layout.pair(layout.coordinates(ahead.cells[0][0])) if ahead and ahead.cells else None,
            ahead.value if ahead else 0.0,
            ahead.weight / (credit.alpha or 1) if ahead else 0.0,
            weights,
            write.site.place,
            self._reading(credit),
        )

    def _reading(self, credit: Credit) -> Reading:
        write, addends = credit.rule.write, credit.rule.expansion.addends
        text, lines = self._shapes.of(credit.rule)
        # The lines that sum a return ran many times over, so they are found in its make-up.
        parts = (node for term in addends for node in itertools.islice(term.node.walk(), _PARTS))
        sums = {(n.site.place, n.site.code) for n in parts if isinstance(n, Operation) and n.site}
        text = write.site.code if credit.alpha is None else text
        reading = Reading(text, [*sorted(sums - set(lines)), *lines], credit.kept)
        reading.how = credit.next.how if credit.next else "other"
        reading.computed = write.computed
        return reading


def _transition(timeline: Timeline, move: Move, step: Step) -> Transition:
    transition = Transition(move.state, move.action, step.reward, None, None, learned=step.learned)
    transition.first = timeline.opens(step) or (None if step.previous is None else False)
    transition.last = timeline.opens(step.following) if step.following else any(step.flags) or None
    if timeline.world and step.flags:
        transition.length = step.call.age
        has_both = timeline.world.is_gym and len(step.flags) == 2
        transition.terminated = step.flags[0] if has_both else any(step.flags)
        transition.truncated = step.flags[1] if has_both else step.call.was_cut
    return transition


def _n(returns: Sequence[Return]) -> int | None:
    """The steps from a target's first reward to its next value. None if it is Monte Carlo."""
    spans: Counter[int] = Counter()
    early = [each for each in returns if each.next_pair or each.taken < len(each.episode)]
    early = [each for each in early if each.episode[0].first]
    # Two episodes of Monte Carlo may pass for one, where nothing marks the start of the second.
    if not any(each.next_pair for each in early) and len(early) < len(returns) / 4:
        return None
    for each in early[:: 1 + len(early) // _SAMPLE]:
        places = [at for at, step in enumerate(each.episode) if step in each.weights()[0]]
        if places and not each.episode[places[-1]].truncated:
            # A target that is made during its episode reaches to the step just taken.
            end = (
                each.taken if each.taken < len(each.episode) and not places[1:] else places[-1] + 1
            )
            spans[end - places[0]] += 1
    return spans.most_common(1)[0][0] if spans else None
