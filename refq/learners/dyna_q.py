"""Dyna-Q (Sutton and Barto, section 8.2). At each step of each episode:

    choose A in S, epsilon-greedily
    take A, and see R and S'
    Q(S, A) <- Q(S, A) + alpha [R + gamma max_a Q(S', a) - Q(S, A)]
    Model(S, A) <- R, S'
    for each planning step:
        draw a state that has been seen, and an action that was taken in it
        make the same update from what the model says of them

The model keeps one outcome for each pair, so it is right only in a deterministic world.
"""

from refq.learners.declaration import FixedPoint, algorithm
from refq.learners.interface import Agent, Environment, Model
from refq.learners.rules import Value, q_learning_value, td_target, td_update


@algorithm("dyna-q", FixedPoint.OPTIMAL, limits={"planning_steps": (0, 100_000)})
def dyna_q(
    agent: Agent, env: Environment, state: int, model: Model, planning_steps: int = 5
) -> Value:
    action = agent.choose(state)
    next_state, reward, terminated, _ = env.step(action)
    target = learn_from(agent, state, action, reward, next_state, terminated)

    model.remember(state, action, reward, next_state, terminated)
    for _ in range(planning_steps):
        learn_from(agent, *model.sample())
    return target


def learn_from(
    agent: Agent, state: int, action: int, reward: Value, next_state: int, terminated: bool
) -> Value:
    """Q-learning's update, for a transition that is real or remembered."""
    q = agent.q
    next_value = 0 if terminated else q_learning_value(q[next_state])
    target = td_target(reward, next_value, terminated, agent.gamma)
    q[state][action] = td_update(q[state][action], target, agent.step_size(state, action))
    return target
