"""Watkins's Q(lambda) (Sutton and Barto, section 12.10). At each step of each episode:

    take A, and see R and S'
    choose A' in S', epsilon-greedily, and note whether it is greedy
    delta <- R + gamma max_a Q(S', a) - Q(S, A)
    z(S, A) <- z(S, A) + 1, or with replacing traces 1
    for each pair (s, a):
        Q(s, a) <- Q(s, a) + alpha delta z(s, a)
        z(s, a) <- gamma lambda z(s, a) if A' was greedy, and else 0

What follows a worse action says nothing about the greedy policy, so the traces are cut there. Each
episode begins with all traces z at 0. At lambda = 0 it is Q-learning.
"""

from refq.learners.declaration import FixedPoint, algorithm
from refq.learners.interface import Agent, Environment, Table, Traces
from refq.learners.rules import Value, q_learning_value, td_target


@algorithm("q-lambda", FixedPoint.OPTIMAL, limits={"lambda_": (0, 1)})
def q_lambda(
    agent: Agent,
    env: Environment,
    state: int,
    z: Traces,
    alpha: Table,
    lambda_: float = 0.9,
    replacing: bool = False,
) -> Value:
    q = agent.q
    action = agent.choose(state)
    next_state, reward, terminated, truncated = env.step(action)

    next_value = 0 if terminated else q_learning_value(q[next_state])
    cut = terminated or truncated or q[next_state][agent.choose_next(next_state)] < next_value
    target = td_target(reward, next_value, terminated, agent.gamma)
    delta = target - q[state][action]
    z.set(state, action, 1 if replacing else z[state][action] + 1)
    alpha[state][action] = agent.step_size(state, action)  # Each pair keeps its own schedule.
    for s, a in z.eligible():
        q[s][a] += alpha[s][a] * delta * z[s][a]
        z[s][a] *= agent.gamma * lambda_
    if cut:
        z.clear()
    return target
