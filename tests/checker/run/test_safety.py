"""Nothing of the user's changes, and nothing outlives the run."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from refq.checker.run import runner, supervision
from refq.checker.run.keeper import landlock_version

confined = pytest.mark.skipif(not landlock_version(), reason="needs Linux's Landlock")


@pytest.fixture(params=["kernel", "no kernel"])
def guards(request, monkeypatch):
    """The guard in Python must hold alone, as it has to on macOS and Windows."""
    if request.param == "no kernel":
        monkeypatch.setattr(runner, "landlock_version", lambda: 0)


@pytest.fixture
def saved(project):
    np.save("q.npy", [1.0])
    project.write("results/log.txt", "precious")
    with sqlite3.connect("runs.db") as database:
        database.execute("create table runs (n)")
    database.close()


WRITES = [
    "np.save(root / 'q.npy', [2.0])",
    "open(root / 'results/log.txt', 'a').write('more')",
    "(root / 'new.txt').write_text('new')",
    "os.remove(root / 'q.npy')",
    "os.replace(root / 'q.npy', root / 'old.npy')",
    "shutil.rmtree(root / 'results')",
    "os.makedirs(root / 'more/folders')",
    "np.memmap(root / 'q.npy', mode='r+')[:] = 0",
    "sqlite3.connect(root / 'runs.db').executescript('insert into runs values (1)')",
]
IMPORTS = "import os, shutil, sqlite3, numpy as np\nfrom pathlib import Path\n"


@pytest.mark.parametrize("write", WRITES)
def test_writes_land_in_the_copy_or_are_blocked(project, saved, guards, write):
    project.write("near.py", f"{IMPORTS}root = Path(__file__).resolve().parent\n{write}")
    project.write("far.py", f"{IMPORTS}root = Path({str(project.root)!r})\n{write}")
    before = project.contents()
    near, far = project.run("near.py"), project.run("far.py")
    assert project.contents() == before
    assert (near.status, far.status, far.users_fault) == ("finished", "blocked write", False)
    assert str(project.root) in far.reason


def test_a_live_function_does_not_replace_the_saved_table(project, saved):
    def train():
        np.save("q.npy", np.load("q.npy") + 1)
        return np.load("q.npy").tolist()

    assert project.call(train).messages == [[2.0]]
    assert np.load("q.npy") == [1.0]


def test_the_paths_that_a_live_function_holds_lead_to_the_copy(project, saved):
    path, folder, wall = project.root / "q.npy", f"{project.root}/results/", "/ / /"

    def train():
        np.save(path, [2.0])
        os.remove(folder + "log.txt")
        return np.load(path).tolist(), wall

    before = project.contents()
    assert project.call(train).messages == [([2.0], wall)]
    assert project.contents() == before


def test_other_programs_leave_the_originals_alone(project, saved, guards):
    project.write(
        "main.py",
        f"""
        import os, subprocess
        os.system("cp main.py q.npy; cp main.py {project.root}/q.npy")
        subprocess.run(["rm", "-r", "{project.root}/results"])
        """,
    )
    before = project.contents()
    assert project.run("main.py").status == "finished"
    assert project.contents() == before


@confined
def test_compiled_code_cannot_write_to_an_original(project, saved):
    source = f"import ctypes; print(ctypes.CDLL(None).unlink(b'{project.root}/q.npy'))"
    assert project.printed(source) == "-1"
    assert Path("q.npy").exists()


def test_links_do_not_lead_out_of_the_copy(project, tmp_path, guards):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared/table").write_text("precious")
    Path("linked").symlink_to(tmp_path / "shared")
    ending = project.script(f"""
        import os
        print(open("linked/table").read())
        open("linked/table", "w").write("lost")
        os.symlink("{tmp_path}/shared/table", "made")
        open("made", "w")
    """)
    assert (ending.output, ending.status) == ("precious", "blocked write")
    assert (tmp_path / "shared/table").read_text() == "precious"


def test_the_home_folder_is_a_copy_too(project, tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    (tmp_path / "home/q.txt").write_text("precious")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    source = "import pathlib; q = pathlib.Path.home() / 'q.txt'; print(q.read_text()); q.unlink()"
    assert project.printed(source) == "precious"
    assert (tmp_path / "home/q.txt").exists()


DETACHING = """
    import subprocess, sys
    launch = "s.Popen(['sleep', '{mark}'], env={{}}, start_new_session=True)"
    subprocess.run([sys.executable, "-c", f"import subprocess as s; print({{launch}})"])
    {then}
"""


def sleepers(mark):
    found = psutil.process_iter(["cmdline"])
    return [process for process in found if process.info["cmdline"] == ["sleep", mark]]


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@confined
@pytest.mark.parametrize("then", ["pass", "while True: pass", "import os; os.abort()"])
def test_a_detached_process_ends_with_the_run(project, then):
    mark = f"60.{os.getpid()}"
    ending = project.script(DETACHING.format(mark=mark, then=then), timeout=2)
    assert "Popen" in ending.output
    assert not sleepers(mark)


@confined
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_detached_process_ends_when_refq_is_interrupted_or_killed(project, tmp_path, number):
    mark = f"61.{os.getpid()}"
    project.write("main.py", DETACHING.format(mark=mark, then="while True: pass"))
    source = """if 1:
        import signal; signal.signal(signal.SIGINT, signal.default_int_handler)
        from refq.checker.run import Subject, run
        from refq.checker.targets import Target
        subject = Subject.from_target(Target.parse("main.py"))
        run("plain_tasks:execute", subject, {}, 30)
    """
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", source], env=environment) as refq:
        wait_until(lambda: sleepers(mark))
        refq.send_signal(number)
    wait_until(lambda: not sleepers(mark))


def test_code_that_swallows_the_stop_is_killed(project, monkeypatch):
    monkeypatch.setattr(runner, "GRACE_SECONDS", 0.2)
    project.write("main.py", "import signal\nwhile True:\n  try: signal.pause()\n  except: pass")
    task = "def task(s):\n    s.on_stop = lambda: s.send('seen')\n    s.execute()"
    ending = project.task(task, timeout=1.5)
    assert (ending.status, ending.messages) == ("timed out", ["seen"])


def test_too_much_memory_is_a_limit(project, monkeypatch):
    monkeypatch.setattr(supervision, "MAX_MEMORY_BYTES", 100 * 2**20)
    ending = project.script("table = b'x' * 200_000_000\nwhile True: pass")
    assert (ending.status, ending.users_fault) == ("limit passed", False)
