"""How the command ends, and what it leaves of the files that it writes to."""

import os
import subprocess
import sys
from importlib.metadata import version

import pytest
from typer.testing import CliRunner

from refq import InputError
from refq.cli import app
from refq.cli.main import main
from refq.files import replacing

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes, links or modes")


def test_version_and_short_help():
    assert CliRunner().invoke(app.app, ["--version"]).stdout == f"refq {version('refq')}\n"
    assert "Usage" in CliRunner().invoke(app.app, ["solve", "-h"]).stdout


@pytest.mark.parametrize("command", ["", *app.COMMANDS])
def test_help_shows_no_value_after_a_flag(command):
    text = CliRunner().invoke(app.app, [*command.split(), "--help"]).stdout
    assert "--help" in text
    assert "<bool>" not in text


@pytest.mark.parametrize(
    ("accident", "message"), [(MemoryError, "not enough memory"), (KeyError, "bug in refq")]
)
def test_an_accident_is_not_the_verdict_fail(monkeypatch, capsys, accident, message):
    def command():
        raise accident

    monkeypatch.setattr(app, "app", command)
    with pytest.raises(SystemExit) as ending:
        main()
    assert ending.value.code == 2
    assert message in capsys.readouterr().err


@posix_only
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_is_not_the_verdict_fail(unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        done = subprocess.run(
            [sys.executable, "-m", "refq", "--version"],
            stdout=pipe,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        )
    assert (done.returncode, done.stderr) == (141, b"")


@posix_only
def test_the_log_that_output_is_appended_to_is_not_replaced(tmp_path):
    log, screen = tmp_path / "log", os.dup(1)
    log.write_text("earlier")
    with log.open("a") as stream:
        os.dup2(stream.fileno(), 1)
    try:
        with pytest.raises(InputError, match="own output"), replacing(log) as scratch:
            scratch.write_text("report")
    finally:
        os.dup2(screen, 1)
        os.close(screen)
    assert log.read_text() == "earlier"


@posix_only
def test_a_private_file_stays_private(tmp_path):
    grades = tmp_path / "grades.html"
    grades.touch(0o600)
    with replacing(grades) as scratch:
        scratch.write_text("new")
    assert (grades.read_text(), grades.stat().st_mode & 0o777) == ("new", 0o600)


def test_ctrl_c_during_the_imports_leaves_no_traceback():
    code = """
import sys
from refq.cli.main import main
class Interrupter:
    def find_spec(self, name, *_):
        if name == "typer":
            raise KeyboardInterrupt
sys.meta_path.insert(0, Interrupter())
main()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")
