"""Values at gamma 1 in floats, for the models in which floats can prove them.

The graph of the model settles two things exactly: where a policy can rest for ever at no reward,
and where every policy risks an endless loss. What remains must be a shortest-path problem, in
which every endless policy loses without bound. The verifier proves that along with the values.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from refq.oracle import discounted, verifier
from refq.oracle.bellman import Array, BellmanEquation, Mask
from refq.oracle.fast.stopping import LONGEST
from refq.oracle.graphs import Graph
from refq.oracle.results import Answer, UnprovenError, near_ties
from refq.oracle.verifier import EPS, ROUND_UP, UNDERFLOW

_PROFIT = "a policy can loop for ever through positive rewards, so values may be infinite"
_BALANCE = "a policy can loop for ever with rewards that add up to about zero, or more"
_SLOW = "nearly optimal policies take so long to end that rounding swamps the values"


def solve(equation: BellmanEquation) -> Answer:
    graph = Graph(equation)
    gaining, losing = equation.may(equation.reward > 0), equation.may(equation.reward < 0)
    resting, component = graph.end_components(~gaining & ~losing)
    viable = graph.surely_reaching(resting.any(axis=1))
    doomed = equation.live & ~viable.any(axis=1)
    if gaining.any():
        for allowed in (~losing, equation.available & doomed[:, None]):
            if (graph.end_components(allowed)[0] & gaining).any():
                raise UnprovenError(_PROFIT)
    paths, entrance = _without_rests(equation.restricted(viable & ~resting), resting, component)
    v, _ = discounted.search(paths, 0)
    error = shortest_path_error(v, partial(_longest_time, paths), paths)
    step = verifier.backup(equation.restricted(viable), v[entrance])
    bound = (error + step.rounding) * ROUND_UP
    q = np.where(equation.available & ~viable, -np.inf, step.q)
    v = np.where(doomed, -np.inf, step.v)
    lossless = resting & (v <= bound)[:, None]
    optimal = graph.attaining(near_ties(v, q, bound) & viable, lossless)
    return Answer(v, q, bound, optimal | (equation.available & doomed[:, None]))


def _without_rests(
    exits: BellmanEquation, resting: Mask, component: Array
) -> tuple[BellmanEquation, Array]:
    """An equation of the same values without the loops that pay nothing, and where each state is.

    Within a resting component any state can be reached for free, so all have one value. Its states
    are made a binary tree that is entered at the root. Each keeps its exits and gains two free
    actions, which lead to its children or, where there is none, end the episode.
    """
    entrance = np.arange(exits.n_states)
    members = np.flatnonzero(resting.any(axis=1))
    if len(members) == 0:
        return exits, entrance
    members = members[np.argsort(component[members], kind="stable")]
    labels = component[members]
    root, end = labels.searchsorted(labels, "left"), labels.searchsorted(labels, "right")
    entrance[members] = members[root]
    child = (2 * np.arange(len(members)) - root)[:, None] + [1, 2]
    childless = (child >= end[:, None]).ravel()
    counts = np.zeros((exits.n_states, exits.n_actions + 2), np.int64)
    counts[:, :-2], counts[members, -2:] = np.diff(exits.offsets).reshape(resting.shape), 1
    places = np.repeat(exits.offsets[(members + 1) * exits.n_actions], 2)
    # States without exits share a place, and there they must come in their own order.
    by_state = np.argsort(np.repeat(members, 2), kind="stable")
    places, childless, child = places[by_state], childless[by_state], child.ravel()[by_state]
    next_state = np.insert(entrance[exits.next_state], places, members.take(child, mode="clip"))
    tree = replace(
        exits,
        n_actions=exits.n_actions + 2,
        offsets=np.concatenate([[0], counts.cumsum()]),
        probability=np.insert(exits.probability, places, 1.0),
        next_state=next_state.astype(np.int32),
        reward=np.insert(exits.reward, places, 0.0),
        terminated=np.insert(exits.terminated, places, childless),
    )
    return tree, entrance


def _longest_time(equation: BellmanEquation, allowed: Mask) -> Array:
    """Roughly the most steps that these actions can take to end the episode, on average."""
    timed = equation.restricted(allowed)
    return discounted.search(replace(timed, reward=np.ones(timed.n_outcomes)), 0.01)[0]


def shortest_path_error(
    v: Array, longest_time: Callable[[Mask], Array], *equations: BellmanEquation
) -> float:
    """A proven bound on the distance of v from the solution of each equation.

    A residual can recur once a step, so the error is at most the residual times the expected
    number of steps. The longest such time among the actions that nearly tie gives the enclosure.
    The equations differ in their rewards alone.
    """
    backups, ulp = [verifier.backup(equation, v) for equation in equations], EPS * np.abs(v).max()
    residual = max(max(step.high.max(), -step.low.min()) for step in backups)
    per_step = 1.25 * (residual + ulp) + 4 * UNDERFLOW
    nearly, step, graph = 100 * per_step, backups[0], Graph(equations[0])
    for _ in range(4):
        close = step.q >= (step.v - nearly)[:, None]
        if not np.isfinite(nearly) or graph.end_components(close)[0].any():
            raise UnprovenError(_BALANCE)
        steps = longest_time(close)
        margin = per_step * steps
        if all(verifier.encloses(equation, v - margin, v + margin) for equation in equations):
            return float(np.abs(margin).max() + ulp) * ROUND_UP
        if not (2 * margin.max() > nearly and steps.max() < LONGEST):
            break
        nearly = 4 * margin.max()
    raise UnprovenError(_SLOW)
