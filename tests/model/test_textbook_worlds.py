"""Sutton and Barto's worlds, against the book's figures and against plain simulation."""

from fractions import Fraction

import gymnasium
import numpy as np
import pytest

import refq
from refq import InputError, RefusalError, load, worlds


def test_the_random_walk():
    assert refq.solve(load("random-walk"), 1, exact=True).v.tolist() == [
        *(Fraction(s, 6) for s in range(6)),
        0,
    ]
    long = worlds.random_walk(19, left_reward=-1)
    assert refq.solve(long, 1).v[1:-1] == pytest.approx(np.arange(-9, 10) / 10)
    assert (load("random-walk").start.argmax(), long.start.argmax()) == (3, 10)


def test_the_dyna_maze_takes_fourteen_steps():
    mdp = load("dyna-maze")
    walls = {(row, column) for row in range(6) for column in range(9)} - set(mdp.states)
    assert walls == {(1, 2), (2, 2), (3, 2), (4, 5), (0, 7), (1, 7), (2, 7)}
    v = refq.solve(mdp, 0.95, exact=True).v
    assert v[mdp.states.index((2, 0))] == Fraction(19, 20) ** 13 == v[mdp.start.argmax()]


@pytest.mark.parametrize("solver", [refq.solve, refq.value_iteration, refq.policy_iteration])
def test_the_gambler(solver):
    v = solver(load("gambler"), 1).v
    assert v[[25, 50, 75]] == pytest.approx([0.16, 0.4, 0.64])


def test_the_gamblers_stakes_tie_and_timid_play_is_best_with_a_favourable_coin():
    stakes = refq.solve(load("gambler"), 1, exact=True).optimal_actions
    assert (stakes[50], stakes[51], stakes[64]) == ([50], [1, 49], [11, 14, 36])
    assert refq.solve(worlds.gambler(20, heads=0.55), 1).optimal_actions[1:20] == [[1]] * 19


def test_car_rental_takes_four_improvements_from_moving_none():
    mdp = load("car-rental")
    result = refq.policy_iteration(mdp, 0.9, policy=[mdp.actions.index(0)] * mdp.n_states)
    assert len(result.history) == 1 + 4
    moved = np.array(mdp.actions)[result.policy].reshape(21, 21)
    assert (moved[20, 0], moved[0, 20], moved[10, 10]) == (5, -4, 0)


@pytest.mark.parametrize(("cars", "move"), [((2, 19), 2), ((18, 6), -5), ((0, 0), 0)])
def test_car_rental_agrees_with_simulated_days(cars, move):
    mdp, rng, days = load("car-rental"), np.random.default_rng(0), 200_000
    morning = np.minimum(np.add(cars, [-move, move]), 20)
    rented = np.minimum(rng.poisson([3, 4], (days, 2)), morning)
    night = np.minimum(morning - rented + rng.poisson([3, 2], (days, 2)), 20)
    pair = mdp.states.index(cars) * mdp.n_actions + mdp.actions.index(move)
    outcomes = slice(*mdp.offsets[pair : pair + 2])
    chances = np.bincount(mdp.next_state[outcomes], mdp.probability[outcomes], 441)
    assert np.bincount(night @ [21, 1], minlength=441) / days == pytest.approx(chances, abs=0.003)
    reward = mdp.probability[outcomes] @ mdp.reward[outcomes]
    assert reward == pytest.approx(10 * rented.sum(axis=1).mean() - 2 * abs(move), abs=0.25)


def sticking_on_twenty(mdp):
    return [mdp.actions.index("stick" if s == "end" or s[0] >= 20 else "hit") for s in mdp.states]


def test_a_soft_thirteen_against_a_two():
    mdp = load("blackjack")
    v = refq.evaluate(mdp, sticking_on_twenty(mdp), 1).v
    assert v[mdp.states.index((13, 2, True))] == pytest.approx(-0.2772, abs=5e-5)


def test_blackjacks_optimal_policy_is_figure_5_2():
    mdp = load("blackjack")
    best = dict(zip(mdp.states, refq.solve(mdp, 1).optimal_actions, strict=True))

    def first_stick(usable):
        sums, dealer = range(12, 22), range(1, 11)
        return [min(s for s in sums if best[s, card, usable] == ["stick"]) for card in dealer]

    assert first_stick(usable=True) == [19, 18, 18, 18, 18, 18, 18, 18, 19, 19]
    assert first_stick(usable=False) == [17, 13, 13, 12, 12, 12, 17, 17, 17, 17]


def test_blackjack_starts_as_gymnasiums_does_once_the_sum_is_twelve():
    mdp, env, games = load("blackjack"), gymnasium.make("Blackjack-v1").unwrapped, 4000
    env.reset(seed=0)
    firsts = []
    for _ in range(games):
        state, _ = env.reset()
        while state[0] < 12:
            state = env.step(1)[0]
        firsts.append(state)
    states = np.array(mdp.states[:-1], float)
    error = np.mean(firsts, axis=0) - mdp.start[:-1] @ states
    assert (abs(error) < 4 * np.std(firsts, axis=0) / games**0.5).all()


def test_sizes_are_checked():
    for name, options in [
        ("random-walk", {"length": 0}),
        ("gambler", {"goal": 2.5}),
        ("gambler", {"heads": 2}),
        ("car-rental", {"max_move": -1}),
    ]:
        with pytest.raises(InputError, match=next(iter(options))):
            load(name, **options)
    with pytest.raises(RefusalError, match="outcomes"):
        worlds.car_rental(500)
