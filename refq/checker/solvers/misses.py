"""How far an answer is from the oracle's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from refq.checker.solvers.answers import Part
from refq.checker.solvers.models import Floats, Model
from refq.oracle import evaluate

#: A solver may stop when a sweep changes values by less than this, or than the tolerance it states.
LEAST_TOLERANCE = 0.01


@dataclass(frozen=True)
class Miss:
    """The worst entry of one part of an answer."""

    part: Part
    #: The whole part, as `Part.read` gives it.
    array: Floats
    #: The state, and for Q the action.
    index: tuple[int, ...]
    expected: float
    #: For a policy, what following it is worth.
    observed: float

    @property
    def size(self) -> float:
        return float(np.nan_to_num(abs(self.expected - self.observed), nan=np.inf))


def allowance(model: Model, tolerance: float) -> float:
    """Stopping at a change of `tolerance` costs values and greedy policy at most this much."""
    return 2 * max(tolerance, LEAST_TOLERANCE) * model.horizon


def measure(part: Part, array: Floats, model: Model, live: np.ndarray | None = None) -> Miss:
    """Compare a part with the oracle, in the live states."""
    expected, observed = model.q if part.kind == "q" else model.v, array
    if part.kind == "policy":
        worth = evaluate(model.mdp, array, model.gamma, exact=model.gamma == 1)
        observed = np.array(worth.v, dtype=float)
    errors = np.nan_to_num(abs(expected - observed), nan=np.inf)
    errors[~(model.live if live is None else live)] = -1
    index = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
    return Miss(part, array, index, float(expected[index]), float(observed[index]))


def sweeps_behind(miss: Miss, model: Model, allowed: float) -> int | None:
    """After how many sweeps from zero, synchronous or in place, iteration has these values."""
    observed = (miss.array if miss.array.ndim == 1 else miss.array.max(axis=1))[model.live]
    final = model.v[model.live]
    for in_place in (False, True):
        values = [0.0] * len(model.rows)
        for sweeps in range(1, round(20 * model.horizon)):
            source = values if in_place else values.copy()
            for state in range(len(values)):
                values[state] = max(model.backup(state, source))
            reached = np.array(values)[model.live]
            if abs(reached - final).max() <= allowed / 2:
                break
            if (abs(reached - observed) <= 1e-4 + 2e-5 * abs(reached)).all():
                return sweeps
    return None
