import numpy as np


def min_cost_value_iteration(P, R, gamma, tol=1e-8):
    """R holds costs."""
    J = np.zeros(P.shape[1])
    while True:
        K = (R + gamma * (P @ J).T).min(axis=1)
        if np.abs(K - J).max() < tol:
            return K
        J = K
