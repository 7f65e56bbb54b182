"""The ways in which a step size or an epsilon may decay. Each has four numbers at most."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from refq.checker.logs.steps import Floats, Steps

CLOCKS = ("step", "episode", "visit")

_SHAPES: dict[str, Callable[..., Any]] = {
    "geometrically": lambda t, top, floor, rate: np.maximum(top * np.exp(-rate * t), floor),
    "as a power": lambda t, top, floor, rate, p: np.maximum(top * (1 + rate * t) ** -p, floor),
    "linearly": lambda t, top, floor, rate: np.maximum(top * (1 - rate * t), floor),
    "towards a floor": lambda t, top, floor, rate: floor + (top - floor) * np.exp(-rate * t),
}


class Schedule(NamedTuple):
    """With no shape, a constant."""

    numbers: tuple[float, ...]
    shape: str | None = None
    clock: str = "step"

    def at(self, steps: Steps) -> Floats:
        return self._at(getattr(steps, self.clock))

    def _at(self, time: Any) -> Floats:
        if self.shape is None:
            return np.full(len(time), self.numbers[0])
        return np.clip(_SHAPES[self.shape](time, *self.numbers), 0, 1)

    @property
    def is_fair(self) -> bool:
        """A schedule that sets its first tick apart would hide a fault at first visits."""
        first, second, third = self._at(np.arange(3))
        is_gradual = abs(first - second) <= 10 * abs(second - third) + 1e-9
        return bool(second >= 0.49 * first >= 0 and is_gradual)

    def __str__(self) -> str:
        return f"decays {self.shape} with each {self.clock}"


#: The sample average, whose powers are the usual schedules by visits.
BY_VISITS = Schedule((1, 0, 1, 0.9), "as a power", "visit")


def decays(clock: str, time: Floats, rough: Floats) -> Iterator[Schedule]:
    """A first guess of each shape, for a rate that is roughly this at these times, in order."""
    top, floor = rough[0], rough[-1]
    halfway = max(time[np.argmax(rough <= (top + floor) / 2)], 1)
    fall = np.clip(1 - floor / top, 0.01, 1) / 2
    rate = -np.log(1 - fall) / halfway
    yield Schedule((top, floor, rate), "geometrically", clock)
    yield Schedule((top, floor / 2, fall / (1 - fall) / halfway, 1), "as a power", clock)
    yield Schedule((top, floor, fall / halfway), "linearly", clock)
    yield Schedule((top, floor, np.log(2) / halfway), "towards a floor", clock)
    yield Schedule((top, floor, fall / (1 - fall) / halfway, 1), "as a power", clock)
