"""A second, plain learner that shares no code with refq's, and can be made wrong on purpose."""

import random
from collections import Counter, defaultdict

import numpy as np


def plain_learner(fault=None, dtype=float):
    """A learner for `runs.follow`, in runs with exploring starts."""
    return lambda case, steps: _Learner(case, fault, dtype).run(steps)


class _Learner:
    def __init__(self, case, fault, dtype):
        self.case, self.mdp, self.fault, self.dtype = case, case.mdp, fault, dtype
        self.options = defaultdict(int, case.options)
        self.random = random.Random(self.options["seed"])
        self.offered = [np.flatnonzero(row).tolist() for row in self.mdp.available]
        self.tables = [
            [dict.fromkeys(actions, dtype(self.options["initial"])) for actions in self.offered]
            for _ in range(2 if case.algorithm == "double-q" else 1)
        ]
        self.visits, self.updates = Counter(), Counter()
        self.history = defaultdict(list)

    def run(self, steps):
        pairs = np.argwhere(self.mdp.available).tolist()
        age = 0
        for _ in range(steps):
            if age == 0:
                state, action = self.random.choice(pairs)
            age += 1
            cut = age == self.options["max_episode_steps"]
            state, action, terminated = self.step(state, action, cut)
            age *= not (cut or terminated)
        q = np.full(self.mdp.available.shape, np.nan)
        for state, action in pairs:
            q[state, action] = np.mean([table[state][action] for table in self.tables])
        return q, dict(self.history)

    def step(self, state, action, cut):
        reward, next_state, terminated = self.sample(state, action)
        table = self.random.randrange(len(self.tables))
        self.visits[state] += 1
        epsilon = self.options["epsilon"]
        epsilon /= (self.visits[next_state] + 1) ** self.options["epsilon_power"]
        next_action, explored, value = -1, False, 0
        if not terminated:
            next_action, explored = self.choose(next_state, epsilon)
            value = self.next_value(table, next_state, next_action, epsilon)
        elif self.fault == "bootstraps-past-terminal":
            value = self.options["initial"]
        if cut and self.fault == "truncation-treated-as-terminal":
            value = 0
        gamma = self.case.gamma**2 if self.fault == "discounts-twice" else self.case.gamma
        self.updates[table, state, action] += 1
        alpha = self.options["alpha"]
        alpha /= self.updates[table, state, action] ** self.options["alpha_power"]
        row = self.tables[table][state]
        if self.fault != "only-updates-the-leader" or row[action] == max(row.values()):
            row[action] = self.dtype(row[action] + alpha * (reward + gamma * value - row[action]))
        record = {"state": state, "action": action, "reward": reward, "next_state": next_state}
        record |= {"terminated": terminated, "alpha": alpha, "q": row[action], "table": table}
        record |= {"next_epsilon": epsilon, "next_action": next_action, "next_explored": explored}
        for name, entry in record.items():
            self.history[name].append(entry)
        return next_state, next_action, terminated

    def sample(self, state, action):
        mdp, pair = self.mdp, state * self.mdp.n_actions + action
        outcome, uniform = int(mdp.offsets[pair]), self.random.random()
        if self.fault == "biased-sampler":
            uniform /= 1.25  # The last fifth of the unit interval is never drawn.
        while (uniform := uniform - mdp.probability[outcome]) >= 0:
            outcome += 1
        return mdp.reward.item(outcome), mdp.next_state.item(outcome), mdp.terminated.item(outcome)

    def choose(self, state, epsilon):
        actions = self.offered[state]
        if self.random.random() < (1 - epsilon if self.fault == "epsilon-inverted" else epsilon):
            return self.random.choice(actions), True
        return max(actions, key=lambda a: sum(table[state][a] for table in self.tables)), False

    def next_value(self, table, state, action, epsilon):
        row, rule = self.tables[table][state], self.case.algorithm
        best = max(row.values())
        if self.fault == "wrong-algorithm":
            rule = "q-learning" if "sarsa" in rule else "sarsa"
        if self.fault == "max-starts-at-zero":
            return max(best, 0)
        if rule == "sarsa":
            return row[action]
        if rule == "expected-sarsa":
            weight = 1 if self.fault == "expectation-weights-wrong" else 1 - epsilon
            return weight * best + epsilon * sum(row.values()) / len(row)
        if rule == "double-q" and self.fault != "double-q-tables-mixed":
            return self.tables[1 - table][state][max(row, key=row.get)]
        return best
