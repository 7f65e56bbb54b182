"""From steps and the settings that were fitted to them, to what the judge takes."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import compress, repeat
from typing import Any

import numpy as np

from refq.checker.history import History, Row, Setting, Transition, Update
from refq.checker.logs.fits import ONE_FACTOR, Fit
from refq.checker.logs.steps import UNSEEN, Floats, Steps
from refq.checker.options import Options


def history_of(steps: Steps, fit: Fit, options: Options) -> History:
    """A transition and an update for each step."""
    states, actions = steps.states, steps.actions
    transitions = [
        Transition(
            *(states[s], actions[a], reward, states[s2], terminated, truncated),
            first=age == 0,
            last=terminated or truncated,
            next_action=None if a2 == UNSEEN else actions[a2],
        )
        for s, a, reward, s2, terminated, truncated, age, a2 in _each(
            *(steps.state, steps.action, steps.reward, steps.next_state),
            *(steps.terminated, steps.truncated, steps.age, steps.next_action),
        )
    ]
    for n in np.flatnonzero(np.diff(steps.step) == 1).tolist():
        transitions[n + 1].previous = transitions[n]
    stated = {name: Setting(value) for name, value in options.stated.items()}
    return History(transitions, updates_of(steps, transitions, fit, options), "known", stated)


def updates_of(
    steps: Steps, transitions: list[Transition], fit: Fit, options: Options
) -> list[Update]:
    actions, ahead, epsilons = steps.actions, fit.ahead(steps), fit.epsilons(steps)
    alpha, gamma = _settings(steps, fit, options)

    next_values = np.where(ahead.offered, ahead.next_row, np.nan)
    next_rows = _rows(actions, next_values)
    # Most updates start from the row that the one before looked ahead to, which is made once.
    is_new = np.ones(len(steps), bool)
    is_new[1:] = (ahead.row[1:] != next_values[:-1]).any(axis=1)
    new_rows = iter(_rows(actions, ahead.row[is_new]))
    rows = [next(new_rows) if new else next_rows[n - 1] for n, new in enumerate(is_new.tolist())]
    numbers = fit.filled(steps.old), steps.new, steps.reward, alpha, gamma
    updates = []
    for step, values, row, next_row, tolerance, other_row, epsilon in zip(
        transitions,
        _each(*numbers),
        rows,
        next_rows,
        steps.tolerance.tolist(),
        repeat(None) if steps.other_row is None else _rows(actions, ahead.valued),
        repeat(None) if epsilons is None else epsilons.tolist(),
        strict=False,
    ):
        old, new, reward, step_size, discount = values
        step.update = Update(
            *(step, step.state, step.action, old, new, reward, step_size, discount),
            *(row, next_row, tolerance, other_row, epsilon),
        )
        updates.append(step.update)
    for n in np.flatnonzero(steps.untried.any(axis=1) & ~steps.untried.all(axis=1)).tolist():
        updates[n].unstored = frozenset(compress(actions, steps.untried[n]))
    for n in np.flatnonzero(steps.visit == 0).tolist():
        updates[n].is_first_visit = True
    return updates


def _rows(actions: Sequence[Hashable], values: Floats) -> list[Row]:
    """Each row by action, without the values that were not shown."""
    pairs = map(zip, repeat(actions), _each(*values.T))
    if np.isnan(values).any():
        return [{action: value for action, value in row if value == value} for row in pairs]
    return list(map(dict, pairs))


def _each(*columns: Any) -> Iterable[Any]:
    return zip(*(column.tolist() for column in columns), strict=True)


def _settings(steps: Steps, fit: Fit, options: Options) -> tuple[Floats, Floats]:
    """The step sizes and discounts as fitted, unless they stand for a wrong update."""
    alpha, gamma = fit.alphas(steps), np.full(len(steps), fit.gamma)
    if fit.form is ONE_FACTOR:
        return alpha, alpha
    if fit.gamma == 0:
        gamma[:] = 1 if options.gamma is None else options.gamma
    if options.alpha and not np.ptp(alpha):
        # The judge names a step size of 1, its complement, and one swapped with the discount.
        if not np.isclose(alpha[0], [1, 1 - options.alpha, options.gamma or 1]).any():
            alpha = np.full(len(steps), options.alpha)
        elif alpha[0] == options.gamma and fit.gamma == options.alpha:
            alpha = gamma
    return alpha, gamma
