"""Looking values up in a trace, and reading each update from them."""

import numpy as np
import pytest

from refq.checker.judge.history import History
from refq.checker.judge.updates import RELATIVE_ROUNDING, earlier_occurrences
from tests.checker.judge.helpers import NAN, given, separate, updates_of, where, written

TABLE = [[1, 2], [3, 4], [5, 6]]
WALK = [(0, 0, 1, 1), (1, 1, 2, 2), (2, 0, 3, 0, "terminated")]
LATE, LATE_ACROSS_RESETS, AT_THE_END = 1, 2, 3


def test_a_lookup_sees_the_last_write_before_the_step():
    writes = [(0, 1, 0, 7, 1)] * 20 + [(0, 1, 0, 8, 1), (2, 1, 0, 9, 1)]
    history = History(written(WALK, [TABLE, np.negative(TABLE)], writes))
    entries = history.entry(np.arange(5), 1, 1, 0)
    assert history.value[entries].tolist() == [-3, 8, 8, 9, 9]
    assert history.step[entries].tolist() == [-1, 0, 0, 2, 2]
    rows = history.row(np.array([1, 1]), np.array([0, 1]), np.array([2, 1]))
    assert history.value[rows].tolist() == [[5, 6], [8, -4]]


@pytest.mark.parametrize(("logged", "at_start"), [(False, 0.25), (True, 0)])
def test_initial_values_are_rounded_like_the_finest_write_except_in_a_log(logged, at_start):
    writes, rounding = [(0, 0, 0, 7), (1, 0, 0, 8)], np.array([0.5, 0.25])
    history = History(written(WALK, TABLE, writes, rounding=rounding, logged=logged))
    assert history.rounding[history.entry(np.arange(3), 0, 0, 0)].tolist() == [at_start, 0.5, 0.25]
    assert History(written(WALK, TABLE, logged=logged)).rounding.tolist() == [0] * 6


def test_only_a_write_that_moves_a_held_value_is_a_change():
    history = History(written(WALK, [[1, NAN]] * 3, [(0, 0, 0, 1), (1, 1, 1, 5), (2, 2, 0, 5)]))
    assert where(history.changes) == [2]


@pytest.mark.parametrize(
    ("appearing", "fields", "default"),
    [
        ([7, 7, 3], {}, 7),
        ([7, 7], {}, 0),
        ([7, 7, 8, 9], {}, 0),
        ([7, 7, 3], {"logged": True}, 0),
        ([7, 7, 3], {"settings": given(initial=2)}, 2),
    ],
)
def test_a_sparse_default_is_what_most_entries_appear_with(appearing, fields, default):
    writes = [(0, 0, action, value) for action, value in enumerate(appearing)]
    assert History(written(WALK, [[NAN] * 4] * 3, writes, **fields)).likely_default == default


def training(episodes, **fields):
    """Episodes as text: "u" is a step that updates, and "." one that does not."""
    steps, writes = [], []
    for episode in episodes.split():
        for time, letter in enumerate(episode, 1):
            writes += [(len(steps), 0, 0, 10 + len(steps))] * (letter == "u")
            steps.append((0, 0, 0, 0, "reset" * (time == len(episode))))
    return "".join(".x"[int(x)] for x in History(written(steps, TABLE, writes, **fields)).training)


def test_an_episode_that_changes_nothing_is_evaluation_except_in_a_log():
    assert training("u. .. .u ..") == "xx..xx.."
    assert training("u. .. .u ..", logged=True) == "xxxxxxxx"


def test_one_step_episodes_that_are_always_skipped_count_as_training():
    assert training("uu . uu . uu . uu .. ..") == "xxxxxxxxxxx...."
    assert training("uu . uu . uu") == "xx.xx.xx"
    assert training("uu . uu . uu . uu u") == "xx.xx.xx.xxx"
    assert training("uu . uu . uu . uu . .. . uu") == "xxxxxxxxxxx....xx"


def test_storing_anything_but_the_default_is_learning():
    steps = [(0, 0, 0, 0, "reset")] * 2
    trace = written(steps, [[NAN, NAN]], [(0, 0, 0, 0), (1, 0, 1, 5)])
    assert where(History(trace).training) == [1]


def test_steps_after_a_termination_are_not_training():
    trace = written(WALK * 3, TABLE, [(0, 0, 0, 9), (6, 0, 0, 8)], episode=np.arange(9) // 6)
    assert where(~History(trace).training) == [3, 4, 5]


def test_an_update_is_read_from_the_table_as_it_was_at_that_step():
    updates = updates_of(written(WALK, TABLE, [(0, 0, 0, 7), (1, 1, 1, 8), (2, 2, 0, 9)]))
    assert (updates.old.tolist(), updates.change.tolist()) == ([1, 4, 5], [6, 4, 4])
    assert updates.row.tolist() == TABLE
    assert updates.next_row.tolist() == updates.other_row.tolist() == [[3, 4], [5, 6], [7, 2]]
    assert (where(updates.clear), where(updates.interior)) == ([0, 1, 2], [0, 1])
    assert updates.backwards is False


def test_a_backward_update_reads_the_row_after_the_episodes_updates():
    trace = written(WALK, TABLE, [(2, 2, 0, 9), (2, 1, 1, 8), (2, 0, 0, 7)])
    assert updates_of(trace).next_row[:2].tolist() == [[3, 4], [5, 6]]
    updates = updates_of(trace, backwards=True)
    assert updates.next_row[:2].tolist() == updates.other_row[:2].tolist() == [[3, 8], [9, 6]]
    assert updates.backwards


def test_missing_entries_stand_for_the_default():
    trace = written(WALK, [[NAN, 2], [3, 4], [NAN, 6]], [(0, 0, 0, 7)], settings=given(initial=5))
    updates = updates_of(trace)
    assert (updates.old[0], updates_of(trace, default=-1).next_row[1].tolist()) == (5, [-1, 6])
    assert (where(updates.old_absent), where(updates.next_absent)) == ([0, 2], [2])
    assert where(updates.sparse) == [0, 1, 2]


def test_the_tolerance_is_float32_rounding_plus_what_printing_lost():
    assert separate([(-1, -2, [-8, 3], -4)]).tolerance[0] == 15 * RELATIVE_ROUNDING
    assert separate([(-1, -2, [-np.inf, 3], -4)]).tolerance[0] == 10 * RELATIVE_ROUNDING
    assert 0 < separate([(0, 0, [0, 0], 0)]).tolerance[0] < 1e-30
    writes = [(0, 0, 0, 0), (1, 1, 1, 0), (2, 0, 0, 0)]
    steps = [(0, 0, 0, 0), (1, 1, 0, 0), (0, 0, 0, 1)]
    trace = written(steps, np.zeros((2, 2)), writes, rounding=np.array([1.0, 2, 4]))
    assert updates_of(trace).tolerance[2] == 1 + 2 + 4


def test_a_move_is_more_than_four_tolerances():
    cases = [(0, 0, [0], change) for change in (11.9, 12.1, -12.1)]
    assert where(separate(cases, rounding=1.0).moved) == [1, 2]


def test_an_update_near_overflow_is_not_judged():
    assert where(separate([(0, 0, [0], 9e29), (0, 0, [0], 1e30)]).clear[:2]) == [0]


def test_visits_count_the_earlier_training_on_a_pair():
    keys = np.arange(60) % 3
    assert earlier_occurrences(keys).tolist() == (np.arange(60) // 3).tolist()
    steps = [(0, 1, 0, 0, "reset"), (0, 1, 0, 0), (1, 0, 0, 0), (0, 1, 0, 0)]
    assert updates_of(written(steps, TABLE, [(1, 0, 1, 9)])).visits[1:].tolist() == [0, 0, 1]


def test_double_q_updates_the_table_that_moved():
    other = np.multiply(TABLE, 10.0)
    other[2, 1] = NAN
    steps = [*WALK[:2], (2, 0, 49, 0), (2, 0, 49, 0, "terminated"), (2, 0, 6, 0, "terminated")]
    updates = updates_of(written(steps, [TABLE, other], [(0, 0, 0, 7, 1), (1, 1, 1, 8, 0)]), 0)
    assert updates.table[[0, 1, 3, 4]].tolist() == [1, 0, 1, 0]
    assert where(updates.clear) == [0, 1, 3]
    assert (updates.next_row[0].tolist(), updates.other_row[0].tolist()) == ([30, 40], [3, 4])
    assert where(updates.next_absent[1]) == [1]
    assert updates.tolerance[1] == (4 + 8 + 2 + 50) * RELATIVE_ROUNDING


def test_a_log_says_which_table_it_updated_and_a_default_that_appears_is_no_update():
    writes = [(0, 0, 0, 1, 1), (1, 1, 1, 4, 0), (2, 2, 0, 5, 1)]
    updates = updates_of(written(WALK, [TABLE, TABLE], writes, logged=True))
    assert (updates.table.tolist(), updates.clear.all()) == ([1, 0, 1], True)
    writes = [(0, 0, 0, 3, 0), (0, 0, 0, 4, 1)]
    trace = written(WALK, np.full((2, 3, 2), NAN), writes, settings=given(initial=3))
    assert updates_of(trace).table[0] == 1


def clear(states, placement, actions=None):
    """The updates that can be judged, in two episodes that walk through these states."""
    actions = actions or range(len(states))
    steps = [(s, a, 0, to) for s, a, to in zip(states, actions, states[1:], strict=False)]
    steps[-1] += ("truncated",)
    writes = [(0, 0, 0, 1), (len(steps), 0, 0, 2)]
    return where(updates_of(written(steps * 2, np.zeros((5, 6)), writes), placement).clear)


def test_a_late_update_is_unclear_if_the_one_before_wrote_its_next_row():
    assert clear([0, 1, 0, 2, 3], LATE) == [0, 2, 3, 4, 6, 7]
    assert clear([0, 1, 2, 3], LATE_ACROSS_RESETS) == [0, 1, 2, 3, 4]
    assert clear([0, 1, 0, 2, 3], 0) == list(range(8))


def test_an_update_at_the_end_is_unclear_if_its_pair_or_next_state_came_before():
    assert clear([0, 1, 2, 1, 3], AT_THE_END) == [0, 1, 3, 4, 5, 7]
    assert clear([0, 1, 2, 1, 3], AT_THE_END, actions=[1, 0, 1, 0]) == [0, 4]
