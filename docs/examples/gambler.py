GOAL, HEADS, THETA = 100, 0.4, 1e-9
V = [0.0] * GOAL + [1.0]


def stakes(s):
    return range(1, min(s, GOAL - s) + 1)


def worth(s, stake):
    return HEADS * V[s + stake] + (1 - HEADS) * V[s - stake]


while True:
    delta = 0
    for s in range(1, GOAL):
        old, V[s] = V[s], max(worth(s, stake) for stake in stakes(s))
        delta = max(delta, abs(V[s] - old))
    if delta < THETA:
        break

policy = {s: max(stakes(s), key=lambda stake: worth(s, stake)) for s in range(1, GOAL)}
