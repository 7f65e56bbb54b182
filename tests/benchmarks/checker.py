"""The checker's speed, how it scales, and its verdicts on a published package. Unix only.

python -m tests.benchmarks.checker speed
python -m tests.benchmarks.checker scaling [CASE ...]
python -m tests.benchmarks.checker load
python -m tests.benchmarks.checker published    (downloads bettermdptools with pip)
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from tests.checker.test_scripts import CORRIDOR
from tests.checker.test_variations import SCRIPT

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
WRAPPER = """from bettermdptools.algorithms.rl import RL
def train(env):
    return RL(env).{}(n_episodes=1000)[0]
"""
#: A corridor with a goal at its end. An episode starts anywhere, and has a time limit.
OWN_WORLD = """import random
from collections import defaultdict
import numpy as np

STATES, LIMIT, EPISODES = {states}, {limit}, {episodes}
alpha, gamma, epsilon, lam = 0.2, 0.99, 0.2, 0.6

class Corridor:
    def reset(self):
        self.state, self.time = random.randrange(STATES - 1), 0
        return self.state, {{}}

    def step(self, action):
        self.state = max(self.state + (-1, 1, -2, 0)[action], 0)
        self.time += 1
        terminated = self.state == STATES - 1 and {has_goal}
        self.state = min(self.state, STATES - 1)
        return self.state, 10.0 if terminated else -1.0, terminated, self.time == LIMIT, {{}}

def choose(state):
    return random.randrange(4) if random.random() < epsilon else int(np.argmax(Q[state]))

env, Q = Corridor(), {table}
for _ in range(EPISODES):
    (state, _), done, steps, traces = env.reset(), False, [], np.zeros((STATES, 4))
    action = choose(state)
    while not done:
        next_state, reward, terminated, truncated, _ = env.step(action)
        done = terminated or truncated
{learning}
"""
LEARNING = {
    "q-learning": """\
        target = reward + (0 if terminated else gamma * np.max(Q[next_state]))
        Q[state][action] += alpha * (target - Q[state][action])
        state, action = next_state, choose(next_state)""",
    "sarsa-lambda": """\
        next_action = choose(next_state)
        target = reward + (0 if terminated else gamma * Q[next_state][next_action])
        error = target - Q[state][action]
        traces[state][action] += 1
        Q += alpha * error * traces
        traces *= gamma * lam
        state, action = next_state, next_action""",
    "monte-carlo": """\
        steps.append((state, action, reward))
        state, action = next_state, choose(next_state)
    G = 0
    for state, action, reward in reversed(steps):
        G = reward + gamma * G
        Q[state][action] += alpha * (G - Q[state][action])""",
}
ARRAY, DICT = "np.zeros((STATES, 4))", "defaultdict(lambda: [0.0] * 4)"


def seconds(*arguments):
    def once():
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=EXAMPLES, capture_output=True)
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(3))


def speed():
    """A script may cost 1.5 times its own run and 2 s, and a part about a second."""
    with tempfile.TemporaryDirectory() as folder:
        for name, source in {
            "CliffWalking, 1,000 updates": SCRIPT,
            "CliffWalking, 250,000 updates": SCRIPT.replace("range(40)", "range(12_000)"),
            "plain lists, 900,000 updates": CORRIDOR.replace("int(sys.argv[1])", "900_000"),
        }.items():
            (script := Path(folder, "train.py")).write_text(source)
            alone, checked = seconds(script), seconds("-m", "refq", "check", script)
            print(f"{name}: {alone:.2f} s alone, {checked:.2f} s checked")
    for target in ("test_sarsa.py:sarsa", "submissions/student-1/agent.py"):
        print(f"refq check {target}: {seconds('-m', 'refq', 'check', target):.2f} s")


def with_states(algorithm, table, folder, states):
    sizes = {"states": states, "limit": 100, "episodes": 2 * states, "has_goal": True}
    source = OWN_WORLD.format(**sizes, table=table, learning=LEARNING[algorithm])
    (folder / "train.py").write_text(source)


def with_steps(algorithm, folder, steps):
    sizes = {"states": 20, "limit": steps, "episodes": 30, "has_goal": False}
    source = OWN_WORLD.format(**sizes, table=ARRAY, learning=LEARNING[algorithm])
    (folder / "train.py").write_text(source)


def with_students(folder, size):
    students = sorted((EXAMPLES / "submissions").iterdir())
    for index in range(size):
        shutil.copytree(students[index % len(students)], folder / str(index))


def with_loose_files(folder, size):
    for index in range(size):
        shutil.copy(EXAMPLES / "submissions/student-1/agent.py", folder / f"{index}.py")


#: What writes each case's files, and its usual size.
CASES = {
    "array": (partial(with_states, "q-learning", ARRAY), 200),
    "dict": (partial(with_states, "q-learning", DICT), 200),
    "traces": (partial(with_states, "sarsa-lambda", ARRAY), 50),
    **{name: (partial(with_steps, name), 200) for name in LEARNING},
    "folders": (with_students, 10),
    "files": (with_loose_files, 30),
}


def checked(folder, *options):
    """The reports, the CPU seconds of all processes, and the peak MB of the largest."""

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    before, command = contents(), [sys.executable, "-m", "refq", "check", ".", "--json", *options]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as process:
        reports = list(map(json.loads, process.stdout))
        usage = os.wait4(process.pid, 0)[2]
    assert contents() == before, "the check changed a file"
    return reports, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def scaling(*names):
    """Ten times the size may cost ten times the time and memory."""
    for name in names or CASES:
        write, usual = CASES[name]
        for size in (usual, 10 * usual):
            with tempfile.TemporaryDirectory() as folder:
                write(Path(folder), size)
                reports, cpu, memory = checked(Path(folder))
            verdicts = dict(Counter(report["verdict"] for report in reports))
            print(f"{name}, {size:,}: {cpu:.1f} s, {memory:.0f} MB, {verdicts}", flush=True)


def load():
    """A report must be the same alone, and when all targets compete for the cores at once."""
    with tempfile.TemporaryDirectory() as root:
        with_students(folder := Path(root), 5)
        for name, (write, usual) in list(CASES.items())[:-2]:
            (folder / name).mkdir()
            write(folder / name, usual)
        alone, at_once = (checked(folder, "--jobs", jobs)[0] for jobs in ("1", "100"))
    same = sum(a == b for a, b in zip(alone, at_once, strict=True))
    print(f"{same} of {len(alone)} reports are the same")


def published():
    for version in ("0.8.6", "0.9.0"):
        with tempfile.TemporaryDirectory() as folder:
            # Its own pins are old, and this one module runs beside current libraries.
            install = ["install", "-q", "--no-deps", "--target", folder, "tqdm"]
            subprocess.run(
                [sys.executable, "-m", "pip", *install, f"bettermdptools=={version}"], check=True
            )
            for method in ("q_learning", "sarsa"):
                Path(folder, "wrapper.py").write_text(WRAPPER.format(method))
                command = [sys.executable, "-m", "refq", "check", "wrapper.py:train", "--json"]
                environment = os.environ | {"PYTHONPATH": folder}
                result = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
                report = json.loads(result.stdout)
                findings = [finding["id"] for finding in report["findings"]]
                print(version, method, report["verdict"], report["algorithm"], findings)


if __name__ == "__main__":
    {"speed": speed, "scaling": scaling, "load": load, "published": published}[sys.argv[1]](
        *sys.argv[2:]
    )
