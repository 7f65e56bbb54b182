"""Where right and wrong code behave alike, refq says so and does not guess."""

import random

import numpy as np
import pytest

import refq


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)


def undiscounted(q, s, a, r, s2, done):
    q[s, a] += 0.5 * (r + q[s2].max() * (not done) - q[s, a])


def whole_steps(q, s, a, r, s2, done):
    q[s, a] = r + 0.9 * q[s2].max() * (not done)


def same_twice(q, s, a, r, s2, done):
    q[s, a] += 0.5 * (r + 0.5 * q[s2].max() * (not done) - q[s, a])


@pytest.mark.parametrize(
    ("update", "right", "wrong", "fault"),
    [
        (undiscounted, {"gamma": 1}, {"gamma": 0.9}, "missing-discount"),
        (whole_steps, {"alpha": 1}, {"alpha": 0.1}, "step-size-ignored"),
        (same_twice, {"gamma": 0.5}, {"gamma": 0.9}, "step-size-used-as-discount"),
    ],
)
def test_an_ambiguous_fit_is_settled_by_stating_the_setting(update, right, wrong, fault):
    report = refq.check(update)
    assert (report.verdict, report.findings) == ("inconclusive", [])
    assert fault in report.reason
    assert refq.check(update, **right).verdict == "pass"
    assert refq.check(update, **wrong).faults == [fault]


def test_an_irregular_step_size_is_no_fault():
    def update(q, s, a, r, s2, done, gamma):
        q[s, a] += random.uniform(0.1, 0.9) * (r + gamma * q[s2].max() * (not done) - q[s, a])

    assert refq.check(update, "q-learning").verdict == "pass"


def extended(method):
    def train(env, alpha, gamma):
        q, seen = np.zeros((16, 4)), []
        while True:
            state, done, episode = env.reset()[0], False, []
            while not done:
                action = random.randrange(4)
                next_state, reward, terminated, truncated, _ = env.step(action)
                episode.append((state, action, reward, next_state, terminated))
                seen.append(episode[-1])
                state, done = next_state, terminated or truncated
                method(q, episode, seen, done, alpha, gamma)

    return train


def error(q, step, gamma):
    state, action, reward, next_state, terminated = step
    return reward + gamma * q[next_state].max() * (not terminated) - q[state, action]


def traces(q, episode, seen, done, alpha, gamma):
    change = alpha * error(q, episode[-1], gamma)
    for age, step in enumerate(reversed(episode)):
        q[step[:2]] += change / (1 + age)


def replay(q, episode, seen, done, alpha, gamma):
    for step in [episode[-1], *random.choices(seen, k=3)]:
        q[step[:2]] += alpha * error(q, step, gamma)


def n_step(n):
    def method(q, episode, seen, done, alpha, gamma):
        for start in range(len(episode) - n, len(episode) if done else len(episode) - n + 1):
            if start >= 0:
                *_, next_state, terminated = episode[-1]
                target = q[next_state].max() * (not terminated)
                for step in reversed(episode[start:]):
                    target = step[2] + gamma * target
                q[episode[start][:2]] += alpha * (target - q[episode[start][:2]])

    return method


@pytest.mark.parametrize(
    ("method", "seen"), [(traces, "not as accumulating"), (n_step(3), "a maximum")]
)
def test_methods_that_refq_does_not_know_are_described_and_not_judged(method, seen):
    report = refq.check(extended(method))
    assert report.verdict == "inconclusive"
    assert seen in report.reason
    assert refq.check(extended(method), "q-learning").verdict == "fail"


def test_replayed_steps_are_judged_like_any_other():
    assert refq.check(extended(replay), "q-learning").verdict == "pass"


def test_code_that_learns_nothing_or_too_little_does_not_pass():
    def wander(env):
        q = np.zeros((16, 4))
        for _ in range(100):
            env.reset()
            env.step(0)
        return q

    def idle(q, state, action, reward, next_state): ...

    assert [refq.check(subject).verdict for subject in (wander, idle)] == ["inconclusive"] * 2
