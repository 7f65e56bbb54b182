"""Checks on the oracle's arguments."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from fractions import Fraction
from numbers import Integral
from typing import Any

import numpy as np

from refq.errors import InputError
from refq.model.exact_numbers import Coded
from refq.model.mdp import MDP
from refq.model.rationals import Number, to_float, to_fraction
from refq.model.validation import name_pair
from refq.oracle.bellman import Array, Mask, rationals

#: A policy's chances that sum to within this of 1 are rescaled. It allows for single precision.
POLICY_SUM_TOLERANCE = 1e-6


def read_unit(name: str, number: Number) -> Fraction:
    """A number from 0 to 1, as the fraction that it stands for."""
    try:
        fraction = to_fraction(number)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if not 0 <= fraction <= 1:
        raise InputError(f"{name} is {number}; give a number from 0 to 1")
    return fraction


def read_tolerance(tolerance: Number) -> float:
    try:
        value = to_float(tolerance)
    except InputError as error:
        raise InputError(f"tolerance: {error}") from None
    if value <= 0:
        raise InputError(f"tolerance is {tolerance}; give a positive number, or ask for --exact")
    return value


def read_steps(name: str, steps: Any) -> int | None:
    if steps is not None and (not isinstance(steps, Integral) or steps < 1):
        raise InputError(f"{name} is {reprlib.repr(steps)}; give a whole number of steps from 1")
    return None if steps is None else int(steps)


def read_table(mdp: MDP, name: str, table: Any, *shapes: tuple[int, ...]) -> Array:
    """An array of one of these shapes."""
    try:
        array = np.asarray(table)
    except ValueError:
        raise InputError(f"the rows of the {name} differ in length") from None
    if array.shape not in shapes:
        raise InputError(
            f"the {name} has shape {array.shape}; the model has {mdp.n_states} states and "
            f"{mdp.n_actions} actions, so expected {' or '.join(map(str, shapes))}"
        )
    return array


def read_policy(mdp: MDP, policy: Any, exact: bool) -> Array:
    """Each action's chance in each state. What a policy says of a terminal state is ignored."""
    if isinstance(policy, Mapping | str):
        raise InputError(
            "give the policy as an array, in the order of mdp.states: the index of an action for "
            "each state, or a row of probabilities"
        )
    given = read_table(mdp, "policy", policy, (mdp.n_states,), mdp.available.shape)
    live: Mask = mdp.available.any(axis=1)
    if given.ndim == 1:
        given = _chosen(mdp, given, live)
    given = np.where(live[:, None], given, np.zeros((), given.dtype) if _is_numeric(given) else "0")

    def place(entry: Any) -> str:
        state, action = divmod(int(entry), mdp.n_actions)
        return f"policy at {name_pair(mdp.states[state], mdp.actions[action])}"

    coded = Coded.of(given.ravel()) if exact or not _is_numeric(given) else None
    chances = coded.floats(place).reshape(given.shape) if coded else given.astype(float)
    if (bad := ~(chances >= 0)).any():
        raise InputError(f"{place(bad.argmax())}: {chances[bad][0]} is not a probability")
    if (bad := (chances > 0) & ~mdp.available).any():
        raise InputError(f"{place(bad.argmax())}: the action is not available there")
    totals = chances.sum(axis=1)
    if (bad := live & (np.abs(totals - 1) > POLICY_SUM_TOLERANCE)).any():
        raise InputError(
            f"policy at state {mdp.states[bad.argmax()]!r}: the probabilities sum to "
            f"{totals[bad][0]:.9g}, not 1 (for a table of values, pass its argmax)"
        )
    if coded and exact:
        chances = rationals(coded.fractions()[0]).reshape(given.shape)
    return chances / np.where(live, chances.sum(axis=1), 1)[:, None]


def _is_numeric(array: Array) -> bool:
    return array.dtype.kind in "biuf"


def _chosen(mdp: MDP, indices: Array, live: Mask) -> Array:
    chosen = (indices.astype(object) if indices.dtype.kind in "US" else indices)[:, None]
    chosen = chosen == np.arange(mdp.n_actions)
    if (bad := live & ~chosen.any(axis=1)).any():
        raise InputError(
            f"policy at state {mdp.states[bad.argmax()]!r}: {indices[bad].tolist()[0]!r} is not "
            f"the index of an action, from 0 to {mdp.n_actions - 1}"
        )
    return chosen.astype(float)
