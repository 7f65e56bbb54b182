"""Time `refq check` on classes of these sizes: `python tests/benchmarks/classes.py 100 1000`."""

import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples" / "submissions"


def cpu_seconds():
    """Of the finished children and their own children. Unix only."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(size):
    students = sorted(EXAMPLES.iterdir())
    with tempfile.TemporaryDirectory() as folder:
        for index in range(size):
            shutil.copytree(students[index % len(students)], Path(folder, "class", str(index)))
        reports = ["--json", "--junit", "out.xml", "--html", "out.html"]
        command = [sys.executable, "-m", "refq", "check", "class", *reports]
        wall, cpu = time.perf_counter(), cpu_seconds()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        wall, cpu = time.perf_counter() - wall, cpu_seconds() - cpu
    verdicts = Counter(json.loads(line)["verdict"] for line in done.stdout.splitlines())
    print(f"{size}: {wall:.1f} s, {cpu / size:.3f} s of CPU each, {dict(verdicts)}", flush=True)


if __name__ == "__main__":
    for size in sys.argv[1:] or ["100"]:
        measure(int(size))
