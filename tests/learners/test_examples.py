"""The worked examples against their printed figures, and against what their text claims."""

from itertools import pairwise

import gymnasium
import numpy as np
import pytest

import refq
from refq.learners import replay, rules
from refq.learners.examples import EXAMPLES
from refq.learners.examples.figures import batch_td

LEFT, RIGHT = [3.122, 3.122, 4.58, 6.2], [4.58, 6.2, 8, 10]


def shown(table, column):
    return " ".join(row[table.header.index(column)] for row in table.cells())


def test_the_empty_table_beside_its_target():
    (table,) = EXAMPLES["empty-table"]().tables
    assert table.column("empty left") == table.column("empty right") == [0] * 4
    assert table.column("Q* left") + table.column("Q* right") == pytest.approx(LEFT + RIGHT)


def test_the_printed_run_to_the_digit():
    early, late = EXAMPLES["printed-run"]().tables
    assert shown(early, "learned left") == "1.00 1.97 2.64 3.25"
    assert shown(early, "learned right") == "4.55 6.19 8.00 10.00"
    assert shown(late, "learned left") == "3.07 3.11 4.56 6.14"
    assert shown(late, "learned right") == "4.58 6.20 8.00 10.00"


def test_the_printed_comparison_to_the_digit():
    (table,) = EXAMPLES["comparison"]().tables
    assert table.cells() == [
        ["Q-learning", "6.2", "6.6", "6.6", "6.5"],
        ["REINFORCE", "2.1", "5.6", "6.5", "6.8"],
    ]


def test_over_many_seeds_q_learning_leads_and_then_reinforce():
    example = EXAMPLES["many-seeds"]()
    means, margins = (np.reshape(example.tables[0].column(n), (2, 4)) for n in ("mean", "+-"))
    # Three and a half margins are 6.9 standard errors: 1e-11 in the normal approximation.
    assert abs(means[0, -1] - 862371 / 130321) < 3.5 * margins[0, -1] < 0.03
    lead = (means[0] - means[1]) / margins.sum(axis=0)
    assert (lead[:3] > 1).all() and lead[3] < -1
    assert "6.617" in example.lesson


def test_three_updates_by_hand():
    for table in EXAMPLES["three-updates"]().tables:
        assert shown(table, "from") == "S0 S1 S0"
        assert shown(table, "old") == "0.000 0.000 0.000"
        assert shown(table, "target") == shown(table, "TD error") == "0.000 1.000 0.090"
        assert shown(table, "new") == "0.000 0.100 0.009"


def test_the_same_three_updates_from_gymnasiums_own_steps():
    env, q = gymnasium.make("FrozenLake-v1", desc=["SFG"], is_slippery=False), np.zeros((3, 4))
    terminated = True
    for new in EXAMPLES["three-updates"]().tables[1].column("new"):
        if terminated:
            state, _ = env.reset()
        following, reward, terminated, *_ = env.step(2)
        target = rules.td_target(reward, rules.q_learning_value(q[following]), terminated, 0.9)
        q[state, 2] = rules.td_update(q[state, 2], target, 0.1)
        assert q[state, 2] == new
        state = following


def test_a_smaller_discount_keeps_the_policy():
    _, table = EXAMPLES["discount"]().tables
    assert shown(table, "learned right") == shown(table, "Q* right") == "-0.50 1.00 4.00 10.00"
    assert np.less(table.column("learned left"), table.column("learned right")).all()


def test_sarsa_settles_at_its_own_fixed_point_and_not_at_q_star():
    q_learning, sarsa = EXAMPLES["sarsa"]().tables
    assert q_learning.column("learned left") == pytest.approx(LEFT)
    assert shown(sarsa, "limit right") == "3.62791 5.47677 7.59291 10.00000"
    assert shown(sarsa, "limit left") == "2.13034 2.13034 3.62791 5.47677"
    learned = np.array(sarsa.column("learned left"))
    assert (10 * abs(learned - sarsa.column("limit left")) < abs(learned - LEFT)).all()


def test_the_second_goal_wins_only_below_the_breakpoint():
    example = EXAMPLES["two-goals"]()
    assert shown(example.tables[0], "greedy") == "left left right right"
    assert example.tables[0].rows[-1][:3] == pytest.approx([0.9, 5, 6.2])
    assert "sqrt(241)" in example.lesson and "0.826" in example.lesson


def test_values_in_the_maze_are_breadth_first_distances():
    _, table = EXAMPLES["shortest-path"]().tables
    distances = table.column("breadth-first")
    assert (len(distances), distances[0]) == (11, 6)
    assert table.column("greedy steps") == distances
    assert table.column("best value") == pytest.approx(np.negative(distances))


def test_alpha_one_is_best_only_where_nothing_is_random():
    sure, slippery = ({r[0]: r[1:] for r in t.rows} for t in EXAMPLES["step-size"]().tables)
    assert sure["1"][0] < 1e-6 < sure["0.1"][0] < sure["0.001"][0]
    assert slippery["n^-0.7"][-1] < slippery["0.1"][-1] < slippery["0.001"][-1] < slippery["1"][-1]


def test_table_sizes():
    (table,) = EXAMPLES["table-sizes"]().tables
    assert shown(table, "entries") == "10 400 10^48 10^172 unbounded"


def test_q_learning_takes_the_edge_and_sarsa_earns_more():
    edge, safe, table = EXAMPLES["cliff"]().tables
    assert "." not in edge.rows[2][0] and "." in safe.rows[2][0]
    (_, reckless, margin, on_edge), (_, careful, other_margin, strays) = table.rows
    assert careful - reckless > 3.5 * (margin + other_margin)
    assert on_edge > 90 and strays < 10


def test_double_q_does_not_fall_for_maximization_bias():
    (table,) = EXAMPLES["maximization-bias"]().tables
    for _, single, margin, double, other_margin in table.rows:
        assert single - margin > double + other_margin
    assert table.rows[0][1] > 50 > table.rows[0][3]
    assert all(a > b for a, b in pairwise(table.column("Q-learning")))


def test_td_beats_monte_carlo_on_the_random_walk():
    online, batch = EXAMPLES["random-walk"]().tables
    for _, *errors in online.rows:
        assert min(errors[:3]) < min(errors[3:])
    # A larger step size leads at first, and then levels off higher.
    assert online.column("TD 0.15")[3] < online.column("TD 0.05")[3]
    assert online.column("TD 0.15")[-1] > online.column("TD 0.05")[-1]
    assert all(td < monte_carlo for _, td, monte_carlo in batch.rows[1:])
    for name in "TD", "MC":
        assert batch.column(name) == sorted(batch.column(name), reverse=True)


def test_batch_td_is_where_repeated_td_settles():
    walk = refq.worlds.random_walk()
    history = refq.learn(walk, "td", gamma=1, episodes=4, history=True).history
    steps = history[["state", "action", "reward", "next_state", "terminated"]].tolist()
    v = np.full(7, 0.5)
    for _ in range(3000):  # Each step's change is found from the same table, and then all are made.
        v = v + sum(replay("td", v.tolist(), [s], gamma=1, alpha=1 / len(steps)) - v for s in steps)
    assert v == pytest.approx(batch_td(history, 7, 0.5), abs=1e-5)


def test_a_middling_n_is_best_and_a_larger_n_needs_a_smaller_step():
    [table] = EXAMPLES["n-step"]().tables
    errors = np.array(table.rows)[:, 1:]
    assert errors[0] == pytest.approx(0.3**0.5)
    assert table.header[1 + errors.min(axis=0).argmin()] == "n = 4"
    assert (np.diff(errors.argmin(axis=0)) <= 0).all()


def test_dyna_needs_about_25_5_and_3_episodes():
    example = EXAMPLES["dyna"]()
    [table] = example.tables
    episodes, *curves = np.array(table.rows).T
    # The first episode that takes under twice the shortest path's 14 steps.
    none, some, many = (episodes[(steps < 28).argmax()] for steps in curves)
    assert 20 <= none <= 30 and 4 <= some <= 7 and many == 3
    assert "has 14 steps" in example.lesson and all(14 < steps[-1] < 20 for steps in curves)
