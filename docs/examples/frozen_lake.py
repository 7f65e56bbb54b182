"""Q-learning on FrozenLake. It learns to cross the lake, and it has a bug."""

import gymnasium as gym
import numpy as np

env = gym.make("FrozenLake-v1")
rng = np.random.default_rng(0)
alpha, gamma, epsilon = 0.1, 0.99, 0.2
Q = np.zeros((env.observation_space.n, env.action_space.n))

for _ in range(3000):
    state, _ = env.reset()
    done = False
    while not done:
        best = np.flatnonzero(Q[state] == Q[state].max())
        action = env.action_space.sample() if rng.random() < epsilon else rng.choice(best)
        next_state, reward, terminated, truncated, _ = env.step(action)
        done = terminated or truncated
        target = reward if done else reward + gamma * Q[next_state].max()
        Q[state, action] += alpha * (target - Q[state, action])
        state = next_state

np.save("q.npy", Q)
