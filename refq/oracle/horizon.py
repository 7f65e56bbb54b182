"""Values with a fixed number of steps to go, by backward induction."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from refq.errors import RefusalError
from refq.oracle import verifier
from refq.oracle.bellman import Array, BellmanEquation
from refq.oracle.budget import Budget, length
from refq.oracle.verifier import EPS, ROUND_UP

MAX_HORIZON = 1_000_000
#: The most steps times outcomes.
MAX_HORIZON_WORK = 10**11
#: Below this many steps times outcomes, loading the compiled verifier costs more than it saves.
_INTERPRETED_WORK = 30_000_000


def check(equation: BellmanEquation, steps: int) -> None:
    limit = min(MAX_HORIZON, MAX_HORIZON_WORK // equation.n_outcomes)
    if steps > limit:
        raise RefusalError(
            f"the horizon is {steps:,} steps and the limit for this model is {limit:,}; "
            "shorten it, or leave it out to get the values without a limit"
        )


def exact_values(equation: BellmanEquation, steps: int, budget: Budget) -> Array:
    v = equation.zeros()
    for done in range(1, steps + 1):
        budget.spend(equation.n_outcomes, *v)
        v, before = equation.best(equation.backup(v)) + equation.discount * 0, v
        if (v == before).all():
            break
        if done >= 200 or budget.spent > budget.limit / 50:  # By now the rate of growth is plain.
            growth = length(*v) // done
            budget.foresee(equation.n_outcomes * (steps - done) / 2, growth * steps / 2)
    return v


def float_values(equation: BellmanEquation, steps: int) -> tuple[Array, float]:
    """The values and a bound on their error: each backup's rounding, discounted and summed."""
    few = steps * equation.n_outcomes <= _INTERPRETED_WORK or equation.is_small
    back_up = _in_numpy(equation) if few else lambda v: verifier.backup(equation, v)[1:3]
    v, bound = np.zeros(equation.n_states), 0.0
    for _ in range(steps):
        v, rounding = back_up(v)
        bound = (equation.discount * bound + rounding) * ROUND_UP
    return v, bound


def _in_numpy(equation: BellmanEquation) -> Callable[[Array], tuple[Array, float]]:
    relative = verifier.TERM_ERROR + 2 * EPS * np.diff(equation.offsets).max()
    largest_reward = np.abs(equation.reward).max()

    def back_up(v: Array) -> tuple[Array, float]:
        rounding = relative * (largest_reward + np.abs(v).max()) + verifier.UNDERFLOW
        return equation.best(equation.backup(v)), float(rounding)

    return back_up
