"""Build and run the learners in docs/examples, as they are and with mistakes put in."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from refq.checker.options import Options
from refq.checker.programs import check_program
from tests.checker.programs.test_protocol import is_valid

DOCS = Path(__file__).parents[3] / "docs"
RIGHT = {
    "q_learning.c": "q-learning",
    "sarsa.js": "sarsa",
    "update.c": "expected-sarsa",
    "update.js": "q-learning",
}
DOUBLE_Q = """function update({ q, q2, actions, alpha, gamma, state, action, reward, next_state, terminated }) {
  const [own, other] = Math.random() < 0.5 ? [q, q2] : [q2, q];
  const row = own.slice(next_state * actions, (next_state + 1) * actions);
  const ahead = terminated ? 0 : other[next_state * actions + row.indexOf(Math.max(...row))];
  own[state * actions + action] += alpha * (reward + gamma * ahead - own[state * actions + action]);
  return { q, q2 };
}
function unused("""  # noqa: E501
TD = """function update({ v, alpha, gamma, state, reward, next_state, terminated }) {
  v[state] += alpha * (reward + (terminated ? 0 : gamma * v[next_state]) - v[state]);
  return v;
}
function unused() {"""


@pytest.fixture
def build(tmp_path, monkeypatch):
    """The command, with a relative path, that runs an example after these edits."""
    monkeypatch.chdir(tmp_path)

    def build(name, edits=None):
        tool = "cc" if name.endswith(".c") else "node"
        if not shutil.which(tool):
            assert not os.environ.get("CI"), f"CI needs {tool}"
            pytest.skip(f"{tool} is not installed")
        source = (DOCS / "examples" / name).read_text()
        for old, new in (edits or {}).items():
            assert old in source
            source = source.replace(old, new)
        Path(name).write_text(source)
        if tool == "node":
            return ["node", name]
        strictly = [] if edits else ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
        subprocess.run(["cc", *strictly, name, "-o", "learner"], check=True)
        return ["./learner"]

    return build


def check(command, **options):
    return check_program(command, Options(**options))


def assert_right(report, algorithm):
    assert (report.verdict, report.algorithm, report.findings) == ("pass", algorithm, [])
    passed = {check.id for check in report.checks if check.status == "pass"}
    assert passed >= {"update-rule", "termination", "truncation"}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_example_passes_and_both_sides_keep_to_the_schema(
    build, tmp_path, monkeypatch, name
):
    command = build(name)
    # A program may write to the hidden folders at home, as toolchains do.
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".cache").mkdir()
    record = 'tee -a ~/.cache/from_refq | "$@" | tee -a ~/.cache/from_program'
    assert_right(check(["sh", "-c", record, "sh", *command]), RIGHT[name])
    for side in ("from_refq", "from_program"):
        lines = (tmp_path / ".cache" / side).read_text().splitlines()[:30]
        assert len(lines) == 30 and all(is_valid(json.loads(line), side) for line in lines)
    # These examples are the first release's, which is sent no key that it did not know.
    sent = (tmp_path / ".cache" / "from_refq").read_text()
    assert sent.startswith('{"type":"hello","protocol":1}\n')
    assert not re.search('"(n|lambda|planning_steps|v)"', sent)


@pytest.mark.parametrize(
    ("name", "edits", "fault"),
    [
        (
            "q_learning.c",
            {"(terminated ? 0": "(terminated || truncated ? 0", "%.17g": "%.3f"},
            "truncation-treated-as-terminal",
        ),
        ("sarsa.js", {"random() < epsilon": "random() > epsilon"}, "epsilon-inverted"),
        (
            "update.js",
            {"  const nextRow": "  if (!reward) return q;\n  const nextRow"},
            "update-mismatch",
        ),
        ("update.js", {"Math.max(...": "Math.max(0, ..."}, "max-starts-at-zero"),
        (
            "update.c",
            {'!field("terminated")': "1", "%.17g": "%g", "double": "float"},
            "bootstraps-past-terminal",
        ),
    ],
)
def test_a_broken_example_gets_its_fault_and_none_for_rounding(build, name, edits, fault):
    report = check(build(name, edits))
    assert (report.verdict, report.faults) == ("fail", [fault])
    assert report.findings[0].location is None


def test_a_single_update_may_be_of_state_values(build):
    source = Path(build("update.js")[1]).read_text()
    edits = {
        source[source.index("function update(") :].partition("\n")[0]: TD,
        'mode: "update"': 'mode: "update", learns: "v"',
        "q: update(message)": "v: update(message)",
    }
    assert_right(check(build("update.js", edits)), "td")


def test_double_q_sends_two_tables(build):
    edits = {
        "function update(": DOUBLE_Q,
        'mode: "update"': 'mode: "update", tables: 2',
        "q: update(message)": "...update(message)",
    }
    assert_right(check_program(build("update.js", edits), Options(timeout=120)), "double-q")


def test_a_forgotten_flush_is_pointed_out(build):
    report = check(build("q_learning.c", {"fflush(stdout);": ""}), timeout=1)
    assert report.verdict == "inconclusive" and "fflush(stdout)" in report.reason


def test_a_crash_in_mid_run_is_an_error_with_the_program_s_own_words(build, run_refq):
    command = build("sarsa.js", {"if (terminated || truncated) break;": "if (terminated) oops();"})
    result = run_refq("check", "--json", "--", *command)
    report = json.loads(result.stdout)
    assert (result.returncode, report["verdict"], report["target"]) == (2, "error", "node sarsa.js")
    assert "oops is not defined" in report["traceback"]


def test_the_manual_s_conversations_keep_to_the_schema():
    page = (DOCS / "reference" / "protocol.md").read_text()
    lines = re.findall(r"^(refq|program) +(\{.*)$", page, re.MULTILINE)
    assert len(lines) == 10
    assert all(is_valid(json.loads(line), f"from_{side}") for side, line in lines)


@pytest.mark.parametrize("name", RIGHT)
def test_the_protocol_takes_under_40_lines(name):
    source = (DOCS / "examples" / name).read_text()
    assert source.split("[start:protocol]")[1].split("[end:protocol]")[0].count("\n") < 40
