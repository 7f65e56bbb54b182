"""`replay` runs the learners' own files on plain numbers."""

import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import sympy

import refq
from refq.errors import InputError
from refq.learners import LEARNERS, Transition, replay

GRID = refq.worlds.grid(["S.H", "..G"], slip=0.3, max_episode_steps=6)


def transitions(history):
    names = ["state", "action", "reward", "next_state", "terminated", "truncated", "next_action"]
    return [Transition(*step) for step in history[[*names, "table"]].tolist()]


@pytest.mark.parametrize("algorithm", LEARNERS)
def test_a_replay_of_a_run_gives_its_table(algorithm):
    options = {"gamma": 0.5, "alpha": 0.3, "epsilon": 0.1}
    options |= {"planning_steps": 0} if algorithm == "dyna-q" else {}
    start = refq.learn(GRID, algorithm, steps=0, initial=1, **options).learned.tolist()
    run = refq.learn(GRID, algorithm, episodes=60, initial=1, history=True, **options)
    double = run.tables is not None
    table = replay(algorithm, [start] * 2 if double else start, transitions(run.history), **options)
    np.testing.assert_array_equal(table, run.tables if double else run.learned)
    assert np.nanmax(start) == 1


def test_fractions_and_symbols_stay_exact():
    rows = {"a": [0, 1], "b": [2, 5]}
    step = Transition("a", 1, 3, "b", next_action=0)
    third = Fraction(1, 3)
    assert replay("q-learning", rows, [step], gamma=third, alpha=third)["a"] == [0, Fraction(20, 9)]
    alpha, gamma = sympy.symbols("alpha gamma")
    assert replay("sarsa", rows, [step], gamma=gamma, alpha=alpha)["a"][1] == 1 + alpha * (
        2 + 2 * gamma
    )


def test_the_step_size_may_follow_a_schedule():
    sizes = iter([1, 0.5])
    steps = [(0, 0, 4, 0, True), (0, 0, 8, 0, True)]
    assert replay("sarsa", [[0]], steps, gamma=1, alpha=lambda *_: next(sizes)) == [[6]]


def test_a_choice_that_was_not_given_is_not_guessed():
    with pytest.raises(InputError, match="next_action"):
        replay("sarsa", [[0], [0]], [(0, 0, 1, 1, False, True), (1, 0, 1, 0)], gamma=1, alpha=1)


def test_it_needs_neither_numpy_nor_numba():
    code = (
        "import sys; from refq.learners import replay; "
        "print(replay('q-learning', [[0, 0], [2, 4]], [(0, 1, 1, 1)], gamma=0.5, alpha=0.5), "
        "{'numpy', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"[[0, 1.5], [2, 4]] set()\n"
