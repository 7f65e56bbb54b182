import numpy as np


def look(P, V, s, gamma):
    return np.array(
        [sum(p * (r + gamma * V[t] * (not d)) for p, t, r, d in P[s][a]) for a in range(len(P[s]))]
    )


def value_iteration(P, gamma=0.9):
    V = np.zeros(len(P))
    while True:
        W = np.array([look(P, V, s, gamma).max() for s in range(len(P))])
        old, V = V, W
        if np.abs(V - old).max() < 1e-9:
            break
    return V, np.array([look(P, V, s, 1.0) for s in range(len(P))])
