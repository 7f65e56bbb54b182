"""Finding states by name, and telling those that matter from those that do not."""

from __future__ import annotations

import dataclasses
import reprlib
from collections.abc import Callable, Hashable, Sequence
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError
from refq.model.cells import loosely
from refq.model.mdp import MDP
from refq.model.written import Coded


def finder(labels: Sequence[Hashable], kind: str, also: Sequence[str] = ()) -> Callable[[Any], int]:
    """A function from a label, as someone typed it, to its position.

    Where no label is a number, a number is a position. `also` gives each label a second name.
    """
    index = {label: position for position, label in enumerate(labels)}

    @cache
    def spellings() -> dict[str, int | None]:
        found: dict[str, int | None] = {}
        for position, label in [*enumerate(labels), *enumerate(also)]:
            key = loosely(label)
            found[key] = position if found.get(key, position) == position else None
        if not any(key.lstrip("-").isdigit() for key in found):
            found |= {str(position): position for position in range(len(labels))}
        return found

    def find(label: Any) -> int:
        position = index[label] if label in index else spellings().get(loosely(label))
        if position is None:
            examples = ", ".join(map(reprlib.repr, labels[:4]))
            raise InputError(
                f"the model has no {kind} {reprlib.repr(label)}; its {kind}s begin {examples}"
            )
        return position

    return find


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
