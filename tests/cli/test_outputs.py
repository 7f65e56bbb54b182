"""An output option never replaces an input, or a file of another kind."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from refq import InputError
from refq.cli.app import app


@pytest.fixture
def refq(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return lambda command: CliRunner().invoke(app, command.split(), catch_exceptions=False)


@pytest.mark.parametrize(
    ("command", "name", "cause"),
    [
        ("solve line --gamma 0.9 --policy p.json --save p.json", "p.json", "an input"),
        ("solve line --save p.json", "p.json", "not a saved model"),
        ("solve line --gamma 0.9 --plot notes.svg", "notes.svg", "not a picture"),
        ("learn line --plot notes.png", "notes.png", "not a picture"),
        ("compare line q.png --gamma 0.9 --plot q.png", "q.png", "not a picture"),
        ("check --html sarsa.js -- node sarsa.js", "sarsa.js", "an input"),
        ("check --html index.html a.py", "index.html", "not a report page"),
        ("check --junit pom.xml a.py", "pom.xml", "not a JUnit report"),
        ("vectors -o mine.py", "mine.py", "not a file of test vectors"),
    ],
)
def test_the_file_is_unchanged(refq, command, name, cause):
    Path(name).write_text('["right", "right", "right", "right", null]')
    with pytest.raises(InputError, match=f"would replace {name}, which is {cause}"):
        refq(command)
    assert Path(name).read_text() == '["right", "right", "right", "right", null]'


def test_a_model_is_not_saved_over_itself_under_another_name(refq):
    refq("solve line --save m.json")
    Path("link.json").symlink_to("m.json")
    with pytest.raises(InputError, match="an input"):
        refq("solve m.json --start 2 --save link.json")


@pytest.mark.parametrize(
    "command",
    [
        "solve line --save out.json",
        "vectors --algorithm sarsa -o out",
        "check none.py --html out",
        "check none.py --junit out",
        *(f"solve line --gamma 0.9 --plot out.{suffix}" for suffix in ("png", "svg", "pdf")),
    ],
)
def test_an_empty_file_and_an_earlier_output_are_replaced(refq, command):
    out = Path(command.split()[-1])
    out.touch()
    refq(command)
    first = out.stat()
    refq(command)
    assert first.st_size and out.stat().st_ino != first.st_ino
