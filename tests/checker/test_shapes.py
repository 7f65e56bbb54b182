"""Callables as people write them need no adapter."""

import collections
import functools
import random
from typing import NamedTuple

import gymnasium
import numpy as np
import pytest

import refq
from refq.checker.catalogue import CATALOGUE
from tests.checker.cases import in_turns


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)


def greedy(row, epsilon=0.2):
    best = [a for a in range(len(row)) if row[a] == max(row)]
    return random.choice(range(len(row)) if random.random() < epsilon else best)


# Each subject is right at slip = 0. With slip = 1 it forgets the discount.


def returns_the_value(slip):
    def update(Q, s, a, r, s2, done, lr, discount):
        return Q[s, a] + lr * (r + discount ** (1 - slip) * max(Q[s2]) * (not done) - Q[s, a])

    return update


def returns_the_error(slip):
    def td_error(q, obs, act, rew, next_obs, terminal, gamma):
        return rew + gamma ** (1 - slip) * max(q[next_obs]) * (not terminal) - q[obs, act]

    return td_error


def returns_a_copy(slip):
    def update(table, state, action, reward, new_state, done, alpha, gamma, /):
        table = table.copy()
        target = reward + gamma ** (1 - slip) * table[new_state].max() * (not done)
        table[state, action] += alpha * (target - table[state, action])
        return table, target

    return update


def takes_rows(slip):
    def td_error(q_tm1, a_tm1, r_t, discount_t, q_t):
        return r_t + discount_t ** (1 - slip * bool(discount_t)) * q_t.max() - q_tm1[a_tm1]

    return td_error


def fills_its_dict(slip):
    def update(q, prev_state, action, reward, state, n_actions, done, alpha, gamma):
        for key in (prev_state, state):
            if key not in q:
                q[key] = [0.0] * n_actions
        target = reward + gamma ** (1 - slip) * max(q[state]) * (not done)
        q[prev_state][action] += alpha * (target - q[prev_state][action])

    return update


def unpacks_a_transition(slip):
    def update(q, transition, alpha, gamma):
        s, a, s_next, done, r = transition
        q[s, a] += alpha * (r + gamma ** (1 - slip) * q[s_next].max() * (not done) - q[s, a])

    return update


def ends_on_a_zero_discount(slip):
    class Agent:
        def __init__(self, n_states, n_actions, gamma):
            self.q, self.gamma = np.full((n_states, n_actions), 5.0), gamma ** (1 - slip)

        def update(self, s, a, r, discount, s2):
            self.q[s, a] += 0.1 * (r + self.gamma * discount * self.q[s2].max() - self.q[s, a])

    return Agent


def ends_on_none(slip):
    class Agent:
        def __init__(self, actions, alpha, gamma):
            self.q = collections.defaultdict(lambda: [5.0] * len(actions))
            self.alpha, self.gamma = alpha, gamma

        def learn(self, s, a, r, s_):
            future = 0 if s_ is None else self.gamma ** (1 - slip) * max(self.q[s_])
            self.q[s][a] += self.alpha * (r + future - self.q[s][a])

    return Agent


def has_its_size_built_in(slip):
    class Step(NamedTuple):
        state: int

    class Agent:
        __slots__ = ("__dict__", "gamma")

        def __init__(self):
            self.Q, self.gamma = np.zeros((30, 6)), 0.8

        def choose_action(self, state):
            return greedy(self.Q[state])

        def update(self, experience: Step):
            future = self.gamma ** (1 - slip) * self.Q[experience.next_state].max()
            pair = experience.state, experience.action
            self.Q[pair] += 0.3 * (
                experience.reward + future * (not experience.done) - self.Q[pair]
            )

    return Agent


def glue(slip):
    class Agent:
        def agent_init(self, info):
            self.q = np.zeros((info["num_states"], info["num_actions"]))
            self.alpha, self.gamma = info["step_size"], info.get("discount", 1)

        def agent_start(self, state):
            self.last = state, greedy(self.q[state])
            return self.last[1]

        def agent_step(self, reward, state):
            self.agent_end(reward + self.gamma ** (1 - slip) * self.q[state].max())
            return self.agent_start(state)

        def agent_end(self, reward):
            self.q[self.last] += self.alpha * (reward - self.q[self.last])

    return Agent


def loop(env, q, alpha, gamma, index=lambda observation: observation, episodes=500, choose=greedy):
    for _ in range(episodes):
        state, done = index(env.reset()[0]), False
        while not done:
            action = choose(q[state])
            observation, reward, terminated, truncated, _ = env.step(action)
            next_state, done = index(observation), terminated or truncated
            target = reward + gamma * max(q[next_state]) * (not terminated)
            q[state][action] += alpha * (target - q[state][action])
            state = next_state


class Trainer:
    def __init__(self, env, slip=0):
        self.env, self.slip = env, slip
        self.q = np.zeros((env.observation_space.n, env.action_space.n))

    def fit(self, learning_rate=0.1, gamma=0.99):
        loop(self.env, self.q, learning_rate, gamma ** (1 - self.slip))


def class_built_from_an_env(slip):
    class Built(Trainer):
        def __init__(self, environment):
            super().__init__(environment, slip)

    return Built


def makes_its_own_env(slip):
    class Lake(Trainer):
        def __init__(self):
            super().__init__(gymnasium.make("FrozenLake8x8-v1"), slip)

    return Lake


def plays_ten_episodes(slip):
    return lambda env, gamma: loop(env, np.zeros((16, 4)), 0.1, gamma ** (1 - slip), episodes=10)


def bound_to_a_real_env(slip):
    return Trainer(gymnasium.make("Taxi-v4"), slip).fit


def wants_tuples(slip):
    def train(e, gamma):
        shape = [space.n for space in e.observation_space.spaces]
        loop(e, np.zeros((*shape, e.action_space.n)), 0.1, gamma ** (1 - slip))

    return train


def sized_for(n_states, n_actions):
    def make(slip):
        return lambda env, gamma: loop(
            env, np.zeros((n_states, n_actions)), 0.1, gamma ** (1 - slip)
        )

    return make


def keys_by_text(slip):
    def train(env, config, slip):
        q = collections.defaultdict(lambda: np.zeros(env.action_space.n))
        loop(env, q, config.lr, config.gamma ** (1 - slip), index=str)

    return functools.partial(train, slip=slip)


@pytest.mark.parametrize(
    ("make", "slip"),
    in_turns(
        [
            *(returns_the_value, returns_the_error, returns_a_copy, takes_rows, fills_its_dict),
            *(unpacks_a_transition, ends_on_none, has_its_size_built_in, glue),
            *(class_built_from_an_env, bound_to_a_real_env, wants_tuples, keys_by_text),
            *(sized_for(64, 4), sized_for(500, 6), ends_on_a_zero_discount, makes_its_own_env),
            plays_ten_episodes,
        ],
        (0, 1),
    ),
)
def test_the_shape_passes_when_right_and_fails_when_wrong(make, slip):
    report = refq.check(make(slip))
    # In a world of its own, a short run also hears what it learned.
    about_code = [f.id for f in report.findings if CATALOGUE[f.id].check != "outcome"]
    expected = ("fail", ["missing-discount"]) if slip else ("pass", [])
    assert (report.verdict, about_code, report.algorithm) == (*expected, "q-learning")


def test_double_q_whose_caller_flips_the_coin():
    def update(q1, q2, s, a, r, s2, done, alpha, gamma):
        q1[s, a] += alpha * (r + gamma * q2[s2, q1[s2].argmax()] * (not done) - q1[s, a])

    assert refq.check(update, "double-q").verdict == "pass"


def test_a_short_run_is_lengthened_until_exploration_shows():
    def three_of_four(row):
        return random.randrange(3) if random.random() < 0.3 else int(row.argmax())

    def train(env):
        loop(env, np.zeros((16, 4)), 0.1, 0.9, episodes=20, choose=three_of_four)

    assert refq.check(train).faults == ["action-never-explored"]


def test_a_users_instance_keeps_its_table():
    trainer = Trainer(gymnasium.make("FrozenLake-v1"))
    assert refq.check(trainer).verdict == "pass"
    assert not trainer.q.any()


Q = np.zeros((12, 3))
ALPHA, GAMMA = 0.5, 0.75


def test_settings_and_table_may_be_globals_and_the_table_is_spared():
    def update(state, action, reward, next_state):
        Q[state, action] += ALPHA * (reward + GAMMA * Q[next_state].max() - Q[state, action])

    report = refq.check(update)
    assert [finding.id for finding in report.findings] == ["relies-on-zero-terminal-rows"]
    assert (report.verdict, Q.any()) == ("pass", False)


def test_arguments_that_are_not_understood_get_an_adapter():
    def nudge(q, here, a, r, there): ...

    report = refq.check(nudge)
    assert report.verdict == "error"
    assert "q as table, a as action, r as reward, and not here, there" in report.reason
    assert "def update(q, state, action" in report.reason
