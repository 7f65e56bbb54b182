"""The training loop of all five learners. It runs as it stands, and numba compiles it unchanged."""

from typing import Any

from refq.learners import rules
from refq.learners.agent import (
    DOUBLE_Q,
    EXPECTED_SARSA,
    NO_ACTION,
    Q_LEARNING,
    REINFORCE,
    SARSA,
    Agent,
    Settings,
    Transition,
    exploration_rate,
    member,
    step_size,
)
from refq.learners.policies import epsilon_greedy, greedy, sample, softmax
from refq.learners.sources import RandomSource
from refq.learners.world import World, anticipate, draw_outcome, draw_start, row


def advance(
    world: World, settings: Settings, team: Agent, sources: Any, steps: int, episodes: int
) -> None:
    """Step every agent until it has had this many steps or episodes in all.

    They share nothing. They take turns because a processor overlaps steps that are independent.
    """
    busy = True
    while busy:
        busy = False
        for seat in range(len(team.clock)):
            agent = member(team, seat)
            if agent.clock.steps < steps and agent.clock.episodes < episodes:
                step(world, settings, agent, source_at(sources, seat))
                busy = True


def source_at(sources: Any, seat: int) -> RandomSource:
    return sources[seat]


def step(world: World, settings: Settings, agent: Agent, source: RandomSource) -> None:
    """Act, see what the world does, and learn from it."""
    clock = agent.clock
    if clock.age == 0:
        begin_episode(world, settings, clock, source)
    state, action = clock.state, clock.action
    epsilon = exploration_rate(settings, agent, state)
    if settings.algorithm == REINFORCE:
        action = sample(row(world, agent.policy, state), source)
    elif action == NO_ACTION:
        action, _ = epsilon_greedy(
            row(world, agent.q, state), epsilon, settings.random_ties, source
        )
    if settings.counts_visits:
        agent.visits[state] += 1
    if settings.history and settings.algorithm != REINFORCE:
        agent.history[clock.steps]["epsilon"] = epsilon

    outcome = draw_outcome(world, world.first_pair[state] + action, source)
    reward, next_state = world.reward[outcome], world.next_state[outcome]
    terminated = world.terminated[outcome]
    truncated = clock.age + 1 == settings.max_episode_steps and not terminated
    seen = Transition(state, action, reward, next_state, terminated, truncated)
    if settings.history:
        record_transition(world, agent, seen)

    clock.action = NO_ACTION
    if settings.algorithm == REINFORCE:
        remember(settings, agent, seen)
        if terminated or truncated:
            reinforce(world, settings, agent)
    else:
        temporal_difference(world, settings, agent, seen, source)

    clock.state = next_state
    if world.large:
        anticipate(world, next_state)
    clock.steps += 1
    clock.age += 1
    clock.score += reward
    if terminated or truncated:
        end_episode(settings, clock)


def begin_episode(world: World, settings: Settings, clock: Any, source: RandomSource) -> None:
    if settings.exploring_starts:
        pair = source.integers(len(world.state))
        clock.state = world.state[pair]
        clock.action = pair - world.first_pair[clock.state]
    else:
        clock.state, clock.action = draw_start(world, source), NO_ACTION


def end_episode(settings: Settings, clock: Any) -> None:
    clock.episodes += 1
    clock.total += clock.score
    clock.age, clock.score = 0, 0.0
    clock.epsilon = max(clock.epsilon * settings.epsilon_decay, settings.epsilon_min)


def temporal_difference(
    world: World, settings: Settings, agent: Agent, seen: Transition, source: RandomSource
) -> None:
    """The update of the four value learners. They differ in what the next state is worth."""
    algorithm, ties = settings.algorithm, settings.random_ties
    table = source.integers(2) if algorithm == DOUBLE_Q else 0
    q = agent.double[table] if algorithm == DOUBLE_Q else agent.q
    epsilon = exploration_rate(settings, agent, seen.next_state)
    next_value, next_action, explored = 0.0, NO_ACTION, False
    if not seen.terminated:
        next_row = row(world, q, seen.next_state)
        if algorithm == Q_LEARNING:
            next_value = rules.q_learning_value(next_row)
        elif algorithm == SARSA:
            next_action, explored = epsilon_greedy(next_row, epsilon, ties, source)
            next_value = rules.sarsa_value(next_row, next_action)
            agent.clock.action = next_action
        elif algorithm == EXPECTED_SARSA:
            next_value = rules.expected_sarsa_value(next_row, epsilon)
        else:  # One table selects the action, and the other says what it is worth.
            next_action = greedy(next_row, ties, source)
            next_value = row(world, agent.double[1 - table], seen.next_state)[next_action]

    pair = world.first_pair[seen.state] + seen.action
    old, alpha = q[pair], step_size(settings, agent, table, pair)
    target = rules.td_target(seen.reward, next_value, seen.terminated, settings.gamma)
    q[pair] = rules.td_update(old, target, alpha)
    if algorithm == DOUBLE_Q:
        agent.q[pair] = (agent.double[0][pair] + agent.double[1][pair]) / 2
    if settings.history:
        entry = agent.history[agent.clock.steps]
        record_update(entry, alpha, old, target, q[pair])
        entry["table"], entry["next_epsilon"], entry["next_explored"] = table, epsilon, explored
        if next_action != NO_ACTION:
            entry["next_action"] = world.action[world.first_pair[seen.next_state] + next_action]


def remember(settings: Settings, agent: Agent, seen: Transition) -> None:
    """Keep a step, with its weight gamma^t, until the return that follows it is known."""
    t = agent.clock.age
    moment = agent.episode[t]
    moment["state"], moment["action"], moment["reward"] = seen.state, seen.action, seen.reward
    discounted = t > 0 and settings.discount_gradient
    moment["weight"] = settings.gamma * agent.episode[t - 1]["weight"] if discounted else 1.0


def reinforce(world: World, settings: Settings, agent: Agent) -> None:
    """Walk the finished episode backwards, moving the logits of each state that it visited."""
    clock, gain = agent.clock, 0.0
    alpha = settings.alpha * (clock.episodes + 1.0) ** -settings.alpha_power
    for t in range(clock.age, -1, -1):
        moment = agent.episode[t]
        state, taken = moment["state"], moment["action"]
        logits, policy = row(world, agent.q, state), row(world, agent.policy, state)
        gain = moment["reward"] + settings.gamma * gain
        old, weight = logits[taken], moment["weight"] * gain
        for a in range(len(logits)):
            logits[a] = rules.reinforce_update(logits[a], a == taken, policy[a], weight, alpha)
        agent.stale[state] = True
        if settings.in_place:
            refresh_policy(world, agent, state)
        if settings.history:
            entry = agent.history[clock.steps - clock.age + t]
            record_update(entry, alpha, old, gain, logits[taken])
    for t in range(clock.age + 1):
        refresh_policy(world, agent, agent.episode[t]["state"])


def refresh_policy(world: World, agent: Agent, state: int) -> None:
    if agent.stale[state]:
        softmax(row(world, agent.q, state), row(world, agent.policy, state))
        agent.stale[state] = False


def record_transition(world: World, agent: Agent, seen: Transition) -> None:
    entry = agent.history[agent.clock.steps]
    entry["episode"] = agent.clock.episodes
    entry["state"], entry["next_state"], entry["reward"] = seen.state, seen.next_state, seen.reward
    entry["action"] = world.action[world.first_pair[seen.state] + seen.action]
    entry["terminated"], entry["truncated"] = seen.terminated, seen.truncated


def record_update(entry: Any, alpha: float, old: float, target: float, new: float) -> None:
    entry["alpha"], entry["old"], entry["target"], entry["q"] = alpha, old, target, new
