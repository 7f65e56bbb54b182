"""`envelope`: follow a run through the recursions of the convergence proof."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from refq.errors import InputError
from refq.learners.bounds import recursions
from refq.learners.bounds.history import Updates, as_played, read_updates
from refq.learners.bounds.result import Envelope
from refq.learners.bounds.targets import (
    FixedPointTable,
    Floats,
    fixed_point,
    noise_and_drift,
    noise_widths,
)
from refq.learners.options import read_table
from refq.machine import jit
from refq.model.mdp import MDP
from refq.model.rationals import Number, to_fraction
from refq.oracle import solve

#: A run of up to this many updates is interpreted, unless numba is loaded anyway.
SMALL_RUN_UPDATES = 50_000
#: Table entries read in one piece of a run.
_PIECE = 2**22
_ROUNDED = ("q", "reward", "alpha")


def envelope(
    mdp: MDP,
    history: Any,
    algorithm: str = "q-learning",
    *,
    gamma: Number,
    epsilon: Number | None = None,
    initial: ArrayLike = 0,
    dtype: DTypeLike = np.float64,
    failure_probability: float = 1e-9,
    masked: bool | None = None,
) -> Envelope:
    """Bound the distance of a run from its fixed point, after every update.

    The step sizes may follow any schedule that does not look at the outcome being learned from,
    and the pairs may be visited in any order. Each update must use a fresh transition.

    Args:
        mdp: The model that the run sampled.
        history: One run's updates in order, as columns: `refq.learn`'s history, or a dict or
            data frame. It needs `state`, `action`, `reward`, `next_state` (indices, not labels),
            `terminated`, `alpha`, and `q`, the pair's value after the update. Expected SARSA and
            SARSA add `next_epsilon`, the chance of a uniformly drawn action in the next state.
            SARSA adds `next_action`, and `next_explored`: whether it was drawn that way. Double Q
            adds `table`: 0 or 1, the one that was updated.
        algorithm: `q-learning`, `sarsa`, `expected-sarsa` or `double-q`.
        gamma: The discount, below 1.
        epsilon: For SARSA and Expected SARSA, the rate that exploration stays at or decays to.
            Their fixed point depends on it, and is Q* at 0. The other two ignore it.
        initial: The starting values: a number, or a (states, actions) table.
        dtype: The type of the learner's table, which sets the allowance for rounding. A less
            precise type in the history is allowed for anyway.
        failure_probability: How likely a right run may be to break the bound on its noise.
        masked: Whether the learner keeps to the available actions. If not, each unavailable one
            counts as a copy of its state's first available action, as in `to_env()`. By default
            it is taken to, unless its history shows otherwise.

    Raises:
        InputError: An option or the history is wrong.
    """
    updates = read_updates(mdp, history, algorithm)
    mdp = as_played(mdp, updates, masked)
    discount, rate = _read_rates(algorithm, gamma, epsilon)
    if not 0 < failure_probability < 1:
        raise InputError(f"failure_probability is {failure_probability}; give one such as 1e-9")
    precision = _coarsest(dtype, *(np.asarray(history[name]).dtype for name in _ROUNDED))
    start = np.full(mdp.available.shape, -np.inf)
    start[mdp.available] = read_table("initial", initial, mdp).astype(precision.dtype)

    # No table, target or fixed point is larger than `size`. An update rounds numbers of that
    # order twice for each action and a few dozen times more, the recursions here included.
    size = max(np.abs(mdp.reward).max() / (1 - discount), np.abs(start[mdp.available]).max())
    rounding = (2 * mdp.n_actions + 64) * (float(precision.eps) * size + float(precision.tiny))
    # The recursions hold around any table, so the oracle's own error is simply added afterwards.
    solution = solve(mdp, gamma, epsilon=rate, tolerance=_oracle_tolerance(mdp, discount, size))
    point, oracle_error = fixed_point(mdp, solution.q, rate), float(solution.error_bound)

    noise, drift = noise_and_drift(updates, point, algorithm, discount)
    w, radius = _average(mdp, algorithm, updates, noise, failure_probability)
    added = updates.alpha * drift + rounding
    bound, final = _inherit(mdp, algorithm, discount, updates, point, start, w, added)
    widths = noise_widths(mdp, point, algorithm, discount)[updates.state, updates.action]
    # Around an inexact table the noise has a small mean, and averaging it rounds at every update.
    bias = 2 * oracle_error + rounding + 8 * len(w) * sys.float_info.epsilon * size
    return Envelope(
        error=np.abs(updates.q - point.q[updates.state, updates.action]),
        bound=bound + oracle_error,
        noise=w,
        noise_bound=widths * radius + bias,
        final_bound=np.where(mdp.available, final.mean(axis=0) + oracle_error + rounding, 0),
        failure_probability=failure_probability,
    )


def _read_rates(algorithm: str, gamma: Number, epsilon: Number | None) -> tuple[float, float]:
    """The discount, and the exploration rate of the algorithm's fixed point."""
    if not 0 <= (discount := float(to_fraction(gamma))) < 1:
        raise InputError(f"gamma is {gamma}; the bounds rest on contraction, so give one below 1")
    if "sarsa" not in algorithm:
        return discount, 0.0
    if epsilon is None:
        raise InputError(
            f"the fixed point of {algorithm} depends on epsilon; give the rate that exploration "
            "stays at, or 0 if it decays to nothing"
        )
    return discount, float(to_fraction(epsilon))


def _coarsest(dtype: DTypeLike, *recorded: np.dtype[Any]) -> np.finfo[Any]:
    """The least precise of the table's type, the history's types and the bounds' own."""
    if np.dtype(dtype).kind != "f":
        raise InputError(f"dtype is {np.dtype(dtype)}; give a type of float")
    types: list[Any] = [np.dtype(dtype), np.dtype(float), *recorded]
    return np.finfo(min((t for t in types if t.kind == "f"), key=lambda t: t.itemsize))


def _oracle_tolerance(mdp: MDP, gamma: float, size: float) -> float:
    """An error near the least that floats can prove for values of this size."""
    terms = int(np.diff(mdp.offsets).max()) + mdp.n_actions
    return 16 * (terms + 64) * sys.float_info.epsilon * (size or 1) / (1 - gamma)


def _average(
    mdp: MDP, algorithm: str, updates: Updates, noise: Floats, failure_probability: float
) -> tuple[Floats, Floats]:
    """W after each update, and its bound for noise of width 1."""
    tables, alpha = _tables(algorithm), updates.alpha
    cell = (updates.table * mdp.n_states + updates.state) * mdp.n_actions + updates.action
    log_odds = math.log(2 * tables * mdp.available.sum()) - math.log(failure_probability)
    average_noise = _runner(recursions.average_noise, len(cell))
    noise_radius = _runner(recursions.noise_radius, len(cell))
    cells = tables * mdp.available.size
    latest, running = np.zeros(cells), np.zeros((cells, 5))
    w, radius = np.empty(len(cell)), np.empty(len(cell))
    for piece in _pieces(mdp, len(cell)):
        w[piece] = average_noise(cell[piece], alpha[piece], noise[piece], latest)
        radius[piece] = noise_radius(cell[piece], alpha[piece], running, log_odds)
    return w, radius


def _inherit(
    mdp: MDP,
    algorithm: str,
    gamma: float,
    updates: Updates,
    point: FixedPointTable,
    start: Floats,
    w: Floats,
    added: Floats,
) -> tuple[Floats, Floats]:
    """D + |W| after each update, and for each entry of the last tables."""
    q = np.stack([start] * _tables(algorithm))
    d = np.where(mdp.available, np.abs(q - point.q), 0)
    gap = np.where(mdp.available, point.best[:, None] - point.q, np.inf)
    inherit_error = _runner(recursions.inherit_error, len(w))
    bound, latest = np.empty(len(w)), d.copy()
    for piece in _pieces(mdp, len(w)):
        part = Updates._make(column[piece] for column in updates)
        arrays = (part, w[piece], added[piece], d, latest, q, gap)
        bound[piece] = inherit_error(*arrays, algorithm, gamma)
    return bound, latest


def _tables(algorithm: str) -> int:
    return 2 if algorithm == "double-q" else 1


def _pieces(mdp: MDP, length: int) -> list[slice]:
    size = _PIECE // mdp.n_actions + 1
    return [slice(first, first + size) for first in range(0, length, size)]


def _runner(recursion: Callable[..., Floats], length: int) -> Callable[..., Floats]:
    small = length <= SMALL_RUN_UPDATES and "numba" not in sys.modules
    return recursion if small else _compiled(recursion)


@cache
def _compiled(recursion: Callable[..., Floats]) -> Callable[..., Floats]:
    return jit(recursion, error_model="numpy")
