import gymnasium as gym
import numpy as np

alpha, gamma, epsilon = 0.1, 0.99, 0.2
env = gym.make("FrozenLake-v1")
rng = np.random.default_rng()
Q = np.zeros((16, 4))

for _ in range(20_000):
    state, _ = env.reset()
    terminated = truncated = False
    while not (terminated or truncated):
        best = np.flatnonzero(Q[state] == Q[state].max())
        action = rng.integers(4) if rng.random() < epsilon else rng.choice(best)
        next_state, reward, terminated, truncated, _ = env.step(action)
        target = reward + (0 if terminated else gamma * Q[next_state].max())
        Q[state, action] += alpha * (target - Q[state, action])
        state = next_state
