"""REINFORCE is judged against the exact gradient step."""

import numpy as np
import pytest

import refq


def learner(weigh, direction=lambda onehot, policy: onehot - policy):
    def train(env, alpha, gamma):
        rng, theta, memory = np.random.default_rng(0), np.zeros((16, 4)), np.zeros(16)
        while True:
            odds = np.exp(theta - theta.max(axis=1, keepdims=True))
            policy = odds / odds.sum(axis=1, keepdims=True)
            state, done, steps = env.reset()[0], False, []
            while not done:
                action = (policy[state].cumsum()[:-1] < rng.random()).sum()
                next_state, reward, terminated, truncated, _ = env.step(action)
                steps.append((state, action, reward))
                state, done = next_state, terminated or truncated
            states, actions, rewards = map(np.array, zip(*steps, strict=True))
            discount = gamma ** np.arange(len(steps))
            returns = np.cumsum((discount * rewards)[::-1])[::-1] / discount
            weights = weigh(
                returns=returns, discount=discount, rewards=rewards, mean=memory[states]
            )
            for s, a, weight, outcome in zip(states, actions, weights, returns, strict=True):
                theta[s] += alpha * weight * direction(np.eye(4)[a], policy[s])
                memory[s] += 0.1 * (outcome - memory[s])

    return train


@pytest.mark.parametrize(
    ("weigh", "variant"),
    [
        (lambda returns, discount, **_: discount * returns, "the exact gradient step"),
        (lambda returns, **_: returns, "without the factor gamma^t"),
        (lambda returns, **_: 0 * returns + returns[0], "whole-episode returns"),
        (lambda returns, **_: returns - returns.mean(), "a baseline for each episode"),
        (lambda returns, discount, mean, **_: discount * (returns - mean), "for each state"),
    ],
)
def test_right_variants_pass_and_are_named(weigh, variant):
    report = refq.check(learner(weigh))
    assert (report.verdict, report.algorithm) == ("pass", "reinforce")
    assert variant in report.checks[0].detail


@pytest.mark.parametrize(
    ("subject", "fault"),
    [
        (learner(lambda returns, **_: -returns), "wrong-sign"),
        (learner(lambda rewards, **_: np.cumsum(rewards[::-1])[::-1]), "missing-discount"),
        (learner(lambda rewards, **_: np.cumsum(rewards)), "update-mismatch"),
        (learner(lambda returns, **_: returns, lambda hot, _: hot - 0.25), "update-mismatch"),
        (learner(lambda returns, **_: returns, lambda hot, p: hot * (1 - p)), "update-mismatch"),
    ],
)
def test_wrong_steps_fail_with_a_counterexample(subject, fault):
    [finding] = refq.check(subject, "reinforce").findings
    assert finding.id == fault
    assert finding.counterexample.expected != pytest.approx(finding.counterexample.observed)


def test_an_update_that_takes_a_whole_episode():
    def update(theta, trajectory, alpha, gamma):
        outcome = 0
        for state, action, reward in reversed(trajectory):
            outcome = reward + gamma * outcome
            odds = np.exp(theta[state] - theta[state].max())
            theta[state] += alpha * outcome * (np.eye(4)[action] - odds / odds.sum())

    assert refq.check(update).verdict == "pass"
    assert refq.check(update, "sarsa").faults == ["wrong-algorithm"]


PROGRAM = """
import gymnasium
import numpy as np

env = gymnasium.make("Taxi-v4", max_episode_steps=15)
theta, alpha, gamma = np.zeros((500, 6)), 0.001, 0.95

def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum()

for _ in range(150):
    state, steps, done = env.reset()[0], [], False
    while not done:
        action = np.random.choice(6, p=softmax(theta[state]))
        next_state, reward, terminated, truncated, _ = env.step(action)
        steps.append((state, action, reward))
        state, done = next_state, terminated or truncated
    outcome = 0
    for state, action, reward in reversed(steps):
        outcome = reward + gamma * outcome
        policy = softmax(theta[state])
        for other in range(6):
            theta[state, other] += alpha * outcome * ((other == action) - policy[other])
"""


@pytest.mark.parametrize(
    ("old", "new", "verdict", "faults"),
    [
        ("", "", "pass", []),
        ("+= alpha", "-= alpha", "fail", ["wrong-sign"]),
        ("gamma * outcome", "outcome", "fail", ["missing-discount"]),
        ("np.exp(logits)", "np.exp(logits * 50)", "inconclusive", []),
    ],
)
def test_a_program_in_its_own_world(tmp_path, old, new, verdict, faults):
    (tmp_path / "train.py").write_text(PROGRAM.replace(old, new))
    report = refq.check(tmp_path / "train.py")
    assert (report.verdict, report.algorithm, report.faults) == (verdict, "reinforce", faults)
