"""Learning speed beside other implementations: `python -m tests.benchmarks.learners [PART...]`.

It needs a C compiler, and jax, rlax and bettermdptools installed beside refq.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import gymnasium
import numpy as np

import refq
from refq.learners import ALGORITHMS, LEARNERS
from tests.benchmarks.learners import peers, worlds

ROUNDS = 3
SETTINGS = {"gamma": peers.GAMMA, "alpha": peers.ALPHA, "epsilon": peers.EPSILON}
#: The world, then the seeds and the steps of each in a job with many seeds.
WORLDS = {"small": (worlds.small, 128, 200_000), "large": (worlds.large, 16, 1_000_000)}


def race(steps, entrants):
    """Millions of steps for each second of processor time: the best of several rounds."""
    best = dict.fromkeys(entrants, 0.0)
    for _ in range(1 + ROUNDS):  # The first round compiles.
        for name, run in entrants.items():
            began = time.process_time()
            run()
            best[name] = max(best[name], steps / (time.process_time() - began) / 1e6)
    return best


def show(title, speeds):
    print(title, *(f"{name} {speed:.1f}" for name, speed in speeds.items()), sep=" | ", flush=True)


def many_seeds(world, algorithms=ALGORITHMS):
    make, seeds, steps = WORLDS[world]
    mdp = make()
    for algorithm in algorithms:
        options = {"steps": steps, "seeds": range(seeds), "threads": 1, **SETTINGS}
        entrants = {"refq": partial(refq.learn, mdp, algorithm, **options)}
        if algorithm != "reinforce":
            jax = partial(peers.tuned_jax, mdp, algorithm, steps, mdp.max_episode_steps, seeds)
            if seeds >= 64:  # On the large world, batches are ten times slower.
                entrants["jax in batches"] = jax(64)
            entrants["jax seed by seed"] = jax(None)
        show(f"{world}, {seeds} seeds, {algorithm}", race(seeds * steps, entrants))


def one_seed(world, steps=20_000_000):
    mdp = WORLDS[world][0]()
    entrants = {"C q-learning": peers.single_purpose(mdp, steps, mdp.max_episode_steps)}
    for algorithm in ALGORITHMS:
        entrants[algorithm] = partial(refq.learn, mdp, algorithm, steps=steps, **SETTINGS)
    show(f"{world} ({mdp.n_states:,} states), one seed", race(steps, entrants))


def other_learners(steps=10_000_000):
    learn = partial(refq.learn, worlds.small(), steps=steps, **SETTINGS)
    entrants = {name: partial(learn, name) for name in LEARNERS if name not in ALGORITHMS}
    show("small, one seed", race(steps, entrants))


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
        began = time.process_time()
        print(title, f"{run() / (time.process_time() - began):,.0f} steps a second")


def own_loops(steps=100_000):
    """A user's loop over `to_env()` and over Gymnasium's own world, with and without learning."""

    def stepping(env):
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    def learning(env):
        q, (state, _) = np.zeros((env.observation_space.n, env.action_space.n)), env.reset(seed=0)
        for t, explored in enumerate(actions):
            action = q[state].argmax() if t % 10 else explored
            after, reward, terminated, truncated, _ = env.step(action)
            target = reward + (0 if terminated else peers.GAMMA * q[after].max())
            q[state, action] += peers.ALPHA * (target - q[state, action])
            state = env.reset()[0] if terminated or truncated else after

    actions = np.random.default_rng(0).integers(4, size=steps).tolist()
    for name in "FrozenLake8x8-v1", "CliffWalking-v1", "Taxi-v4":
        envs = {"Gymnasium": gymnasium.make(name), "refq": refq.load(f"gym:{name}").to_env()}
        for loop in stepping, learning:
            entrants = {title: partial(loop, env) for title, env in envs.items()}
            show(f"{name}, {loop.__name__}, in thousands", race(1000 * steps, entrants))


def start_up():
    command = [sys.executable, "-m", "refq", "learn", "line"]
    with tempfile.TemporaryDirectory() as cache:
        environment = {**os.environ, "NUMBA_CACHE_DIR": cache}
        for title, steps in ("interpreted", 10**4), ("compiling", 10**6), ("cached", 10**6):
            began = sum(os.times()[2:4])
            run = [*command, "--steps", str(steps)]
            subprocess.run(run, env=environment, check=True, capture_output=True)
            seconds = sum(os.times()[2:4]) - began
            print(f"refq learn line --steps {steps}, {title}: {seconds:.2f} s")


PARTS = {
    **{f"many-{world}": partial(many_seeds, world) for world in WORLDS},
    **{f"one-{world}": partial(one_seed, world) for world in WORLDS},
    "others": other_learners,
    "python": python_loops,
    "env": own_loops,
    "start": start_up,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
