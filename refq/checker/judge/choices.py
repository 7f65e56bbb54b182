"""Each action beside the values that it was chosen from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from refq.checker.judge.history import History
from refq.checker.trace import Flags, Floats, Ints


@dataclass(frozen=True)
class Choices:
    """One entry for each step of a trace."""

    history: History
    #: The rows that a right learner may act on, as (views, steps, actions). The first is the
    #: current row, and the second the row before the last update. Double Q adds each table's own.
    views: Floats

    @classmethod
    def of(cls, history: History, state: Ints | None = None) -> "Choices":
        trace = history.trace
        steps = np.arange(len(trace))
        tables = np.array(
            [
                [
                    history.value[history.row(when, table, trace.state if state is None else state)]
                    for when in (steps, np.maximum(steps - 1, 0))
                ]
                for table in range(history.n_tables)
            ]
        )
        return cls(
            history, np.concatenate([tables.sum(axis=0), *(tables if len(tables) > 1 else [])])
        )

    @cached_property
    def action(self) -> Ints:
        return self.history.trace.action

    @cached_property
    def rows(self) -> Floats:
        return np.nan_to_num(self.views, nan=self.history.likely_default)

    @cached_property
    def best(self) -> Flags:
        """The actions that are best in some view."""
        return (self.rows == self.rows.max(axis=2, keepdims=True)).any(axis=0)

    @cached_property
    def worst(self) -> Flags:
        """The action that is the one worst in every view, if there is one."""
        is_lowest = self.rows == self.rows.min(axis=2, keepdims=True)
        return is_lowest.all(axis=0) & (is_lowest.sum(axis=2) == 1).all(axis=0)[:, None]

    @cached_property
    def known(self) -> Flags:
        return self.history.training & np.isfinite(self.views).all(axis=(0, 2))

    @cached_property
    def ranked(self) -> Flags:
        """Steps with one best action. First steps are left out, for exploring starts."""
        return self.known & (self.best.sum(axis=1) == 1) & ~self.history.trace.first

    def took(self, actions: Flags) -> Flags:
        """At each step, was the action one of those marked?"""
        return actions[np.arange(len(actions)), self.action]

    @cached_property
    def explored(self) -> Flags:
        """For each ranked step, whether it passed over the best action."""
        return ~self.took(self.best)[self.ranked]

    @cached_property
    def took_worst(self) -> Flags:
        """For each ranked step with one worst action, whether it took that."""
        return self.took(self.worst)[self.ranked & self.worst.any(axis=1)]
