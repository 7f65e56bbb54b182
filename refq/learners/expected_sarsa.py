"""Expected SARSA (Sutton and Barto, section 6.6). At each step of each episode:

    choose A in S, epsilon-greedily
    take A, and see R and S'
    Q(S, A) <- Q(S, A) + alpha [R + gamma sum_a pi(a | S') Q(S', a) - Q(S, A)]

where pi is epsilon-greedy. It is SARSA with the draw of the next action replaced by its mean.
"""

from refq.learners.declaration import FixedPoint, algorithm
from refq.learners.interface import Agent, Environment
from refq.learners.rules import Value, expected_sarsa_value, td_target, td_update


@algorithm("expected-sarsa", FixedPoint.EPSILON_SOFT)
def expected_sarsa(agent: Agent, env: Environment, state: int) -> Value:
    q = agent.q
    action = agent.choose(state)
    next_state, reward, terminated, _ = env.step(action)

    next_value = 0 if terminated else expected_sarsa_value(q[next_state], agent.epsilon(next_state))
    target = td_target(reward, next_value, terminated, agent.gamma)
    q[state][action] = td_update(q[state][action], target, agent.step_size(state, action))
    return target
