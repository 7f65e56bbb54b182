"""Counterexamples that a person can check by hand."""

from dataclasses import replace

import numpy as np
import pytest

from refq.checker.judge.evidence import Reference, place, show, stray_finding, transition
from tests.checker.judge.helpers import flags, separate, shown_step, updates_of, written

TABLE = [[-2, 0], [-4, -8], [5, 6]]


def reference(updates, algorithm="q-learning"):
    alpha = np.full(len(updates.old), 0.25)
    return Reference(updates, algorithm, updates.next_row.max(axis=1), 0.5, alpha)


def found(trace, suspects, algorithm="q-learning", **fields):
    return reference(updates_of(trace), algorithm).finding("wrong-sign", flags(suspects), **fields)


def story(finding):
    """The steps shown, where each step's reward is its number."""
    return [int(step["reward"]) for step in finding.counterexample.transitions]


def updating(steps, unchanged=(), **fields):
    steps = [(state, action, t, *rest) for t, (state, action, *rest) in enumerate(steps)]
    writes = [(t, *step[:2], 100 + t) for t, step in enumerate(steps) if t not in unchanged]
    return written(steps, np.zeros((60, 9)), writes, **fields)


def test_a_counterexample_gives_the_transition_the_sum_and_the_place():
    trace = written([(0, 0, 3, 1)], TABLE, [(0, 0, 0, 9)])
    finding = found(trace, "x", detail="Look.", severity="note")
    example = finding.counterexample
    assert (finding.id, finding.location, finding.severity) == ("wrong-sign", "row 0", "note")
    assert finding.message.endswith(". Look.")
    assert (example.expected, example.observed) == (-1.25, 9)
    assert example.transitions == [
        {"state": "s0", "action": "a0", "reward": 3, "next_state": "s1"}
        | {"terminated": False, "truncated": False}
    ]
    assert example.arithmetic.splitlines() == [
        "before: Q[s0, a0] = -2, Q[s1] = [-4, -8]",
        "target = reward + gamma * max Q[s1] = 3 + 0.5 * (-4) = 1",
        "Q[s0, a0] = -2 + 0.25 * (1 - (-2)) = -1.25",
    ]


def test_a_termination_is_worked_from_its_reward_and_double_q_shows_both_rows():
    trace = written([(0, 1, 3, 1, "terminated")], [TABLE, np.negative(TABLE)], [(0, 0, 1, 9)])
    assert found(trace, "x", "double-q").counterexample.arithmetic.splitlines() == [
        "before: Q[s0, a1] = 0, Q[s1] = [-4, -8], other Q[s1] = [4, 8]",
        "target = reward = 3, since the step terminated",
        "Q[s0, a1] = 0 + 0.25 * (3 - 0) = 0.75",
    ]


def test_only_sarsa_shows_a_next_action_and_only_one_that_was_seen():
    trace = updating([(0, 0, 1), (1, 1, 2, "truncated")])
    assert found(trace, "x.", "sarsa").counterexample.transitions[0]["next_action"] == "a1"
    assert "next_action" not in found(trace, "x.").counterexample.transitions[0]
    assert "next_action" not in transition(trace, 0) | transition(trace, 1, True)
    assert transition(trace, 1)["truncated"] is True


def test_numbers_are_short_and_zero_has_no_sign():
    assert [show(-0.0), show(1 / 3)] == ["0", "0.333333"]


@pytest.mark.parametrize(("new", "is_shown"), [(5.9, False), (6.1, True), (-6.1, True)])
def test_an_update_within_twice_its_tolerance_is_no_counterexample(new, is_shown):
    updates = separate([(0, 0, [0], new)], rounding=1.0)
    finding = reference(updates).finding("wrong-sign", flags("x."), "Look.", severity="note")
    assert (finding.counterexample is not None) is is_shown
    assert (finding.severity, finding.message[-5:]) == ("note", "Look.")
    assert reference(updates).finding("wrong-sign", flags("..")).message[-1] == "."


def test_the_story_holds_the_changes_that_built_the_values_read():
    steps = [(3, 0, 9), (2, 1, 3), (2, 0, 9), (0, 1, 9), (0, 0, 9), (4, 0, 9), (0, 0, 2), (2, 2, 9)]
    finding = found(updating(steps, unchanged=[2]), "......x.")
    assert (story(finding), shown_step(finding)) == ([0, 1, 4, 6], 6)
    assert finding.counterexample.observed == 106
    assert finding.counterexample.expected == 104 + 0.25 * (6 + 0.5 * 101 - 104)
    assert finding.counterexample.arithmetic.startswith("before: Q[s0, a0] = 104")


@pytest.mark.parametrize(("earlier", "told"), [(5, [0, 1, 2, 3, 4, 5]), (6, [6]), (8, [8])])
@pytest.mark.parametrize("shape", ["fan", "chain"])
def test_a_story_of_more_than_six_steps_is_left_out(earlier, told, shape):
    fan = [*[(1, action, 9) for action in range(earlier)], (0, 0, 1)]
    chain = [(t + 1, 0, t) for t in range(earlier + 1)]
    assert story(found(updating(fan if shape == "fan" else chain), "." * earlier + "x")) == told


def test_the_shortest_story_is_told_but_a_log_shows_its_first_bad_row():
    steps = [(0, 0, 9), (0, 0, 9), (1, 0, 9)]
    assert story(found(updating(steps), ".xx")) == [2]
    assert story(found(updating(steps, logged=True), ".xx")) == [0, 1]
    assert story(found(updating([(0, 0, 9)] * 9), ".......xx")) == [7]


def test_a_late_update_is_placed_where_it_was_made_and_reads_nothing_made_with_it():
    steps = [(1, 0, 0, 9), (0, 0, 1, 1), (2, 0, 2, 9, "terminated")]
    writes = [(2, state, 0, 50) for state in (1, 0, 2)]
    finding = found(written(steps, np.zeros((10, 1)), writes), ".x.")
    assert (story(finding), shown_step(finding)) == ([1], 2)


def test_a_step_that_was_not_followed_takes_the_place_of_one_that_ended_alike():
    endings = ["", "", "terminated", "", "truncated", "", "", "", "terminated", "", "truncated"]
    trace = written([(0, 0, 0, 0, ending) for ending in endings], TABLE)
    places = {0: "first", 1: "inner", 2: "ends", 4: "cut", 7: "own"}
    found = [place(replace(trace, places=places), step) for step in (5, 6, 7, 8, 10, 11)]
    assert found == ["first", "inner", "own", "ends", "cut", "cut"]
    assert place(trace, 11) == "row 10"
    assert place(replace(trace, places={}), 0) is place(replace(trace, places=[]), 0) is None


@pytest.mark.parametrize(
    ("id", "step", "told"),
    [
        ("aliased-rows", 3, [2, 3]),
        ("aliased-rows", 9, [4, 5, 6, 7, 8, 9]),
        ("episodes-leak", 2, [1, 2]),
        ("episodes-leak", 0, [0]),
    ],
)
def test_a_stray_change_is_shown_with_the_steps_before_it(id, step, told):
    steps = [(0, 0, t, 0, "reset" * (t == 1)) for t in range(10)]
    updates = updates_of(written(steps, TABLE, [(0, 0, 0, 1), (step, 2, 1, 9), (9, 1, 0, 9)]), 0)
    finding = stray_finding(updates, id, flags(".xx"), "Look.")
    example = finding.counterexample
    assert (finding.id, story(finding), shown_step(finding)) == (id, told, step)
    assert (example.expected, example.observed, finding.message[-5:]) == (6, 9, "Look.")
    assert example.arithmetic == "Q[s2, a1] is not the pair just taken, so it stays 6"
    assert stray_finding(updates, id, flags(".xx")).message[-1] == "."
