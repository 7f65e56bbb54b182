"""Broken adapters get a message that says what they printed and what to do."""

import sys

import psutil
import pytest

from refq.checker.options import Options
from refq.checker.programs import check_program
from refq.checker.programs.process import Process, ProtocolError
from refq.checker.run.keeper import landlock_version


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("print('\\nWelcome!')", "Line 2 of its output breaks the protocol: `Welcome!`"),
        ("exit(7)", 'exited with status 7 without answering `{"type":"hello","protocol":1}`'),
        ("import os; os.abort()", "ended by signal 6"),
        ("import os; os.close(1); os.read(0, 99); os.read(0, 99)", "closed its standard output"),
        ("while True: print('{' * 999, end='')", "longer than 1,048,576 bytes"),
        ("while True: print('y')", "Line 1 of its output"),
    ],
)
def test_a_broken_program_is_an_error(source, expected):
    with pytest.raises(ProtocolError) as caught:
        Process([sys.executable, "-S", "-c", f"from sys import exit\n{source}"], patience=10)
    assert expected in caught.value.reason
    assert len(caught.value.reason) < 500 and not caught.value.silent


@pytest.mark.parametrize(
    ("script", "expected"),
    [("read a; read b", "fflush(stdout)"), ("printf '{}'; read a; read b", "printed `{}` and no")],
)
def test_silence_is_explained(script, expected):
    with pytest.raises(ProtocolError) as caught:
        Process(["sh", "-c", script], patience=0.5)
    assert expected in caught.value.reason and caught.value.silent


def test_standard_error_is_free_and_its_end_is_kept():
    source = "import sys; sys.stderr.write('log\\n' * 500_000 + 'the cause')"
    with pytest.raises(ProtocolError) as caught:
        Process([sys.executable, "-S", "-c", source], patience=10)
    assert caught.value.printed.endswith("log\nthe cause") and len(caught.value.printed) <= 2000


def test_a_missing_program_is_explained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def reason():
        report = check_program(["learner"], Options())
        assert (report.verdict, report.target) == ("error", "learner")
        return report.reason

    assert "Build it first" in reason()
    (tmp_path / "learner").touch()
    assert "not executable" in reason()
    (tmp_path / "learner").chmod(0o755)
    assert "Write ./learner" in reason()
    assert "quotation marks" in check_program(["sh run.sh"], Options()).reason


def test_it_leaves_no_process_and_no_file_behind(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "table.txt").write_text("precious")
    (tmp_path / "run.sh").write_text("echo lost > table.txt; sleep 100 & echo $!; wait")
    report = check_program(["sh", "run.sh"], Options())
    assert report.verdict == "error"
    assert (tmp_path / "table.txt").read_text() == "precious"
    pid = int(report.reason.split("`")[1])
    if psutil.pid_exists(pid):
        sleeper = psutil.Process(pid)
        psutil.wait_procs([sleeper], timeout=0.2)
        assert not sleeper.is_running() or sleeper.status() == psutil.STATUS_ZOMBIE


@pytest.mark.skipif(not landlock_version(), reason="needs Linux's Landlock")
def test_it_cannot_write_beside_its_source(tmp_path):
    (tmp_path / "table.txt").write_text("precious")
    (tmp_path / "run.sh").write_text('echo own > log && echo lost > "$(dirname "$0")/table.txt"')
    with pytest.raises(ProtocolError) as caught:
        Process(["sh", str(tmp_path / "run.sh")], patience=10)
    assert (tmp_path / "table.txt").read_text() == "precious"
    assert "table.txt" in caught.value.printed and "scratch" in caught.value.reason
