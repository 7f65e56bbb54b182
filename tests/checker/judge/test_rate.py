"""Does a learner explore as often as its epsilon says?"""

import numpy as np
import pytest

from refq.checker.judge import rate
from refq.checker.judge.choices import Choices
from refq.checker.judge.history import History
from refq.checker.judge.rate import RateRuns, exploration_rate, rate_looks_right
from tests.checker.judge.helpers import NAN, given, written

ONE_STEP = written([(0, 0, 0, 0)], [[1, 2, 3]], logged=True)


def spread(share, n):
    return np.diff(np.floor(np.arange(n + 1) * share + 1e-9)) > 0


def run(*rates, n=2000, explores_by=0, **fields):
    """A run in equal parts, each of which passes over the best of three actions at its rate."""
    explored = np.concatenate([[False], *(spread(share, n // len(rates)) for share in rates)])
    zeros, action = np.zeros(len(explored), int), np.where(explored, explores_by, 2)
    columns = dict.fromkeys(["state", "reward", "next_state", "episode", "next_action"], zeros)
    columns |= {"action": action, "terminated": zeros > 0, "truncated": zeros > 0}
    return written([(0, 0, 0, 0)], [[1, 2, 3]], logged=True, **columns, **fields)


def choices(trace):
    return Choices.of(History(trace))


def outcome(*runs):
    check, findings = exploration_rate(choices(ONE_STEP), RateRuns(*runs))
    assert (check.id, bool(findings)) == ("exploration-rate", check.status == "fail")
    assert "at epsilon 0.05" in (findings[0].message if findings else check.detail)
    return findings[0].id if findings else check.status


@pytest.mark.parametrize(
    ("share", "n", "source", "looks_right"),
    [
        (0.172, 500, "given", True),
        (0.168, 500, "given", False),
        (0.344, 500, "given", True),
        (0.346, 500, "given", False),
        (0.25, 499, "given", False),
        (0.25, 500, "found", False),
    ],
)
def test_a_rate_looks_right_near_the_epsilon_that_was_given(share, n, source, looks_right):
    trace = run(share, n=n, settings=given(source, epsilon=np.array([NAN, 0.3])))
    assert rate_looks_right(choices(trace)) is looks_right


def test_without_further_runs_a_rate_passes_or_is_not_exercised():
    check, findings = exploration_rate(choices(run(0.25, settings=given(epsilon=0.3))), None)
    assert (check.id, check.status, findings) == ("exploration-rate", "pass", [])
    assert "25% of 2000 steps" in check.detail
    check, findings = exploration_rate(choices(run(0.25)), None)
    assert (check.id, check.status, findings) == ("exploration-rate", "not-exercised", [])
    assert "could not set" in check.detail


@pytest.mark.parametrize(
    ("low", "high", "result"),
    [
        ([0.03], [0.6], "not-exercised"),
        ([0.6], [0.07], "epsilon-inverted"),
        ([0.4], [0.4], "not-exercised"),
        ([0.3], [0.65], "exploration-rate-wrong"),
        ([0.2], [0.65], "not-exercised"),
        ([0.42, 0.28], [0.65], "exploration-rate-wrong"),
        ([0.44, 0.28], [0.65], "not-exercised"),
        ([0.03], [0.3], "exploration-rate-wrong"),
        ([0.03], [0.4], "not-exercised"),
        ([0.01], [0.3, 0.3, 0.2, 0.1], "not-exercised"),
    ],
)
def test_a_rate_is_wrong_only_where_no_decay_explains_it(low, high, result):
    assert outcome(run(*low), run(*high)) == result


def test_noise_that_never_reaches_the_worst_action_is_not_a_high_rate():
    assert outcome(run(0.3, explores_by=1), run(0.65)) == "not-exercised"


@pytest.mark.parametrize(
    ("first", "later", "result"),
    [
        (0.1, [0.1], "exploration-rate-wrong"),
        (0.4, [0.4, 0.27], "exploration-rate-wrong"),
        (0.4, [0.4, 0.25], "not-exercised"),
        (0.45, [0.4], "not-exercised"),
        (0.1, [0.45], "not-exercised"),
    ],
)
def test_a_rate_that_is_low_from_the_first_choice_on_is_wrong(first, later, result):
    assert outcome(run(*later), run(*later), spread(first, 2000).tolist()) == result


def test_a_limit_that_only_reaches_the_margin_is_not_below_it(monkeypatch):
    high = choices(run(0.3))
    margin = rate.HIGH_EPSILON * (1 - 1 / 3) - 0.1
    for limit, is_low in [(margin, False), (margin - 0.002, True)]:
        monkeypatch.setattr(rate, "at_most", lambda trials, limit=limit: limit)
        assert rate._is_too_low(high) is is_low
        assert rate._is_too_low_at_birth(high, spread(0.3, 10)) is is_low
