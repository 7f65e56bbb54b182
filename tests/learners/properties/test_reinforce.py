"""REINFORCE's mean update is the exact policy gradient.

The property needs no statistics. A stand-in for the random source takes the learner down every
path that its draws could, and keeps the probability of each, so the mean is a finite sum.
"""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import refq
from refq import strategies
from refq.learners import reinforce


class Path:
    """A random source that answers comparisons from a script, and notes the other answers."""

    def __init__(self, script):
        self.script, self.answers, self.forks, self.draws = script, [], [], []

    def random(self):
        self.draws.append(Uniform(self))
        return self.draws[-1]

    def answer(self):
        if len(self.answers) < len(self.script):
            self.answers.append(self.script[len(self.answers)])
        else:
            self.forks.append([*self.answers, False])
            self.answers.append(True)
        return self.answers[-1]

    @property
    def probability(self):
        return math.prod(draw.high - draw.low for draw in self.draws)


class Uniform:
    """A uniform draw of which nothing is decided but the interval that it lies in."""

    def __init__(self, path):
        self.path, self.low, self.high = path, 0.0, 1.0

    def __lt__(self, threshold):
        if not self.low < threshold < self.high:
            return threshold >= self.high
        below = self.path.answer()
        self.low, self.high = (self.low, threshold) if below else (threshold, self.high)
        return below

    def __ge__(self, threshold):
        return not self < threshold


def every_update(mdp, logits, gamma, horizon, **options):
    """The probability of each possible first episode, and what it adds to the logits."""
    options |= {"gamma": gamma, "initial": logits, "max_episode_steps": horizon}
    chances, updates, scripts = [], [], [[]]
    while scripts:
        path = Path(scripts.pop())
        run = refq.learn(
            mdp, "reinforce", episodes=1, alpha=1, source=lambda _, p=path: p, **options
        )
        scripts += path.forks
        chances.append(path.probability)
        updates.append(np.where(mdp.available, run.q - logits, 0))
    return np.array(chances), np.array(updates)


def assert_mean_is_gradient(mdp, logits, gamma, horizon, **options):
    chances, updates = every_update(mdp, logits, gamma, horizon, **options)
    gradient = refq.policy_gradient(mdp, logits, gamma, max_steps=horizon)
    # Rounding alone. No logit passes `size`. A path's probability multiplies 2 * horizon + 1
    # intervals, each off by a few units in the last place of 1; its update and its share of the
    # oracle's sums take fewer operations than that again.
    size = np.abs(logits).max() + horizon**2 * np.abs(mdp.reward).max()
    rounding = 16 * (2 * horizon + 1) * len(chances) * np.finfo(float).eps * size
    error = np.abs(np.tensordot(chances, updates, 1) - gradient)[mdp.available].max()
    assert error <= rounding, "the mean update is not the gradient"


WORLDS = (
    strategies.lines(max_length=5)
    | strategies.grids(max_rows=2, max_columns=3)
    | strategies.mdps(max_states=3)
)


@st.composite
def problems(draw):
    mdp = draw(WORLDS)
    quarters = [draw(st.integers(-8, 8)) for _ in range(mdp.available.size)]
    branches = np.diff(mdp.offsets[:: mdp.n_actions]).max()
    longest = max(h for h in range(1, 5) if branches**h <= 150)
    horizon = longest - draw(st.integers(0, longest - 1)) // 2
    logits = np.reshape(quarters, mdp.available.shape) / 4
    return mdp, logits, draw(strategies.discounts(max_value=1)), horizon


@given(problems())
def test_mean_update_is_the_policy_gradient(problem):
    assert_mean_is_gradient(*problem)


LINE = (refq.worlds.line(3, slip=0.2), np.array([[0.5, 0], [-1, 0.25], [0, 0]]), 0.8, 3)


@pytest.mark.parametrize("variant", [{"discount_gradient": False}, {"in_place": True}])
def test_the_common_variants_are_not_the_gradient(variant):
    with pytest.raises(AssertionError, match="not the gradient"):
        assert_mean_is_gradient(*LINE, **variant)


def only_the_taken_action(logit, taken, probability, weight, alpha):
    return logit + alpha * weight * taken * (1 - probability)


def no_probability_term(logit, taken, probability, weight, alpha):
    return logit + alpha * weight * taken


def descends(logit, taken, probability, weight, alpha):
    return logit - alpha * weight * (taken - probability)


@pytest.mark.parametrize("rule", [only_the_taken_action, no_probability_term, descends])
def test_wrong_rules_are_not_the_gradient(rule, monkeypatch):
    monkeypatch.setattr(reinforce, "reinforce_update", rule)
    with pytest.raises(AssertionError, match="not the gradient"):
        assert_mean_is_gradient(*LINE)


def test_sampled_updates_average_to_the_gradient():
    """The compiled loop with its real generator. It fails with probability at most 1e-9."""
    mdp, logits, gamma, horizon = LINE
    n, failure_probability = 20_000, 1e-9
    options = {"gamma": gamma, "initial": logits, "max_episode_steps": horizon, "alpha": 1}
    run = refq.learn(mdp, "reinforce", episodes=1, seeds=range(n), compiled=True, **options)
    mean = (run.q - logits).mean(axis=0)[mdp.available]
    gradient = refq.policy_gradient(mdp, logits, gamma, max_steps=horizon)[mdp.available]

    # Bernstein's inequality for each logit, with the true variance and range of one update.
    chances, updates = every_update(*LINE)
    deviations = updates[:, mdp.available] - gradient
    log_odds = math.log(2 * len(gradient) / failure_probability)
    tolerance = np.sqrt(2 * log_odds * (chances @ deviations**2) / n)
    tolerance += 2 * log_odds * np.abs(deviations).max(axis=0) / (3 * n)
    assert (np.abs(mean - gradient) <= tolerance).all()
    assert (tolerance < np.abs(gradient) / 4).all(), "the tolerance is too wide to mean much"
