"""The two worlds of the benchmark."""

import numpy as np

import refq


def small():
    return refq.load("gym:FrozenLake8x8-v1")


def large(side=343):
    """A slippery grid with 15% walls, which leaves 100,000 states."""
    cells = np.where(np.random.default_rng(0).random((side, side)) < 0.15, "#", ".")
    cells[side // 2, side // 2], cells[-1, -1] = "S", "G"
    return refq.worlds.grid(["".join(row) for row in cells], slip=0.2, max_episode_steps=10_000)
