"""SARSA(lambda) (Sutton and Barto, section 12.7), on a table. At each step of each episode:

    take A, and see R and S'
    choose A' in S', epsilon-greedily
    delta <- R + gamma Q(S', A') - Q(S, A)
    z(S, A) <- z(S, A) + 1, or with replacing traces 1
    for each pair (s, a):
        Q(s, a) <- Q(s, a) + alpha delta z(s, a)
        z(s, a) <- gamma lambda z(s, a)

Each episode begins with all traces z at 0. At lambda = 0 it is SARSA.
"""

from refq.learners.declaration import FixedPoint, algorithm
from refq.learners.interface import Agent, Environment, Table, Traces
from refq.learners.rules import Value, sarsa_value, td_target


@algorithm("sarsa-lambda", FixedPoint.ON_POLICY, limits={"lambda_": (0, 1)})
def sarsa_lambda(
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

    next_value = 0 if terminated else sarsa_value(q[next_state], agent.choose_next(next_state))
    target = td_target(reward, next_value, terminated, agent.gamma)
    delta = target - q[state][action]
    z.set(state, action, 1 if replacing else z[state][action] + 1)
    alpha[state][action] = agent.step_size(state, action)  # Each pair keeps its own schedule.
    for s, a in z.eligible():
        q[s][a] += alpha[s][a] * delta * z[s][a]
        z[s][a] *= agent.gamma * lambda_
    if terminated or truncated:
        z.clear()
    return target
