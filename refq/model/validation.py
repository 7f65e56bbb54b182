"""What makes a model valid. Every model passes through `validate` once, as it is made."""

from __future__ import annotations

import reprlib
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError, RefusalError
from refq.model.exact_numbers import Coded, EntryError
from refq.model.fields import ModelFields
from refq.model.layout import MOVES, Cells
from refq.model.rationals import RECOVERY_ULPS

#: The most state-action pairs, available or not, and the most outcomes in a model.
MAX_PAIRS = 100_000_000
MAX_OUTCOMES = 200_000_000
#: Probabilities that sum to within this of 1 are rescaled; beyond it they are refused.
SUM_TOLERANCE = 1e-8
_EPS = 2.0**-52
_SUM_ROUNDING = 2 * _EPS
#: A bound on the relative distance of a stored float from its exact number: recovery moves
#: an entry and its row's sum, and the sum is checked to within rounding.
STORED_ERROR = (2 * RECOVERY_ULPS + 4) * _EPS
_BLOCK = 1 << 16


def check_size(n_states: int, n_actions: int, n_outcomes: int = 0) -> None:
    """Refuse a model past the limits, before memory is set aside for it."""
    for count, limit, what in (
        (n_states * n_actions, MAX_PAIRS, "state-action pairs"),
        (n_outcomes, MAX_OUTCOMES, "outcomes"),
    ):
        if count > limit:
            raise RefusalError(
                f"the model has {count:,} {what} and the limit is {limit:,}; "
                "merge states, or let states share the names of their actions"
            )


def name_pair(state: Hashable, action: Hashable) -> str:
    """How messages name a state and an action."""
    return f"state {reprlib.repr(state)}, action {reprlib.repr(action)}"


def validate(mdp: ModelFields) -> None:
    """Check the fields and bring them to the form that `MDP` promises."""
    fields = vars(mdp)
    _check_structure(mdp)

    def place(outcome: int) -> str:
        pair = int(np.searchsorted(mdp.offsets, outcome, side="right")) - 1
        state, action = divmod(pair, mdp.n_actions)
        return name_pair(mdp.states[state], mdp.actions[action])

    unknown = (mdp.next_state < 0) | (mdp.next_state >= mdp.n_states)
    _refuse_any(unknown, lambda i: f"{place(i)}: unknown next state {mdp.next_state[i]}")
    # `dataclasses.replace` hands on the written numbers of arrays that it may have replaced.
    given = {name: (f, coded) for name, (f, coded) in mdp.written.items() if f is fields[name]}
    written = {name: coded for name, (_, coded) in given.items()}
    _read(mdp, "probability", written, lambda i: f"{place(i)}: probability")
    _read(mdp, "reward", written, lambda i: f"{place(i)}: reward")
    _read(mdp, "start", written, lambda s: f"state {mdp.states[s]!r}: start probability")
    _normalise(mdp, "probability", written, mdp.offsets, lambda i: f"{place(i)}: the")
    _normalise(mdp, "start", written, np.array([0, mdp.n_states]), lambda _: "the start")
    _drop_impossible(mdp, written)
    terminal = np.diff(mdp.offsets[:: mdp.n_actions]) == 0
    if terminal.any():
        fields["terminated"] = mdp.terminated | terminal[mdp.next_state]
    fields["next_state"] = np.ascontiguousarray(mdp.next_state, np.int32)
    fields["written"] = {name: (fields[name], coded) for name, coded in written.items()}


def _check_structure(mdp: ModelFields) -> None:
    fields = vars(mdp)
    for name in ("states", "actions"):
        fields[name] = _labels(fields[name], name)
    fields["offsets"] = np.ascontiguousarray(mdp.offsets, np.int64)
    fields["terminated"] = np.ascontiguousarray(mdp.terminated, bool)
    fields["next_state"] = np.asarray(mdp.next_state)
    count = len(mdp.next_state)
    check_size(mdp.n_states, mdp.n_actions, count)
    if count == 0:
        raise InputError("the model has no transitions")
    if (
        mdp.offsets.shape != (mdp.n_states * mdp.n_actions + 1,)
        or (mdp.offsets[0], mdp.offsets[-1], len(mdp.terminated)) != (0, count, count)
        or (mdp.offsets[1:] < mdp.offsets[:-1]).any()
    ):
        raise InputError("the offsets do not match the states, actions and outcomes")
    limit = mdp.max_episode_steps
    if limit is not None and (not isinstance(limit, Integral) or limit < 1):
        raise InputError(f"max_episode_steps is {limit!r}; give a positive integer")
    if mdp.layout and (
        (len(mdp.layout.cells), len(mdp.layout.directions)) != (mdp.n_states, mdp.n_actions)
        or not set(mdp.layout.directions) <= set(MOVES)
    ):
        raise InputError("the layout does not match the states and actions")


def _labels(labels: Sequence[Hashable], name: str) -> Sequence[Hashable]:
    if isinstance(labels, range | Cells):
        return labels
    labels = tuple(label.item() if isinstance(label, np.generic) else label for label in labels)
    if len(set(labels)) < len(labels):
        raise InputError(f"the {name} repeat the label {Counter(labels).most_common(1)[0][0]!r}")
    return labels


def _refuse_any(bad: NDArray[np.bool_], message: Callable[[int], str]) -> None:
    if bad.any():
        entry = int(bad.argmax())
        raise EntryError(message(entry), entry)


def _read(
    mdp: ModelFields, name: str, written: dict[str, Coded], place: Callable[[int], str]
) -> None:
    """Turn one field into finite floats, and keep it as written if it was anything else."""
    numbers: Any = getattr(mdp, name)
    if not isinstance(numbers, Coded) and np.asarray(numbers).dtype.kind != "f":
        numbers = Coded.of(numbers)
    if isinstance(numbers, Coded):
        written[name] = numbers
        numbers = numbers.floats(place)
    floats = vars(mdp)[name] = np.ascontiguousarray(numbers, np.float64)
    expected = mdp.n_states if name == "start" else len(mdp.next_state)
    if floats.shape != (expected,):
        raise InputError(f"{name} has shape {floats.shape}; expected {expected} numbers")
    _refuse_any(~np.isfinite(floats), lambda i: f"{place(i)}: {floats[i]} is not a finite number")
    if name != "reward":
        _refuse_any(floats < 0, lambda i: f"{place(i)}: {floats[i]} is negative")
        _refuse_any(floats > 1 + SUM_TOLERANCE, lambda i: f"{place(i)}: {floats[i]} is above 1")


def _normalise(
    mdp: ModelFields,
    name: str,
    written: dict[str, Coded],
    offsets: NDArray[np.int64],
    place: Callable[[int], str],
) -> None:
    """Refuse distributions that do not sum to 1, and rescale those that nearly do."""
    given = result = getattr(mdp, name)
    for block in range(0, len(offsets) - 1, _BLOCK):
        bounds = offsets[block : block + _BLOCK + 1]
        counts = np.diff(bounds)
        firsts, span = bounds[:-1][counts > 0], slice(bounds[0], bounds[-1])
        totals = _sums(given[span], firsts - bounds[0])
        distance = np.abs(totals - 1)
        if (distance > SUM_TOLERANCE).any():
            row = np.argmax(distance > SUM_TOLERANCE)
            hint = "; write ratios such as 1/3, or more digits" if distance[row] < 0.02 else ""
            cause = f"probabilities sum to {totals[row]:.12g}, not 1{hint}"
            raise EntryError(f"{place(firsts[row])} {cause}", firsts[row])
        if (distance > _SUM_ROUNDING).any():
            result = given.copy() if result is given else result
            divisor = np.where(distance > _SUM_ROUNDING, totals, 1)
            result[span] /= np.repeat(divisor, counts[counts > 0])
    if result is not given and name not in written:
        written[name] = Coded(given, np.arange(len(given), dtype=np.int32))
    vars(mdp)[name] = result


def _sums(probability: NDArray[np.float64], firsts: NDArray[np.int64]) -> NDArray[np.float64]:
    """Row sums to within one rounding, however long the row."""
    # Multiples of 2^-52 add up exactly while their sum is below 2, and the remainders are tiny.
    coarse = (probability + 1) - 1
    return np.add.reduceat(coarse, firsts) + np.add.reduceat(probability - coarse, firsts)


def _drop_impossible(mdp: ModelFields, written: dict[str, Coded]) -> None:
    possible = mdp.probability > 0
    if possible.all():
        return
    fields = vars(mdp)
    fields["offsets"] = mdp.offsets - np.searchsorted(np.flatnonzero(~possible), mdp.offsets)
    for name in ("probability", "next_state", "reward", "terminated"):
        fields[name] = fields[name][possible]
        if name in written:
            written[name] = Coded(written[name].values, written[name].codes[possible])
