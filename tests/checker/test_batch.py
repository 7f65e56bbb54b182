"""A class at once: which files count, who can disturb whom, and how a run ends."""

import json
import signal
import subprocess
import sys
import time
from xml.etree import ElementTree

import psutil
import pytest

from refq.checker import batch, folders
from refq.checker.options import Options
from refq.checker.report import Check, Finding, Report
from refq.errors import InputError, RefusalError

LEARNER = """
def update(Q, state, action, reward, next_state, terminated, alpha, gamma):
    best = 0 if terminated else max(Q[next_state])
    Q[state][action] += alpha * (reward + gamma * best - Q[state][action])
"""
FAULTY = LEARNER.replace("gamma * best", "best")
ENDLESS = """
import subprocess, sys, threading
subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
threading.Event().wait(60)
"""


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.fixture
def check_all(tmp_path, monkeypatch):
    """Run a batch on files whose first word is their verdict, to test the batch alone."""

    def canned(target, options):
        word = (tmp_path / target).read_text().split()[0]
        if word == "bug":
            raise KeyError("in refq")
        if word == "nothing":
            return Report("inconclusive", target, checks=[Check("subject", "not-exercised")])
        findings = [Finding.of("missing-discount")] if word == "fail" else []
        return Report(word if word in batch.EXIT_STATUS else "error", target, findings=findings)

    def run(files, **options):
        write(tmp_path / "class", files)
        return batch.check_all(["class"], Options(**options), 2, lambda done, total: None)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(batch, "check_target", canned)
    return run


def verdicts(result):
    return {report.target.removeprefix("class/"): report.verdict for report in result.reports}


@pytest.mark.parametrize(
    ("words", "status"),
    [("pass pass", 0), ("pass inconclusive", 3), ("inconclusive error", 2), ("error fail", 1)],
)
def test_a_fault_decides_the_exit_status_before_anything_else(check_all, words, status):
    files = {f"{index}.py": word for index, word in enumerate(words.split())}
    assert check_all(files).exit_status == status


def test_hidden_and_tool_files_are_left_out(check_all):
    junk = [".git/a.py", "a/.ipynb_checkpoints/a.ipynb", "a/env/lib/b.py", "a/env/pyvenv.cfg"]
    junk += ["__MACOSX/a/b.py", "a/._agent.py", "a/setup.py", "a/report.pdf"]
    files = dict.fromkeys(junk, "fail") | {"a/src/agent.PY": "pass", "a/src/__init__.py": ""}
    assert verdicts(check_all(files)) == {"a/src/agent.PY": "pass"}


def test_helpers_and_data_are_passed_over_and_no_student_is(check_all):
    result = check_all(
        {
            "ann/agent.py": "pass",
            "ann/plots.py": "nothing",
            "ann/returns.csv": "episode,return\n1,2\n",
            "bo/agent.py": "pass",
            "bo/sarsa.py": "error",
            "bo/run.csv": "state,action,reward,next_state,terminated,q\n0,0,oops,1,0,1\n",
            "cy/agent.py": "nothing",
            "di/essay.pdf": "",
            "ed/returns.csv": "episode,return\n1,2\n",
        }
    )
    assert list(result.skipped) == ["class/ann/plots.py", "class/ann/returns.csv"]
    assert verdicts(result) == {
        "ann/agent.py": "pass",
        "bo/agent.py": "pass",
        "bo/run.csv": "error",
        "bo/sarsa.py": "error",
        "cy/agent.py": "inconclusive",
        "di": "error",
        "ed/returns.csv": "error",
    }


def test_among_loose_files_only_an_imported_one_is_a_helper(check_all):
    files = {"ann.py": "pass\nimport maze, bo", "bo.py": "fail", "cy.py": "nothing"}
    result = check_all(files | {"maze.py": "nothing", "figures/a.png": ""})
    assert verdicts(result) == {"ann.py": "pass", "bo.py": "fail", "cy.py": "inconclusive"}
    assert list(result.skipped) == ["class/maze.py"]


def test_a_linked_folder_is_followed_and_a_loop_is_not(check_all, tmp_path):
    write(tmp_path, {"elsewhere/agent.py": "fail", "class/ann/agent.py": "pass"})
    (tmp_path / "class/bo").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "class/ann/up").symlink_to(tmp_path / "class")
    assert verdicts(check_all({})) == {"ann/agent.py": "pass", "bo/agent.py": "fail"}


def test_a_failure_of_refq_costs_one_report(check_all):
    assert verdicts(check_all({"a.py": "bug", "b.py": "pass"})) == {"a.py": "error", "b.py": "pass"}


def test_a_waiver_is_stale_only_if_nobody_needs_it(check_all):
    waive = {"missing-discount": "as taught"}
    assert check_all({"a.py": "pass"}, waive=waive).exit_status == 1
    assert check_all({"b.py": "fail"}, waive=waive).exit_status == 0


def test_a_folder_with_nothing_or_too_much_is_refused(check_all, monkeypatch):
    with pytest.raises(InputError, match="holds no"):
        check_all({"essay.pdf": ""})
    monkeypatch.setattr(folders, "MAX_FOLDER_FILES", 1)
    with pytest.raises(RefusalError, match="subfolders"):
        check_all({"a.py": "pass", "b.py": "pass"})


def test_a_real_class_in_every_format(run_refq, tmp_path):
    files = {
        "ann/agent.py": f"import helper\nprint('noise')\n{LEARNER}",
        "ann/helper.py": "SIZE = 4\n",
        "bo/agent.py": f"import helper\nassert helper.SIZE == 8\n{FAULTY}",
        "bo/helper.py": "SIZE = 8\n",
        "cy/agent.py": "import os\nos.write(1, b'\\x00\\x1b<b>')\nos._exit(3)\n",
    }
    write(tmp_path / "class", files)
    done = run_refq("check", "class", "--json", "--junit", "out.xml", "--html", "out.html")
    reports = [json.loads(line) for line in done.stdout.splitlines()]
    assert [report["verdict"] for report in reports] == ["pass", "fail", "error"], done.stdout
    assert done.returncode == 1
    assert "helper.py" in done.stderr
    assert len(ElementTree.parse(tmp_path / "out.xml").findall(".//testcase")) == 3
    assert "missing-discount" in (tmp_path / "out.html").read_text()


def test_a_loose_file_named_like_a_library_disturbs_nobody(run_refq, tmp_path):
    write(tmp_path / "class", {"ann.py": f"import colorsys\n{LEARNER}", "colorsys.py": "1 / 0"})
    lines = run_refq("check", "class").stdout.splitlines()
    assert [line.split()[0] for line in lines[1:3]] == ["pass", "error"]
    assert "2 checked: 1 pass, 1 error" in lines


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_process_and_no_half_written_page(tmp_path, number):
    write(
        tmp_path,
        {f"class/{index}.py": ENDLESS for index in range(6)}
        | {"out.html": "<!doctype html><title>refq: old"},
    )
    command = [sys.executable, "-m", "refq", "check", "class", "--jobs", "2", "--html", "out.html"]
    process = psutil.Popen(
        command,
        cwd=tmp_path,
        stdout=subprocess.DEVNULL,
        # A test run in the background starts with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    try:
        while len(family := process.children(recursive=True)) < 4:
            assert process.poll() is None
            time.sleep(0.05)
    finally:
        process.send_signal(number)
    assert process.wait(10) == 128 + number
    _, alive = psutil.wait_procs(family, timeout=0.2)
    assert [p for p in alive if p.status() != psutil.STATUS_ZOMBIE] == []
    assert sorted(path.name for path in tmp_path.iterdir()) == ["class", "out.html"]
    assert (tmp_path / "out.html").read_text() == "<!doctype html><title>refq: old"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--junit", "a.py", "b.py"], "would write to a.py"),
        (["a.py", "--html", "missing/out.html"], "does not exist"),
        (["a.py", "--waive", "missing-discount"], "needs a reason"),
        (["a.py", "--html", "out", "--csv", "out"], "--html and --csv would both"),
    ],
)
def test_bad_arguments_are_refused_before_anything_runs(run_refq, tmp_path, arguments, message):
    write(tmp_path, {"a.py": LEARNER})
    done = run_refq("check", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert (tmp_path / "a.py").read_text() == LEARNER
