"""Times the symbolic oracle. Run `python tests/benchmarks/symbolic.py`."""

import json
import time

import sympy

import refq
from refq import symbolic, worlds

REPEATS = 3


def least_seconds(job):
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        result = job()
        times.append(time.process_time() - start)
    return min(times), result


def partitions():
    for name in ("FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalkingSlippery-v1", "Taxi-v4"):
        mdp = refq.load(f"gym:{name}")
        yield f"`{name}`", lambda mdp=mdp: symbolic.over_discount(mdp)
    for side in (10, 12):
        rows = ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]
        mdp = worlds.grid(rows, slip=0.2)
        yield f"Open {side}x{side} grid, slip 0.2", lambda mdp=mdp: symbolic.over_discount(mdp)
    table = worlds.four_by_three_table(step_reward=sympy.Symbol("r"))
    yield "`4x3` over its step reward, gamma 1", lambda: symbolic.over_reward(table, 1)


if __name__ == "__main__":
    print("| Model | States | Pieces | Partition | All its formulas as JSON |")
    print("|---|--:|--:|--:|--:|")
    for title, job in partitions():
        solving, partition = least_seconds(job)
        start = time.process_time()
        json.dumps(partition.to_json())
        writing = time.process_time() - start
        sizes = f"{len(partition.states)} | {len(partition.pieces)}"
        print(f"| {title} | {sizes} | {solving:.2f} | {writing:.2f} |", flush=True)
