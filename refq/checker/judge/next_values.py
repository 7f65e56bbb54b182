"""The next value that each algorithm uses, and those that the known faults use."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from refq.checker.history import History, Row, Update
from refq.learners import rules


class NextValue(NamedTuple):
    """One account of the next value of every update."""

    algorithm: str | None
    finding: str | None
    #: The values that it allows for an update with this next row. Ties may allow several.
    values: Callable[[Update, Row], Iterable[float]]
    #: The ways of making it, as a `Reading` names them, that it stands for.
    how: Sequence[str] = ("max", "min", "cell", "average", "other")
    #: The action that it takes from the row, where the rule names one.
    action: Callable[[Update], Hashable] | None = None


def best_actions(row: Row) -> list[Hashable]:
    best = max(row.values())
    return [action for action, value in row.items() if value == best]


def offered_row(history: History, update: Update) -> Row:
    """The next row, without the actions that the update left out and may be unavailable there."""
    row, reading = update.next_row, update.reading
    assert row is not None
    taken = history.actions_taken.get(update.transition.next_state, ())
    if reading is None:
        return row
    used = reading.next_value or 0.0
    is_one = reading.how in ("cell", "other")
    # An average leaves an action out by giving it no weight.
    included = {a for a, weight in reading.weights.items() if weight or reading.how != "average"}
    return {
        action: value
        for action, value in row.items()
        if action in included
        or action in taken
        or (value == used and (is_one or action in update.unstored))
    } or row


def _at(row: Row, action: Hashable) -> Iterable[float]:
    """Any of the row's values will do where the action was not seen."""
    return [row[action]] if action in row else row.values()


def _max(_: Update, row: Row) -> list[float]:
    return [rules.q_learning_value(list(row.values()))]


def _expected(update: Update, row: Row) -> list[float]:
    if update.reading and update.reading.how == "average":
        weights = update.reading.weights
        is_policy = abs(sum(weights.values()) - 1) < 1e-6 and min(weights.values()) > -1e-9
        # No action may count for more than the best ones do.
        best = sum(weights.get(action, 0.0) for action in best_actions(row))
        if is_policy and max(weights.values()) <= best + 1e-9:
            return [sum(weight * row.get(action, 0.0) for action, weight in weights.items())]
    if len(set(row.values())) == 1 and not (update.reading and update.reading.how == "average"):
        return [max(row.values())]
    if update.epsilon is None or (update.reading and update.reading.how == "average"):
        return []
    values, n = list(row.values()), len(row)
    # Epsilon is spread over all actions, or over all but the best.
    epsilons = (update.epsilon, update.epsilon * n / max(n - 1, 1))
    return [rules.expected_sarsa_value(values, epsilon) for epsilon in epsilons]


def _expected_wrongly(update: Update, row: Row) -> list[float]:
    if update.reading:
        is_off = (
            update.reading.how == "average" and abs(sum(update.reading.weights.values()) - 1) > 1e-6
        )
        return [update.reading.next_value or 0.0] if is_off else _expected(update, row)
    if (epsilon := update.epsilon) is None:
        return []
    best, n, total = max(row.values()), len(row), sum(row.values())
    ties = len(best_actions(row))
    return [
        (1 - epsilon) * best + epsilon * (total - best) / n,
        (1 - epsilon) * best + epsilon * total,
        (1 - epsilon) * best * ties + epsilon * total / n,
    ]


def _evaluated(update: Update, row: Row) -> list[float]:
    """Double Q: the other table's value of this one's best action."""
    if update.other_row is None:
        return _max(update, row)
    return [update.other_row.get(action, 0.0) for action in best_actions(row)]


def _double(update: Update, row: Row) -> list[float]:
    reading = update.reading
    is_mixed = reading and reading.is_own_table and reading.next_value is not None
    return [] if is_mixed else _evaluated(update, row)


def _mixed(update: Update, row: Row) -> list[float]:
    other = update.other_row or row
    return [*_evaluated(update, row), max(row.values()), max(other.values())]


def _argmax(update: Update, row: Row) -> list[float]:
    if update.reading and update.reading.how == "argmax":
        return [update.reading.next_value or 0.0]
    best = best_actions(row)
    return [float(index) for index, action in enumerate(row) if action in best]


def _from_zero(update: Update, row: Row) -> list[float]:
    return _evaluated(update, row) if max(row.values()) > 0 else [0.0]


def _of_stored(update: Update, row: Row) -> list[float]:
    return [max((v for action, v in row.items() if action not in update.unstored), default=0.0)]


def _of_this_state(update: Update, _: Row) -> Iterable[float]:
    row = update.row or {}
    return [max(row.values()), *_at(row, update.transition.next_action)] if row else []


def _next_action(update: Update) -> Hashable:
    return update.transition.next_action


def _same_action(update: Update) -> Hashable:
    return update.transition.action


_MAXIMA = ("max", "cell", "other")

Q_LEARNING = NextValue("q-learning", None, _max, _MAXIMA)
Q_LEARNING_ON_COSTS = NextValue(
    "q-learning", "minimises-costs", lambda _, row: [min(row.values())], ("min", "cell", "other")
)
SARSA = NextValue(
    "sarsa", None, lambda u, row: _at(row, _next_action(u)), ("cell", "other"), _next_action
)
EXPECTED_SARSA = NextValue("expected-sarsa", None, _expected, ("average", "other"))
DOUBLE_Q = NextValue("double-q", None, _double, ("cell", "other"))
TD = NextValue("td", None, lambda _, row: row.values())

_FAULTS = (
    NextValue("q-learning", "bootstraps-from-argmax", _argmax, ("argmax", "other")),
    NextValue(None, "missing-bootstrap", lambda _, row: [0.0], ("other",)),
    NextValue(
        None,
        "bootstraps-from-same-action",
        lambda u, row: _at(u.other_row or row, _same_action(u)),
        ("cell", "other"),
        _same_action,
    ),
    NextValue("q-learning", "max-starts-at-zero", _from_zero, _MAXIMA),
    NextValue("q-learning", "max-ignores-untried-actions", _of_stored, _MAXIMA),
    NextValue(None, "bootstraps-from-current-state", _of_this_state, ("other",)),
)
_WRONG_WEIGHTS = NextValue(
    "expected-sarsa", "expectation-weights-wrong", _expected_wrongly, ("average", "other")
)
_MIXED = NextValue("double-q", "double-q-tables-mixed", _mixed)


def next_values_for(updates: Sequence[Update]) -> list[NextValue]:
    """The right accounts, and then the faulty ones."""
    if any(update.other_row is not None for update in updates):
        faults = [f._replace(algorithm=f.algorithm and "double-q") for f in _FAULTS]
        faults = [fault for fault in faults if fault.values is not _of_stored]
        return [DOUBLE_Q, *faults, _MIXED]
    if all(update.action is None for update in updates):
        return [TD]
    return [Q_LEARNING, SARSA, EXPECTED_SARSA, Q_LEARNING_ON_COSTS, *_FAULTS, _WRONG_WEIGHTS]
