from fractions import Fraction as F

import gymnasium
import numpy as np
import pytest
import sympy
from gymnasium.utils.env_checker import check_env

import refq
from refq import InputError, RefusalError, load, worlds
from refq.model.states import acting, reachable, starting_in
from tests.model.helpers import assert_same_model, small_world


def test_the_line():
    mdp = load("line")
    assert (list(mdp.states), mdp.actions) == ([0, 1, 2, 3, 4], ("left", "right"))
    assert mdp.max_episode_steps == 20
    table = mdp.to_table()
    assert table[0]["left"] == [(1, 0, -1, False)]
    assert table[3]["right"] == [(1, 4, 10, True)]
    assert table[4] == {}


def test_a_slippery_map_is_gymnasiums_frozen_lake():
    lake = load("gym:FrozenLake-v1")
    mdp = worlds.grid(lake.layout.rows, slip="2/3", step_reward=0, goal_reward=1, hole_reward=0)
    theirs = lake.to_table(exact=True)
    for (row, column), actions in mdp.to_table(exact=True).items():
        for action, outcomes in actions.items():
            expected = theirs[4 * row + column][lake.layout.directions.index(action)]
            assert sorted((p, 4 * y + x, r, e) for p, (y, x), r, e in outcomes) == sorted(expected)
    assert mdp.available.any(axis=1).tolist() == acting(lake).tolist()


def test_the_cliff_is_gymnasiums():
    ours, theirs = (refq.solve(load(name), 0.9).q for name in ("cliff", "gym:CliffWalking-v1"))
    np.testing.assert_allclose(ours[:37], theirs[:37], atol=2e-6)


def test_walls_are_no_states_and_block_the_way():
    mdp = worlds.grid("S#\nSG")
    assert mdp.states == [(0, 0), (1, 0), (1, 1)]
    assert mdp.to_table()[0, 0]["right"] == [(1, (0, 0), -1, False)]
    assert mdp.exact.start == (F(1, 2), F(1, 2), 0)


def test_a_hole_is_no_short_cut_by_default():
    mdp = worlds.grid("HS...G")
    assert refq.solve(mdp, 0.9).optimal_actions[1] == ["right"]


@pytest.mark.parametrize("text", ["\n  s.#\n\n  .hg  \n", "S . #\n. H G", "S\t.\t#\r\n.\tH\tG"])
def test_a_map_may_be_typed_loosely(text):
    assert_same_model(worlds.grid(text), worlds.grid("S.#\n.HG"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S.\n\n.X", "line 3: 'X' is not a cell"),
        ("S.. G", "line 1: ' ' is not a cell"),
        ("S.\n..G", "line 2: the row has 3 cells"),
        ("..G", "no start"),
        ("", "no start"),
    ],
)
def test_a_bad_map_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        worlds.grid(text)


def test_tables_take_symbols():
    p, r = sympy.symbols("p r")
    right = worlds.line_table(slip=p, goal_reward=r)[3]["right"]
    assert right == [(1 - p, 4, r, True), (p, 2, -1, False)]
    assert worlds.grid_table("SG", slip=p)[0, 0]["up"][2] == (p / 2, (0, 1), -1, True)
    assert worlds.four_by_three_table(step_reward=r)[0, 2]["right"][0][2] == r + 1


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("lien", {}, "no such file or built-in world"),
        ("line", {"slip": 2}, "from 0 to 1"),
        ("line", {"length": 1}, "longer"),
        ("cliff", {"slip": 0.1}, "no option slip"),
        ("gym:Nothing-v0", {}, "Nothing"),
        ("gym:this:FrozenLake-v1", {}, "never runs code"),
    ],
)
def test_load_says_what_is_wrong(source, options, message):
    with pytest.raises(InputError, match=message):
        load(source, **options)


def test_gymnasium_models_keep_their_numbering_start_and_time_limit():
    taxi = load(gymnasium.make("Taxi-v4", max_episode_steps=7))
    assert (list(taxi.states), list(taxi.actions)) == ([*range(500)], [*range(6)])
    assert set(taxi.exact.start) == {0, F(1, 300)}
    assert taxi.max_episode_steps == 7
    assert (acting(taxi) & reachable(taxi)).sum() == 400


def test_frozen_lakes_two_thirds_are_recovered():
    lake = load("gym:FrozenLake8x8-v1")
    assert len(set(lake.probability)) == 3
    assert (set(lake.exact.probability), lake.exact.recovered) == ({F(1, 3), 1}, True)
    assert lake.max_episode_steps == 200


def test_a_repeated_next_state_keeps_its_rewards():
    outcomes = load("gym:CliffWalkingSlippery-v1").to_table()[36][0]
    assert sorted(reward for _, to, reward, _ in outcomes if to == 36) == [-100, -1]


def test_dynamics_that_the_table_does_not_show_are_refused():
    with pytest.raises(RefusalError, match="fickle_passenger"):
        load(gymnasium.make("Taxi-v4", fickle_passenger=True))
    with pytest.raises(RefusalError, match="TransformReward"):
        load(gymnasium.wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), abs))


@pytest.mark.parametrize("name", [*worlds.WORLDS, "gym:FrozenLake-v1"])
def test_every_world_is_a_gymnasium_environment(name):
    mdp = small_world(name)
    check_env(mdp.to_env(), skip_render_check=True)
    assert_same_model(load(mdp.to_env()), mdp)


def test_the_environment_truncates_and_terminates():
    env = load("line").to_env()
    env.reset(seed=0)
    assert [env.step(0)[2:4] for _ in range(20)] == [(False, False)] * 19 + [(False, True)]
    env.reset()
    assert [env.step(1)[:4] for _ in range(4)][-1] == (4, 10, True, False)


def test_the_environment_samples_the_models_probabilities():
    env, n = starting_in(worlds.line(slip=0.2), 2).to_env(), 4000
    env.reset(seed=0)
    slips = 0
    for _ in range(n):
        env.reset()
        slips += env.step(1)[0] == 1
    # Hoeffding's bound: a right sampler fails with probability below 1e-9.
    assert abs(slips / n - 0.2) < np.sqrt(np.log(2e9) / (2 * n))


def test_an_unavailable_action_acts_as_the_first_available_one():
    env = load("puterman").to_env()
    env.reset(seed=0)
    assert env.step(1)[4]["action_mask"].tolist() == [1, 0]
    assert env.step(1)[:3] == (1, -1, False)
    assert env.P[1][1] == env.P[1][0]
