import json
import subprocess
import sys

import numpy as np
import pytest
import sympy
from typer.testing import CliRunner

from refq import InputError, worlds
from refq.cli import tables
from refq.cli.app import app

HEAD = "state,action,next_state,probability,reward,terminated\n"


@pytest.fixture
def refq(tmp_path, monkeypatch):
    """Run a command in this process, in an empty folder, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in command else result.stdout

    return run


def test_the_lines_exact_table(refq):
    assert "229/50 (4.58)  1561/500 (3.122)" in refq("solve line --gamma 0.9 --exact")
    result = refq("solve line --gamma 0.9 --exact --json")
    assert (result["states"], result["actions"]) == ([0, 1, 2, 3, 4], ["left", "right"])
    assert result["v"] == ["229/50", "31/5", "8", "10", "0"]
    assert [row[0] for row in result["q"][:4]] == ["1561/500", "1561/500", "229/50", "31/5"]
    assert (result["q"][4], result["error_bound"]) == ([None, None], 0)
    assert result["optimal_actions"] == [["right"]] * 4 + [[]]


def test_the_lines_formula(refq):
    assert "Q*(0, right) = 10*gamma**3 - gamma**2 - gamma - 1" in refq("solve line --symbolic")


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        ("gym:CliffWalking --gamma 0.99", -12.248),
        ("gym:FrozenLake-v1 --gamma 0.99", 0.542),
        ("line --gamma 0.9 --epsilon 0.2", 0.9 * 3.62791 + 0.1 * 2.13034),
        ("line --gamma 1 --horizon 3", -3),
        ("line --gamma 1 --goal-reward 1/2 --step-reward 0", 0.5),
        ("4x3 --gamma 1", 0.705),
        ("4x4 --gamma 1 --policy uniform --start (0,3)", -22),
        ("windy --gamma 1", -15),
        ("5x5 --gamma 0.9", 21.977),
        ("forest --gamma 0.9", 26.244),
        ("maximization-bias --gamma 1 --start b", -0.1),
    ],
)
def test_known_values_at_the_start(refq, arguments, value):
    assert refq(f"solve {arguments} --json")["start_value"] == pytest.approx(value, abs=5e-4)


def test_the_return_under_a_step_limit(refq):
    result = refq("solve line --gamma 0.9 --epsilon 0.1 --max-steps 200 --json")
    assert result["expected_return"] == pytest.approx(862371 / 130321)


def test_unbounded_values_are_text(refq):
    assert refq("solve puterman --gamma 1 --exact --json")["v"] == ["-inf", "-inf"]


def test_recovered_fractions_are_announced(refq):
    assert tables.RECOVERED in refq("solve gym:FrozenLake-v1 --gamma 0.5 --exact")
    assert tables.RECOVERED not in refq("solve line --gamma 0.5 --exact")


def test_breakpoints_in_the_discount_and_in_a_reward(refq):
    result = refq("solve puterman --symbolic --json")
    assert [point["value"] for point in result["breakpoints"]] == [10 / 11]
    assert sympy.sympify(result["pieces"][0]["v"][1], {"gamma": 0}) == -1
    result = refq("solve 4x3 --symbolic --over step-reward --gamma 1 --json")
    values = {round(point["value"], 4) for point in result["breakpoints"]}
    assert {-1.6497, -0.7311, -0.4526, -0.085} <= values


def test_a_saved_model_gives_the_same_answer(refq):
    refq("solve maze --slip 1/7 --save m.json")
    options = "--gamma 0.9 --exact --json"
    assert refq(f"solve m.json {options}") == refq(f"solve maze --slip 1/7 {options}")


def test_a_large_result_is_summarised(refq, tmp_path):
    (tmp_path / "long.txt").write_text("S" + "." * 98 + "G")
    printed = refq("solve long.txt --gamma 0.5")
    assert "84 more rows" in printed
    assert len(printed.splitlines()) < 30


def test_labels_stay_text_on_the_terminal_and_in_a_plot(refq, tmp_path):
    (tmp_path / "m.csv").write_text(HEAD + "\x1b[2J[red]a,$\\bad{$,end,1,1,true\n")
    assert "\\x1b[2J[red]a" in refq("solve m.csv --gamma 0.5 --plot p.svg")
    assert "Q($\\bad{$)" in (tmp_path / "p.svg").read_text()


@pytest.mark.parametrize("arguments", ["4x3 --gamma 0.9", "two-goal-line --symbolic"])
def test_plots_are_written(refq, tmp_path, arguments):
    refq(f"solve {arguments} --plot p.svg")
    assert ("0.826" if "symbolic" in arguments else "column") in (tmp_path / "p.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("line", "give a discount"),
        ("line --gamma x", "--gamma: 'x'"),
        ("line --symbolic --gamma 0.9", "leave out --gamma"),
        ("line --symbolic --horizon 3", "--horizon does not go with"),
        ("4x3 --symbolic --over step-reward", "add --gamma"),
        ("maze --symbolic --over hole-reward --gamma 0.9", "no step"),
        ("line --gamma 0.9 --plot p.doc", r"\.png"),
        ("line --gamma 0.9 --start 9", "no state '9'"),
        ("line --gamma 0.9 --epsilon=", "--epsilon: ''"),
        ("line --gamma 0.9 --hole-reward 1", "line has no hole reward to change"),
    ],
)
def test_bad_options_say_what_to_do(refq, arguments, message):
    with pytest.raises(InputError, match=message):
        refq(f"solve {arguments}")


def test_help_lists_every_world(refq):
    words = refq("solve --help").replace(",", " ").replace(".", " ").split()
    assert set(worlds.WORLDS) <= set(words)


@pytest.mark.parametrize("job", ["learn line --steps 100", "compare line q.npy --gamma 0.9"])
def test_a_small_job_imports_nothing_heavy(job, tmp_path):
    np.save(tmp_path / "q.npy", np.tile([0, 1], (5, 1)))
    command = [sys.executable, "-X", "importtime", "-m", "refq", *job.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"numba", "scipy", "sympy", "matplotlib", "gymnasium"}


@pytest.mark.parametrize("unseen", ["\u200b", "\ufeff", "\xad"])
def test_a_state_that_differs_by_an_unseen_mark_is_no_new_terminal(refq, tmp_path, unseen):
    rows = f"a,go,b{unseen},1,0,false\nb,go,a,1,1,true\n"
    (tmp_path / "m.csv").write_text(HEAD + rows, encoding="utf-8")
    with pytest.raises(InputError, match=r"line 2, next_state: is .* the same as 'b'"):
        refq("solve m.csv --gamma 0.9")


def test_numbers_show_no_more_than_is_proven():
    assert tables.number(4.5799996, 9e-7) == "4.58"
    assert tables.number(-1e-9, 1e-7) == "0"
    assert tables.bound_text(1.01e-7) == "1.1e-7"


def test_compare_passes_what_solve_prints_and_fails_its_opposite(refq, tmp_path):
    result = refq("solve maze --gamma 0.9 --json")
    (tmp_path / "q.json").write_text(json.dumps(result))
    assert "PASS" in refq("compare maze q.json --gamma 0.9")
    np.save(tmp_path / "q.npy", -np.array(result["q"], float))
    report = refq("compare maze q.npy --gamma 0.9 --json --plot p.svg", status=1)
    assert (report["verdict"], len(report["wrong_states"])) == ("fail", 11)
    assert report["value_lost"] == pytest.approx(result["start_value"] + 10)
    assert "not optimal" in (tmp_path / "p.svg").read_text()


def test_the_first_sweeps(refq, tmp_path):
    result = refq("solve line --gamma 0.9 --sweeps 2 --exact --json")
    assert result["sweeps"] == [["-1", "-1", "-1", "10", "0"], ["-19/10", "-19/10", "8", "10", "0"]]
    assert result["v"] == result["sweeps"][-1]
    text = refq("solve line --gamma 0.9 --sweeps 40 --plot sweeps.png")
    assert "-1  -1.9  -2.71  4.58" in text and "V40" in text and "V10" not in text
    assert (tmp_path / "sweeps.png").exists()


@pytest.mark.parametrize("other", ["--horizon 2", "--policy uniform", "--symbolic"])
def test_sweeps_take_no_option_that_they_would_ignore(refq, other):
    with pytest.raises(InputError, match="does not go with"):
        refq(f"solve line --gamma 0.9 --sweeps 2 {other}")


def test_the_average_reward(refq):
    result = refq("solve forest --average --exact --json")
    assert (result["gain"], result["bias"]) == (["81/25"] * 3, ["-162/25", "-72/25", "28/25"])
    assert "Reward per step from the start: 3.24" in refq("solve forest --average")
    assert "--average" in refq("solve forest --gamma 1")
    with pytest.raises(InputError, match="--gamma does not go with --average"):
        refq("solve forest --average --gamma 0.9")


@pytest.mark.parametrize("world", ["gambler --gamma 1", "blackjack --gamma 1", "5x5 --average"])
def test_each_shape_of_world_is_drawn_with_its_own_words(refq, tmp_path, world):
    refq(f"solve {world} --plot drawn.svg")
    words = {"gambler": "stake", "blackjack": "usable ace = 1", "5x5": "the gain is 2"}
    assert words[world.split()[0]] in (tmp_path / "drawn.svg").read_text()


@pytest.mark.parametrize("world", ["4x3", "line"])
def test_compare_shows_and_draws_values_and_policies(refq, world):
    best = refq(f"solve {world} --gamma 0.9 --json")
    np.save("v.npy", best["v"])
    np.save("p.npy", np.zeros(len(best["v"]), int))
    assert "read as a V-table" in refq(f"compare {world} v.npy --gamma 0.9 --plot v.png")
    assert "Action not optimal in" in refq(f"compare {world} p.npy --gamma 0.9 --plot p.png", 1)
    result = refq(f"compare {world} v.npy --gamma 0.9 --policy p.npy --plot w.png --json", 1)
    assert (result["kind"], result["q"], result["nearest"]) == ("v", None, None)
