import numpy as np


def train(env, episodes=500, alpha=0.1, gamma=0.99, epsilon=0.1):
    rng = np.random.default_rng()
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        state, _ = env.reset()
        done = False
        while not done:
            explores = rng.random() < epsilon
            action = rng.integers(env.action_space.n) if explores else Q[state].argmax()
            next_state, reward, terminated, truncated, _ = env.step(action)
            done = terminated or truncated
            target = reward + (0 if done else gamma * Q[next_state].max())
            Q[state, action] += alpha * (target - Q[state, action])
            state = next_state
    return Q
