"""REINFORCE: the direction of each move, and the weight that gives its size."""

import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from refq.checker.judge import judge
from refq.checker.judge.gradient import Gradient, moves_logits
from refq.checker.judge.history import History
from tests.checker.judge.helpers import (
    ALPHA,
    GAMMA,
    NAN,
    check,
    failed,
    given,
    ids,
    simulate,
    where,
    written,
)

KNOWN = given(alpha=ALPHA, gamma=GAMMA)


def exact(s):
    return s.discount * s.gain


def reinforce(weight=exact, lengths=(1, 3, 4) * 12, gamma=GAMMA, temperature=1, **fields):
    """Episodes that never revisit a state. `weight` takes what is known of one step."""
    rng, logits = random.Random(1), np.random.default_rng(1).uniform(-1, 1, (7, 3))
    initial, steps, writes = logits.copy(), [], []
    for episode, length in enumerate(lengths):
        states, rewards = rng.sample(range(6), length), [rng.uniform(-1, 1) for _ in range(length)]
        gains = [sum(r * gamma**k for k, r in enumerate(rewards[t:])) for t in range(length)]
        end = len(steps) + length - 1
        for t, state in enumerate(states):
            action, ending = rng.randrange(3), "terminated" * (t == length - 1)
            steps.append((state, action, rewards[t], [*states, 6][t + 1], ending))
            step = SimpleNamespace(state=state, time=t, episode=episode, rng=rng, gains=gains)
            step.discount, step.gain, step.reward = gamma**t, gains[t], rewards[t]
            odds = np.exp(logits[state] / temperature)
            logits[state] += ALPHA * weight(step) * (np.eye(3)[action] - odds / odds.sum())
            writes += [(end, state, a, value) for a, value in enumerate(logits[state])]
    return written(steps, initial, writes, **{"settings": KNOWN} | fields)


def running_baseline(key, target, updates_first=False, discounted=True):
    baselines = {}

    def weight(s):
        old = baselines.get(key(s), 0)
        baselines[key(s)] = new = old + 0.3 * (target(s) - old)
        return s.discount**discounted * (target(s) - (new if updates_first else old))

    return weight


def per_state(**options):
    return running_baseline(lambda s: s.state, lambda s: s.gain, **options)


@pytest.mark.parametrize(
    ("weight", "variant"),
    [
        (lambda: exact, "the exact gradient step"),
        (lambda: lambda s: exact(s) * 0.97**s.episode, "the exact gradient step"),
        (lambda: lambda s: exact(s) / len(s.gains), "the exact gradient step"),
        (lambda: lambda s: s.gain, "REINFORCE without the factor gamma^t"),
        (lambda: lambda s: s.gains[0], "REINFORCE with whole-episode returns"),
        (lambda: lambda s: s.gains[0] * s.discount, "whole-episode returns, times gamma^t"),
        (lambda: lambda s: s.discount * (s.gain - np.mean(s.gains)), "baseline for each episode"),
        (lambda: lambda s: s.gain - s.episode / 50, "each episode, without the factor gamma^t"),
        (per_state, "a learned baseline for each state"),
        (lambda: per_state(updates_first=True), "a learned baseline for each state"),
        (lambda: per_state(discounted=False), "each state, without the factor gamma^t"),
        (lambda: running_baseline(lambda s: 0, lambda s: s.gains[0]), "returns and a baseline"),
    ],
)
def test_each_right_variant_passes_and_is_named(weight, variant):
    report = judge(reinforce(weight()), "reinforce")
    assert (report.verdict, report.algorithm, report.findings) == ("pass", "reinforce", [])
    assert report.facts[0].endswith(f"{variant}, at a discount of 0.8.")
    status, detail = check(report, "update-rule")
    assert (status, detail.startswith("96 steps of"), detail.endswith(variant)) == ("pass", 1, 1)


@pytest.mark.parametrize("gamma", [0.999, 0.98, 0.97, 0.01])
def test_an_unknown_discount_is_found(gamma):
    report = judge(reinforce(gamma=gamma, settings={}))
    assert (report.verdict, report.facts[0].endswith(f"discount of {gamma}.")) == ("pass", True)


def test_a_discount_of_one_is_a_doubt_unless_it_is_known():
    report = judge(reinforce(gamma=1, settings={}))
    assert check(report, "update-rule") == ("inconclusive", report.reason)
    assert "missing-discount" in report.reason
    assert judge(reinforce(gamma=0.8765, settings=given(gamma=0.8765))).verdict == "pass"


@pytest.mark.parametrize(
    ("options", "id", "words"),
    [
        ({"weight": lambda s: -exact(s)}, "wrong-sign", "."),
        ({"gamma": 1}, "missing-discount", "the updates fit 1."),
        ({"weight": lambda s: exact(s) / ALPHA}, "step-size-ignored", "the updates fit 1."),
        ({"weight": lambda s: s.reward}, "update-mismatch", "else than their return."),
        ({"temperature": 2}, "update-mismatch", "gradient of log pi."),
    ],
)
def test_a_fault_is_named_and_shown_on_a_whole_episode(options, id, words):
    report = judge(reinforce(**options))
    assert (ids(report), failed(report), report.algorithm) == ([id], ["update-rule"], "reinforce")
    [finding] = report.findings
    assert finding.message.endswith(words)
    transitions = finding.counterexample.transitions
    assert len(transitions) == (3 if "gamma" in options or "return" in words else 1)
    assert transitions[-1]["terminated"]


def test_a_counterexample_works_out_the_logit_that_is_furthest_off():
    steps = [(1, 0, 0, 1, "terminated"), (0, 0, 0, 1), (1, 1, 4, 0, "terminated")]
    logits = [[0] * 4, [1] * 4]
    writes = [(2, 1, action, value) for action, value in enumerate([1.5, -0.5, 1.5, 1.5])]
    gradient = Gradient(History(written(steps, logits, writes)))
    finding = gradient.finding("wrong-sign", "Look.", np.array([False, False, True]), 0.25, 0.5)
    example = finding.counterexample
    assert (example.expected, example.observed, finding.location) == (1.375, -0.5, "row 2")
    assert [step["state"] for step in example.transitions] == ["s0", "s1"]
    assert example.arithmetic.splitlines() == [
        "before: logits[s1] = [1, 1, 1, 1], policy = [0.25, 0.25, 0.25, 0.25]",
        "weight = gamma^1 * return = 2",
        "logits[s1, a1] = 1 + 0.25 * 2 * (1 - 0.25) = 1.375",
    ]
    unshown = gradient.finding("wrong-sign", "Look.", np.zeros(3, bool), 0.25, 0.5)
    assert (unshown.counterexample, unshown.message[-5:]) == (None, "Look.")


def test_an_unknown_step_size_is_estimated_for_the_counterexample():
    trace = reinforce(lambda s: -s.gain * 0.52 * 0.9999**s.episode, settings=given(gamma=GAMMA))
    assert " + 0.13 * " in judge(trace).findings[0].counterexample.arithmetic


def test_a_temperature_among_the_constants_is_not_judged():
    assert "temperature" in judge(reinforce(temperature=0.5, constants={0, 0.5, 3})).reason
    assert judge(reinforce(temperature=0.5, constants={3})).verdict == "fail"
    assert judge(reinforce(lengths=[1] * 29, temperature=0.5, constants={0.5})).verdict == "fail"
    assert judge(reinforce(lengths=[1] * 30, temperature=0.5, constants={0.5})).verdict != "fail"


def test_thirty_steps_are_needed():
    assert judge(reinforce(lengths=[3] * 10 + [1])).verdict == "pass"
    report = judge(reinforce(lengths=[3] * 9 + [2]))
    assert (check(report, "update-rule")[0], report.reason[:13]) == (
        "not-exercised",
        "Only 29 steps",
    )
    assert check(judge(reinforce(lengths=[3] * 10)), "update-rule")[0] != "not-exercised"


@pytest.mark.parametrize(
    ("weight", "lengths", "verdict"),
    [
        (lambda s: s.rng.random(), (1, 3, 4) * 5, "inconclusive"),
        (lambda s: np.mean(s.gains) - s.gain, [4] * 10, "inconclusive"),
        (lambda s: s.gain - np.mean(s.gains), [3] * 10, "pass"),
        (lambda s: s.gain - np.mean(s.gains), [3] * 9 + [2] * 3, "inconclusive"),
        (lambda s: s.reward, [1] * 4 + [4] * 8, "inconclusive"),
        (lambda s: s.reward, [1] * 5 + [4] * 8, "fail"),
    ],
)
def test_odd_weights_are_wrong_only_if_no_baseline_can_explain_them(weight, lengths, verdict):
    report = judge(reinforce(weight, lengths))
    assert report.verdict == verdict
    assert verdict != "inconclusive" or "fit no baseline" in report.reason


def test_reinforce_is_not_the_value_learner_asked_for_nor_the_other_way_round():
    [finding] = judge(reinforce(), "sarsa").findings
    assert finding.message.endswith("They are reinforce, not sarsa.")
    report = judge(simulate(lambda s: s.rng.random(), steps=60), "reinforce")
    assert "gradient of log pi" in report.findings[0].message


def test_only_a_state_visited_once_in_a_finished_episode_is_judged():
    steps = [(0, 0, 1, 1), (1, 0, 1, 0), (0, 0, 1, 2), (2, 0, 1, 3, "truncated"), (1, 0, 1, 0)]
    logits = [[0, 0], [NAN, 800], [9, 0], [0, 0]]
    trace = written(steps, logits, [(3, 1, 0, 802), (3, 1, 1, 798), (4, 3, 0, 1)])
    gradient = Gradient(History(replace(trace, settings=given(initial=800))))
    assert (where(gradient.steps), where(gradient.off_course)) == ([1], [])
    assert gradient.size[1] == pytest.approx(4)


@pytest.mark.parametrize(("error", "is_off"), [(1e-4, False), (3e-4, True)])
def test_a_move_may_leave_the_gradient_by_rounding_alone(error, is_off):
    writes = [(0, 0, 0, -7 + error), (0, 0, 1, -11 + error)]
    gradient = Gradient(History(written([(0, 0, 1, 0, "terminated")], [[-9, -9]], writes)))
    assert gradient.off_course[0] == is_off


@pytest.mark.parametrize(
    ("balanced", "early", "moves"), [(11, 0, True), (10, 0, False), (20, 1, True), (20, 2, False)]
)
def test_logits_move_at_the_ends_of_episodes_and_keep_their_sum(balanced, early, moves):
    steps = [(t, 0, 0, 0, "terminated" * (t >= early)) for t in range(20)]
    writes = [(t, 19 - t, 0, 1002) for t in range(20)]
    writes += [(t, 19 - t, 1, -1000 if t < balanced else -998) for t in range(20)]
    trace = written(steps, np.ones((20, 2)), writes)
    assert moves_logits(History(trace)) is moves
    assert not moves_logits(History(replace(trace, logged=True)))


def test_an_unknown_discount_is_one_in_a_counterexample():
    example = (
        judge(reinforce(lengths=[2] * 5, temperature=2, settings={})).findings[0].counterexample
    )
    total = sum(step["reward"] for step in example.transitions)
    assert f"gamma^0 * return = {total:.6g}" in example.arithmetic


@pytest.mark.parametrize(("smaller", "verdict"), [(19, "inconclusive"), (20, "fail")])
def test_only_the_twenty_smallest_constants_are_tried_as_temperatures(smaller, verdict):
    trace = reinforce(temperature=0.5, constants={0.5, *range(-smaller, 0)})
    assert judge(trace).verdict == verdict
