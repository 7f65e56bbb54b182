"""The update rules, each written once.

They are pure arithmetic, so the same source runs on floats, fractions and symbols, and is compiled
for long runs. The learners share `td_update`, and differ in the target that they hand to it.
"""

from collections.abc import Sequence
from typing import Any

#: A float, a `Fraction`, a sympy expression or an array of floats.
Value = Any


def td_target(reward: Value, next_value: Value, terminated: bool, gamma: Value) -> Value:
    """What one transition says the pair is worth. A time limit is not `terminated`."""
    return reward if terminated else reward + gamma * next_value


def td_update(value: Value, target: Value, alpha: Value) -> Value:
    """Move the pair's value a fraction `alpha` of the way to the target."""
    return value + alpha * (target - value)


def q_learning_value(next_row: Sequence[Value]) -> Value:
    """Q-learning looks at the best next action, whichever is taken."""
    return max(next_row)


def sarsa_value(next_row: Sequence[Value], next_action: int) -> Value:
    """SARSA looks at the next action that is taken."""
    return next_row[next_action]


def expected_sarsa_value(next_row: Sequence[Value], epsilon: Value) -> Value:
    """Expected SARSA averages over its epsilon-greedy policy."""
    total = next_row[0]
    for action in range(1, len(next_row)):  # `sum` rounds differently from Python 3.12 on.
        total = total + next_row[action]
    return (1 - epsilon) * max(next_row) + epsilon * total / len(next_row)


def reinforce_update(
    logit: Value, taken: bool, probability: Value, weight: Value, alpha: Value
) -> Value:
    """Move one softmax logit along the gradient of log pi(a | s), times `weight` = gamma^t G."""
    return logit + alpha * weight * (int(taken) - probability)
