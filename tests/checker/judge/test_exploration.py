"""How a learner chooses its actions."""

from dataclasses import replace

import numpy as np
import pytest

from refq.checker.judge import exploration, judge
from refq.checker.judge.choices import Choices
from refq.checker.judge.confidence import at_least, at_most
from refq.checker.judge.history import History
from tests.checker.judge.helpers import (
    NAN,
    choices_of,
    epsilon_greedy,
    given,
    ids,
    simulate,
    where,
    written,
)

UP, DOWN, BELOW_ZERO = [1, 2, 3], [3, 2, 1], [-3, -2, -1]
EPSILON = {"settings": given(epsilon=0.1)}


def outcome(result, id):
    check, findings = result
    assert check.id == id
    assert bool(findings) == (check.status == "fail")
    return (findings[0].id, findings[0].message) if findings else (check.status, check.detail)


def greed(*groups, **fields):
    return outcome(exploration.greedy_choice(choices_of(*groups, **fields)), "greedy-choice")


def coverage(*groups, **fields):
    return outcome(exploration.coverage(choices_of(*groups, **fields)), "exploration-coverage")


def test_a_limit_tightens_with_evidence_on_both_sides():
    trials = np.arange(4000) % 4 == 0
    assert 0.19 < at_least(trials) < 0.21 < 0.29 < at_most(trials) < 0.31
    assert (at_least(trials[:4]), at_most(trials[:4])) == (0, 1)
    # Forty heads in a row have a chance just below the level, and the limit wastes little.
    assert at_least(np.ones(36, bool)) < 0.5 < at_least(np.ones(42, bool))


def test_an_action_is_best_if_it_is_best_now_or_before_the_last_update():
    steps = [(0, 0, 0, 0), (0, 2, 0, 0), (0, 2, 0, 0), (0, 1, 0, 0), (1, 0, 0, 0)]
    choices = Choices.of(History(written(steps, [UP, [NAN, -1, -1]], [(0, 0, 0, 9)])))
    assert [where(row) for row in choices.best] == [[2], [0, 2], [0], [0], [0]]
    assert [where(row) for row in choices.worst] == [[0], [], [1], [1], []]
    assert (where(choices.known), where(choices.ranked)) == ([0, 1, 2, 3], [2, 3])
    assert (where(choices.explored), where(choices.took_worst)) == ([0, 1], [1])


def test_double_q_may_act_on_either_table_or_their_sum():
    trace = written([(0, 0, 0, 0)], [[[5, 4, 0, 1]], [[0, 4, 5, 1]]])
    assert where(Choices.of(History(trace)).best[0]) == [0, 1, 2]
    trace = written([(0, 0, 0, 0)], [[1, NAN]], settings=given(initial=2))
    assert Choices.of(History(trace)).rows.tolist() == [[[1, 2]]] * 2


def test_greed_passes_only_where_it_shows():
    assert greed((300, UP, 2), (100, UP, 1)) == ("pass", "on 75% of 400 steps")
    assert greed((200, UP, 2), (200, UP, 1))[0] == "not-exercised"
    assert "random" in greed((5, UP, 2))[1]
    assert greed((500, UP, 2), (500, UP, 1))[0] == "pass"


def test_taking_the_worst_action_most_of_the_time_is_wrong():
    id, message = greed((90, UP, 0), (10, UP, 2))
    assert (id, message.endswith("worst action on 90% of 100 steps.")) == ("greedy-choice-wrong", 1)
    assert greed((60, UP, 0), (40, UP, 2))[0] == "not-exercised"


@pytest.mark.parametrize(
    ("settings", "result"),
    [
        ({}, "not-exercised"),
        (given(epsilon=np.array([NAN, 0.5])), "greedy-choice-wrong"),
        (given(epsilon=0.51), "not-exercised"),
    ],
)
def test_of_two_actions_a_high_epsilon_may_favour_the_worse(settings, result):
    assert greed((100, [1, 2], 0), settings=settings)[0] == result


def test_a_favourite_where_all_values_are_negative_needs_greed_elsewhere():
    elsewhere, favourite = (100, [-1, -2, 0], 2), (100, BELOW_ZERO, 1)
    id, message = greed(elsewhere, favourite, (50, [-3, -1, -2], 1), (5, BELOW_ZERO, 2))
    assert id == "greedy-choice-wrong"
    assert message.endswith("took action a1 on 95% of 105 steps when another was best.")
    assert greed((100, UP, 1), favourite)[0] == "not-exercised"
    assert greed((300, UP, 2), (60, BELOW_ZERO, 1), (40, BELOW_ZERO, 2))[0] == "pass"


def test_epsilon_greedy_cannot_neglect_one_best_action():
    id, message = greed((100, UP, 2), (100, DOWN, 1), **EPSILON)
    assert id == "greedy-choice-wrong"
    assert message.endswith("Where action a0 is best, it took it on only 0% of 100 steps.")
    assert greed((100, UP, 2), (100, DOWN, 1))[0] != id
    assert greed((100, UP, 1), (100, DOWN, 1), **EPSILON)[0] != id
    assert greed((100, UP, 2), (50, DOWN, 1), (50, DOWN, 0), **EPSILON)[0] != id


def test_coverage_passes_once_each_action_was_explored():
    groups = (1, UP, 0), (2, UP, 1), (5, UP, 2), (1, DOWN, 2)
    assert coverage(*groups) == ("pass", "4 exploring steps")


def test_an_action_is_never_explored_if_chance_cannot_have_passed_it_over_so_often():
    """With one rival, 37 misses have a chance below 1e-11, and 36 do not."""
    others = (50, [3, 1, 2], 2), (50, [1, 3, 2], 0)
    id, message = coverage((37, [2, 2, 3], 0), *others)
    assert id == "action-never-explored"
    assert message.endswith("Of 137 exploring steps, none took action a1.")
    status, detail = coverage((36, UP, 0), *others)
    assert (status, "too little" in detail) == ("not-exercised", True)


def test_of_two_actions_epsilon_greedy_leaves_each_as_often():
    groups = (200, [1, 2], 0), (200, [1, 2], 1), (400, [2, 1], 0)
    assert coverage(*groups, **EPSILON)[0] == "action-never-explored"
    assert coverage(*groups)[0] == "not-exercised"
    assert coverage(*groups[:2], (5, [2, 1], 0), **EPSILON)[0] == "not-exercised"


@pytest.mark.parametrize(
    ("source", "result"), [("found", "action-never-explored"), ("guessed", "not-exercised")]
)
def test_epsilon_greedy_cannot_pass_over_the_worst_action_for_ever(source, result):
    assert coverage((200, UP, 1), (400, DOWN, 0), settings=given(source, epsilon=0.1))[0] == result


def carried(final_row, action, n=60):
    steps = [(0, action, 0, 0), (0, 0, 0, 1, "truncated")] * n
    history = History(written(steps, [UP, final_row], logged=True))
    return exploration.carried_action(Choices.of(history))


def test_opening_with_the_last_final_states_best_action_is_a_leak():
    [finding] = carried(DOWN, 0)
    assert (finding.id, finding.message.endswith("100% of 60 steps.")) == ("episodes-leak", True)
    assert not carried(DOWN, 0, n=20)
    assert not carried(DOWN, 2)
    assert not carried(UP, 2)
    assert not carried([3, 3, 1], 0)
    assert not carried([3, NAN, 1], 0)


@pytest.mark.parametrize(
    ("groups", "is_noted"),
    [
        ([(150, [0] * 4, 0), (150, [0] * 4, 3)], True),
        ([(75, [0] * 4, 0), (150, [0] * 4, 1), (75, [0] * 4, 3)], False),
        ([(60, [0, 1, 1, 0], 1), (200, [0, 1, 1, 0], 3), (200, [0, 1, 0, 0], 3)], True),
        ([(100, [0, 1, 1, 0], 1), (100, [0, 1, 1, 0], 2)], False),
        ([(100, [0, 1, 1, 1], 1), (100, [0, 1, 1, 1], 3)], False),
        ([(200, DOWN, 0)], False),
    ],
)
def test_ties_that_go_to_the_first_action_are_noted(groups, is_noted):
    found = [finding.id for finding in exploration.first_of_ties(choices_of(*groups))]
    assert found == ["ties-favour-first-action"] * is_noted


def stale(lag, greedy=60, flips=60, explores=0):
    """Each update in state 0 swaps its best action. State 1 never changes."""
    steps = [(0, 2 if t < explores else (t + lag) % 2, 0, 0) for t in range(flips + explores)]
    writes = [(t, 0, (t + 1) % 2, t + 10) for t in range(len(steps))]
    trace = written([*steps, *[(1, 2, 0, 1)] * greedy], [DOWN, UP], writes)
    return exploration.acts_on_stale_row(Choices.of(History(trace)))


def test_acting_on_the_row_before_the_update_shows_where_the_best_action_changed():
    assert stale(lag=1)
    assert stale(lag=1, explores=100)
    assert not stale(lag=0)
    assert not stale(lag=1, greedy=10)
    assert not stale(lag=1, flips=20)


def resampling(draw, steps=600, **options):
    return simulate(lambda s: s.using(s.row[draw(s.row, s.rng)]), steps=steps, **options)


def test_sarsa_may_draw_its_next_action_afresh_from_its_policy():
    report = judge(resampling(epsilon_greedy))
    assert (report.verdict, report.algorithm) == ("pass", "sarsa")
    assert ids(report) == ["sarsa-resamples-action"]


def test_a_fresh_draw_that_neglects_the_best_action_is_wrong():
    trace = resampling(lambda row, rng: rng.choice(np.argsort(row)[:2]), chose_actions=False)
    [finding] = judge(trace).findings
    assert (finding.id, "not as the policy" in finding.message) == ("update-mismatch", True)
    assert "max Q" in finding.counterexample.arithmetic


@pytest.mark.parametrize(("in_target", "in_play"), [(0.1, 1), (1, 0.1)])
def test_a_fresh_draw_must_be_as_greedy_as_the_actions_taken(in_target, in_play):
    trace = resampling(
        lambda row, rng: epsilon_greedy(row, rng, in_target),
        act=lambda row, rng: epsilon_greedy(row, rng, in_play),
    )
    assert judge(trace).faults == ["update-mismatch"]
    assert judge(replace(trace, chose_actions=False)).verdict == "pass"


def test_the_favourite_is_counted_among_negative_rows_only():
    assert greed((300, UP, 2), (100, BELOW_ZERO, 1))[0] == "greedy-choice-wrong"


@pytest.mark.parametrize(("unused", "result"), [(7, "action-never-explored"), (8, "not-exercised")])
def test_only_the_first_eight_unexplored_actions_are_examined(unused, result):
    """The first actions are worse than the one explored, and the next is its equal."""
    assert coverage((300, [0] * unused + [1, 1, 2], unused + 1))[0] == result


@pytest.mark.parametrize(("best", "is_found"), [(7, True), (8, False)])
def test_only_the_first_eight_actions_are_examined_for_neglect(best, is_found):
    rows = np.eye(9).tolist()
    found = greed((100, rows[0], 0), (100, rows[best], 1), **EPSILON)
    assert (found[0] == "greedy-choice-wrong") is is_found


def test_a_row_whose_lowest_values_are_tied_has_no_worst_action_to_take():
    assert choices_of((3, UP, 0), (3, [1, 1, 3], 2)).took_worst.tolist() == [True] * 3


@pytest.mark.parametrize(("settings", "is_leak"), [(given(epsilon=0.1), True), ({}, False)])
def test_epsilon_greedy_shares_its_exploring_among_the_other_actions(settings, is_leak):
    steps = [(0, 0, 0, 1, "truncated"), (0, 4, 0, 1, "truncated")] * 200
    trace = written(steps, [[0, 0, 0, 0, 1], [1, 0, 0, 0, 0]], logged=True, settings=settings)
    assert bool(exploration.carried_action(Choices.of(History(trace)))) is is_leak
