def value_iteration(states, actions, transitions, rewards, terminal_states, gamma=0.9, theta=1e-6):
    V = dict.fromkeys(states, 0.0)
    while True:
        fresh, delta = dict(V), 0.0
        for s in states:
            if s in terminal_states:
                fresh[s] = rewards[s]
                continue
            fresh[s] = rewards[s] + gamma * max(
                sum(p * V[t] for p, t in transitions[s][a]) for a in actions
            )
            delta = max(delta, abs(fresh[s] - V[s]))
        V = fresh
        if delta < theta:
            return V
