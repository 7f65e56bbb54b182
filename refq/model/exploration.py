"""Explore a world through `reset` and `step` alone. It needs only the standard library.

The explorer walks to the nearest action that has been tried too seldom, and raises what counts as
too seldom until its steps are spent. It makes no copies, so it meets the world as a learner does.
"""

from __future__ import annotations

import heapq
import itertools
import random
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from refq.errors import RefusalError
from refq.model import markov
from refq.model.markov import Outcome, Step

MAX_STATES = 5_000
#: The tries of each action that are enough in a world that shows no randomness, and in any other.
_FEW_TRIES, _MANY_TRIES = 8, 4096
#: Random steps, which come upon histories that the shortest ways do not.
_RANDOM_STEPS = 8_000
#: Two outcomes that each repeat this often are no chance: at most 4^-20.
_REPLAYS = 20

#: For each state and action, the count or the probability of each outcome.
Weights = dict[Hashable, dict[Hashable, dict[Outcome, float]]]


class World(NamedTuple):
    reset: Callable[[], Hashable]
    #: Gives the outcome, and whether the episode was truncated.
    step: Callable[[Hashable], tuple[Outcome, bool]]
    actions: Callable[[Hashable], Sequence[Hashable]]


@dataclass
class Survey:
    """What is known of a world. Its fields are plain data."""

    outcomes: Weights
    starts: dict[Hashable, float]
    #: The steps that were sampled, or 0 if the weights are the world's own probabilities.
    steps: int = 0
    time_limit: int | None = None
    #: Evidence that it is not Markov, and whether that is something which `reset` forgets.
    dependence: str | None = None
    carries_over: bool = False
    #: The rewards of each sampled episode that terminated.
    episodes: list[list[float]] = field(default_factory=list)

    @property
    def untried(self) -> int:
        return sum(not seen for row in self.outcomes.values() for seen in row.values())


def explore(world: World, budget: int) -> Survey:
    """Sample a world in about `budget` steps at most. One that is too large is refused."""
    explorer = _Explorer(world)
    explorer.wander(min(_RANDOM_STEPS, budget // 2))
    explorer.find_time_limit()
    evidence, tries = explorer.dependence(), 1
    while not evidence and explorer.steps < 0.8 * budget and tries <= _MANY_TRIES:
        explorer.cover(tries, (explorer.steps + budget) // 2)
        if tries == _FEW_TRIES:
            explorer.find_time_limit()
            if not any(explorer.varied()):
                break
        tries *= 2
    if not evidence:
        explorer.cover(1, budget)
        explorer.find_time_limit()
        evidence = explorer.dependence()
    carried = markov.carry_over(explorer.log)
    return Survey(
        explorer.outcomes,
        dict(explorer.starts),
        len(explorer.log),
        explorer.time_limit,
        carried or evidence,
        carried is not None,
        [
            [step.outcome[1] for step in explorer.episode(at)]
            for at, last in enumerate(explorer.log if evidence else ())
            if last.outcome[2]
        ],
    )


class _Explorer:
    def __init__(self, world: World) -> None:
        self._world, self._random = world, random.Random(0)
        self.outcomes: Weights = {}
        self.starts: Counter[Hashable] = Counter()
        self.log: list[Step] = []
        self.steps = 0
        self.time_limit: int | None = None
        self._tries: dict[Hashable, dict[Hashable, int]] = {}
        self._state: Hashable = None
        self._age, self._is_over = 0, True
        #: From this age on, `terminated` is the world's clock.
        self._hidden_limit: int | None = None

    def _reset(self) -> None:
        self.steps += 1
        self._arrive(self._world.reset())
        self.starts[self._state] += 1
        self._age, self._is_over = 0, False

    def _arrive(self, state: Hashable) -> None:
        self._state = state
        if state not in self._tries:
            if len(self._tries) == MAX_STATES:
                raise RefusalError(f"it has more than {MAX_STATES:,} states, too many to explore")
            actions = self._world.actions(state)
            if not actions:
                raise RefusalError(f"state {state!r} has no action, and does not end the episode")
            self._tries[state] = dict.fromkeys(actions, 0)
            self.outcomes[state] = {action: {} for action in actions}

    def _step(self, action: Hashable) -> Outcome:
        outcome, truncated = self._world.step(action)
        self.steps += 1
        self._age += 1
        self.log.append(Step(self._state, action, outcome, self._age))
        self._count(self.log[-1], 1)
        if truncated:
            self.time_limit = max(self.time_limit or 0, self._age)
        self._is_over = outcome[2] or truncated or self._age + 1 == self._hidden_limit
        if not outcome[2]:
            self._arrive(outcome[0])
        return outcome

    def _count(self, step: Step, change: int) -> None:
        self._tries[step.state][step.action] += change
        seen = self.outcomes[step.state][step.action]
        seen[step.outcome] = seen.get(step.outcome, 0) + change
        if not seen[step.outcome]:
            del seen[step.outcome]

    def wander(self, until: int) -> None:
        """Act at random, in episodes that are short and then in ones that are long."""
        while self.steps < until:
            longest = 10 if self.steps < until / 4 else until / 8
            if self._is_over or self._age >= longest:
                self._reset()
            self._step(self._random.choice(list(self._tries[self._state])))

    def cover(self, wanted: int, until: int) -> None:
        """Try every action of every state `wanted` times, and see each start about as often."""
        route: dict[Hashable, Hashable] = {}
        next_plan = 0
        while self.steps < until:
            if self._is_over or self._age > 1000 + len(self._tries):
                self._reset()
            tries = self._tries[self._state]
            action = min(tries, key=tries.__getitem__)
            if tries[action] >= wanted:
                # Plans are spaced out, so that they cost no more than the steps between them.
                if self._state not in route and self.steps >= next_plan:
                    targets = [s for s, row in self._tries.items() if min(row.values()) < wanted]
                    if not targets and sum(self.starts.values()) >= wanted * len(self.starts):
                        return
                    route, next_plan = self._route(targets), self.steps + len(self._tries) // 2
                    if self._state not in route:
                        self._is_over = True
                        continue
                if self._state in route:
                    action = route[self._state]
                else:
                    route = {}
            self._step(action)

    def _route(self, targets: Sequence[Hashable]) -> dict[Hashable, Hashable]:
        """Each state's action towards the nearest target. A move of chance p counts as 1 / p."""
        into: dict[Hashable, list[tuple[Hashable, Hashable, float]]] = {}
        for state, row in self.outcomes.items() if targets else ():
            for action, seen in row.items():
                for (to, _, terminated), count in seen.items():
                    if not terminated:
                        cost = self._tries[state][action] / count
                        into.setdefault(to, []).append((state, action, cost))
        order = itertools.count()
        queue: list[tuple[float, int, Hashable, Hashable]]
        queue = [(0.0, next(order), state, None) for state in targets]
        reached: dict[Hashable, tuple[float, Hashable]] = {}
        while queue:
            distance, _, to, first = heapq.heappop(queue)
            if to not in reached:
                reached[to] = distance, first
                for state, action, cost in into.get(to, ()):
                    if state not in reached:
                        heapq.heappush(queue, (distance + cost, next(order), state, action))
        return {state: action for state, (distance, action) in reached.items() if distance}

    def varied(self) -> Iterator[tuple[Hashable, Hashable]]:
        """The pairs that have had several outcomes."""
        rows = self.outcomes.items()
        return ((s, a) for s, row in rows for a, seen in row.items() if len(seen) > 1)

    def episode(self, at: int) -> list[Step]:
        """The steps from a reset to this one of the log."""
        return self.log[at + 1 - self.log[at].age : at + 1]

    def _repeats(self, episode: Sequence[Step]) -> bool:
        """Do the same actions give the same episode, time after time?"""
        for _ in range(_REPLAYS):
            self._reset()
            for step in episode:
                if self._is_over or self._state != step.state:
                    return False
                if self._step(step.action) != step.outcome:
                    return False
        return True

    def find_time_limit(self) -> None:
        """A world may report its time limit as an end. Such steps say nothing of their pairs."""
        if self._hidden_limit or not any(self.varied()):
            return
        self._repeats(self.episode(max(range(len(self.log)), key=lambda at: self.log[at].age)))
        if limit := markov.hidden_time_limit(self.log):
            self.time_limit = self._hidden_limit = limit
            self._is_over = True
            for step in self.log:
                if step.age == limit:
                    self._count(step, -1)
            self.log = [step for step in self.log if step.age < limit]

    def dependence(self) -> str | None:
        """Evidence that history decides an outcome: by replaying two episodes, or by counting."""
        varied = set(self.varied())
        ways: dict[Hashable, dict[Outcome, int]] = {}
        for at, step in enumerate(self.log):
            if step[:2] in varied:
                ways.setdefault(step[:2], {}).setdefault(step.outcome, at)
        for found in itertools.islice(ways.values(), _REPLAYS):
            a, b = map(self.episode, list(found.values())[:2])
            if self._repeats(a) and self._repeats(b):
                return (
                    f"Action {a[-1].action!r} in state {a[-1].state!r} always leads to "
                    f"{markov.describe(a[-1].outcome)} after one history, and to "
                    f"{markov.describe(b[-1].outcome)} after another."
                )
        return markov.dependence(self.log) if varied else None
