"""Value iteration on a Gymnasium table: once right, and once as it is often written."""


def value_iteration(P, gamma, theta=1e-8):
    V = [0.0] * len(P)
    while True:
        change = 0.0
        for s in P:
            best = max(
                sum(p * (r + (0 if done else gamma * V[n])) for p, n, r, done in P[s][a])
                for a in P[s]
            )
            change, V[s] = max(change, abs(best - V[s])), best
        if change < theta:
            return V


def hasty_value_iteration(P, gamma):
    V = [0.0] * len(P)
    for _ in range(100):
        for s in P:
            V[s] = max(
                sum(p * (r + (0 if done else gamma * V[n])) for p, n, r, done in P[s][a])
                for a in P[s]
            )
    return V
