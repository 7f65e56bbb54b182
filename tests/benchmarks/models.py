"""CPU time and memory of reading each format, and of the command's start-up.

Run: python tests/benchmarks/models.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import refq

# `resource` is Unix only, and counts in kilobytes on Linux.
MEASURE = """
import resource, time, refq, refq.model.readers.formats
{prepare}
begin = time.process_time()
mdp = {build}
seconds, peak = time.process_time() - begin, resource.getrusage(0).ru_maxrss / 1000
print(f"{{len(mdp.reward):>12,}} outcomes {{seconds:6.2f}} s {{peak:6.0f}} MB")
"""
SPARSE = """
import numpy as np, scipy.sparse
pairs, rng = 3_400_000, np.random.default_rng(0)
columns = rng.integers(pairs // 4, size=3 * pairs, dtype=np.int32)
bounds = np.arange(0, 3 * pairs + 1, 3, dtype=np.int32)
P = scipy.sparse.csr_array((np.tile([0.8, 0.1, 0.1], pairs), columns, bounds))
R = -np.ones((pairs // 4, 4))
del columns, bounds
"""


def write_inputs(folder):
    rng = np.random.default_rng(0)
    cells = np.where(rng.random((1000, 1000)) < 0.15, "#", ".")
    cells[0, 0], cells[-1, -1] = "S", "G"
    (folder / "grid.txt").write_text("\n".join(map("".join, cells)))
    n = 1_000_000
    row, targets = np.arange(n), rng.integers(n // 20, size=n)
    for name, p, r in (
        ("few", np.tile([0.4, 0.3, 0.1, 0.1, 0.1], n // 5), rng.integers(-5, 5, n)),
        ("distinct", rng.dirichlet(np.ones(5), n // 5).ravel(), rng.normal(size=n)),
    ):
        columns = (c.tolist() for c in (row // 20, row // 5 % 4, targets, p, r))
        with (folder / f"{name}.csv").open("w") as file:
            file.write("state,action,next_state,probability,reward,terminated\n")
            file.writelines(map("{},{},{},{},{},false\n".format, *columns))
    text = (folder / "distinct.csv").read_text()
    (folder / "commas.csv").write_text(text.replace(",", ";").replace(".", ","))
    np.savez(folder / "dense.npz", P=np.full((4, 1000, 1000), 1e-3), R=np.ones((1000, 4)))
    refq.save(refq.load(folder / "distinct.csv"), folder / "distinct.json")


def best_time(*command):
    times = []
    for _ in range(7):
        begin = time.perf_counter()
        subprocess.run([sys.executable, *command], check=True, capture_output=True)
        times.append(time.perf_counter() - begin)
    return min(times)


def main():
    baseline = best_time("-c", "import numpy, gymnasium")
    solving = best_time("-m", "refq", "solve", "line", "--gamma", "0.9")
    print(f"refq solve line: {solving:.2f} s, {solving / baseline:.1f} times {baseline:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        # In another process, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, __file__, folder], check=True)
        jobs = {path.name: ("", f"refq.load({path.name!r})") for path in Path(folder).iterdir()}
        jobs["grid.txt"] = ("", "refq.load('grid.txt', slip=0.2)")
        jobs["sparse arrays"] = (SPARSE, "refq.MDP.from_arrays(P, R)")
        for name, (prepare, build) in sorted(jobs.items()):
            print(f"{name:14}", end="", flush=True)
            code = MEASURE.format(prepare=prepare, build=build)
            subprocess.run([sys.executable, "-c", code], cwd=folder, check=True)


if __name__ == "__main__":
    write_inputs(Path(sys.argv[1])) if sys.argv[1:] else main()
