"""Learning speed beside other implementations: `python -m tests.benchmarks.learners [PART...]`.

It needs a C compiler, and jax, rlax and bettermdptools installed beside refq.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np

import refq
from refq.learners import ALGORITHMS
from tests.benchmarks.learners import peers, worlds

ROUNDS = 3
SETTINGS = {"gamma": peers.GAMMA, "alpha": peers.ALPHA, "epsilon": peers.EPSILON}
#: The world, then the seeds and the steps of each in a job with many seeds.
WORLDS = {"small": (worlds.small, 128, 200_000), "large": (worlds.large, 16, 1_000_000)}


def race(steps, entrants):
    """Millions of steps a second, by wall clock and by CPU time: the best of several rounds."""
    best = dict.fromkeys(entrants, (0.0, 0.0))
    for _ in range(1 + ROUNDS):  # The first round compiles.
        for name, run in entrants.items():
            began = np.array([time.perf_counter(), time.process_time()])
            run()
            seconds = [time.perf_counter(), time.process_time()] - began
            best[name] = np.maximum(best[name], steps / seconds / 1e6)
    return best


def show(title, speeds):
    figures = (f"{name} {wall:.1f} (CPU {cpu:.1f})" for name, (wall, cpu) in speeds.items())
    print(title, *figures, sep=" | ", flush=True)


def many_seeds(world, algorithms=ALGORITHMS):
    make, seeds, steps = WORLDS[world]
    mdp = make()
    for algorithm in algorithms:
        options = {"steps": steps, "seeds": range(seeds), **SETTINGS}
        entrants = {"refq": partial(refq.learn, mdp, algorithm, **options)}
        if algorithm != "reinforce":
            jax = partial(peers.tuned_jax, mdp, algorithm, steps, mdp.max_episode_steps, seeds)
            if seeds >= 64:  # On the large world, batches are ten times slower.
                entrants["jax in batches"] = jax(64)
            entrants["jax seed by seed"] = jax(None)
            entrants["jax on each core"] = jax(None, devices=os.cpu_count())
        show(f"{world}, {seeds} seeds, {algorithm}", race(seeds * steps, entrants))


def one_seed(world, steps=20_000_000):
    mdp = WORLDS[world][0]()
    entrants = {"C q-learning": peers.single_purpose(mdp, steps, mdp.max_episode_steps)}
    for algorithm in ALGORITHMS:
        entrants[algorithm] = partial(refq.learn, mdp, algorithm, steps=steps, **SETTINGS)
    show(f"{world} ({mdp.n_states:,} states), one seed", race(steps, entrants))


def python_loops():
    name, mdp = "FrozenLake8x8-v1", worlds.small()
    entrants = {
        "bettermdptools": partial(peers.bettermdptools, name, 2000),
        "tutorial loop": partial(peers.tutorial_loop, name, 2000),
        "refq interpreted": lambda: (
            refq.learn(mdp, episodes=2000, compiled=False, **SETTINGS).steps
        ),
    }
    for title, run in entrants.items():
        began = time.perf_counter()
        print(title, f"{run() / (time.perf_counter() - began):,.0f} steps a second")


def start_up():
    command = [sys.executable, "-m", "refq", "learn", "line"]
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
        for title, steps in ("interpreted", 10**4), ("compiling", 10**6), ("cached", 10**6):
            began = time.perf_counter()
            run = [*command, "--steps", str(steps)]
            subprocess.run(run, env=environment, check=True, capture_output=True)
            print(f"refq learn line --steps {steps}, {title}: {time.perf_counter() - began:.2f} s")


PARTS = {
    **{f"many-{world}": partial(many_seeds, world) for world in WORLDS},
    **{f"one-{world}": partial(one_seed, world) for world in WORLDS},
    "python": python_loops,
    "start": start_up,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
