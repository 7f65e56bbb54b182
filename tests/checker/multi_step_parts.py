"""Right functions and classes for prediction, returns, traces and planning, as students write."""

IMPORTS = """
import random
from collections import defaultdict, deque
import numpy as np

def epsilon_greedy(Q, state, epsilon):
    if random.random() < epsilon:
        return random.randrange(len(Q[state]))
    return int(np.argmax(Q[state]))
"""

TD_PREDICTION = """
def td_policy_evaluation(env, policy, num_episodes, alpha=0.1, gamma=1.0):
    V = np.zeros(env.observation_space.n)
    for _ in range(num_episodes):
        state, _ = env.reset()
        done = False
        while not done:
            action = np.random.choice(env.action_space.n, p=policy[state])
            next_state, reward, terminated, truncated, _ = env.step(action)
            V[state] += alpha * (reward + gamma * V[next_state] * (not terminated) - V[state])
            state, done = next_state, terminated or truncated
    return V
"""
TD_UPDATE = """
def td_update(V, state, reward, next_state, done, alpha, gamma):
    target = reward if done else reward + gamma * V[next_state]
    V[state] += alpha * (target - V[state])
"""
TD_LAMBDA = """
def td_lambda(env, pi, lam, alpha, gamma, episodes):
    V = np.zeros(env.observation_space.n)
    for _ in range(episodes):
        z = np.zeros_like(V)
        s, _ = env.reset()
        while True:
            s2, r, terminated, truncated, _ = env.step(pi[s])
            delta = r + (0 if terminated else gamma * V[s2]) - V[s]
            z *= gamma * lam
            z[s] += 1
            V += alpha * delta * z
            s = s2
            if terminated or truncated:
                break
    return V
"""
N_STEP_TD = """
def n_step_td(env, policy, n, alpha, gamma, num_episodes):
    V = defaultdict(float)
    for _ in range(num_episodes):
        states, rewards = [env.reset()], [0]
        T, t = float("inf"), 0
        while True:
            if t < T:
                state, reward, done, _ = env.step(policy(states[t]))
                states.append(state)
                rewards.append(reward)
                if done:
                    T = t + 1
            tau = t - n + 1
            if tau >= 0:
                last = min(tau + n, T)
                G = sum(gamma ** (i - tau - 1) * rewards[i] for i in range(tau + 1, last + 1))
                if tau + n < T:
                    G += gamma**n * V[states[tau + n]]
                V[states[tau]] += alpha * (G - V[states[tau]])
            if tau == T - 1:
                break
            t += 1
    return V
"""
MC_PREDICTION = """
def mc_prediction(policy, env, num_episodes, discount_factor=1.0):
    returns_sum, returns_count, V = defaultdict(float), defaultdict(float), defaultdict(float)
    for _ in range(num_episodes):
        episode = []
        state, _ = env.reset()
        for _ in range(1000):
            action = policy(state)
            next_state, reward, terminated, truncated, _ = env.step(action)
            episode.append((state, action, reward))
            if terminated or truncated:
                break
            state = next_state
        for state in set(x[0] for x in episode):
            first = next(i for i, x in enumerate(episode) if x[0] == state)
            G = sum(x[2] * discount_factor**i for i, x in enumerate(episode[first:]))
            returns_sum[state] += G
            returns_count[state] += 1.0
            V[state] = returns_sum[state] / returns_count[state]
    return V
"""
MC_CONTROL = """
def generate_episode(env, Q, epsilon):
    episode, (state, _), done = [], env.reset(), False
    while not done:
        action = epsilon_greedy(Q, state, epsilon)
        next_state, reward, terminated, truncated, _ = env.step(action)
        episode.append((state, action, reward))
        state, done = next_state, terminated or truncated
    return episode

def mc_control(env, num_episodes, gamma=1.0, epsilon=0.1):
    Q = defaultdict(lambda: np.zeros(env.action_space.n))
    N = defaultdict(lambda: np.zeros(env.action_space.n))
    for _ in range(num_episodes):
        episode = generate_episode(env, Q, epsilon)
        pairs = [(s, a) for s, a, _ in episode]
        G = 0
        for t in reversed(range(len(episode))):
            s, a, r = episode[t]
            G = r + gamma * G
            if (s, a) not in pairs[:t]:
                N[s][a] += 1
                Q[s][a] += (G - Q[s][a]) / N[s][a]
    return Q
"""
MC_UPDATE = """
def update_q(episode, Q, alpha, gamma):
    G = 0.0
    for state, action, reward in reversed(episode):
        G = reward + gamma * G
        Q[state][action] += alpha * (G - Q[state][action])
    return Q
"""
MC_VALUES_UPDATE = """
def mc_update(V, episode, alpha, gamma):
    G = 0.0
    for state, reward in reversed(episode):
        G = reward + gamma * G
        V[state] += alpha * (G - V[state])
"""
MC_AGENT = """
class MonteCarloAgent:
    def __init__(self, n_states, n_actions, gamma=0.99, epsilon=0.1):
        self.Q = np.zeros((n_states, n_actions))
        self.returns = defaultdict(list)
        self.gamma, self.epsilon, self.memory = gamma, epsilon, []

    def act(self, state):
        return epsilon_greedy(self.Q, state, self.epsilon)

    def update(self, state, action, reward):
        self.memory.append((state, action, reward))

    def end_episode(self):
        G = 0
        for state, action, reward in reversed(self.memory):
            G = reward + self.gamma * G
            self.returns[state, action].append(G)
            self.Q[state, action] = np.mean(self.returns[state, action])
        self.memory = []
"""
N_STEP_SARSA = """
def n_step_sarsa(env, n, alpha, gamma, epsilon, episodes):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    for _ in range(episodes):
        s, _ = env.reset()
        S, A, R = [s], [epsilon_greedy(Q, s, epsilon)], [0]
        T, t, terminated = float("inf"), 0, False
        while True:
            if t < T:
                s, r, terminated, truncated, _ = env.step(A[t])
                S.append(s)
                R.append(r)
                A.append(epsilon_greedy(Q, s, epsilon))
                if terminated or truncated:
                    T = t + 1
            tau = t - n + 1
            if tau >= 0:
                end = min(tau + n, T)
                G = sum(gamma ** (i - tau - 1) * R[i] for i in range(tau + 1, end + 1))
                if end < T or not terminated:
                    G += gamma ** (end - tau) * Q[S[end], A[end]]
                Q[S[tau], A[tau]] += alpha * (G - Q[S[tau], A[tau]])
            if tau == T - 1:
                break
            t += 1
    return Q
"""
N_STEP_AGENT = """
class NStepSarsa:
    def __init__(self, n_states, n_actions, n_steps, alpha=0.1, gamma=0.9, epsilon=0.1):
        self.Q = np.zeros((n_states, n_actions))
        self.n, self.alpha, self.gamma, self.epsilon = n_steps, alpha, gamma, epsilon
        self.buffer = deque()

    def select_action(self, state):
        return epsilon_greedy(self.Q, state, self.epsilon)

    def update(self, state, action, reward, next_state, next_action, done):
        self.buffer.append((state, action, reward))
        if len(self.buffer) == self.n and not done:
            self._backup(self.Q[next_state, next_action])

    def end_episode(self):
        while self.buffer:
            self._backup(0.0)

    def _backup(self, G):
        for _, _, reward in reversed(self.buffer):
            G = reward + self.gamma * G
        state, action, _ = self.buffer.popleft()
        self.Q[state, action] += self.alpha * (G - self.Q[state, action])
"""
SARSA_LAMBDA = """
def sarsa_lambda(env, lam, alpha=0.1, gamma=0.99, epsilon=0.1, episodes=500):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    E = np.zeros_like(Q)
    for _ in range(episodes):
        E.fill(0)
        s, _ = env.reset()
        a, done = epsilon_greedy(Q, s, epsilon), False
        while not done:
            s2, r, terminated, truncated, _ = env.step(a)
            a2 = epsilon_greedy(Q, s2, epsilon)
            delta = r + gamma * Q[s2, a2] * (not terminated) - Q[s, a]
            E[s, a] += 1
            Q += alpha * delta * E
            E *= gamma * lam
            s, a, done = s2, a2, terminated or truncated
    return Q
"""
TRACES_UPDATE = """
def update(q, traces, s, a, r, s2, a2, done, alpha, gamma, lam):
    delta = r + (0 if done else gamma * q[s2, a2]) - q[s, a]
    traces[s, a] = 1
    q += alpha * delta * traces
    traces *= gamma * lam
"""
PURE_TRACES_UPDATE = """
def sarsa_lambda_step(Q, E, s, a, r, s2, a2, done, alpha, gamma, lambda_):
    delta = r + (0 if done else gamma * Q[s2, a2]) - Q[s, a]
    E = gamma * lambda_ * E
    E[s, a] += 1
    Q += alpha * delta * E
    return Q, E
"""
WATKINS_AGENT = """
class WatkinsQ:
    def __init__(self, n_actions, alpha=0.1, gamma=0.9, epsilon=0.1, lambda_=0.9):
        self.Q = defaultdict(lambda: [0.0] * n_actions)
        self.alpha, self.gamma, self.epsilon, self.lambda_ = alpha, gamma, epsilon, lambda_
        self.e = defaultdict(float)

    def reset_traces(self):
        self.e.clear()

    def choose_action(self, state):
        return epsilon_greedy(self.Q, state, self.epsilon)

    def learn(self, state, action, reward, next_state, next_action, done):
        best = max(self.Q[next_state])
        is_greedy = self.Q[next_state][next_action] == best
        delta = reward + (0 if done else self.gamma * best) - self.Q[state][action]
        self.e[state, action] += 1
        for s, a in self.e:
            self.Q[s][a] += self.alpha * delta * self.e[s, a]
            self.e[s, a] *= self.gamma * self.lambda_ if is_greedy else 0
"""
DYNA_Q = """
def dyna_q(env, planning_steps, episodes=50, alpha=0.1, gamma=0.95, epsilon=0.1):
    Q = np.zeros((env.observation_space.n, env.action_space.n))
    model = {}
    for _ in range(episodes):
        (s, _), done = env.reset(), False
        while not done:
            a = epsilon_greedy(Q, s, epsilon)
            s2, r, terminated, truncated, _ = env.step(a)
            Q[s, a] += alpha * (r + gamma * Q[s2].max() * (not terminated) - Q[s, a])
            model[s, a] = r, s2, terminated
            for _ in range(planning_steps):
                ps, pa = random.choice(list(model))
                pr, ps2, ended = model[ps, pa]
                Q[ps, pa] += alpha * (pr + gamma * Q[ps2].max() * (not ended) - Q[ps, pa])
            s, done = s2, terminated or truncated
    return Q
"""
DYNA_AGENT = """
class DynaAgent:
    def __init__(self, n_states, n_actions, n, alpha, gamma, epsilon):
        self.Q, self.model = np.zeros((n_states, n_actions)), {}
        self.n, self.alpha, self.gamma, self.epsilon = n, alpha, gamma, epsilon

    def act(self, state):
        return epsilon_greedy(self.Q, state, self.epsilon)

    def q_update(self, s, a, r, s2, done):
        target = r if done else r + self.gamma * np.max(self.Q[s2])
        self.Q[s, a] += self.alpha * (target - self.Q[s, a])

    def update(self, s, a, r, s2, done):
        self.q_update(s, a, r, s2, done)
        self.model.setdefault(s, {})[a] = r, s2, done
        self.plan()

    def plan(self):
        for _ in range(self.n):
            s = random.choice(list(self.model))
            a = random.choice(list(self.model[s]))
            self.q_update(s, a, *self.model[s][a])
"""
DYNA_UPDATE = """
def dyna_update(Q, model, s, a, r, s2, done, alpha, gamma, n_planning=10):
    model[s, a] = r, s2, done
    for s, a in [(s, a), *random.choices(list(model), k=n_planning)]:
        r, s2, done = model[s, a]
        Q[s][a] += alpha * (r + (0 if done else gamma * max(Q[s2])) - Q[s][a])
"""
EXPECTED_SARSA_UPDATE = """
def update(Q, s, a, r, s2, done, policy, alpha, gamma):
    ahead = 0 if done else sum(policy(s2, b) * Q[s2, b] for b in range(4))
    Q[s, a] += alpha * (r + gamma * ahead - Q[s, a])
"""
