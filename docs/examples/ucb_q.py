import math

import numpy as np

from refq.learners.interface import Table


def ucb_q(agent, env, state, tries: Table, bonus=2.0):
    """Q-learning that explores by an upper confidence bound, and not by epsilon."""
    q, counts = agent.q, tries[state]
    action = np.argmax(q[state] + bonus * np.sqrt(math.log(counts.sum() + 2) / (counts + 1e-9)))
    counts[action] += 1
    next_state, reward, terminated, _ = env.step(action)

    target = reward if terminated else reward + agent.gamma * q[next_state].max()
    q[state][action] += agent.step_size(state, action) * (target - q[state][action])
    return target
