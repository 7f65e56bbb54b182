"""The checker's false alarms, its speed, and its verdicts on a published package.

python -m tests.benchmarks.checker alarms 1000
python -m tests.benchmarks.checker speed
python -m tests.benchmarks.checker published    (downloads bettermdptools with pip)
"""

import collections
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib

import refq
from tests.checker.cases import RIGHT, expanded

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
WRAPPER = """from bettermdptools.algorithms.rl import RL
def train(env):
    return RL(env).{}(n_episodes=1000)[0]
"""


def outcome(shape, quirks, notes):
    report = refq.check(shape(quirks))
    unexpected = sorted({finding.id for finding in report.findings} - notes)
    if report.verdict != "pass" or unexpected:
        print(shape.__name__, sorted(quirks), report, flush=True)
    return " ".join([report.verdict, *unexpected])


def alarms(runs="1000"):
    """Every kind of right learner in every shape, in turn, unseeded."""
    cases = itertools.islice(itertools.cycle(expanded(RIGHT)), int(runs))
    outcomes = joblib.Parallel(-1)(joblib.delayed(outcome)(*case) for case in cases)
    print(dict(collections.Counter(outcomes)))


def seconds(*arguments):
    def once():
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=EXAMPLES, capture_output=True)
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(7))


def speed():
    baseline = seconds("-c", "import numpy, gymnasium")
    print(f"import numpy, gymnasium: {baseline:.2f} s")
    for target in ("frozen_lake.py", "test_sarsa.py:sarsa", "submissions/student-1/agent.py"):
        taken = seconds("-m", "refq", "check", target)
        print(f"refq check {target}: {taken:.2f} s, {taken / baseline:.1f} times the import")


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
    {"alarms": alarms, "speed": speed, "published": published}[sys.argv[1]](*sys.argv[2:])
