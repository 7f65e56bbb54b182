"""The engine's agent and environment, and the loop body that runs one step of an algorithm.

The same source is interpreted and compiled. `refq.learners.interface` documents the methods.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from refq.learners import policies
from refq.learners.engine import history
from refq.learners.engine.settings import NO_ACTION, Settings
from refq.learners.engine.views import Array, window
from refq.learners.engine.world import World, anticipate, draw_outcome, draw_start
from refq.learners.interface import Row
from refq.learners.sources import RandomSource


@dataclass(slots=True)
class Agent:
    """One seed's run."""

    world: World
    settings: Settings
    clock: Any
    source: RandomSource
    #: All of its tables, end to end: `q`, then `v`, then the algorithm's memory.
    numbers: Array
    #: The same bytes as integers.
    indices: Array
    #: For each of `numbers`, the updates so far.
    updates: Array
    #: For each state, the actions taken so far.
    visits: Array
    #: For each pair, its chance under the policy that was given.
    policy: Array
    moments: Array
    history: Array

    @property
    def gamma(self) -> float:
        return self.settings.gamma

    @property
    def q(self) -> "Table":
        return Table(self, 0)

    @property
    def v(self) -> Array:
        states = self.world.n_states if self.settings.learns_states else 0
        return window(self.numbers, self.world.n_pairs, states)

    def choose(self, state: int) -> int:
        if self.clock.action != NO_ACTION and state == self.clock.state:
            return self.clock.action
        return behave(self, state)[0]

    def choose_next(self, next_state: int) -> int:
        action, explored = behave(self, next_state)
        self.clock.action = action
        if self.settings.history:
            history.record_next_action(self, next_state, action, explored)
        return action

    def greedy(self, table: "Table", state: int) -> int:
        values = row(self, self.numbers, table.first, state)
        action = policies.greedy(values, self.settings.random_ties, self.source)
        if self.settings.history:
            history.record_next_action(self, state, action, False)
        return action

    def sample(self, probabilities: Row) -> int:
        return policies.sample(probabilities, self.source)

    def epsilon(self, state: int) -> float:
        """epsilon / n^w for a state's n-th action."""
        settings = self.settings
        if settings.checked:
            check_state(self.world, state)
        if not settings.counts_visits:
            return self.clock.epsilon
        decayed = self.clock.epsilon * (self.visits[state] + 1) ** -settings.epsilon_power
        return max(decayed, settings.epsilon_min)

    def step_size(self, state: int, action: Any = None, table: Any = None) -> float:
        """alpha / n^w for a cell's n-th update."""
        first = 0 if table is None else table.first
        cell = state_cell(self, state) if action is None else first + pair_of(self, state, action)
        alpha = self.clock.alpha
        if self.settings.counts_updates:
            self.updates[cell] += 1
            alpha *= self.updates[cell] ** -self.settings.alpha_power
        if self.settings.history:
            history.record_step_size(self, cell, first, alpha)
        return alpha

    def random(self) -> float:
        return self.source.random()

    def integers(self, n: int) -> int:
        return self.source.integers(n)


@dataclass(slots=True)
class Table:
    agent: Agent
    #: Where it begins in the agent's numbers.
    first: int

    def __getitem__(self, state: int) -> Row:
        return row(self.agent, self.agent.numbers, self.first, state)


@dataclass(slots=True)
class Environment:
    agent: Agent

    def step(self, action: int) -> tuple[int, float, bool, bool]:
        agent = self.agent
        world, settings, clock = agent.world, agent.settings, agent.clock
        if settings.checked:
            if clock.moved:
                raise RuntimeError("env.step was called twice in one step")
            clock.moved = True
        state = clock.state
        pair = pair_of(agent, state, action)
        outcome = draw_outcome(world, pair, agent.source)
        reward, terminated = world.reward[outcome], world.terminated[outcome] != 0
        truncated = clock.age + 1 == settings.max_episode_steps and not terminated

        if settings.history:
            history.record_transition(agent, pair, outcome, truncated)
        clock.state = world.next_state[outcome]
        next_state = clock.state
        if settings.counts_visits:
            agent.visits[state] += 1
        if settings.history and settings.explores:
            agent.history[clock.steps]["next_epsilon"] = agent.epsilon(next_state)
        if settings.keeps_episode:
            keep_moment(agent, state, action, reward)
        if world.large:
            anticipate(world, next_state)
        clock.action, clock.done = NO_ACTION, terminated or truncated
        clock.age += 1
        clock.score += reward
        return next_state, reward, terminated, truncated


def take_step(step: Callable[..., Any], agent: Agent, arguments: tuple[Any, ...]) -> None:
    """Run an algorithm's function once, and begin or end an episode around it."""
    world, settings, clock = agent.world, agent.settings, agent.clock
    if clock.age == 0:
        clock.action = NO_ACTION
        if settings.exploring_starts:
            pair = agent.source.integers(world.n_pairs)
            clock.state = world.state[pair]
            if not settings.learns_states:  # A forced action would bias the state's value.
                clock.action = pair - world.first_pair[clock.state]
        else:
            clock.state = draw_start(world, agent.source)

    target = step(agent, Environment(agent), clock.state, *arguments)

    if settings.checked:
        if not clock.moved:
            raise RuntimeError("a step ended without calling env.step")
        clock.moved = False
    if settings.history:
        history.record_target(agent, target)
    clock.steps += 1
    if clock.done:
        clock.episodes += 1
        clock.total += clock.score
        clock.age, clock.score = 0, 0.0
        clock.epsilon = max(clock.epsilon * settings.epsilon_decay, settings.epsilon_min)
        if settings.learns_logits and settings.alpha_power > 0:
            clock.alpha = settings.alpha * (clock.episodes + 1.0) ** -settings.alpha_power


def behave(agent: Agent, state: int) -> tuple[int, bool]:
    """An action of the behaviour policy, and whether it was drawn to explore."""
    if agent.settings.follows_policy:
        return policies.sample(row(agent, agent.policy, 0, state), agent.source), False
    values, ties = row(agent, agent.numbers, 0, state), agent.settings.random_ties
    return policies.epsilon_greedy(values, agent.epsilon(state), ties, agent.source)


def keep_moment(agent: Agent, state: int, action: int, reward: float) -> None:
    """Moments are kept in a ring, whose length is a power of two."""
    t, mask = agent.clock.age, len(agent.moments) - 1
    discount = agent.settings.gamma * agent.moments[(t - 1) & mask]["discount"] if t else 1.0
    moment = agent.moments[t & mask]
    moment["state"], moment["action"] = state, action
    moment["reward"], moment["discount"] = reward, discount


def row(agent: Agent, array: Array, first: int, state: int) -> Row:
    """A state's entries in the table that begins at `first`."""
    world = agent.world
    if agent.settings.checked:
        check_state(world, state)
        if world.first_pair[state + 1] == world.first_pair[state]:
            raise IndexError("a terminal state has no actions: test `terminated` first")
    start = world.first_pair[state]
    return window(array, first + start, world.width or world.first_pair[state + 1] - start)


def pair_of(agent: Agent, state: int, action: int) -> int:
    world = agent.world
    if agent.settings.checked:
        check_state(world, state)
        if not 0 <= action < world.first_pair[state + 1] - world.first_pair[state]:
            raise IndexError("an action is not a position in its state's row")
    return world.first_pair[state] + action


def state_cell(agent: Agent, state: int) -> int:
    if agent.settings.checked:
        check_state(agent.world, state)
        if not agent.settings.learns_states:
            raise IndexError("step_size needs the action, unless state values are learned")
    return agent.world.n_pairs + state


def check_state(world: World, state: int) -> None:
    if not 0 <= state < world.n_states:
        raise IndexError("a state is not an index into the model's states")
