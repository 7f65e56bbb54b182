"""Candidate values for large equations. Several methods are tried, the cheapest first.

All are policy iteration, and differ in how they evaluate a policy: by elimination where its
equations form a narrow band, by Jacobi sweeps where the chain mixes quickly, by Gauss-Seidel sweeps
outwards from the goal where it drifts towards one, and otherwise by a general linear solve.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count

import numpy as np

from refq.oracle.bellman import Array, BellmanEquation
from refq.oracle.fast import banded, direct
from refq.oracle.fast.stopping import LONGEST, Stopping
from refq.oracle.fast.sweeps import RowSummary, Sweeper
from refq.oracle.graphs import Graph
from refq.oracle.verifier import EPS, LARGEST

#: The most sweeps over a model that has too much fill-in for a direct solve.
MAX_SWEEPS = 200_000
#: With at most this many states at any one distance from the best, a direct solve is fastest.
_NARROW = 4
_SWEEPS_PER_ROUND = 16
_MAX_ROUNDS = 200


def candidates(equation: BellmanEquation, target: float) -> Iterator[Array]:
    """Ever more costly attempts at values whose residual is below the target."""
    summary = RowSummary(equation)
    if not np.abs(summary.best_reward).max() < LARGEST:
        yield summary.best_reward  # The verifier will reject rewards this large.
        return
    if equation.gamma < 1 and not equation.terminated.any():
        # A chain in a narrow band mixes too slowly for Jacobi sweeps.
        band = banded.of_model(summary)
        v = banded.solve(summary, target, band) if band else _jacobi(summary, target)
        if v is not None:
            yield v
    floor = _lower_bound(summary)
    order, width = _sweep_order(summary, floor)
    position = np.empty_like(order)
    position[order] = np.arange(len(order))
    v = np.where(equation.live[order], floor, 0.0)
    window = max(4096, 24 * width)
    if width <= _NARROW:
        v *= np.linspace(1, 2, len(v))  # On a slope, the first policy heads for the best states.
    elif 2 * window < len(v):
        for _ in range(3):
            if not _sliding_window(summary, order, position, v, window, target / 4):
                break
            yield v[position]
    sweeper = summary.copy(order, position)
    if width > _NARROW and _gauss_seidel(sweeper, v, target, _MAX_ROUNDS, accelerate=True):
        yield v[position]
    if width <= _NARROW or direct.fill(*sweeper.chosen[:3]) <= direct.MAX_FILL:
        _solve_directly(sweeper, v, target)
    else:
        _gauss_seidel(sweeper, v, target, MAX_SWEEPS // _SWEEPS_PER_ROUND, accelerate=False)
    yield v[position]


def _jacobi(summary: RowSummary, target: float) -> Array | None:
    """Jacobi sweeps, or None as soon as they prove slow. No episode may end.

    Where states mix quickly, the change soon becomes the same everywhere. It then falls by gamma
    each sweep, so all the sweeps to come are summed at once (MacQueen's extrapolation).
    """
    n, gamma = summary.equation.n_states, summary.equation.discount
    sweeper, states = Sweeper(summary.rows, summary.longest), range(n)
    # An action's value cannot have risen by more than the drift since it was last worked out, so
    # suboptimal actions can be skipped (action elimination). That pays only for long rows.
    ceiling = np.empty_like(summary.rows.constant) if summary.longest.mean() > 4 else None
    bar, drift = None, 0.0
    v, new, stopping = summary.best_reward.copy(), np.empty(n), Stopping(target)
    for _ in range(_MAX_ROUNDS):
        least, greatest = sweeper.improve(v, new, states, ceiling, bar, drift)
        before, spread = v.copy(), (greatest - least) / 2
        if stopping.reached(spread, new):
            return new + gamma / (1 - gamma) * (least + greatest) / 2
        # Once few actions change, the policy is worth evaluating more closely.
        low, high = new.min(), new.max()
        closer = spread * min(0.1, 30 * spread / (high - low or 1))
        enough = max(closer, target, 16 * EPS * max(high, -low))
        for sweep in range(2 * _MAX_ROUNDS):
            v, new = new, v
            least, greatest = sweeper.follow(v, new, states)
            if (greatest - least) / 2 <= enough:
                break
            if (greatest - least) / 2 > spread * 0.9 ** (sweep - 4):
                return None
        v, new = new, v
        if ceiling is not None:
            drift += gamma * (v - before).max()
            bar = v + (gamma * least - drift)
            if (ceiling[::64] >= bar[::64, None]).mean() > 0.15 + 1 / ceiling.shape[1]:
                bar = None  # Reading every row in turn is faster than picking out this many.
    return None


def _lower_bound(summary: RowSummary) -> float:
    """A value that sweeps can only raise, so that one sweep carries a reward to all states."""
    equation = summary.equation
    steps = 1 / max(1 - equation.discount, 1e-12) if equation.gamma < 1 else 4 * equation.n_states
    return min(0.0, summary.best_reward.min()) * steps


def _sweep_order(summary: RowSummary, floor: float) -> tuple[Array, int]:
    """The states by distance from the most rewarding ones, and the most at any one distance."""
    equation = summary.equation
    terminations = np.flatnonzero(equation.terminated)
    pairs, which = np.unique(equation.offsets.searchsorted(terminations, "right") - 1, False, True)
    chance = np.bincount(which, equation.probability[terminations])
    estimate = np.where(equation.live, summary.best_reward, -np.inf)
    terminating_states = pairs // equation.n_actions
    np.maximum.at(
        estimate, terminating_states, summary.rows.constant.ravel()[pairs] - floor * chance
    )
    graph, best = Graph(equation), estimate == estimate.max()
    if best.mean() > 0.5:  # Where nearly all states are alike, only a termination stands out.
        best[:] = False
        best[terminating_states if len(terminations) else estimate.argmax()] = True
    order, distance = graph.search(best, equation.available)
    if len(order) < 0.9 * equation.live.sum():
        others = estimate == estimate[distance < 0].max()
        others[terminating_states] = others[order[:1]] = True
        order, distance = graph.search(others, equation.available)
    unreached = np.flatnonzero(distance < 0).astype(np.uint32)
    width = max(np.bincount(distance[order]).max(), equation.live[unreached].sum() // 16)
    return np.concatenate([order, unreached]), int(width)


def _sliding_window(
    summary: RowSummary, order: Array, position: Array, v: Array, window: int, target: float
) -> bool:
    """Sweep a window of states, and move it on as its first states settle. False if they do not.

    Where values flow one way, a state needs a few dozen sweeps however large the model is.
    """
    first, n, stopping = 0, len(v), Stopping(target)
    sweeper = summary.copy(order[: 2 * window], position)
    for rounds in count():
        span = range(first, min(first + window, n))
        if span.start < sweeper.base or span.stop > sweeper.end:
            del sweeper  # Free the old copy before the new one is made.
            sweeper = summary.copy(
                order[max(first - window // 2, 0) : first + 8 * window], position
            )
        inside = v[span.start : span.stop]
        before = inside.copy()
        sweeper.improve(v, v, span)
        unsettled = np.abs(inside - before) > stopping.threshold(inside[: window // 4])
        settled = int(unsettled.argmax()) if unsettled.any() else len(span)
        if first + settled == n or rounds > 16 + 32 * first / window:
            break
        for _ in range(6):
            sweeper.follow(v, v, span[settled:])
        # The window keeps some settled states, and goes back if they change again.
        first = max(first + settled - window // 8, 0)
    return first + settled == n


def _gauss_seidel(sweeper: Sweeper, v: Array, target: float, rounds: int, accelerate: bool) -> bool:
    """Gauss-Seidel sweeps over all states. False if the rounds run out."""
    states, stopping = range(len(v)), Stopping(target)
    last: Array | None = None
    for _ in range(rounds):
        before = v.copy()
        least, greatest = sweeper.improve(v, v, states)
        if stopping.reached(max(greatest, -least), v):
            return True
        for _ in range(_SWEEPS_PER_ROUND - 1):
            sweeper.follow(v, v, states)
        change = v - before
        if accelerate and last is not None and (ratio := _steady_ratio(last, change)):
            v += ratio / (1 - ratio) * change  # The sum of all the changes to come (Aitken).
            last = None
        else:
            last = change
    return False


def _steady_ratio(last: Array, change: Array) -> float:
    """The factor by which a change has shrunk if it has kept its shape, or else 0."""
    overlap = np.einsum("i,i", last, change)
    ratio = overlap / np.einsum("i,i", last, last)
    same_shape = ratio * overlap > 0.99 * np.einsum("i,i", change, change)
    return float(ratio) if same_shape and 0 < ratio < 0.9999 else 0.0


def _solve_directly(sweeper: Sweeper, v: Array, target: float) -> None:
    """Policy iteration with exact evaluation."""
    states, stopping, new = range(len(v)), Stopping(target), np.empty(len(v))
    diverged = LONGEST * np.abs(sweeper.rows.constant[sweeper.rows.constant > -np.inf]).max()
    for rounds in range(2 * _MAX_ROUNDS):
        # Against the order of the sweeps, a lesser reward spreads by only one state a round.
        if rounds >= _MAX_ROUNDS:
            sweeper.improve(v, v, states[::-1])
        least, greatest = sweeper.improve(v, v, states)
        if stopping.reached(max(greatest, -least), v) or v.max() > diverged:
            return
        sweeper.follow(v, new, states)
        v += direct.solve(*sweeper.chosen[:3], new - v)
