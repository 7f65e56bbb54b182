"""A run's record, read from anything that gives a column by its name, and validated."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError
from refq.model.mdp import MDP

_ALWAYS = ("state", "action", "reward", "next_state", "terminated", "alpha", "q")
#: The columns that each algorithm's bound reads.
COLUMNS = {
    "q-learning": _ALWAYS,
    "sarsa": (*_ALWAYS, "next_epsilon", "next_action", "next_explored"),
    "expected-sarsa": (*_ALWAYS, "next_epsilon"),
    "double-q": (*_ALWAYS, "table"),
}


class Updates(NamedTuple):
    """One entry per update. A column that the algorithm does not read holds zeros."""

    state: NDArray[np.int64]
    action: NDArray[np.int64]
    reward: NDArray[np.float64]
    #: 0 after a termination, where the record may hold anything.
    next_state: NDArray[np.int64]
    terminated: NDArray[np.bool_]
    alpha: NDArray[np.float64]
    q: NDArray[np.float64]
    next_epsilon: NDArray[np.float64]
    #: 0 unless `next_explored`.
    next_action: NDArray[np.int64]
    next_explored: NDArray[np.bool_]
    table: NDArray[np.int64]


def read_updates(mdp: MDP, history: Any, algorithm: str) -> Updates:
    """Take the algorithm's columns from a dict, a record array or a data frame."""
    if algorithm not in COLUMNS:
        raise InputError(f"There is no bound for {algorithm!r}. Use one of: {', '.join(COLUMNS)}.")
    given = {name: _column(history, name, algorithm) for name in COLUMNS[algorithm]}
    length = len(given["state"])
    for name, column in given.items():
        if len(column) != length:
            raise InputError(f"The history has {length} states but {len(column)} of {name!r}.")
    columns = {name: np.zeros(length) for name in Updates._fields if name not in given} | given

    def indices(name: str, count: int, used: Any = True) -> NDArray[np.int64]:
        values = np.where(used, columns[name], 0)
        valid = (values >= 0) & (values < count)
        if values.dtype.kind == "f":
            valid &= values == np.floor(values)
        _require(valid, name, values, f"an index from 0 to {count - 1}")
        return values.astype(np.int64)

    def numbers(name: str) -> NDArray[np.float64]:
        return np.array(columns[name], float)

    terminated = columns["terminated"].astype(bool)
    explored = columns["next_explored"].astype(bool) & ~terminated
    return Updates(
        state=indices("state", mdp.n_states),
        action=indices("action", mdp.n_actions),
        reward=numbers("reward"),
        next_state=indices("next_state", mdp.n_states, ~terminated),
        terminated=terminated,
        alpha=numbers("alpha"),
        q=numbers("q"),
        next_epsilon=np.where(terminated, 0.0, numbers("next_epsilon")),
        next_action=indices("next_action", mdp.n_actions, explored),
        next_explored=explored,
        table=indices("table", 2),
    )


def as_played(mdp: MDP, updates: Updates, masked: bool | None) -> MDP:
    """The model that the learner was in, against which its updates are then validated.

    To a learner that ignores the action mask, `to_env()` offers every action in every state: an
    unavailable one is a copy of the first that is available.
    """
    if masked is None:
        drawn = mdp.available[updates.next_state, updates.next_action][updates.next_explored]
        masked = bool(mdp.available[updates.state, updates.action].all() and drawn.all())
    if not masked:
        table = {
            state: row and {a: row.get(a) or next(iter(row.values())) for a in mdp.actions}
            for state, row in mdp.to_table().items()
        }
        mdp = MDP.from_table(table, actions=mdp.actions)
    _validate(mdp, updates)
    return mdp


def _column(history: Any, name: str, algorithm: str) -> NDArray[Any]:
    try:
        values = history[name]
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"The history has no {name!r}. For {algorithm}, pass one run's record with: "
            f"{', '.join(COLUMNS[algorithm])}."
        ) from None
    with suppress(ValueError):  # Ragged.
        column = np.asarray(values)
        if column.ndim == 1 and column.dtype.kind in "biuf":
            return column
    raise InputError(
        f"The history's {name!r} must hold one number per update. Give states and actions as "
        "indices, not labels, and any number, not None, where there is no next one."
    )


def _validate(mdp: MDP, updates: Updates) -> None:
    for name, rates in (("alpha", updates.alpha), ("next_epsilon", updates.next_epsilon)):
        _require((rates >= 0) & (rates <= 1), name, rates, "between 0 and 1")
    _require(np.isfinite(updates.reward), "reward", updates.reward, "finite")
    offered = mdp.available[updates.state, updates.action]
    _require(offered, "action", updates.action, "available in its state")
    live = updates.terminated | np.take(mdp.available.any(axis=1), updates.next_state)
    _require(live, "next_state", updates.next_state, "a state with actions, unless terminated")
    offered = ~updates.next_explored | mdp.available[updates.next_state, updates.next_action]
    _require(offered, "next_action", updates.next_action, "available in the next state")


def _require(valid: NDArray[np.bool_], name: str, values: NDArray[Any], demand: str) -> None:
    if not valid.all():
        step = int(valid.argmin())
        raise InputError(f"Update {step} has {name} {values[step]}, which must be {demand}.")
