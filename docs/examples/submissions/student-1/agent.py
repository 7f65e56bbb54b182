def update(Q, state, action, reward, next_state, terminated, alpha, gamma):
    best = 0 if terminated else max(Q[next_state])
    Q[state][action] += alpha * (reward + gamma * best - Q[state][action])
