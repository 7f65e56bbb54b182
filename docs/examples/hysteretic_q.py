from refq.learners import FixedPoint, algorithm
from refq.learners.rules import td_target, td_update


@algorithm("hysteretic-q", FixedPoint.OPTIMAL, limits={"ratio": (0, 1)})
def hysteretic_q(agent, env, state, ratio=0.25):
    """Q-learning that takes a smaller step when the news is bad."""
    q = agent.q
    action = agent.choose(state)
    next_state, reward, terminated, _ = env.step(action)

    next_value = 0 if terminated else max(q[next_state])
    target = td_target(reward, next_value, terminated, agent.gamma)
    alpha = agent.step_size(state, action)
    if target < q[state][action]:
        alpha *= ratio
    q[state][action] = td_update(q[state][action], target, alpha)
    return target
