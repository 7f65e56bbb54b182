"""Right solvers, in the shapes that people write them."""

import random
from collections import defaultdict, namedtuple
from dataclasses import dataclass

import numpy as np

GAMMA = 0.95


def lookahead(P, V, s, gamma):
    return [
        sum(p * (r + gamma * V[n] * (not done)) for p, n, r, done in P[s][a])
        for a in range(len(P[s]))
    ]


def greedy(P, V, gamma):
    return [int(np.argmax(lookahead(P, V, s, gamma))) for s in range(len(P))]


def in_place(P, gamma, theta=1e-4):
    V = [0.0] * len(P)
    while True:
        delta = 0
        for s in range(len(P)):
            best = max(lookahead(P, V, s, gamma))
            delta, V[s] = max(delta, abs(best - V[s])), best
        if delta < theta:
            return V


def synchronous(discount_factor, nA, tol, P, nS):
    V = np.zeros(nS)
    while True:
        new = np.array([max(lookahead(P, V, s, discount_factor)) for s in range(nS)])
        if abs(new - V).max() < tol:
            return np.eye(nA)[greedy(P, new, discount_factor)], new
        V = new


def loose(P, gamma=0.9, theta=0.1):
    V = in_place(P, gamma, theta)
    return V, greedy(P, V, gamma)


def policy_iteration(env, gamma=0.99, theta=1e-3):
    P, n = env.unwrapped.P, env.observation_space.n
    policy = [env.action_space.n - 1] * n
    while True:
        V = in_place({s: [P[s][policy[s]]] for s in range(n)}, gamma, theta)
        improved = greedy(P, V, gamma)
        if improved == policy:
            return np.array(policy, dtype=float), V, 3
        policy = improved


def old_gym(env, gamma):
    V = in_place(env.env.P, gamma)
    return np.array([lookahead(env.P, V, s, gamma) for s in range(env.nS)])


def dictionaries(P, gamma):
    V = in_place(P, gamma)
    live = [s for s in P if any(o != (1.0, s, 0.0, True) for o in P[s][0])]
    Q = {(s, a): q for s in live for a, q in enumerate(lookahead(P, V, s, gamma))}
    return {"V": {s: V[s] for s in live}, "Q": Q, "pi": {s: greedy(P, V, gamma)[s] for s in live}}


def callable_policy(P, gamma):
    policy = greedy(P, in_place(P, gamma), gamma)
    return lambda state: policy[state]


def best_actions(P, gamma):
    V = in_place(P, gamma)
    rows = [lookahead(P, V, s, gamma) for s in P]
    return V, [[a for a, q in enumerate(row) if q > max(row) - 1e-9] for row in rows]


def random_ties(P, gamma):
    V, choices = best_actions(P, gamma)
    return namedtuple("Result", "policy values")([random.choice(row) for row in choices], V)


def with_history(P, gamma):
    return greedy(P, in_place(P, gamma), gamma), [9.5, 8.5, 7.5, 6.5, 0.0]


def gamma_inside(P):
    return in_place(P, 0.97)


def policy_with_gamma_inside(env):
    return greedy(env.P, in_place(env.P, 0.85), 0.85)


def gamma_in_a_global(P):
    return greedy(P, in_place(P, GAMMA), GAMMA)


def terminal_set(P, gamma):
    ends = {n for row in P.values() for pair in row.values() for _, n, _, done in pair if done}
    rows = {s: [[(1, s, 0, True)]] if s in ends else P[s] for s in P}
    return defaultdict(float, enumerate(in_place(rows, gamma)))


def triples(P, gamma):
    return in_place(
        [[[(p, n, r, False) for p, n, r in o] for o in P[s].values()] for s in P], gamma
    )


def by_action(P, R, gamma, dtype=float):
    V = np.zeros(len(R), dtype)
    while True:
        Q = (R + gamma * np.einsum("asn,n->sa", P, V)).astype(dtype)
        if abs(Q.max(axis=1) - V).max() < 1e-12:
            return Q.max(axis=1), Q.argmax(axis=1)
        V = Q.max(axis=1)


def single_precision(P, R, gamma):
    return by_action(P, R, gamma, np.float32)


def by_state(gamma, rewards, T):
    return by_action(T.transpose(1, 0, 2), np.einsum("san,san->sa", T, rewards), gamma)[::-1]


def action_last(P, R, gamma):
    return by_action(P.transpose(2, 0, 1), R.T, gamma)[0].reshape(-1, 1)


def state_rewards(P, R, gamma):
    return by_action(P.transpose(1, 0, 2), R[:, None], gamma)


def arrival_rewards(P, R, gamma):
    return by_action(P.transpose(1, 0, 2), P @ R, gamma)


def successor_lists(S, A, P, R, gamma):
    table = [[[(p, n, R[s][a], False) for p, n in P[s][a]] for a in A] for s in S]
    return in_place(table, gamma)


def linear_algebra(P, R, beta):
    states = np.arange(len(R))
    policy = np.random.randint(R.shape[1], size=len(R))
    while True:
        V = np.linalg.solve(np.eye(len(R)) - beta * P[states, policy], R[states, policy])
        improved = (R + beta * P @ V).argmax(axis=1)
        if (improved == policy).all():
            return Result(V, policy, R)
        policy = improved


def raises_at_its_cap(P, R, gamma, max_iter=300):
    V = np.zeros(len(R))
    for _ in range(max_iter):
        V, old = (R + gamma * P @ V).max(axis=1), V
        if abs(V - old).max() < 1e-6:
            return V
    raise RuntimeError("no convergence")


def says_it_hit_its_cap(P, R, gamma):
    try:
        return raises_at_its_cap(P, R, gamma), True
    except RuntimeError:
        return np.zeros(len(R)), False


def undiscounted(P, gamma=1.0):
    V = in_place(P, gamma)
    near = min(gamma, 0.99)
    return V, greedy(P, in_place(P, near), near)


def told_the_ends(P, gamma, terminal_states):
    rows = {s: [[(1, s, 0, True)]] if s in terminal_states else P[s] for s in P}
    return triples(
        {s: {a: [o[:3] for o in rows[s][a]] for a in range(len(rows[s]))} for s in P}, gamma
    )


def four_moves(P, gamma):
    return in_place({s: [P[s][a] for a in range(4)] for s in P}, gamma)


def terminal_rewards(states, actions, transitions, rewards, terminal_states, gamma):
    table = {
        s: [[(1, s, rewards[s], True)]]
        if s in terminal_states
        else [[(p, n, rewards[s], False) for p, n in transitions[s][a]] for a in actions]
        for s in states
    }
    return in_place(table, gamma)


def arrival_at_terminals(P, R, gamma, terminals):
    table = [[[(p, n, R[n], n in terminals) for n, p in enumerate(ps)] for ps in row] for row in P]
    return in_place(table, gamma)


def minimises_costs(P, costs, gamma):
    V, policy = by_action(P, -costs, gamma)
    return -V, policy


def cost_to_go(P, gamma):
    return [-value for value in in_place(P, gamma)]


def keyed_by_pairs(states, actions, transitions, gamma):
    table = [[[(p, n, r, False) for n, p, r in transitions[s, a]] for a in actions] for s in states]
    return in_place(table, gamma)


def q_and_v(P, gamma):
    V = in_place(P, gamma)
    return np.array([lookahead(P, V, s, gamma) for s in P]).T, V


def counts_its_sweeps(P, gamma):
    V, sweep = np.zeros(len(P)), 0
    while sweep < (25_000 if len(P) == 2 else 1_500):
        V = [max(lookahead(P, V, s, gamma)) for s in P]
        sweep = sweep + 1
    return V


def policy_evaluation(policy, env, discount_factor=1.0):
    mixed = {
        s: [[(w * p, n, r, d) for a, w in enumerate(policy[s]) for p, n, r, d in env.P[s][a]]]
        for s in env.P
    }
    return in_place(mixed, discount_factor)


def value_of(pi, P, gamma):
    return in_place({s: [P[s][pi(s)]] for s in P}, gamma)


def evaluate_exactly(P, R, gamma, policy=None):
    states = np.arange(len(R))
    return np.linalg.solve(np.eye(len(R)) - gamma * P[policy, states], R[states, policy])


def policy_iteration_from(policy, P, gamma):
    while True:
        V = in_place({s: [P[s][policy[s]]] for s in P}, gamma)
        if (improved := greedy(P, V, gamma)) == list(policy):
            return V, improved
        policy = improved


@dataclass
class Result:
    v: np.ndarray
    sigma: np.ndarray
    table: np.ndarray


class Toolbox:
    def __init__(self, transitions, reward, discount):
        self.P, self.R, self.discount = transitions, reward, discount
        self.V = self.policy = None

    def run(self):
        V, policy = by_action(self.P, self.R, self.discount)
        self.V, self.policy = tuple(V.tolist()), tuple(policy.tolist())


class TwoSteps:
    def __init__(self, env, gamma=0.9):
        self.env, self.gamma = env, gamma
        self.policy = np.random.randint(env.nA, size=env.nS)
        self.Q = np.zeros((env.nS, env.nA))

    def solve(self):
        self.values = in_place(self.env.P, self.gamma)


class Planner:
    def __init__(self, P):
        self.P = P

    def sweep_until_still(self, gamma=0.9):
        return in_place(self.P, gamma)


RIGHT = [
    in_place, synchronous, loose, policy_iteration, old_gym, dictionaries, callable_policy,
    best_actions, random_ties, with_history, gamma_inside, policy_with_gamma_inside,
    gamma_in_a_global, terminal_set, triples, by_action, single_precision, by_state, action_last,
    state_rewards, arrival_rewards, successor_lists, linear_algebra, raises_at_its_cap,
    says_it_hit_its_cap, undiscounted, told_the_ends, four_moves, Toolbox, TwoSteps,
    Planner.sweep_until_still, terminal_rewards, arrival_at_terminals, minimises_costs, q_and_v,
    counts_its_sweeps, policy_evaluation, value_of, evaluate_exactly, policy_iteration_from,
    cost_to_go, keyed_by_pairs,
]  # fmt: skip
