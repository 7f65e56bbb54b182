"""One configurable learner, right by default, in each of the shapes that real code has."""

import collections
import math
import random

import gymnasium
import numpy as np


class Table:
    """Hides the layout from the learner below, but not from refq."""

    def __init__(self, layout, n_states, n_actions, initial):
        def start():
            return random.uniform(-3, 3) if initial == "random" else float(initial)

        def row():
            return [start() for _ in range(n_actions)]

        self.layout, self.n_actions, self.initial = layout, n_actions, initial
        self.q = {
            "array": lambda: np.array([row() for _ in range(n_states)]),
            "float32": lambda: np.array([row() for _ in range(n_states)], np.float32),
            "integers": lambda: np.zeros((n_states, n_actions), int),
            "lists": lambda: [row() for _ in range(n_states)],
            "aliased": lambda: [row()] * n_states,
            "rows": lambda: collections.defaultdict(row),
            "pairs": dict,
            "action-major": lambda: np.array([row() for _ in range(n_states)]).T.copy(),
        }[layout]()

    def row(self, state):
        if self.layout == "pairs":
            return [self.q.get((state, a), self.initial) for a in range(self.n_actions)]
        return list(self.q[:, state] if self.layout == "action-major" else self.q[state])

    def stored(self, state):
        return [self.q[state, a] for a in range(self.n_actions) if (state, a) in self.q]

    def put(self, state, action, value):
        if self.layout == "pairs":
            self.q[state, action] = value
        elif self.layout == "action-major":
            self.q[action, state] = value
        else:
            self.q[state][action] = value


class Learner:
    """`quirks` switch on faults, named by their ids, and harmless variations."""

    def __init__(self, n_states, n_actions, alpha, gamma, epsilon, quirks):
        self.quirks = quirks
        self.alpha, self.gamma, self.epsilon, self.n_actions = alpha, gamma, epsilon, n_actions
        layout = self.option("layout", "array")
        for quirk, implied in LAYOUTS.items():
            layout = implied if quirk in quirks else layout
        initial = self.option("initial", "0")
        initial = initial if initial == "random" else float(initial)
        self.first = Table(layout, n_states, n_actions, initial)
        self.second = Table(layout, n_states, n_actions, initial) if "double-q" in quirks else None
        self.schedule = SCHEDULES[self.option("schedule", "constant")]
        self.formula = next((FORMULAS[q] for q in quirks if q in FORMULAS), FORMULAS["textbook"])
        self.visits = collections.Counter()
        self.steps = self.episodes = self.last_reward = 0

    def option(self, name, default):
        values = (q.partition("=")[2] for q in self.quirks if q.startswith(name + "="))
        return next(values, default)

    def values(self, state):
        row = self.first.row(state)
        return list(np.add(row, self.second.row(state))) if self.second else row

    def exploration(self):
        return self.epsilon * (0.995**self.episodes if "decaying-epsilon" in self.quirks else 1)

    def act(self, state):
        quirks, row, actions = self.quirks, self.values(state), range(self.n_actions)
        if "softmax" in quirks:
            return random.choices(actions, [math.exp((v - max(row)) / 4) for v in row])[0]
        if "noisy-argmax" in quirks:
            return int(np.argmax([v + random.gauss(0, 40 / (self.episodes + 5)) for v in row]))
        top = min(row) if "argmin" in quirks else max(row)
        best = [a for a in actions if row[a] == top]
        greedy = best[0] if "first-tie" in quirks else random.choice(best)
        if "argmax-from-zero" in quirks and max(row) < 0:
            greedy = 0
        draw = random.gauss(0, 1) if "normal-draw" in quirks else random.random()
        draw *= 2 if "half-rate" in quirks else 1
        explores = (draw < self.exploration()) != ("epsilon-inverted" in quirks)
        if not explores and not ("zero-is-false" in quirks and greedy == 0):
            return greedy
        if "explores-others" in quirks:
            return random.choice([a for a in actions if a != greedy])
        return random.randrange(self.n_actions - ("action-never-explored" in quirks))

    def rate(self, state, action):
        self.steps += 1
        self.visits[state, action] += 1
        return self.schedule(self, self.visits[state, action])

    def next_value(self, own, other, state, action, next_state, next_action):
        quirks = self.quirks
        place = state if "bootstraps-from-current-state" in quirks else next_state
        row = own.row(place)
        best = row.index(max(row))
        if "bootstraps-from-argmax" in quirks:
            return best
        if "bootstraps-from-same-action" in quirks:
            return other.row(place)[action]
        if "max-starts-at-zero" in quirks:
            return max(0, *row)
        if "max-ignores-untried-actions" in quirks:
            return max(own.stored(place), default=0)
        if "skips-the-last-action" in quirks:
            return max(row[:-1])
        if "mean-of-extremes" in quirks:
            return 0.3 * max(row) + 0.7 * min(row)
        if "sarsa" in quirks:
            return row[self.act(place) if "sarsa-resamples-action" in quirks else next_action]
        if "expected-sarsa" in quirks:
            epsilon = self.exploration()
            if "explores-others" in quirks:
                return (1 - epsilon) * max(row) + epsilon * (sum(row) - max(row)) / (len(row) - 1)
            total = sum(row) - max(row) * ("expectation-weights-wrong" in quirks)
            return (1 - epsilon) * max(row) + epsilon * total / len(row)
        return (own if "double-q-tables-mixed" in quirks else other).row(place)[best]

    def update(self, state, action, reward, next_state, next_action, terminated, truncated):
        quirks, own, other = self.quirks, self.first, self.second or self.first
        if random.random() < 0.5:
            own, other = other, own
        if "last-transition-dropped" in quirks and (terminated or truncated):
            return
        if "skips-losses" in quirks and reward < 0:
            return
        if "reward-off-by-one-step" in quirks:
            reward, self.last_reward = self.last_reward, reward
        value = self.next_value(own, other, state, action, next_state, next_action)
        ends = terminated or (truncated and "truncation-treated-as-terminal" in quirks)
        if ends and "no-mask" not in quirks:
            value = 0
        old, alpha = own.row(state)[action], self.rate(state, action)
        new = self.formula(old, reward, value, alpha, self.gamma)
        if "first-visit-stores-reward" in quirks and (state, action) not in own.q:
            new = reward
        if "masks-the-reward" in quirks and terminated:
            new = old - alpha * old
        own.put(next_state if "updates-wrong-cell" in quirks else state, action, new)
        if "decays-in-place" in quirks and (terminated or truncated):
            self.epsilon = max(0.05, 0.99 * self.epsilon)

    def train(self, env, episodes):
        quirks, state = self.quirks, None
        for self.episodes in range(episodes):
            start = env.reset() if "old-api" in quirks else env.reset()[0]
            state = start if state is None or "episodes-leak" not in quirks else state
            state = self.play(env, state)
            if "evaluates" in quirks and self.episodes % 10 == 0:
                observation, done = env.reset()[0], False
                while not done:
                    observation, _, *flags, _ = env.step(int(np.argmax(self.values(observation))))
                    done = any(flags)

    def play(self, env, state):
        quirks, pending = self.quirks, []
        action, done = self.act(state), False
        if "carries-the-action" in quirks and self.episodes:
            action = self.last_action
        acts_first = {"sarsa", "acts-before-updating", "late"} & quirks
        while not done:
            next_state, reward, terminated, *rest = env.step(action)
            truncated = len(rest) == 2 and rest[0]
            done = terminated or truncated
            if "rewards-reshaped" in quirks:
                reward = -1 if terminated and reward == 0 else reward - 0.01
            next_action = self.act(next_state) if acts_first else None
            pending.append((state, action, reward, next_state, next_action, terminated, truncated))
            keep = 0 if done else math.inf if {"at-end", "backwards"} & quirks else "late" in quirks
            while len(pending) > keep:
                self.update(*pending.pop(-1 if "backwards" in quirks else 0))
            if "state-not-advanced" not in quirks:
                state = next_state
            action = next_action if acts_first else self.act(state)
        self.last_action = action
        return state


LAYOUTS = {
    "integer-table": "integers",
    "aliased-rows": "aliased",
    "max-ignores-untried-actions": "pairs",
    "first-visit-stores-reward": "pairs",
}
SCHEDULES = {
    "constant": lambda own, visits: own.alpha,
    "step": lambda own, visits: own.alpha / (1 + own.steps / 300),
    "episode": lambda own, visits: max(own.alpha * 0.99**own.episodes, own.alpha / 10),
    "visits": lambda own, visits: visits**-0.7,
    "wave": lambda own, visits: own.alpha * (1.2 + math.cos(own.steps / 80)) / 2.2,
    "cycle": lambda own, visits: own.alpha * (1 + own.episodes % 3) / 3,
}
FORMULAS = {
    "textbook": lambda q, r, v, a, g: q + a * (r + g * v - q),
    "blend": lambda q, r, v, a, g: (1 - a) * q + a * (r + g * v),
    "misplaced-bracket": lambda q, r, v, a, g: q + a * (r + g * (v - q)),
    "old-value-not-subtracted": lambda q, r, v, a, g: q + a * (r + g * v),
    "wrong-sign": lambda q, r, v, a, g: q - a * (r + g * v - q),
    "missing-discount": lambda q, r, v, a, g: q + a * (r + v - q),
    "missing-bootstrap": lambda q, r, v, a, g: q + a * (r - q),
    "step-size-ignored": lambda q, r, v, a, g: r + g * v,
    "step-size-used-as-discount": lambda q, r, v, a, g: q + a * (r + a * v - q),
    "discounts-the-reward": lambda q, r, v, a, g: q + a * (g * (r + v) - q),
    "discounts-twice": lambda q, r, v, a, g: q + a * (r + g * g * v - q),
    "subtracts-next-value": lambda q, r, v, a, g: q + a * (r - g * v - q),
    "stores-the-change": lambda q, r, v, a, g: a * (r + g * v - q),
    "swaps-the-weights": lambda q, r, v, a, g: a * q + (1 - a) * (r + g * v),
    "clips-the-error": lambda q, r, v, a, g: q + a * max(-5, min(5, r + g * v - q)),
    "forgets-slowly": lambda q, r, v, a, g: 0.999 * q + a * (r + g * v - q),
}


def as_function(quirks):
    def train(env, alpha, gamma, epsilon, episodes):
        sizes = env.observation_space.n, env.action_space.n
        Learner(*sizes, alpha, gamma, epsilon, quirks).train(env, episodes)

    return train


class Swamp(gymnasium.Env):
    """A small random world, with whole rows of losses and of gains, and a time limit."""

    observation_space, action_space = gymnasium.spaces.Discrete(9), gymnasium.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        self.state = random.randrange(4)
        return self.state, {}

    def step(self, action):
        reward = (6, -40)[self.state % 2] + 3 * ((self.state + action) % 4) + random.randrange(3)
        self.state = random.choices(range(9), [4, 4, 4, 4, 3, 3, 3, 3, 6])[0]
        return self.state, float(reward), self.state == 8, False, {}


def as_script(quirks):
    """Makes its own environment, and has its settings in variables."""

    def main():
        env = gymnasium.wrappers.TimeLimit(Swamp(), 4)
        Learner(9, 4, 0.1, 0.6, 0.2, quirks).train(env, 380)

    return main


def as_agent(quirks):
    class Agent:
        def __init__(self, n_states, n_actions, learning_rate, discount, epsilon):
            self.inner = Learner(n_states, n_actions, learning_rate, discount, epsilon, quirks)

        def act(self, observation):
            return self.inner.act(observation)

        def learn(self, s, a, r, s_next, terminated, truncated):
            self.inner.update(s, a, r, s_next, None, terminated, truncated)
            self.inner.episodes += terminated or truncated

    class OnPolicyAgent(Agent):
        def learn(self, s, a, r, s_next, a_next, terminated, truncated):
            self.inner.update(s, a, r, s_next, a_next, terminated, truncated)
            self.inner.episodes += terminated or truncated

    return OnPolicyAgent if "sarsa" in quirks else Agent


def as_update(quirks):
    """Takes its table as an argument, so the layout is refq's choice."""
    state_of = {}

    def update(reward, next_state, next_action, action, state, q, done, truncated, gamma, alpha):
        if state_of.get("table") is not q:
            state_of.update(table=q, learner=Learner(*q.shape, alpha, gamma, 0.3, quirks))
            state_of["learner"].first.q = q
        learner = state_of["learner"]
        learner.update(state, action, reward, next_state, next_action, done, truncated)
        learner.episodes += done or truncated

    return update


LOOPS = (as_function, as_script)
ACTORS = (*LOOPS, as_agent)
SHAPES = (*ACTORS, as_update)
