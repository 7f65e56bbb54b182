"""The checker's speed, and its verdicts on a published package.

python -m tests.benchmarks.checker speed
python -m tests.benchmarks.checker published    (downloads bettermdptools with pip)
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.checker.test_scripts import CORRIDOR
from tests.checker.test_variations import SCRIPT

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
WRAPPER = """from bettermdptools.algorithms.rl import RL
def train(env):
    return RL(env).{}(n_episodes=1000)[0]
"""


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
    {"speed": speed, "published": published}[sys.argv[1]](*sys.argv[2:])
