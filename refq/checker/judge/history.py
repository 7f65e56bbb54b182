"""A learner's tables at any moment of a trace."""

from functools import cached_property
from typing import Any

import numpy as np

from refq.checker.trace import Flags, Floats, Ints, Trace


class History:
    """Looks values up in the writes. "At step t" means before anything that t set off."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        writes = trace.writes
        self.n_tables, self.n_states, self.n_actions = trace.initial.shape
        # The initial values count as writes at step -1, so that every lookup finds one.
        size = trace.initial.size
        cells = np.append(np.arange(size), self.cell(writes.table, writes.state, writes.action))
        steps = np.append(np.full(size, -1), writes.step)
        keys = self._key(cells, steps)
        order = np.argsort(keys, kind="stable")
        rounding = np.broadcast_to(writes.rounding, writes.value.shape)
        self._keys, self.step = keys[order], steps[order]
        self.value = np.append(trace.initial, writes.value)[order]
        self.rounding = np.append(
            np.full(
                size, rounding.min(initial=0 if trace.logged else np.inf) if len(rounding) else 0
            ),
            rounding,
        )[order]

    def cell(self, table: Any, state: Any, action: Any) -> Ints:
        return (table * self.n_states + state) * self.n_actions + action

    def _key(self, cell: Ints, step: Ints) -> Ints:
        return cell * (len(self.trace) + 3) + step + 1

    def entry(self, step: Any, table: Any, state: Any, action: Any) -> Ints:
        """Index into `value`, `rounding` and `step` of the last write before this step."""
        return np.searchsorted(self._keys, self._key(self.cell(table, state, action), step)) - 1

    def row(self, step: Ints, table: Any, state: Ints) -> Ints:
        """The same for each action of a state."""
        table = np.asarray(table)[..., None]
        return self.entry(step[:, None], table, state[:, None], np.arange(self.n_actions))

    @cached_property
    def replaced(self) -> Floats:
        """The value that each write replaced. NaN where the entry only appeared."""
        writes = self.trace.writes
        return self.value[self.entry(writes.step, writes.table, writes.state, writes.action)]

    @cached_property
    def changes(self) -> Flags:
        """The writes that moved a value."""
        return ~np.isnan(self.replaced) & (self.replaced != self.trace.writes.value)

    @cached_property
    def likely_default(self) -> float:
        """What an entry that a sparse table does not hold seems to stand for."""
        if "initial" in self.trace.settings:
            return float(self.trace.settings["initial"].value)
        appeared = self.trace.writes.value[np.isnan(self.replaced)]
        values, counts = np.unique(appeared, return_counts=True)
        is_usual = not self.trace.logged and len(appeared) > 2 and counts.max() > len(appeared) / 2
        return float(values[counts.argmax()]) if is_usual else 0.0

    @cached_property
    def training(self) -> Flags:
        """The steps that a learner should learn from.

        An episode that changes nothing is evaluation, unless that is the fate of every one-step
        episode between two that learn. Steps taken after a termination mean nothing.
        """
        trace = self.trace
        if trace.logged:
            return np.ones(len(trace), bool)
        episode = np.cumsum(trace.first) - 1
        length = np.bincount(episode)
        is_stored = np.isnan(self.replaced) & (trace.writes.value != self.likely_default)
        learns = (
            np.bincount(episode[trace.writes.step[self.changes | is_stored]], minlength=len(length))
            > 0
        )
        is_skipped = (length == 1) & np.roll(learns, 1) & np.roll(learns, -1)
        if not learns[length == 1].any() and is_skipped.sum() >= 3:
            learns |= is_skipped
        ended_before: Ints = np.cumsum(trace.terminated) - trace.terminated
        return learns[episode] & (ended_before == ended_before[trace.episode_start])
