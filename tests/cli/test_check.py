"""The arguments of `refq check`."""

import json

import pytest
from typer.testing import CliRunner

import refq
from refq.cli.app import app


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    return lambda *arguments: CliRunner().invoke(app, ["check", *arguments], catch_exceptions=False)


def test_settings_are_typed_as_for_the_other_commands(check, tmp_path):
    columns = ["state", "action", "reward", "next_state", "terminated", "truncated", "q"]
    history = refq.learn(refq.load("line"), gamma=0.9, epsilon=1, steps=400, history=True).history
    rows = [columns, *history[columns].tolist()]
    (tmp_path / "run.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    verdicts = [
        json.loads(check("run.csv", "--json", "--alpha", "1/10", "--gamma", gamma).stdout)[
            "verdict"
        ]
        for gamma in ("9/10", "1/2")
    ]
    assert verdicts == ["pass", "fail"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([""], "a target is empty"),
        (["a.py", "--gamma", "0,9"], "--gamma: '0,9'"),
        (["a.py", "--html", "report", "--junit", "./report"], "its own file"),
    ],
)
def test_bad_arguments_say_what_to_do(check, tmp_path, arguments, message):
    with pytest.raises(refq.InputError, match=message):
        check(*arguments)
    assert not list(tmp_path.iterdir())
