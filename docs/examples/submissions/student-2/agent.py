import numpy as np


def update(Q, s, a, r, s2, done, alpha, gamma):
    best = 0 if done else np.argmax(Q[s2])
    Q[s][a] += alpha * (r + gamma * best - Q[s][a])
