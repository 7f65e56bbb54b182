"""The engine's kinds of memory. Each lies in the agent's numbers, from the position `first`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from refq.learners import interface
from refq.learners.declaration import Algorithm
from refq.learners.engine import history
from refq.learners.engine.agent import Agent, Table, check_state, pair_of, row
from refq.learners.engine.views import couples
from refq.learners.engine.world import World
from refq.learners.interface import Row


@dataclass(slots=True)
class StateTable:
    agent: Agent
    first: int

    def __getitem__(self, state: int) -> float:
        if self.agent.settings.checked:
            check_state(self.agent.world, state)
        return self.agent.numbers[self.first + state]

    def __setitem__(self, state: int, value: float) -> None:
        if self.agent.settings.checked:
            check_state(self.agent.world, state)
        self.agent.numbers[self.first + state] = value


@dataclass(slots=True)
class TwoTables:
    agent: Agent
    first: int

    def __getitem__(self, which: int) -> Table:
        if self.agent.settings.checked and not 0 <= which <= 1:
            raise IndexError("there are two tables, 0 and 1")
        return Table(self.agent, self.first + which * self.agent.world.n_pairs)


@dataclass(slots=True)
class Episode:
    """A view of the agent's moments. It needs no numbers, so `first` is the declared window."""

    agent: Agent
    first: int

    def __len__(self) -> int:
        return self.agent.clock.age

    def reward(self, t: int) -> float:
        return self.agent.moments[place(self, t)]["reward"]

    def discount(self, t: int) -> float:
        return self.agent.moments[place(self, t)]["discount"]

    def pair(self, t: int) -> tuple[int, int]:
        moment = self.agent.moments[place(self, t)]
        return moment["state"], moment["action"]

    def credit(self, t: int, gain: float) -> tuple[int, int]:
        agent = self.agent
        state, action = self.pair(t)
        if agent.settings.history:
            step = agent.clock.steps - (agent.clock.age - 1 - t)
            pair = agent.world.first_pair[state] + action
            cell = agent.world.n_pairs + state if agent.settings.learns_states else pair
            history.open_entry(agent, step, cell)
            agent.history[step]["target"] = gain
        return state, action


def place(episode: Episode, t: int) -> int:
    """Where step t is in the ring of moments."""
    agent = episode.agent
    age = agent.clock.age
    if agent.settings.checked and not max(age - episode.first, 0) <= t < age:
        raise IndexError("a step is not among those that the episode keeps")
    return t & (len(agent.moments) - 1)


@dataclass(slots=True)
class Traces:
    """The traces, a flag for each eligible pair, their count, and their states and actions."""

    agent: Agent
    first: int

    def __getitem__(self, state: int) -> Row:
        return row(self.agent, self.agent.numbers, self.first, state)

    def set(self, state: int, action: int, trace: float) -> None:
        agent, pairs = self.agent, self.agent.world.n_pairs
        cell, count = self.first + pair_of(agent, state, action), self.first + 2 * pairs
        agent.numbers[cell] = trace
        if not agent.indices[cell + pairs]:
            end = count + 1 + 2 * agent.indices[count]
            agent.indices[cell + pairs] = 1
            agent.indices[end], agent.indices[end + 1] = state, action
            agent.indices[count] += 1

    def eligible(self) -> Any:
        count = self.first + 2 * self.agent.world.n_pairs
        return couples(self.agent.indices, count + 1, self.agent.indices[count])

    def clear(self) -> None:
        agent, pairs = self.agent, self.agent.world.n_pairs
        for state, action in self.eligible():
            cell = self.first + agent.world.first_pair[state] + action
            agent.numbers[cell], agent.indices[cell + pairs] = 0.0, 0
        agent.indices[self.first + 2 * pairs] = 0


@dataclass(slots=True)
class Model:
    """Four numbers for each pair, two for each state, and the count of known states.

    A pair's are its reward, its next state plus 1 (or 0 if untried), its termination, and a slot
    of its state's list of tried actions. A state's are the length of that list, and a slot of the
    list of known states.
    """

    agent: Agent
    first: int

    def remember(
        self, state: int, action: int, reward: float, next_state: int, terminated: bool
    ) -> None:
        agent, world, indices = self.agent, self.agent.world, self.agent.indices
        outcome = self.first + 4 * pair_of(agent, state, action)
        if agent.settings.checked:
            check_state(world, next_state)
        if not indices[outcome + 1]:
            states = self.first + 4 * world.n_pairs
            tried, known = states + 2 * state, states + 2 * world.n_states
            if not indices[tried]:
                indices[states + 2 * indices[known] + 1] = state
                indices[known] += 1
            indices[self.first + 4 * (world.first_pair[state] + indices[tried]) + 3] = action
            indices[tried] += 1
        agent.numbers[outcome] = reward
        indices[outcome + 1], indices[outcome + 2] = next_state + 1, int(terminated)

    def sample(self) -> tuple[int, int, float, int, bool]:
        agent, world, indices = self.agent, self.agent.world, self.agent.indices
        states = self.first + 4 * world.n_pairs
        known = indices[states + 2 * world.n_states]
        if agent.settings.checked and not known:
            raise IndexError("the model was sampled before it remembered anything")
        state = indices[states + 2 * agent.source.integers(known) + 1]
        outcomes = self.first + 4 * world.first_pair[state]
        action = indices[outcomes + 4 * agent.source.integers(indices[states + 2 * state]) + 3]
        outcome = outcomes + 4 * action
        reward, next_state = agent.numbers[outcome], indices[outcome + 1] - 1
        return state, action, reward, next_state, indices[outcome + 2] != 0


#: For each kind in the interface: the engine's class, and its size given the pairs and states.
KINDS: dict[type, tuple[type, Callable[[int, int], int]]] = {
    interface.TwoTables: (TwoTables, lambda pairs, states: 2 * pairs),
    interface.Table: (Table, lambda pairs, states: pairs),
    interface.StateTable: (StateTable, lambda pairs, states: states),
    interface.Episode: (Episode, lambda pairs, states: 0),
    interface.Traces: (Traces, lambda pairs, states: 4 * pairs + 1),
    interface.Model: (Model, lambda pairs, states: 4 * pairs + 2 * states + 1),
}


def allot(algorithm: Algorithm, world: World, first: int) -> tuple[dict[str, int], int]:
    """Where each memory parameter begins, in the order of `KINDS`, and where the last one ends."""
    places = {}
    for kind, (_, size) in KINDS.items():
        for name in (name for name, own in algorithm.parameters.items() if own is kind):
            places[name] = first
            first += size(world.n_pairs, world.n_states)
    return places, first


def classes(algorithm: Algorithm) -> tuple[type | None, ...]:
    """The engine's class for each parameter after `state`, or None for an option."""
    return tuple(kind and KINDS[kind][0] for kind in algorithm.parameters.values())
