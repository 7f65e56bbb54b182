import json
import textwrap
from pathlib import Path

import pytest

from refq.checker.run import Subject, run
from refq.checker.targets import Target

PLAIN_TASKS = """
def execute(session):
    session.execute()

def call(session, arguments=()):
    session.send(session.load()(*arguments))
"""


class Project:
    """A folder of the user's files, and ways to run them."""

    def __init__(self, root):
        self.root = root

    def write(self, name, text=""):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def run(self, target, task="plain_tasks:execute", timeout=60, arguments=None, **options):
        subject = Subject.from_target(Target.parse(str(target)), **options)
        return run(task, subject, arguments or {}, timeout)

    def script(self, text, **options):
        return self.run(self.write("main.py", text), **options)

    def printed(self, text, **options):
        ending = self.script(text, **options)
        assert ending.status == "finished", (ending.reason, ending.traceback)
        return ending.output

    def notebook(self, *sources, name="nb.ipynb"):
        cells = [{"cell_type": "code", "source": source.splitlines(True)} for source in sources]
        return self.write(name, json.dumps({"nbformat": 4, "cells": cells}))

    def task(self, text, target="main.py", **options):
        """Run a function `task(session)` that is written here."""
        (self.root.parent / "tasks" / "the_task.py").write_text(textwrap.dedent(text))
        return self.run(target, "the_task:task", **options)

    def call(self, value, *arguments, task="plain_tasks:call"):
        return run(task, Subject.from_object(value), {"arguments": arguments}, 60)

    def contents(self):
        return {p: p.is_file() and p.read_bytes() for p in self.root.rglob("*")}


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("rl-cache-eviction", "tasks"):
        (tmp_path / name).mkdir()
    (tmp_path / "tasks" / "plain_tasks.py").write_text(PLAIN_TASKS)
    monkeypatch.chdir(tmp_path / "rl-cache-eviction")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "tasks"))
    return Project(Path.cwd())


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """An interpreter with nothing installed, not even refq."""
    import venv

    folder = tmp_path_factory.mktemp("bare")
    venv.create(folder, symlinks=True)
    return folder / "bin" / "python"
