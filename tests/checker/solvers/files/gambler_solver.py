import numpy as np


def value_iteration(p_h=0.4, theta=1e-9, gamma=1.0, goal=100):
    V = np.zeros(goal + 1)

    def q(s):
        return [
            p_h * ((s + a == goal) + gamma * V[s + a]) + (1 - p_h) * gamma * V[s - a]
            for a in range(1, min(s, goal - s) + 1)
        ]

    while True:
        delta = 0
        for s in range(1, goal):
            v = max(q(s))
            delta = max(delta, abs(v - V[s]))
            V[s] = v
        if delta < theta:
            break
    policy = np.zeros(goal + 1, int)
    for s in range(1, goal):
        policy[s] = 1 + np.argmax(np.round(q(s), 6))
    return V, policy


V, policy = value_iteration()
np.save("V.npy", V)
np.save("policy.npy", policy)
