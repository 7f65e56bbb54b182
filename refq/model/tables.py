"""Between Gymnasium's nested table and flat lists of outcomes."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from refq.errors import InputError
from refq.model.exact_numbers import Coded
from refq.model.validation import check_size, name_pair

#: `{state: {action: [(probability, next_state, reward, terminated), ...]}}`, as in Gymnasium.
Table = Mapping[Any, Mapping[Any, Iterable[tuple[Any, Any, Any, bool]]]]
PlainTable = dict[Any, dict[Any, list[tuple[Any, Any, Any, bool]]]]


def flatten(table: Table, start: Any, actions: Sequence[Hashable] | None) -> dict[str, Any]:
    """The fields of the model that a table describes."""
    rows = {
        state: _keyed(row, f"state {reprlib.repr(state)}", "actions")
        for state, row in _keyed(table, "the table", "states").items()
    }
    used = ordered(action for row in rows.values() for action in row)
    if actions is None:
        actions = used
    elif unknown := set(used) - set(actions):
        raise InputError(f"the action {unknown.pop()!r} is not among the listed actions")
    check_size(len(rows), len(actions))
    index = {state: s for s, state in enumerate(rows)}
    column = {action: a for a, action in enumerate(actions)}
    counts = np.zeros((len(rows), len(actions)), np.int64)
    outcomes: list[tuple[Any, int, Any, bool]] = []
    for s, (state, row) in enumerate(rows.items()):
        for action in sorted(row, key=column.__getitem__):
            before = len(outcomes)
            outcomes += _outcomes(row[action], index, state, action)
            counts[s, column[action]] = len(outcomes) - before
    if not outcomes:
        raise InputError("the model has no transitions")
    probability, next_state, reward, terminated = (
        [outcome[part] for outcome in outcomes] for part in range(4)
    )
    if start is None:
        start = {next(state for state, row in rows.items() if row): 1}
    return {
        "states": tuple(rows),
        "actions": actions,
        "offsets": np.concatenate([[0], np.cumsum(counts)]),
        "probability": Coded.of(probability),
        "next_state": next_state,
        "reward": Coded.of(reward),
        "terminated": terminated,
        "start": _start(start, index),
    }


def ordered(labels: Iterable[Any]) -> list[Any]:
    """Distinct labels: by size if all are integers, and otherwise as they first appear."""
    distinct = list(dict.fromkeys(labels))
    return sorted(distinct) if all(isinstance(x, int | Integral) for x in distinct) else distinct


def _keyed(entries: Any, place: str, keys: str) -> Mapping[Any, Any]:
    if isinstance(entries, Mapping):
        return entries
    if isinstance(entries, list | tuple):
        return dict(enumerate(entries))
    raise InputError(f"{place} must map {keys} to their entries; found {reprlib.repr(entries)}")


def _outcomes(
    outcomes: Any, index: Mapping[Any, int], state: Hashable, action: Hashable
) -> Iterator[tuple[Any, int, Any, bool]]:
    def refusal(cause: str) -> InputError:
        return InputError(f"{name_pair(state, action)}: {cause}")

    try:
        listed = [(p, to, reward, ends, index.get(to)) for p, to, reward, ends in outcomes]
    except (TypeError, ValueError):
        raise refusal(
            "expected a list of (probability, next_state, reward, terminated); "
            f"found {reprlib.repr(outcomes)}"
        ) from None
    if not listed:
        raise refusal("it has no outcomes; leave out an action that is unavailable")
    for probability, label, reward, terminated, next_state in listed:
        if next_state is None:
            raise refusal(
                f"unknown next state {reprlib.repr(label)}; "
                "if it is terminal, list it with no actions"
            )
        if terminated not in (True, False):
            raise refusal(f"terminated is {reprlib.repr(terminated)}; write true or false")
        yield probability, next_state, reward, bool(terminated)


def _start(start: Any, index: Mapping[Any, int]) -> Coded:
    if not isinstance(start, Mapping):
        raise InputError("the start must map states to probabilities, as in {0: 1}")
    for state in start:
        if state not in index:
            raise InputError(f"the start names the unknown state {reprlib.repr(state)}")
    return Coded.of(start.get(state, 0) for state in index)


def nest(fields: Mapping[str, Any]) -> PlainTable:
    """The table that a model's fields describe. Its numbers may be of any type."""
    states, actions = list(fields["states"]), fields["actions"]
    probability, next_state, reward, terminated, offsets = (
        fields[name].tolist() if hasattr(fields[name], "tolist") else fields[name]
        for name in ("probability", "next_state", "reward", "terminated", "offsets")
    )
    labels = [states[s] for s in next_state]
    outcomes = list(zip(probability, labels, reward, terminated, strict=True))
    table: PlainTable = {state: {} for state in states}
    for pair, (first, last) in enumerate(pairwise(offsets)):
        if first < last:
            s, a = divmod(pair, len(actions))
            table[states[s]][actions[a]] = outcomes[first:last]
    return table
