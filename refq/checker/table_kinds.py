"""Telling a Q-table, a V-table and a policy apart, where no heading and no option says which."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from refq.errors import InputError
from refq.model import MDP
from refq.model.readers.alignment import Floats
from refq.model.readers.any_table import read_table, state_values
from refq.model.readers.policies import chosen_actions
from refq.model.readers.state_tables import Kind, StateTable

#: Values agree with the oracle's if they are within this share of its largest one.
AGREEMENT = 0.01
#: Probabilities that were rounded for printing sum to within this of 1.
ROUNDED_SUM = 0.02


def read_any(
    mdp: MDP, source: Any, kind: Kind | None, counted: Any, optimum: Callable[[], Any]
) -> tuple[Kind, Floats]:
    """The table's kind, and its numbers: (S,) for `v`, and otherwise (S, A)."""

    def interpret(table: StateTable | Floats) -> tuple[Kind, Floats]:
        if isinstance(table, StateTable):
            found = kind or table.kind or _kind_of_list(mdp, table, counted, optimum)
            return found, (state_values if found == "v" else chosen_actions)(mdp, table)
        if mdp.n_actions == 1 and kind in (None, "v"):
            return "v", table[:, 0]
        if kind == "v":
            raise InputError("a V-table has one number for each state, and this has one per action")
        # An early Q-table's rows may sum to 1 by chance only where the optimal ones do too.
        is_policy = not kind and _are_distributions(table[counted], ROUNDED_SUM)
        if is_policy and not _are_distributions(optimum().q[counted].astype(float), 0.5):
            return "policy", table
        return kind or "q", table

    return read_table(mdp, source, kind, interpret)


def _are_distributions(rows: Floats, tolerance: float) -> bool:
    return not (rows < 0).any() and bool((abs(np.nansum(rows, axis=1) - 1) <= tolerance).all())


def _kind_of_list(mdp: MDP, table: StateTable, counted: Any, optimum: Callable[[], Any]) -> Kind:
    """Values, unless every entry could be an action."""
    if mdp.n_actions == 1:
        return "v"
    try:
        numbers = state_values(mdp, table)[counted]
    except InputError:
        return "policy" if _is_mostly_labels(table) else "v"
    numbers = numbers[~np.isnan(numbers)]
    # A policy that counts its actions from 1 is still a policy, and is refused as one.
    if not set(numbers.tolist()) <= {*mdp.actions, *range(mdp.n_actions + 1)}:
        return "v"
    best = optimum().v[counted].astype(float)
    are_optimal_values = len(numbers) == len(best) and bool(
        abs(numbers - best).max() <= AGREEMENT * abs(best).max()
    )
    are_untrained_values = not numbers.any() and any(map(_is_written_as_float, table.entries))
    if not (are_optimal_values or are_untrained_values):
        return "policy"
    try:
        chosen_actions(mdp, table)
    except InputError:
        return "v"
    raise InputError("its numbers may be values or actions; add --kind v or --kind policy")


def _is_mostly_labels(table: StateTable) -> bool:
    given, numbers = [entry for entry in table.entries if entry is not None], 0
    for entry in given:
        with suppress(TypeError, ValueError, OverflowError):
            numbers += not float(entry).is_integer()
    return 2 * numbers < len(given)


def _is_written_as_float(entry: Any) -> bool:
    return isinstance(entry, float) or (isinstance(entry, str) and "." in entry)
