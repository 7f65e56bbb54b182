"""Double Q-learning (Sutton and Barto, section 6.7). At each step of each episode:

    choose A in S, epsilon-greedily in the mean of the two tables
    take A, and see R and S'
    toss a coin for which table is Q1, and which is Q2
    Q1(S, A) <- Q1(S, A) + alpha [R + gamma Q2(S', argmax_a Q1(S', a)) - Q1(S, A)]

One table selects the next action and the other values it, so a lucky estimate is not also trusted.
"""

from refq.learners.declaration import FixedPoint, algorithm
from refq.learners.interface import Agent, Environment, TwoTables
from refq.learners.rules import Value, td_target, td_update


@algorithm("double-q", FixedPoint.OPTIMAL)
def double_q(agent: Agent, env: Environment, state: int, tables: TwoTables) -> Value:
    action = agent.choose(state)
    next_state, reward, terminated, _ = env.step(action)

    coin = agent.integers(2)
    q1, q2 = tables[coin], tables[1 - coin]
    next_value = 0 if terminated else q2[next_state][agent.greedy(q1, next_state)]
    target = td_target(reward, next_value, terminated, agent.gamma)
    q1[state][action] = td_update(q1[state][action], target, agent.step_size(state, action, q1))
    agent.q[state][action] = (q1[state][action] + q2[state][action]) / 2
    return target
