"""A world's spaces: Gymnasium's where the subject's interpreter has it, or else the least one."""

from __future__ import annotations

import functools
import importlib
import random
from collections.abc import Sequence
from typing import Any

from refq.checker.probe.world import World


@functools.cache
def library(name: str) -> Any:
    """The module, or None if this interpreter lacks it."""
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def gym() -> Any:
    return library("gymnasium") or library("gym")


class Discrete:
    def __init__(self, n: int) -> None:
        self.n = n

    def sample(self, mask: Sequence[int] | None = None) -> int:
        return random.choice([member for member in range(self.n) if mask is None or mask[member]])

    def seed(self, seed: int | None = None) -> None:
        pass


def discrete(n: int) -> Any:
    return (gym().spaces.Discrete if gym() else Discrete)(n)


def observation_space(world: World) -> Any:
    parts = [discrete(size) for size in world.shape]
    if len(parts) == 1 or not gym():
        return parts if parts[1:] else parts[0]
    spaces = gym().spaces
    return spaces.MultiDiscrete(world.shape) if world.has_arrays else spaces.Tuple(parts)
