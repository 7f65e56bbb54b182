"""A seed means one run, however it is executed."""

import os
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import refq
from refq.learners import LEARNERS
from refq.learners.engine import job
from refq.learners.engine.world import lay_out
from tests.learners.helpers import ragged

WORLDS = [ragged(), refq.worlds.grid(["S.H", "..G"], slip=0.3, max_episode_steps=15)]


def assert_same(first, second):
    np.testing.assert_array_equal(first.learned, second.learned)
    np.testing.assert_array_equal(first.mean_return, second.mean_return)
    for one, other in zip(first.history, second.history, strict=True):
        for field in one.dtype.names:
            np.testing.assert_array_equal(one[field], other[field], err_msg=field)


@pytest.mark.parametrize("mdp", WORLDS, ids=["ragged", "grid"])
@pytest.mark.parametrize("algorithm", LEARNERS)
@pytest.mark.parametrize("plain", [True, False])
def test_interpreted_and_compiled_runs_are_identical(mdp, algorithm, plain):
    options = {"gamma": 0.93, "episodes": 150, "seeds": [0, 7, 2**64 - 1], "history": True}
    if not plain:
        options |= {"alpha": 0.7, "alpha_power": 0.6, "exploring_starts": True, "initial": 0.3}
        own = LEARNERS[algorithm].defaults
        options |= {name: not value for name, value in own.items() if isinstance(value, bool)}
        if algorithm not in ("reinforce", "td"):
            options |= {"epsilon": 0.9, "epsilon_power": 0.3, "epsilon_decay": 0.99}
            options |= {"ties": "first"}
    interpreted = refq.learn(mdp, algorithm, compiled=False, **options)
    assert_same(interpreted, refq.learn(mdp, algorithm, compiled=True, **options))
    assert not np.array_equal(*interpreted.learned[:2], equal_nan=True)


@pytest.mark.parametrize("algorithm", ["sarsa", "double-q", "reinforce", "q-lambda"])
def test_the_tailored_loop_is_identical_too(algorithm, monkeypatch):
    monkeypatch.setattr(job, "LONG_JOB_STEPS", 0)
    options = {"gamma": 0.9, "steps": 1000, "seeds": range(3)}
    runs = [refq.learn(WORLDS[1], algorithm, compiled=way, **options) for way in (False, True)]
    np.testing.assert_array_equal(runs[0].learned, runs[1].learned)


def test_a_world_large_enough_to_prefetch_is_identical_too():
    mdp = refq.worlds.grid(["S" * 60] * 59 + ["G" * 60], slip=0.2, max_episode_steps=50)
    assert lay_out(mdp).large
    runs = [refq.learn(mdp, gamma=0.9, steps=3000, compiled=way) for way in (False, True)]
    np.testing.assert_array_equal(runs[0].learned, runs[1].learned)


@pytest.mark.parametrize("algorithm", LEARNERS)
def test_a_seed_does_not_depend_on_its_batch_threads_or_checkpoints(algorithm):
    options = {"gamma": 0.9, "episodes": 4000, "compiled": True}
    alone = [refq.learn(ragged(), algorithm, seed=seed, **options).learned for seed in range(21)]
    for threads, checkpoints in (1, 0), (2, 7), (5, 0):
        together = {"seeds": range(20, -1, -1), "threads": threads, "checkpoints": checkpoints}
        run = refq.learn(ragged(), algorithm, **together, **options)
        np.testing.assert_array_equal(run.learned[::-1], alone)


def test_a_run_that_turns_out_long_changes_engine_on_the_way(monkeypatch):
    options = {"gamma": 0.9, "episodes": 3000, "seeds": [1, 2], "history": True}
    compiled = refq.learn(ragged(), "sarsa", compiled=True, **options)
    monkeypatch.setattr(job, "INTERPRETED_SECONDS", 1e-3)
    monkeypatch.setattr(job, "_loaded", set())
    assert_same(compiled, refq.learn(ragged(), "sarsa", **options))


@pytest.mark.parametrize("algorithm", ["q-learning", "reinforce", "n-step-sarsa"])
def test_memory_does_not_grow_with_the_steps(algorithm):
    def peak(steps):
        tracemalloc.start()
        refq.learn(ragged(), algorithm, gamma=0.9, steps=steps, checkpoints=10, compiled=True)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    refq.learn(ragged(), algorithm, gamma=0.9, steps=1, compiled=True)
    assert peak(3_000_000) < peak(1000) + 20_000


def python(code, **more):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **more)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_small_job_does_not_import_numba():
    code = "import refq, sys; refq.learn(refq.load('line'), gamma=0.9, episodes=500)"
    assert python(f"{code}; print('numba' in sys.modules)") == "False\n"


@pytest.mark.skipif(sys.platform != "linux", reason="sets the cache folder through XDG")
def test_the_cache_works_from_an_unwritable_install_and_follows_the_rules(tmp_path):
    package = tmp_path / "refq"
    shutil.copytree(Path(refq.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    (package / "learners/engine/__pycache__").touch()  # Unlike permissions, this stops root too.
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache"), "NUMBA_CACHE_DIR": ""}
    environment["NUMBA_DEBUG_CACHE"] = "1"
    code = (
        "import refq; line = refq.worlds.line(2); options = dict(alpha=1, initial=[[0, 1]] * 2); "
        "run = refq.learn(line, gamma=0.5, steps=1, epsilon=0, compiled=True, **options); "
        "print('Q', run.q[0, 1])"
    )

    def run():
        return python(code, cwd=tmp_path, env=environment)

    assert f"data saved to '{tmp_path / 'cache'}" in run()
    again = run()
    assert "data loaded" in again and "saved" not in again and again.endswith("Q 10.0\n")
    rules = package / "learners/rules.py"
    rules.write_text(rules.read_text().replace("reward if terminated", "7.0 if terminated"))
    assert run().endswith("Q 7.0\n")


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize(
    "call",
    [
        "refq.learn(line, seeds=range(16), threads=2, **options)",
        "refq.sweep(line, {'alpha': [0.1, 0.2]}, n_jobs=2, **options)",
    ],
)
def test_ctrl_c_stops_every_thread_of_a_compiled_run(call):
    code = f"""
import refq, refq.learners.engine.job, signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)
refq.learners.engine.job.LONG_JOB_STEPS = 10**20
line = refq.load('line')
refq.learn(line, gamma=0.9, steps=1, compiled=True)
options = dict(gamma=0.9, steps=10**13)
try:
    print(flush=True)
    {call}
except KeyboardInterrupt:
    time.sleep(0.5)
    before = time.process_time()
    time.sleep(0.3)
    print(time.process_time() - before)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            time.sleep(0.7)
            child.send_signal(signal.SIGINT)
            output, _ = child.communicate(timeout=30)
        finally:
            child.kill()
    assert float(output) < 0.1
