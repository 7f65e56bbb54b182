"""A learner that logs its updates, with a switch for each right style and each fault."""

import csv
import random
from collections import Counter, defaultdict

import gymnasium
import numpy as np

import refq

COLUMNS = ("state", "action", "reward", "next_state", "terminated", "truncated", "q")
STEP_SIZES = {
    "constant": lambda step, episode, visits: 0.1,
    "large": lambda step, episode, visits: 0.8,
    "by-episode": lambda step, episode, visits: max(0.5 * 0.99**episode, 0.02),
    "by-step": lambda step, episode, visits: 0.5 / (1 + step / 1000),
    "by-visit": lambda step, episode, visits: 1 / visits,
    "by-visit-power": lambda step, episode, visits: visits**-0.7,
}
UNUSUAL_STEP_SIZES = {"wavy": lambda step, episode, visits: 0.3 + 0.2 * np.sin(step / 7)}
FAULTS = (
    "bootstraps-from-argmax",
    "bootstraps-from-same-action",
    "bootstraps-from-current-state",
    "max-starts-at-zero",
    "max-ignores-untried-actions",
    "misplaced-bracket",
    "old-value-not-subtracted",
    "wrong-sign",
    "missing-discount",
    "missing-bootstrap",
    "step-size-ignored",
    "step-size-used-as-discount",
    "first-visit-stores-reward",
    "integer-table",
    "bootstraps-past-terminal",
    "truncation-treated-as-terminal",
    "last-transition-dropped",
    "double-q-tables-mixed",
    "update-mismatch",
)
GYM = {
    "lake": ("FrozenLake-v1", {}),
    "dry-lake": ("FrozenLake-v1", {"is_slippery": False, "max_episode_steps": 12}),
    "cliff": ("CliffWalking-v1", {"max_episode_steps": 150}),
    "taxi": ("Taxi-v4", {}),
    "blackjack": ("Blackjack-v1", {}),
}


class Corridor:
    """Noisy rewards, named states, walls that remove an action, and an end on a live state."""

    action_space = gymnasium.spaces.Discrete(3)

    def reset(self, seed=None):
        if seed is not None:
            self.random = random.Random(seed)
        self.cell, self.steps = self.random.randrange(2), 0
        return f"room {self.cell}", {}

    def available(self, state):
        return {"room 0": [1, 2], "room 4": [0, 1]}.get(state, [0, 1, 2])

    def step(self, action):
        self.cell, self.steps = self.cell + action - 1, self.steps + 1
        ends = self.cell >= 3 and self.random.random() < 0.4
        reward = self.random.gauss(-1, 0.5) - ends / 3
        return f"room {self.cell}", reward, ends, self.steps == 9, {}


def make_world(name):
    if name == "corridor":
        return Corridor()
    if name in GYM:
        return gymnasium.make(GYM[name][0], disable_env_checker=True, **GYM[name][1])
    return refq.load(name).to_env()


class Learner:
    def __init__(
        self,
        world="line",
        algorithm="q-learning",
        *,
        step_size="constant",
        gamma=0.9,
        epsilon=0.3,
        initial=0.0,
        number=float,
        cools=1,
        fault=None,
        seed=0,
    ):
        self.env, self.algorithm, self.fault = make_world(world), algorithm, fault
        self.step_size = (STEP_SIZES | UNUSUAL_STEP_SIZES)[step_size]
        self.gamma, self.epsilon, self.cools = gamma, epsilon, cools
        self.random, self.number, self.visits = random.Random(seed), number, Counter()
        self.env.reset(seed=seed)
        n = int(self.env.action_space.n)
        self.available = getattr(self.env, "available", lambda state: range(n))
        draw = (lambda: self.random.uniform(-1, 1)) if initial == "random" else lambda: initial
        self.tables = [
            defaultdict(lambda: [number(draw()) for _ in range(n)])
            for _ in range(2 if algorithm == "double-q" else 1)
        ]

    def choose(self, state):
        actions = list(self.available(state))
        if self.random.random() >= self.epsilon:
            worth = {a: sum(table[state][a] for table in self.tables) for a in actions}
            actions = [a for a in actions if worth[a] == max(worth.values())] or actions
        return self.random.choice(actions)

    def next_value(self, t, state, action, next_state, next_action, fault):
        if fault == "bootstraps-from-current-state":
            next_state = state
        row, actions = self.tables[t][next_state], list(self.available(next_state))
        if fault == "max-ignores-untried-actions":
            actions = [a for a in actions if self.visits[t, next_state, a]] or actions
        best = max(actions, key=row.__getitem__)
        mean = sum(row[a] for a in actions) / len(actions)
        right = {
            "q-learning": row[best],
            "sarsa": row[next_action],
            "expected-sarsa": (1 - self.epsilon) * row[best] + self.epsilon * mean,
            "double-q": self.tables[-1 - t][next_state][best],
        }[self.algorithm]
        return {
            "bootstraps-from-argmax": best,
            "bootstraps-from-same-action": row[action],
            "max-starts-at-zero": max(right, 0),
            "double-q-tables-mixed": row[best],
            "missing-bootstrap": 0,
            "update-mismatch": min(row),
            "max-over-four-actions": max(row[:4]),
        }.get(fault, right)

    def update(self, row, step, learns):
        s, a, r = row["state"], row["action"], row["reward"]
        t = row["table"] = self.random.randrange(len(self.tables))
        following = row["next_state"], row["next_action"]
        ahead = self.next_value(t, s, a, *following, self.fault)
        right_ahead = 0 if row["terminated"] else self.next_value(t, s, a, *following, None)
        done = row["terminated"] or row["truncated"]
        ends = {"bootstraps-past-terminal": False, "truncation-treated-as-terminal": done}
        ahead = 0 if ends.get(self.fault, row["terminated"]) else ahead
        self.visits[t, s, a] += 1
        alpha = self.step_size(step, row["episode"], self.visits[t, s, a])
        old, gamma = self.tables[t][s][a], self.gamma
        right = old + alpha * (r + gamma * ahead - old)
        new = {
            "misplaced-bracket": old + alpha * (r + gamma * (ahead - old)),
            "old-value-not-subtracted": old + alpha * (r + gamma * ahead),
            "wrong-sign": 2 * old - right,
            "missing-discount": old + alpha * (r + ahead - old),
            "step-size-ignored": r + gamma * ahead,
            "step-size-used-as-discount": old + alpha * (r + alpha * ahead - old),
            "first-visit-stores-reward": r if self.visits[t, s, a] == 1 else right,
            "last-transition-dropped": old if done else right,
            "integer-table": np.trunc(right),
        }.get(self.fault, right)
        row["q"] = self.tables[t][s][a] = self.number(new if learns else old)
        row.update(q_old=old, alpha=alpha, epsilon=self.epsilon)
        row["right"] = old + alpha * (r + gamma * right_ahead - old)

    def run(self, steps, learns=lambda episode: True):
        rows, episode = [], 0
        while True:
            state, _ = self.env.reset()
            action, done = self.choose(state), False
            while not done:
                next_state, reward, terminated, truncated, _ = self.env.step(action)
                values = (state, action, reward, next_state, terminated, truncated)
                row = dict(zip(COLUMNS, values, strict=False), episode=episode)
                row["next_action"] = self.choose(next_state)
                self.update(row, len(rows), learns(episode))
                rows.append(row)
                if len(rows) == steps:
                    return rows
                state, action, done = next_state, row["next_action"], terminated or truncated
            episode += 1
            self.epsilon *= self.cools


def write_log(path, rows, *, style="repr", add=(), drop=()):
    """`style` is `repr`, a format such as `%.3f`, or a number of decimals for `round`."""

    def show(x):
        if isinstance(style, int):
            return round(float(x), style)
        return x if style == "repr" else style % x

    columns = [name for name in (*COLUMNS, *add) if name not in drop]
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        for row in rows:
            writer.writerow(row | {name: show(row[name]) for name in ("q", "q_old", "reward")})
    return path
