"""A learner and its tests, as they might stand in your project."""

import pytest

import refq


def sarsa(q, state, action, reward, next_state, next_action, terminated, alpha, gamma):
    target = reward if terminated else reward + gamma * q[next_state, next_action]
    q[state, action] += alpha * (target - q[state, action])


def test_sarsa_is_right():
    refq.assert_correct(sarsa, algorithm="sarsa")


@pytest.mark.parametrize("check", refq.checks(sarsa, algorithm="sarsa"))
def test_each_check(check):
    check()
