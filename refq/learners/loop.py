"""The training loop of all five learners. It runs as it stands, and numba compiles it unchanged."""

from typing import Any, NamedTuple

from refq.learners import rules
from refq.learners.policies import epsilon_greedy, greedy, sample, softmax
from refq.learners.sources import RandomSource
from refq.learners.world import Array, World, draw, row

ALGORITHMS = ("q-learning", "sarsa", "expected-sarsa", "double-q", "reinforce")
Q_LEARNING, SARSA, EXPECTED_SARSA, DOUBLE_Q, REINFORCE = range(5)
NO_ACTION = -1


class Settings(NamedTuple):
    """The options of `learn` that the loop reads."""

    algorithm: int
    gamma: float
    alpha: float
    alpha_power: float
    epsilon: float
    epsilon_power: float
    epsilon_decay: float
    epsilon_min: float
    random_ties: bool
    exploring_starts: bool
    max_episode_steps: int
    discount_gradient: bool
    in_place: bool


class Agent(NamedTuple):
    """One seed's memory. What its algorithm and options do not need is empty."""

    #: The table that it acts on: values, the mean of Double Q's tables, or REINFORCE's logits.
    q: Array
    #: Double Q's two tables, interleaved.
    double: Array
    #: Updates so far, for each entry of `q` or `double`.
    updates: Array
    #: Actions taken so far, for each state.
    visits: Array
    #: REINFORCE's softmax of `q`, and its episode so far.
    policy: Array
    episode: Array
    history: Array


def step_size(settings: Settings, agent: Agent, entry: int) -> float:
    """alpha / n^w at an entry's n-th update."""
    if not settings.alpha_power:
        return settings.alpha
    agent.updates[entry] += 1
    return settings.alpha * agent.updates[entry] ** -settings.alpha_power


def exploration_rate(settings: Settings, agent: Agent, state: int, epsilon: float) -> float:
    """epsilon / n^w for the n-th action taken in a state."""
    if settings.epsilon_power:
        epsilon *= (agent.visits[state] + 1) ** -settings.epsilon_power
    return max(epsilon, settings.epsilon_min)


def advance(world, settings, agent, source, clock, last_step, last_episode):
    steps, episodes, age, state, action, epsilon, score, total = clock
    algorithm = settings.algorithm
    while steps < last_step and episodes < last_episode:
        if age == 0:
            if settings.exploring_starts:
                start = source.integers(len(world.state))
                state = world.state[start]
                action = start - world.first_pair[state]
            else:
                state = world.start_state[
                    draw(world.start_cumulative, 0, len(world.start_state), source)
                ]
                action = NO_ACTION
        rate = exploration_rate(settings, agent, state, epsilon)
        if algorithm == REINFORCE:
            action = sample(agent.policy[row(world, state)], source)
        elif action == NO_ACTION:
            action, _ = epsilon_greedy(
                agent.q[row(world, state)], rate, settings.random_ties, source
            )
        if settings.epsilon_power:
            agent.visits[state] += 1
        pair = world.first_pair[state] + action
        outcome = draw(
            world.cumulative, world.first_outcome[pair], world.first_outcome[pair + 1], source
        )
        reward, next_state, terminated = (
            world.reward[outcome],
            world.next_state[outcome],
            world.terminated[outcome],
        )
        truncated = age + 1 == settings.max_episode_steps and not terminated
        next_action, explored, table, next_value = NO_ACTION, False, 0, 0.0
        next_rate = exploration_rate(settings, agent, next_state, epsilon)
        old = target = new = 0.0
        if algorithm == REINFORCE:
            alpha = (
                settings.alpha * (episodes + 1.0) ** -settings.alpha_power
                if settings.alpha_power
                else settings.alpha
            )
            moment = agent.episode[age]
            moment["pair"], moment["reward"] = pair, reward
            moment["discount"] = (
                agent.episode[age - 1]["discount"] * settings.gamma
                if age and settings.discount_gradient
                else 1.0
            )
            if terminated or truncated:
                reinforce(world, settings, agent, age + 1, alpha)
            old = target = new = float("nan")
        else:
            if algorithm == DOUBLE_Q:
                table = source.integers(2)
            if not terminated:
                next_row = agent.q[row(world, next_state)]
                if algorithm == Q_LEARNING:
                    next_value = rules.q_learning_value(next_row)
                elif algorithm == SARSA:
                    next_action, explored = epsilon_greedy(
                        next_row, next_rate, settings.random_ties, source
                    )
                    next_value = rules.sarsa_value(next_row, next_action)
                elif algorithm == EXPECTED_SARSA:
                    next_value = rules.expected_sarsa_value(next_row, next_rate)
                else:
                    next_action = greedy(
                        agent.double[table * len(agent.q) :][row(world, next_state)],
                        settings.random_ties,
                        source,
                    )
                    next_value = agent.double[(1 - table) * len(agent.q) :][row(world, next_state)][
                        next_action
                    ]
            target = rules.td_target(reward, next_value, terminated, settings.gamma)
            entry = table * len(agent.q) + pair
            alpha = step_size(settings, agent, entry)
            if algorithm == DOUBLE_Q:
                old = agent.double[entry]
                new = agent.double[entry] = rules.td_update(old, target, alpha)
                agent.q[pair] = (agent.double[pair] + agent.double[len(agent.q) + pair]) / 2
            else:
                old = agent.q[pair]
                new = agent.q[pair] = rules.td_update(old, target, alpha)
        if len(agent.history):
            h = agent.history[steps]
            h["episode"], h["state"], h["action"] = episodes, state, world.action[pair]
            h["reward"], h["next_state"] = reward, next_state
            h["terminated"], h["truncated"] = terminated, truncated
            h["next_action"] = (
                NO_ACTION
                if next_action == NO_ACTION
                else world.action[world.first_pair[next_state] + next_action]
            )
            h["next_explored"], h["alpha"], h["epsilon"], h["next_epsilon"] = (
                explored,
                alpha,
                rate,
                next_rate,
            )
            h["table"], h["old"], h["target"], h["q"] = table, old, target, new
        steps, age, score = steps + 1, age + 1, score + reward
        state, action = next_state, next_action if algorithm == SARSA else NO_ACTION
        if terminated or truncated:
            episodes, age, total, score = episodes + 1, 0, total + score, 0.0
            epsilon *= settings.epsilon_decay
    return steps, episodes, age, state, action, epsilon, score, total


def reinforce(world: World, settings: Settings, agent: Agent, length: int, alpha: float) -> None:
    """Walk the finished episode backwards, moving the logits of each state that it visited."""
    gain = 0.0
    for t in range(length - 1, -1, -1):
        moment = agent.episode[t]
        gain = moment["reward"] + settings.gamma * gain
        state = world.state[moment["pair"]]
        logits, policy = agent.q[row(world, state)], agent.policy[row(world, state)]
        taken = moment["pair"] - world.first_pair[state]
        for action in range(len(logits)):
            logits[action] = rules.reinforce_update(
                logits[action], action == taken, policy[action], moment["discount"] * gain, alpha
            )
        if settings.in_place:
            softmax(logits, policy)
    for t in range(length):
        state = world.state[agent.episode[t]["pair"]]
        softmax(agent.q[row(world, state)], agent.policy[row(world, state)])
