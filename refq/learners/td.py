"""TD(0) prediction (Sutton and Barto, section 6.1). At each step of each episode:

    choose A in S by the policy pi
    take A, and see R and S'
    V(S) <- V(S) + alpha [R + gamma V(S') - V(S)]

It learns what each state is worth under pi, and does not change pi.
"""

from refq.learners.declaration import FixedPoint, algorithm
from refq.learners.interface import Agent, Environment
from refq.learners.rules import Value, td_target, td_update


@algorithm("td", FixedPoint.STATE_VALUES)
def td(agent: Agent, env: Environment, state: int) -> Value:
    v = agent.v
    action = agent.choose(state)
    next_state, reward, terminated, _ = env.step(action)

    next_value = 0 if terminated else v[next_state]
    target = td_target(reward, next_value, terminated, agent.gamma)
    v[state] = td_update(v[state], target, agent.step_size(state))
    return target
