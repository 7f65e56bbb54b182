"""Scripts and notebooks: what the report says, and how their runs may end."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import refq

EXAMPLE = Path(__file__).parents[2] / "docs/examples/frozen_lake.py"
RIGHT = """import random
import gymnasium as gym
import numpy as np

env = gym.make("CliffWalking-v1", max_episode_steps=30)
alpha, gamma, epsilon = 0.5, 0.9, 0.2
Q = np.zeros((48, 4))
for episode in range(20):
    state, _ = env.reset()
    done = False
    while not done:
        action = env.action_space.sample() if random.random() < epsilon else int(Q[state].argmax())
        next_state, reward, terminated, truncated, _ = env.step(action)
        done = terminated or truncated
        if terminated:
            target = reward
        else:
            target = reward + gamma * Q[next_state].max()
        Q[state, action] += alpha * (target - Q[state, action])
        state = next_state
"""
WRONG = RIGHT.replace("if terminated:", "if done:")
#: It needs only the standard library.
CORRIDOR = """import random, sys
steps, Q = int(sys.argv[1]), [[0.0, 0.0] for _ in range(6)]
here = 0
for _ in range(steps):
    a = random.randrange(2) if random.random() < 0.3 else Q[here].index(max(Q[here]))
    there = max(here + 2 * a - 1, 0)
    Q[here][a] += 0.1 * (-1 + 0.9 * max(Q[there]) - Q[here][a])
    here = there % 5
"""


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(source, target="train.py", **options):
        Path(target.partition(":")[0]).write_text(source, encoding="utf-8")
        return refq.check(target, **options)

    return run


def test_the_readmes_example_has_its_fault():
    assert refq.check(EXAMPLE).faults == ["truncation-treated-as-terminal"]


def test_a_fault_comes_with_the_rule_the_lines_the_arithmetic_and_a_reproduction(check):
    report = check(WRONG)
    assert report.update == (
        "Q[state, action] = Q[state, action] + "
        "alpha * (reward + gamma * Q[next_state].max() - Q[state, action])"
    )
    assert report.textbook == "Q[s, a] = Q[s, a] + alpha * (r + gamma * max Q[s'] - Q[s, a])"
    [finding] = [finding for finding in report.findings if finding.severity == "fault"]
    assert (finding.id, finding.location) == ("truncation-treated-as-terminal", "train.py:19")
    assert [(line["place"], line["code"]) for line in finding.lines] == [
        ("train.py:14", "done = terminated or truncated"),
        ("train.py:16", "target = reward"),
        ("train.py:19", "Q[state, action] += alpha * (target - Q[state, action])"),
    ]
    example = finding.counterexample
    assert example.transitions[-1]["truncated"]
    assert example.expected < example.observed
    assert example.arithmetic.endswith(f"= {example.expected:.6g}")
    namespace = {}
    exec(finding.reproduction, namespace)
    with pytest.raises(AssertionError, match=finding.id):
        namespace["test_no_truncation_treated_as_terminal"]()
    Path("train.py").write_text(RIGHT)
    namespace["test_no_truncation_treated_as_terminal"]()


def test_a_time_limit_that_no_episode_met_is_lowered_in_a_second_run(check):
    def at_ease(source):
        return source.replace("max_episode_steps=30", "max_episode_steps=100_000")

    report = check(at_ease(WRONG))
    assert report.faults == ["truncation-treated-as-terminal"]
    assert any("ran again" in fact for fact in report.facts)
    assert check(at_ease(RIGHT)).verdict == "pass"
    assert check(WRONG.replace(", max_episode_steps=30", "")).verdict == "pass"


def test_a_count_of_its_own_is_a_time_limit_too(check):
    source = RIGHT.replace(", max_episode_steps=30", "").replace("done = False", "done = t = 0")
    source = source.replace(
        "done = terminated or truncated", "t += 1; done = terminated or t == 30"
    )
    assert check(source).verdict == "pass"
    assert check(source.replace("if terminated:", "if done:")).faults == [
        "truncation-treated-as-terminal"
    ]


def test_a_notebook_names_its_cell(check):
    setup, loop = RIGHT.split("for episode")
    cells = ["%matplotlib inline\n!pip install nothing", setup, "for episode" + loop]
    code = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    notebook = {"nbformat": 4, "nbformat_minor": 4, "metadata": {}}
    notebook["cells"] = [code | {"source": source.replace("+=", "-=")} for source in cells]
    report = check(json.dumps(notebook), "lab.ipynb")
    assert (report.faults, report.findings[0].location) == (["wrong-sign"], "lab.ipynb, cell 3:12")


@pytest.mark.parametrize(
    ("accident", "verdict", "said"),
    [
        ("1 / 0", "error", "ZeroDivisionError: division by zero (train.py:21)"),
        ("input('Go on?')", "error", "asked for input"),
        ("import os; os._exit(3)", "error", "status 3"),
        ("import no_such_module", "error", "--python"),
        ("while episode == 10: pass", "inconclusive", "train.py:21, which went on with no update"),
    ],
)
def test_an_accident_in_the_middle_of_training_never_passes(check, accident, verdict, said):
    guard = "" if accident.startswith("while") else "if episode == 10: "
    report = check(f"{RIGHT}    {guard}{accident}\n")
    assert (report.verdict, report.faults) == (verdict, [])
    assert said in report.reason


def test_a_crash_after_training_is_an_error_and_leaves_a_fault_standing(check):
    report = check(RIGHT + "print(total)\n")
    assert report.verdict == "error"
    assert 'train.py", line 21' in report.traceback
    assert "checker" not in report.traceback
    report = check(WRONG + "print(total)\n")
    assert report.faults == ["truncation-treated-as-terminal"]
    assert "NameError" in report.reason


@pytest.mark.parametrize("ending", ["input()", "while True: pass"])
def test_waiting_for_a_person_after_training_costs_no_verdict(check, ending):
    report = check(RIGHT + ending)
    assert report.verdict == "pass"
    assert "what refq saw until then" in report.reason


def test_a_run_that_outlasts_the_budget_is_judged_on_what_was_seen(check):
    report = check(CORRIDOR, args=[str(10**12)])
    assert report.verdict == "pass"
    assert "stopped after 1,000,000 updates" in report.reason


def test_two_checks_of_an_unseeded_script_agree(check):
    assert check(WRONG).to_dict() == check(WRONG).to_dict()


def test_a_function_that_saves_its_table_leaves_the_users_file(check, tmp_path, monkeypatch):
    (tmp_path / "q.npy").write_bytes(b"mine")
    indented = "".join(f"    {line}\n" for line in RIGHT.splitlines()[5:])
    source = (
        f"import random\nimport numpy as np\ndef train(env):\n{indented}    np.save('q.npy', Q)"
    )
    (tmp_path / "saving.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    refq.assert_correct(__import__("saving").train)
    assert (tmp_path / "q.npy").read_bytes() == b"mine"


def test_it_runs_with_arguments_in_an_interpreter_that_has_no_packages(tmp_path):
    oldest = next(filter(None, map(shutil.which, ("python3.9", "python3.10"))), None)
    is_usable = oldest and not subprocess.run([oldest, "-c", ""], capture_output=True).returncode
    python = oldest if is_usable else sys.executable
    subprocess.run([python, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    (tmp_path / "train.py").write_text(CORRIDOR.replace("max(Q[there])", "max(Q[here])"))
    command = [sys.executable, "-m", "refq", "check", "train.py", "--python", "bare", "--", "900"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "bootstraps-from-current-state" in done.stdout) == (1, True)


def test_a_projects_module_may_have_the_name_of_one_that_refq_uses(check):
    Path("statistics.py").write_text("def summary(table): return len(table)")
    source = f"import statistics\n{CORRIDOR}\nstatistics.summary(Q)"
    assert check(source, args=["900"]).verdict == "pass"


def test_a_long_training_is_left_for_the_learner_that_follows(check):
    later = CORRIDOR.replace("max(Q[there])", "max(Q[here])").replace("int(sys.argv[1])", "900")
    report = check(CORRIDOR + later, args=[str(10**12)], timeout=8)
    assert report.faults == ["bootstraps-from-current-state"]


def test_a_long_run_is_not_passed_if_it_cannot_go_on_to_its_second_learner(check):
    report = check(f"{CORRIDOR}\nassert False\n{CORRIDOR}", args=[str(10**12)], timeout=8)
    assert report.verdict == "inconclusive"
    assert "had not run yet" in report.reason
