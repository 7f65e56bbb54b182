"""Wrong solvers, each with the faults that it has."""

import random

import numpy as np

from tests.checker.solvers.right import by_action, greedy, in_place, lookahead


def rewritten(P, change):
    return {s: {a: [change(*o) for o in P[s][a]] for a in P[s]} for s in P}


def ignores_done(P, gamma):
    return in_place(rewritten(P, lambda p, n, r, done: (p, n, r, False)), gamma)


def policy_ignores_done(env, gamma):
    P = rewritten(env.P, lambda p, n, r, done: (p, n, r, False))
    return greedy(P, in_place(P, gamma), gamma)


def iterate(P, R, gamma, is_done, limit=10_000):
    V = np.zeros(len(R))
    for _ in range(limit):
        V, old = (R + gamma * P @ V).max(axis=1), V
        if is_done(V - old):
            break
    return V


def span_test(P, R, gamma):
    return iterate(P, R, gamma, lambda change: np.ptp(change) < 1e-6)


def no_abs(P, R, gamma):
    return iterate(P, R, gamma, lambda change: change.max() < 1e-6)


def silent_cap(P, gamma, max_iter=100):
    V = np.zeros(len(P))
    for _ in range(max_iter):
        V = np.array([max(lookahead(P, V, s, gamma)) for s in P])
    return greedy(P, V, gamma), V


def cap_and_done(P, gamma):
    return silent_cap(rewritten(P, lambda p, n, r, done: (p, n, r, False)), gamma)


def undiscounted_policy(P, gamma):
    V = in_place(P, gamma)
    return V, greedy(P, V, 1)


def worst_action(P, R, gamma):
    V, _ = by_action(P, R, gamma)
    return V, (R + gamma * (P @ V).T).argmin(axis=1)


def stays_at_gamma_one(P, gamma=1.0):
    V = in_place(P, gamma)
    return V, greedy(P, V, gamma)


def evaluates_for_ever(P, gamma=1.0):
    policy = [0] * len(P)
    while True:
        V = in_place({s: [P[s][policy[s]]] for s in P}, gamma)
        if (improved := greedy(P, V, gamma)) == policy:
            return V
        policy = improved


def redraws_ties(P, gamma):
    V, policy = in_place(P, gamma), None
    rows = [lookahead(P, V, s, gamma) for s in P]
    while True:
        drawn = [random.choice([a for a, q in enumerate(row) if q == max(row)]) for row in rows]
        if drawn == policy:
            return policy
        policy = drawn


def never_returns(P, gamma):
    while True:
        try:
            print(in_place(P, gamma))
        except Exception:
            continue


def discounts_the_reward(P, gamma):
    return in_place(rewritten(P, lambda p, n, r, done: (p, n, gamma * r, done)), gamma)


def own_discount(env, gamma):
    return in_place(env.P, 0.9)


def first_outcome_only(P, gamma):
    return in_place({s: [[(1, *P[s][a][0][1:])] for a in P[s]] for s in P}, gamma)


def overwrites_repeats(P, gamma):
    return in_place({s: [[*{o[1]: o for o in P[s][a]}.values()] for a in P[s]] for s in P}, gamma)


def max_from_zero(P, gamma):
    return in_place({s: [*P[s].values(), [(1, s, 0, True)]] for s in P}, gamma)


def wrong_q(P, gamma):
    V = in_place(P, gamma)
    return {"V": V, "Q": [lookahead(P, V, s, gamma**2) for s in P]}


class LeavesAWrongQ:
    def __init__(self, P, gamma):
        self.model = P, gamma

    def run(self):
        V, self.Q = wrong_q(*self.model).values()
        return V


def arrays_without_discount(P, R, gamma):
    return iterate(P, R, 1, lambda change: abs(change).max() < 1e-6, limit=200)


def returns_inside_its_loop(P, R, gamma):
    return iterate(P, R, gamma, lambda change: True)


def min_cost_with_a_cap(P, C, gamma):
    return -iterate(P, -C, gamma, lambda change: False, limit=50)


def evaluates_past_the_end(policy, P, gamma):
    return ignores_done({s: {0: P[s][policy[s]]} for s in P}, gamma)


WRONG = {
    ignores_done: ["solver-ignores-terminated"],
    policy_ignores_done: ["solver-ignores-terminated"],
    span_test: ["solver-stops-early"],
    no_abs: ["solver-stops-early"],
    silent_cap: ["solver-stops-early"],
    cap_and_done: ["solver-ignores-terminated", "solver-stops-early"],
    undiscounted_policy: ["solver-policy-not-optimal"],
    worst_action: ["solver-policy-not-optimal"],
    stays_at_gamma_one: ["solver-policy-not-optimal"],
    evaluates_for_ever: ["solver-does-not-stop"],
    redraws_ties: ["solver-does-not-stop"],
    never_returns: ["solver-does-not-stop"],
    discounts_the_reward: ["solver-values-wrong"],
    own_discount: ["solver-values-wrong"],
    first_outcome_only: ["solver-values-wrong"],
    overwrites_repeats: ["solver-values-wrong"],
    max_from_zero: ["solver-values-wrong"],
    wrong_q: ["solver-values-wrong"],
    LeavesAWrongQ: ["solver-values-wrong"],
    arrays_without_discount: ["solver-values-wrong"],
    returns_inside_its_loop: ["solver-stops-early"],
    min_cost_with_a_cap: ["solver-stops-early"],
    evaluates_past_the_end: ["solver-ignores-terminated"],
}
