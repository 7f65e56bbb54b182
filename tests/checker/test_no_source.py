"""A part that was typed at a prompt has no source to read, and is judged by its values."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import refq
from tests.checker.multi_step_parts import IMPORTS, SARSA_LAMBDA
from tests.checker.test_parts import CHOICE, THREE_ACTIONS_AGENT, TRAIN, UPDATE, changed


def check(source, name):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return refq.check(namespace[name])


def test_the_readme_s_python_runs_from_standard_input(tmp_path):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    code = re.search(r"```python\n(.*?)```", readme, re.DOTALL)[1]
    assert "refq.assert_correct" in code
    subprocess.run([sys.executable], input=code, text=True, check=True, cwd=tmp_path)


def test_a_right_loop_passes():
    report = check(IMPORTS + SARSA_LAMBDA, "sarsa_lambda")
    assert (report.verdict, report.algorithm) == ("pass", "sarsa-lambda")


@pytest.mark.parametrize(
    ("source", "name", "fault"),
    [
        (changed(UPDATE, " * (not done)", ""), "update", "bootstraps-past-terminal"),
        (changed(TRAIN, CHOICE, "int(Q[s].argmax())"), "train", "never-explores"),
    ],
    ids=["update", "loop"],
)
def test_a_fault_is_named(source, name, fault):
    assert check(source, name).faults == [fault]


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (changed(TRAIN, "Q[s, a] +=", "r = np.clip(r, -1, 1); Q[s, a] +="), "train"),
        (changed(UPDATE, "q[s][a] +=", "return"), "update"),
        (THREE_ACTIONS_AGENT, "Agent"),
    ],
    ids=["clips rewards", "returns the change", "has actions of its own"],
)
def test_right_code_that_values_cannot_settle_is_inconclusive(source, name):
    report = check(source, name)
    assert report.verdict == "inconclusive" and "Define it in a file" in report.reason
