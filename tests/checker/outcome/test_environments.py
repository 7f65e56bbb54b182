"""Models from environments, against the tables that those environments were made from."""

import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

import refq
from refq.errors import InputError, RefusalError
from refq.model import save
from tests.checker.outcome.programs import COIN, DOOR, HOLES, OPEN, grid

MAZE = Path(__file__).parents[3] / "docs/examples/maze.py"


def world(*arguments, **changes):
    names = {"random": random.Random(0)}
    exec(grid(*arguments, **changes), names)
    return names["env"]


def start_value(mdp, gamma):
    return mdp.start @ refq.solve(mdp, gamma).v


def solve(folder, *arguments):
    command = [sys.executable, "-m", "refq", "solve", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")


def test_a_maze_keeps_its_labels_and_is_left_as_it_was():
    env = world(OPEN)
    mdp = refq.load(env)
    assert mdp.to_table()[3, 3][1] == [(1, (3, 4), 10, True)]
    assert start_value(mdp, 1) == pytest.approx(4)
    assert mdp.samples.fewest >= 8
    assert vars(env) == {}


def test_a_far_goal_is_found_where_chance_would_never_lead():
    class Lock:
        actions = ("back", "on", "off")

        def reset(self):
            self.at = 0
            return 0

        def step(self, action):
            self.at = self.at + 1 if action == "on" else 0
            return self.at, float(self.at == 40), self.at == 40

    assert start_value(refq.load(Lock()), 0.9) == pytest.approx(0.9**39)


def test_a_random_world_is_estimated_and_stays_an_estimate_when_saved(tmp_path):
    mdp = refq.load(world(HOLES, slip=0.4))
    chances = {to: chance for chance, to, _, _ in mdp.to_table()[0, 0][1]}
    assert chances == pytest.approx({(0, 1): 0.7, (0, 0): 0.2, (1, 0): 0.1}, abs=0.03)
    save(mdp, tmp_path / "model.json")
    assert refq.load(tmp_path / "model.json").samples == mdp.samples


def test_a_time_limit_in_done_is_no_part_of_the_dynamics():
    mdp = refq.load(world(OPEN, done="cell == 'G' or self.clock == 30"))
    assert (mdp.max_episode_steps, mdp.terminated.sum()) == (30, 2)


def test_a_table_is_used_only_if_step_bears_it_out():
    env = world(OPEN)
    env.P = refq.load(env).to_table()
    assert refq.load(env).samples is None
    env.P[0, 0][1] = [(1, (3, 4), 10, True)]
    mdp = refq.load(env)
    assert mdp.samples
    assert start_value(mdp, 1) == pytest.approx(4)


KEY = {"effect": "self.key |= cell == 'K'", "done": "cell == 'G' and self.key"}
ONCE = {"effect": "pay = cell == 'C' and not self.key; self.key |= pay", "reward": "pay"}


@pytest.mark.parametrize(
    ("rows", "changes", "cause"),
    [
        (DOOR, KEY, "not Markov.*after one history"),
        (COIN, ONCE | {"slip": 0.5}, "not Markov"),
        (OPEN, {"reset": "pass"}, "resets left it"),
        (OPEN, {"observation": "random.random()"}, "too many"),
    ],
)
def test_a_world_with_no_finite_model_is_refused(rows, changes, cause):
    with pytest.raises(RefusalError, match=cause):
        refq.load(world(rows, **changes))


def test_gym_takes_the_arguments_of_make():
    by_name = refq.load("gym:FrozenLake-v1,is_slippery=false,map_name=8x8")
    assert start_value(by_name, 0.5) == pytest.approx(0.5**13, abs=1e-6)
    firm = refq.load("gym:FrozenLake-v1", is_slippery=False)
    assert start_value(firm, 0.5) == pytest.approx(0.5**5, abs=1e-6)
    with pytest.raises(InputError, match="slipery"):
        refq.load("gym:FrozenLake-v1", slipery=False)


def test_a_gym_environment_with_no_table_is_explored():
    with pytest.raises(RefusalError, match="too many to explore"):
        refq.load("gym:CartPole-v1")


def test_solve_runs_a_file_on_a_copy_and_proves_no_bound(tmp_path):
    (tmp_path / "maze.py").write_text(MAZE.read_text() + "open('notes.txt', 'w').write('lost')")
    (tmp_path / "notes.txt").write_text("mine")
    result = solve(tmp_path, "maze.py:Maze", "--gamma", "0.9", "--json", "--save", "maze.json")
    document = json.loads(result.stdout)
    assert document["start_value"] == pytest.approx(0.9**11)
    assert (document["error_bound"], document["actions"][0]) == (None, "up")
    assert (tmp_path / "notes.txt").read_text() == "mine"
    text = solve(tmp_path, "maze.json", "--gamma", "0.9").stdout
    assert "an estimate from" in text
    assert "Proven" not in text


@pytest.mark.parametrize(
    ("name", "cause"), [("", "name the environment"), (":Mase", "no Mase"), (":train", "'env'")]
)
def test_a_wrong_name_gets_a_message(tmp_path, name, cause):
    result = solve(tmp_path, f"{MAZE}{name}", "--gamma", "0.9")
    assert result.returncode == 2
    assert cause in result.stderr
    assert "Traceback" not in result.stderr
