"""Q-learning (Sutton and Barto, section 6.5). At each step of each episode:

    choose A in S, epsilon-greedily
    take A, and see R and S'
    Q(S, A) <- Q(S, A) + alpha [R + gamma max_a Q(S', a) - Q(S, A)]

The target takes the best next action, whichever is taken, so any behaviour that keeps trying
every action leads to Q*.
"""

from refq.learners.declaration import FixedPoint, algorithm
from refq.learners.interface import Agent, Environment
from refq.learners.rules import Value, q_learning_value, td_target, td_update


@algorithm("q-learning", FixedPoint.OPTIMAL)
def q_learning(agent: Agent, env: Environment, state: int) -> Value:
    q = agent.q
    action = agent.choose(state)
    next_state, reward, terminated, _ = env.step(action)

    next_value = 0 if terminated else q_learning_value(q[next_state])
    target = td_target(reward, next_value, terminated, agent.gamma)
    q[state][action] = td_update(q[state][action], target, agent.step_size(state, action))
    return target
