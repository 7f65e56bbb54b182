"""Time `refq check` on logs of a right learner, and of one whose last rows are wrong.

python -m tests.benchmarks.logs_speed 10000 1000000
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import refq
from tests.checker.logs.learners import COLUMNS


def write(path, size, error):
    taxi = refq.load("gym:Taxi-v4")
    history = refq.learn(taxi, "sarsa", gamma=0.99, steps=size, seed=0, history=True).history
    history.q[-100] += error
    with path.open("w") as file:
        file.write(",".join(COLUMNS) + "\n")
        for row in history[list(COLUMNS)].tolist():
            file.write("{},{},{},{},{:d},{:d},{:.6f}\n".format(*row))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for size in map(int, sys.argv[1:]):
            for error in (0, 0.5):
                write(path := Path(folder, "run.csv"), size, error)
                before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
                run = subprocess.run(["refq", "check", path], capture_output=True, text=True)
                wall, after = (
                    time.perf_counter() - start,
                    resource.getrusage(resource.RUSAGE_CHILDREN),
                )
                cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
                print(
                    f"{size:,} rows: {run.stdout.split()[0]} in {wall:.1f} s, {cpu:.1f} s of CPU, "
                    f"{after.ru_maxrss >> 10} MB",
                    flush=True,
                )
