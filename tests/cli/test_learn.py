"""`refq learn` and `refq example`."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, Popen

import numpy as np
import pytest
from typer.testing import CliRunner

import refq
from refq.cli.app import app
from refq.errors import InputError
from refq.learners import ALGORITHMS
from refq.learners.examples import EXAMPLES


def output(line, *more):
    result = CliRunner().invoke(app, [*line.split(), *map(str, more)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def words(text):
    return [line.split() for line in text.splitlines()]


def test_the_learned_table_stands_beside_the_oracles(run_refq):
    done = run_refq("learn", "line", "--algorithm", "q-learning")
    assert (done.returncode, done.stderr) == (0, "")
    assert ["0", "3.122", "3.122", "4.58", "4.58"] in words(done.stdout)
    assert ["3", "6.2", "6.2", "10", "10"] in words(done.stdout)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_json_holds_what_the_library_computes(algorithm):
    line = f"learn 4x3 --algorithm {algorithm} --episodes 2e2 --seed 4 --seeds 3 --alpha 1/4"
    result = json.loads(output(line, "--trace", 3, "--json"))
    options = {"gamma": 0.9, "alpha": 0.25, "episodes": 200, "seeds": [4, 5, 6], "history": True}
    run = refq.learn(refq.load("4x3"), algorithm, **options)
    np.testing.assert_array_equal(np.array(result["q"], float), run.q)
    assert [step["q"] for step in result["trace"]] == run.history[0].q[:3].tolist()
    assert [curve[-1] for curve in result["curves"]["error"]] == result["error"]
    assert result["oracle"]["epsilon"] == 0.1 * ("sarsa" in algorithm)
    assert "median" in output(line, "--trace", 3)


@pytest.mark.parametrize(
    ("algorithm", "flags", "options"),
    [
        ("td", "--policy uniform", {}),
        ("monte-carlo", "--every-visit", {"first_visit": False}),
        ("n-step-sarsa", "--n 3", {"n": 3}),
        ("sarsa-lambda", "--lambda 1/2 --replacing", {"lambda_": 0.5, "replacing": True}),
        ("q-lambda", "--accumulating", {}),
        ("dyna-q", "--planning-steps 2", {"planning_steps": 2}),
    ],
)
def test_each_learners_own_options_reach_it(algorithm, flags, options):
    line = f"learn 4x3 --algorithm {algorithm} --episodes 30 --trace 3 {flags}"
    result, key = json.loads(output(line, "--json")), "v" if algorithm == "td" else "q"
    run = refq.learn(refq.load("4x3"), algorithm, gamma=0.9, episodes=30, history=True, **options)
    np.testing.assert_array_equal(np.array(result[key][0], float), run.learned)
    np.testing.assert_array_equal(np.array(result["oracle"][key], float), run.oracle)
    trace = np.array([step["q"] for step in result["trace"]], float)
    np.testing.assert_array_equal(trace, run.history.q[:3])
    assert result["options"].items() >= options.items() and "Largest error" in output(line)


def test_the_error_and_the_policys_value_are_against_the_oracle():
    result = json.loads(output("learn line --steps 0 --initial 1 --json"))
    assert result["error"] == pytest.approx([9])
    assert result["policy_value"] == pytest.approx(-10)
    assert result["oracle"]["start_value"] == pytest.approx(4.58)
    result = json.loads(output("learn line --steps 0 --algorithm reinforce --json"))
    assert result["error"] == [0.5]


def test_sarsa_is_held_to_the_rate_that_it_ends_up_exploring_at():
    line = "learn line --algorithm sarsa --steps 10 --epsilon 0.5"
    assert "at epsilon 0.5, not Q*" in output(line)
    assert "at epsilon 0.2, not Q*" in output(line, "--epsilon-decay", 0.9, "--epsilon-min", 0.2)
    assert "values are Q*." in output(line, "--epsilon-power", 0.5)


def test_rows_that_no_episode_acts_in_do_not_count():
    result = json.loads(output("learn gym:CliffWalking --alpha 1 --epsilon 1 --json --steps 1e6"))
    assert sum(result["counted"]) == 37 and result["error"][0] < 1e-5


def test_an_on_policy_learner_is_held_to_the_policy_that_it_follows(tmp_path):
    (policy := tmp_path / "right.json").write_text(json.dumps(["right"] * 5))
    result = json.loads(output("learn line --algorithm sarsa --alpha 1 --json --policy", policy))
    assert result["error"][0] < 1e-6 and result["q"][0][0] == [0, pytest.approx(4.58)]
    assert "those of the policy" in output("learn line --algorithm sarsa --policy uniform")
    assert "values are Q*" in output("learn line --policy uniform")


def test_ones_own_algorithm_stands_beside_the_oracle(run_refq, tmp_path):
    mine = Path(__file__).parents[2] / "docs/examples/hysteretic_q.py"
    done = run_refq("learn", "line", "--algorithm", f"{mine}:hysteretic_q", "--option", "ratio=1/2")
    assert "hysteretic-q with" in done.stdout and "ratio 0.5" in done.stdout
    assert ["3", "6.2", "6.2", "10", "10"] in words(done.stdout)

    (tmp_path / "mine.py").write_text("def mine(agent, env, state):\n    env.step(left)\n")
    for name, message in ("mine", "mine.py, line 2: NameError"), ("other", "functions: mine"):
        done = run_refq("learn", "line", "--algorithm", f"mine.py:{name}")
        assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr


def test_the_trace_shows_the_arithmetic():
    text = output("learn line --trace 2 --ties first --epsilon 0 --max-episode-steps 2 --steps 9")
    assert ["1", "0", "left", "-1", "0", "0", "-1", "-1", "0.1", "-0.1"] in words(text)
    assert ["2", "0", "right", "-1", "1", "(cut)", "0", "-1", "-1", "0.1", "-0.1"] in words(text)


def test_tiny_rewards_are_not_rounded_away():
    text = output("learn line --step-reward 0 --goal-reward 1e-7 --steps 0")
    assert "Largest error: 1e-07" in text and "7.29e-08" in text


def test_a_large_table_is_summarised():
    assert len(output("learn gym:Taxi --steps 100").splitlines()) < 40


@pytest.mark.parametrize("line", ["line --seeds 5 --episodes 50", "forest --steps 50"])
def test_a_plot_is_written(line, tmp_path):
    output(f"learn {line} --plot", tmp_path / "curves.png")
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("learn forest --episodes 3", "--max-episode-steps"),
        ("learn line --epsilon-decay 2", "--epsilon-decay must be"),
        ("learn line --alpha fast", "--alpha"),
        ("learn line --algorithm dqn", "expected-sarsa"),
        ("learn line --algorithm absent.py:mine", "no file"),
        ("learn line --option seed=1", "seed does not apply"),
        ("learn line --policy uniform --epsilon 0.3", "follows a policy"),
        ("learn line --algorithm q-lambda --lambda 2", "--lambda must be"),
        ("learn line --n 3", "--n does not apply"),
        ("learn forest --algorithm monte-carlo", "--max-episode-steps"),
        ("example empty-table --plot table.png", "no curves"),
        ("learn line --plot curves.txt", ".png"),
        ("example nothing", "three-updates"),
    ],
)
def test_bad_input_is_named(line, message):
    with pytest.raises(InputError, match=message):
        output(line)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar():
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "refq", "learn", "line", "--steps", "5000"]
    environment = {**os.environ, "TERM": "xterm"}
    seen = b""
    with Popen(command, stdout=DEVNULL, stderr=theirs, env=environment), open(ours, "rb") as screen:
        os.close(theirs)
        with suppress(OSError):  # Linux ends a terminal's output with an error.
            while chunk := screen.read1():
                seen += chunk
    assert b"Learning" in seen and b"100%" in seen


def test_an_examples_curves_are_drawn(tmp_path):
    assert "50 planning steps" in output("example dyna --plot", tmp_path / "dyna.png")
    assert (tmp_path / "dyna.png").read_bytes().startswith(b"\x89PNG")


def test_examples_are_listed_printed_and_given_as_json():
    assert all(name in output("example") for name in EXAMPLES)
    assert ["REINFORCE", "2.1", "5.6", "6.5", "6.8"] in words(output("example comparison"))
    for name in "shortest-path", "cliff", "three-updates":
        assert json.loads(output(f"example {name} --json"))["tables"][0]["rows"]
