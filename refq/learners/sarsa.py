"""SARSA (Sutton and Barto, section 6.4). At each step of each episode:

    take A, and see R and S'
    choose A' in S', epsilon-greedily
    Q(S, A) <- Q(S, A) + alpha [R + gamma Q(S', A') - Q(S, A)]
    A <- A'

The target takes the action that is taken next, so the table learns what the behaviour is worth,
exploration included.
"""

from refq.learners.declaration import FixedPoint, algorithm
from refq.learners.interface import Agent, Environment
from refq.learners.rules import Value, sarsa_value, td_target, td_update


@algorithm("sarsa", FixedPoint.ON_POLICY)
def sarsa(agent: Agent, env: Environment, state: int) -> Value:
    q = agent.q
    action = agent.choose(state)  # After an episode's first step, this is the last step's A'.
    next_state, reward, terminated, _ = env.step(action)

    next_value = 0 if terminated else sarsa_value(q[next_state], agent.choose_next(next_state))
    target = td_target(reward, next_value, terminated, agent.gamma)
    q[state][action] = td_update(q[state][action], target, agent.step_size(state, action))
    return target
