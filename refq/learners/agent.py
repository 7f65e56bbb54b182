"""What the training loop is told, and what it remembers."""

from typing import Any, NamedTuple

import numpy as np

from refq.learners.algorithms import ALGORITHMS
from refq.learners.world import Array

Q_LEARNING, SARSA, EXPECTED_SARSA, DOUBLE_Q, REINFORCE = range(len(ALGORITHMS))
NO_ACTION = -1


class Settings(NamedTuple):
    """The options of `learn`. Those before `gamma` are switches, which a compiler may fix."""

    algorithm: int
    counts_updates: bool
    counts_visits: bool
    random_ties: bool
    exploring_starts: bool
    history: bool
    gamma: float
    alpha: float
    alpha_power: float
    epsilon: float
    epsilon_power: float
    epsilon_decay: float
    epsilon_min: float
    max_episode_steps: int
    discount_gradient: bool
    in_place: bool


#: Where a run stands.
CLOCK = np.dtype(
    [
        ("steps", np.int64),
        ("episodes", np.int64),
        ("age", np.int64),  # Steps into the episode.
        ("state", np.uint32),
        ("action", np.int32),  # The next action, if it has been chosen already.
        ("epsilon", np.float64),  # After the decay by episode.
        ("score", np.float64),  # The episode's rewards so far.
        ("total", np.float64),  # The rewards of all finished episodes.
    ],
    align=True,
)
#: What REINFORCE keeps of a step until the episode ends.
MOMENT = np.dtype(
    [("state", np.uint32), ("action", np.uint32), ("reward", np.float64), ("weight", np.float64)],
    align=True,
)


class Agent(NamedTuple):
    """One seed's memory. What its algorithm and options do not need is empty.

    A team is an `Agent` whose fields have a leading axis for the seed.
    """

    clock: Any
    #: The table that it acts on: values, the mean of Double Q's tables, or REINFORCE's logits.
    q: Array
    #: Double Q's two tables.
    double: Array
    #: For each table and pair, the updates so far.
    updates: Array
    #: For each state, the actions taken so far.
    visits: Array
    #: REINFORCE's softmax of `q`, and for each state whether that is out of date.
    policy: Array
    stale: Array
    episode: Array
    history: Array


def member(team: Agent, seat: int) -> Agent:
    return Agent(
        team.clock[seat],
        team.q[seat],
        team.double[seat],
        team.updates[seat],
        team.visits[seat],
        team.policy[seat],
        team.stale[seat],
        team.episode[seat],
        team.history[seat],
    )


class Transition(NamedTuple):
    """One step in the world. An action is a position in its state's row."""

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool


def step_size(settings: Settings, agent: Agent, table: int, pair: int) -> float:
    """alpha / n^w for a pair's n-th update."""
    if not settings.counts_updates:
        return settings.alpha
    updates = agent.updates[table]
    updates[pair] += 1
    return settings.alpha * updates[pair] ** -settings.alpha_power


def exploration_rate(settings: Settings, agent: Agent, state: int) -> float:
    """epsilon / n^w for a state's n-th action."""
    if not settings.counts_visits:
        return agent.clock.epsilon
    decayed = agent.clock.epsilon * (agent.visits[state] + 1) ** -settings.epsilon_power
    return max(decayed, settings.epsilon_min)
