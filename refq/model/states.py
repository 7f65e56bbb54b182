"""Start states, terminal states and reachable states."""

from __future__ import annotations

import dataclasses
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.model.exact_numbers import Coded
from refq.model.labels import finder
from refq.model.mdp import MDP


def starting_in(mdp: MDP, state: Any) -> MDP:
    """The same model with another start: one state, or `"all"` that have an action."""
    starts = np.zeros(mdp.n_states, np.uint8)
    if state == "all" and state not in mdp.states:
        starts[acting(mdp)] = 1
    else:
        starts[finder(mdp.states, "state")(state)] = 1
    start: Any = Coded([0, Fraction(1, max(int(starts.sum()), 1))], starts)
    return dataclasses.replace(mdp, start=start)


def at_start(mdp: MDP, v: NDArray[Any]) -> Any:
    """The mean of per-state values, floats or fractions, over the start distribution."""
    starts = np.flatnonzero(mdp.start)
    if v.dtype == object:
        return sum(mdp.exact.start[s] * v[s] for s in starts.tolist())
    with np.errstate(invalid="ignore"):
        return float(mdp.start[starts] @ v[starts])


def uniform_policy(mdp: MDP) -> NDArray[np.float64]:
    """An equal chance for each available action, shaped (states, actions)."""
    return mdp.available / np.maximum(mdp.available.sum(axis=1, keepdims=True), 1)


def acting(mdp: MDP) -> NDArray[np.bool_]:
    """The states in which a choice may be made: not terminal, by any of the usual conventions.

    A state is terminal if it has no actions, if it only loops to itself for no reward, or if it
    is no start and every step into it from elsewhere ends the episode.
    """
    source = _sources(mdp)
    moves = source != mdp.next_state

    def among(states: NDArray[np.int32]) -> NDArray[np.bool_]:
        marked = np.zeros(mdp.n_states, bool)
        marked[states] = True
        return marked

    ended_in = among(mdp.next_state[moves & mdp.terminated])
    lived_in = among(mdp.next_state[moves & ~mdp.terminated]) | (mdp.start > 0)
    return among(source[moves | (mdp.reward != 0)]) & (lived_in | ~ended_in)


def reachable(mdp: MDP) -> NDArray[np.bool_]:
    """The states that some episode can be in before it ends."""
    # A plain search costs less than importing scipy's, up to some 300,000 states.
    queue, found = np.flatnonzero(mdp.start).tolist(), bytearray(mdp.start > 0)
    first, ends = mdp.offsets[:: mdp.n_actions].tolist(), len(found)
    targets = np.where(mdp.terminated, ends, mdp.next_state).data
    found.append(True)
    for state in queue:
        for target in targets[first[state] : first[state + 1]]:
            if not found[target]:
                found[target] = True
                queue.append(target)
        if len(queue) == ends:
            break
    return np.frombuffer(found, bool, ends)


def _sources(mdp: MDP) -> NDArray[np.int32]:
    counts = np.diff(mdp.offsets[:: mdp.n_actions])
    return np.repeat(np.arange(mdp.n_states, dtype=np.int32), counts)
