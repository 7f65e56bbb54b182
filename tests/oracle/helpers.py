"""Shared by the oracle's tests."""

from fractions import Fraction

import numpy as np

from refq import MDP


def certain(table):
    """A model from `{state: {action: (next_state, reward)}}`, in which "end" is terminal."""
    rows = {s: {a: [(1, *move, False)] for a, move in row.items()} for s, row in table.items()}
    return MDP.from_table(rows | {"end": {}})


def assert_bounded(found, exact):
    """Every float is within its error bound of the exact value, compared without rounding."""
    for floats, fractions in ((found.v, exact.v), (found.q, exact.q)):
        for x, truth in zip(floats.flat, fractions.flat, strict=True):
            if truth is None:
                assert np.isnan(x)
            elif isinstance(truth, float):
                assert x == truth
            else:
                assert abs(Fraction(x) - truth) <= found.error_bound


def maze(side, seed=0, holes=0.0):
    """A map with 15% walls, and a start and a goal in opposite corners."""
    draws = np.random.default_rng(seed).random((side, side))
    cells = np.where(draws < 0.15, "#", np.where(draws > 1 - holes, "H", "."))
    cells[:3, :3] = cells[-3:, -3:] = "."
    cells[0, 0], cells[-1, -1] = "S", "G"
    return ["".join(row) for row in cells]
