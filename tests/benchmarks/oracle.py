"""Time the oracle beside QuantEcon, Storm and mdpsolver, to a max-norm error of 1e-6.

    pip install quantecon stormpy mdpsolver
    python -m tests.benchmarks.oracle [ROW ...] [--peers NAME ...]     all of each by default
    python -m tests.benchmarks.oracle --memory                         Linux only

Each figure is the best of several runs, without building the model or compiling.
With NUMBA_NUM_THREADS=1 and OPENBLAS_NUM_THREADS=1 it is processor time, on one core.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import refq
from tests.benchmarks import oracle_families as families
from tests.benchmarks import oracle_peers as peers

CLOCK = time.process_time if os.environ.get("NUMBA_NUM_THREADS") == "1" else time.perf_counter
SLOW = {"quantecon": [50], "mdpsolver": ["gs"], "storm": ["sound"]}
FAST = {"quantecon": [5], "mdpsolver": ["standard"], "storm": ["sound"]}
OTHER = {"quantecon": [50, 200], "mdpsolver": ["gs", "standard"], "storm": ["sound"]}
NARROW = OTHER | {"quantecon": [50, "pi"]}
#: Family, size, gamma, the numbering of the states, and the peers' settings.
ROWS = [
    ("grid", 316, 0.99, "goal first", SLOW),
    ("grid", 316, 0.99, "shuffled", SLOW),
    ("grid", 316, 0.999, "goal first", SLOW),
    ("grid", 316, 0.999, "shuffled", SLOW),
    ("grid", 1000, 0.99, "goal first", SLOW),
    ("grid", 1000, 0.99, "shuffled", SLOW),
    ("garnet", 10_000, 0.99, "", FAST),
    ("garnet", 100_000, 0.99, "", FAST),
    ("grid", 20, 0.99, "", {"storm": ["exact"]}),
    ("goalless_grid", 316, 0.99, "", OTHER),
    ("lake", 316, 0.99, "", OTHER),
    ("tandem", 316, 0.99, "", OTHER),
    ("inventory", 5000, 0.99, "", NARROW),
    ("queue", 100_000, 0.99, "", NARROW),
    ("dense", 1000, 0.99, "", FAST | {"quantecon": [5, "pi"]}),
    ("replacement", 50_000, 0.99, "", NARROW),
    ("torus", 40, 0.99, "shuffled", OTHER),
]


def best_time(prepare, seconds=2.0):
    """The least time of up to 200 runs, and the values."""
    times = []
    while len(times) < 200 and sum(times) < seconds:
        call = prepare()
        start = CLOCK()
        result = call()
        times.append(CLOCK() - start)
    return min(times), np.array(result() if callable(result) else result, float)


def arrays(family, size, numbering):
    rng = np.random.default_rng(0)
    P, R = getattr(families, family)(size, rng)
    if numbering == "goal first":  # The order in which sweeps in place do best.
        return families.renumbered(P, R, np.arange(len(R))[::-1])
    return families.renumbered(P, R, rng.permutation(len(R))) if numbering else (P, R)


def run_row(number, names):
    family, size, gamma, numbering, settings = ROWS[number]
    P, R = arrays(family, size, numbering)
    exact, mdp = settings.get("storm") == ["exact"], refq.MDP.from_arrays(P, R)

    def prepare():
        fresh = replace(mdp) if exact else mdp  # Reading the floats as fractions is timed.
        return lambda: refq.solve(fresh, gamma, exact=exact).v

    prepare()()
    ours, v = best_time(prepare)
    print(f"{number}: {family} {size}, gamma {gamma} {numbering}\n  refq {ours:.4f} s")
    for name in filter(names.__contains__, settings):
        for setting, prepare_peer in getattr(peers, name)(P, R, gamma, settings[name]):
            theirs, values = best_time(prepare_peer)
            difference = np.abs(values - v).max()
            print(
                f"  {name} ({setting}) {theirs:.4f} s, {theirs / ours:.1f}x, off {difference:.0e}"
            )
    sys.stdout.flush()


def peak_memory(solver, folder):
    """Load the 1000 x 1000 grid's arrays, build the solver's model and solve it."""
    from scipy.sparse import load_npz

    P, R = load_npz(folder / "P.npz"), np.load(folder / "R.npy")
    if solver == "refq":
        call = partial(refq.solve, refq.MDP.from_arrays(P, R), 0.99)
    else:
        call = next(peers.quantecon(P, R, 0.99, [50]))[1]()
    del P, R
    call()
    status = Path("/proc/self/status").read_text()
    print(solver, round(int(status.split("VmHWM:")[1].split()[0]) / 1024), "MiB")


def compare_memory():
    from scipy.sparse import save_npz

    with tempfile.TemporaryDirectory() as folder:
        P, R = arrays("grid", 1000, "")
        save_npz(Path(folder) / "P.npz", P, compressed=False)
        np.save(Path(folder) / "R.npy", R)
        for solver in ("refq", "quantecon"):
            command = [sys.executable, "-m", __spec__.name, "--peak", solver, folder]
            subprocess.run(command, check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", type=int, default=range(len(ROWS)))
    parser.add_argument("--peers", nargs="*", choices=list(SLOW), default=list(SLOW))
    parser.add_argument("--memory", action="store_true")
    parser.add_argument("--peak", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peak:
        peak_memory(options.peak[0], Path(options.peak[1]))
    elif options.memory:
        compare_memory()
    else:
        for row in options.rows:
            run_row(row, options.peers)
