"""Choosing an action. Each function takes one state's row and returns a position in it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from refq.learners.interface import Row
    from refq.learners.sources import RandomSource


def greedy(values: Row, random_ties: bool, source: RandomSource) -> int:
    """A best action: the first, or one drawn uniformly from those that tie."""
    best, choice, ties = max(values), 0, 0
    for action in range(len(values) - 1, -1, -1):
        if values[action] == best:
            choice, ties = action, ties + 1
    if ties > 1 and random_ties:
        skip, choice = source.integers(ties), 0
        for value in values:  # Counting, since a search would end at an unpredictable place.
            skip -= value == best
            choice += skip >= 0
    return choice


def epsilon_greedy(
    values: Row, epsilon: float, random_ties: bool, source: RandomSource
) -> tuple[int, bool]:
    """With probability epsilon any action, else a greedy one. Also says whether it explored."""
    if source.random() < epsilon:
        return source.integers(len(values)), True
    return greedy(values, random_ties, source), False


def softmax(logits: Row, probabilities: Row) -> None:
    """Fill `probabilities` in proportion to exp(logits)."""
    highest, total = max(logits), 0.0
    for action in range(len(logits)):
        probabilities[action] = math.exp(logits[action] - highest)
        total += probabilities[action]
    for action in range(len(logits)):
        probabilities[action] /= total


def sample(probabilities: Row, source: RandomSource) -> int:
    """Draw an action. Of two, it is the second when the draw is below its probability."""
    uniform, total = source.random(), 0.0
    choice = len(probabilities) - 1
    for action in range(len(probabilities) - 1, 0, -1):
        total += probabilities[action]
        choice -= uniform >= total
    return choice
