"""A learner and a solver that see only the JSON, each with a switch for every fault.

They share no code with refq, so they are also an independent check of the expected values.
"""

import math
from fractions import Fraction

import numpy as np


class Learner:
    def __init__(self, vector, fault=None, number=float, form="increment"):
        self.fault, self.number, self.form = fault, number, form
        self.algorithm = vector["algorithm"]
        self.alpha, self.gamma = number(vector["alpha"]), number(vector["gamma"])
        self.epsilon = number(vector.get("epsilon", 0.2))
        self.names = list(vector["expected"])
        self.tables = [self.load(vector[name]) for name in self.names]
        self.stored = {
            (t, s, a) for t, name in enumerate(self.names) for s, a in np.argwhere(vector[name])
        }

    def load(self, rows):
        if self.fault == "aliased-rows":
            return [list(rows[-1])] * len(rows)
        return [[self.store(self.number(x)) for x in row] for row in rows]

    def store(self, value):
        return int(value) if self.fault == "integer-table" else value

    def next_value(self, t, s, a, s2, a2):
        fault, algorithm = self.fault, self.algorithm
        if fault == "bootstraps-from-current-state":
            s2 = s
        row, judge = self.tables[t][s2], self.tables[-1 - t][s2]
        actions = range(len(row))
        if fault == "max-ignores-untried-actions":
            actions = [b for b in actions if (t, s2, b) in self.stored] or actions
        best = max(actions, key=row.__getitem__)
        if fault == "wrong-algorithm":
            return row[best] if algorithm != "q-learning" else row[a2]
        if fault == "bootstraps-from-argmax":
            return best
        if fault == "bootstraps-from-same-action":
            return judge[a]
        if algorithm == "sarsa":
            return row[a2]
        top = row[best] if fault == "double-q-tables-mixed" else judge[best]
        if fault == "max-starts-at-zero":
            top = max(top, 0)
        if algorithm != "expected-sarsa":
            return top
        share = self.epsilon / len(row)
        others = [row[b] for b in range(len(row)) if b != best]
        greedy = 1 - self.epsilon + (0 if fault == "expectation-weights-wrong" else share)
        return greedy * top + sum(share * value for value in others)

    def update(
        self, state, action, reward, next_state, next_action, terminated, truncated, table=0
    ):
        fault, alpha, reward = self.fault, self.alpha, self.number(reward)
        gamma = {
            "missing-discount": 1,
            "missing-bootstrap": 0,
            "step-size-used-as-discount": alpha,
        }.get(fault, self.gamma)
        ends = {
            "bootstraps-past-terminal": False,
            "truncation-treated-as-terminal": terminated or truncated,
        }.get(fault, terminated)
        old = self.tables[table][state][action]
        ahead = self.next_value(table, state, action, next_state, next_action) * (not ends)
        target = reward + gamma * ahead
        unseen = (table, state, action) not in self.stored
        new = {
            "misplaced-bracket": old + alpha * (reward + gamma * (ahead - old)),
            "old-value-not-subtracted": old + alpha * target,
            "wrong-sign": old - alpha * (target - old),
            "step-size-ignored": target,
            "first-visit-stores-reward": reward if unseen else None,
        }.get(fault)
        if new is None:
            new = self.right(old, alpha, reward, gamma, ahead)
        if fault == "updates-wrong-cell":
            state = next_state
        self.tables[table][state][action] = self.store(new)
        self.stored.add((table, state, action))

    def right(self, old, alpha, reward, gamma, ahead):
        if self.form == "fused":
            return self.fma(alpha, self.fma(gamma, ahead, reward) - old, old)
        if self.form == "average":
            return (1 - alpha) * old + alpha * (reward + gamma * ahead)
        return old + alpha * (reward + gamma * ahead - old)

    def fma(self, *operands):
        a, b, c = (Fraction(float(x)) for x in operands)
        return self.number(float(a * b + c))

    def run(self, episodes):
        left_in = None
        for episode in episodes:
            for t, step in enumerate(episode):
                step = dict(step)
                if self.fault == "last-transition-dropped" and t == len(episode) - 1:
                    continue
                if self.fault == "state-not-advanced":
                    step["state"] = episode[0]["state"]
                if self.fault == "reward-off-by-one-step":
                    step["reward"] = episode[t - 1]["reward"] if t else 0
                if self.fault == "episodes-leak" and t == 0 and left_in is not None:
                    step["state"] = left_in
                self.update(**step)
            left_in = episode[-1]["next_state"]
        return dict(zip(self.names, self.tables, strict=True))


def learn(vector, **switches):
    return Learner(vector, **switches).run(vector.get("episodes") or [[vector["transition"]]])


def backup(vector, v, mistake=None, number=float):
    def worth(outcomes):
        if mistake == "one-outcome-per-next-state":
            outcomes = {o["next_state"]: o for o in outcomes}.values()
        total = number(0)
        for o in outcomes:
            ends = o["terminated"] and mistake != "ignores-terminated"
            ahead = number(0) if ends else number(vector["gamma"]) * v[o["next_state"]]
            total += number(o["probability"]) * (number(o["reward"]) + ahead)
        return total

    return np.array([[worth(pair) for pair in row] for row in vector["outcomes"]])


def value_iteration(vector, mistake=None, number=float):
    v = np.zeros(len(vector["outcomes"]), number)
    for _ in range(600):
        q = backup(vector, v, mistake, number)
        new = q.max(1, initial=0 if mistake == "max-from-zero" else -math.inf)
        change, v = new - v, new
        size = {"span": np.ptp(change), "no-abs": change.max()}.get(mistake, abs(change).max())
        if size < 1e-12:
            break
    # Among ties the right solver takes the last action, which in these models ends the episode.
    last_best = q.shape[1] - 1 - q[:, ::-1].argmax(1)
    return {"v": v, "q": q}, q.argmax(1) if mistake == "first-of-ties" else last_best


def policy_iteration_stops(vector, switches_on_ties):
    q = np.array(vector["expected"]["q"])
    policy = q.argmax(1)
    for _ in range(100):
        current = q[np.arange(len(q)), policy]
        other = q[np.arange(len(q)), 1 - policy]
        switch = other >= current if switches_on_ties else other > current
        if not switch.any():
            return True
        policy = np.where(switch, 1 - policy, policy)
    return False
