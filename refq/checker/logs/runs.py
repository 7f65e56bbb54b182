"""One run of a log: the table as each row found it."""

import numpy as np

from refq.checker.logs.episodes import find_episodes
from refq.checker.logs.precision import FULL, Precision, are_whole
from refq.checker.logs.rows import LogRows
from refq.checker.logs.steps import FLOAT32_ERROR, Floats, Ints, Steps

#: Up to this many distinct rewards or settings are taken for constants that someone typed.
_FEW_VALUES = 12


class LoggedRun:
    """Gives the steps of any rows on demand, so that a long log need not be held as tables."""

    def __init__(self, rows: LogRows) -> None:
        self.rows, self.episodes = rows, find_episodes(rows)
        is_exact = are_whole(rows.q) and rows.shows_decimals
        self.precision = FULL if is_exact else Precision.of(rows.q)
        self._rounding = self.precision.rounding(rows.q)
        self._printed = {
            name: self._likely_precision(values)
            for name in ("reward", "alpha")
            if (values := getattr(rows, name)) is not None
        }
        self._pair = self._cell(rows.table, rows.state, rows.action)
        #: The rows by pair and then by time, and a sorted key for each.
        self._order = np.argsort(self._pair, kind="stable")
        self._keys = self._pair[self._order] * len(rows) + self._order
        self._taken = np.zeros((len(rows.states), len(rows.actions)), bool)
        self._taken[rows.state, rows.action] = True

    def _cell(self, table: Ints, state: Ints, action: Ints) -> Ints:
        return (table * len(self.rows.states) + state) * len(self.rows.actions) + action

    def _likely_precision(self, values: Floats) -> list[Precision]:
        """A constant such as -0.04 looks coarse, and is most likely printed as finely as `q` is."""
        own = FULL if are_whole(values) else Precision.of(values)
        return [own] if len(np.unique(values)) > _FEW_VALUES else [own, self.precision]

    def _error_in(self, name: str, values: Floats) -> Floats:
        return np.min([precision.rounding(values) for precision in self._printed[name]], axis=0)

    def _values(self, table: Ints, state: Ints, index: Ints) -> tuple[Floats, Floats, Ints]:
        """These states' rows before these updates, their rounding, and where each was found."""
        rows = self.rows
        cells = self._cell(table[:, None], state[:, None], np.arange(len(rows.actions)))
        keys, at = cells * len(rows) + index[:, None], np.empty_like(cells)
        order = np.argsort(keys[:, 0])  # Keys that ascend are found several times faster.
        at[order] = self._keys.searchsorted(keys[order].T).T
        before, after = self._order[at - 1], self._order[at % len(rows)]
        is_shown = (at > 0) & (self._pair[before] == cells)
        values = np.where(is_shown, rows.q[before], np.nan)
        # An initial value that was solved for is as uncertain as the values that it came from.
        rounding = np.where(is_shown, self._rounding[before], self._rounding[index, None] / 2)
        if rows.q_old is not None:
            values = np.where(~is_shown & (self._pair[after] == cells), rows.q_old[after], values)
            rounding = np.maximum(rounding, self.precision.rounding(values))
        return values, rounding + FLOAT32_ERROR * np.abs(np.nan_to_num(values)), at * is_shown

    def steps(self, index: Ints) -> Steps:
        rows, episodes, each = self.rows.select(index), self.episodes, np.arange(len(index))
        row, row_error, at = self._values(rows.table, rows.state, index)
        next_row, next_error, next_at = self._values(rows.table, rows.next_state, index)
        other_row = None
        if rows.n_tables == 2:
            other_row, other_error, _ = self._values(1 - rows.table, rows.next_state, index)
            next_error = np.maximum(next_error, other_error)
        old, taken = row[each, rows.action], self._taken[rows.next_state]
        tolerance = self._rounding[index] + row_error[each, rows.action] + next_error.max(axis=1)
        tolerance += FLOAT32_ERROR * (np.abs(rows.q) + np.abs(rows.reward))
        tolerance += self._error_in("reward", rows.reward)
        # A stated step size was rounded too, and multiplies differences of these values.
        if rows.alpha is not None:
            operands = np.c_[old, rows.q, next_row if other_row is None else other_row]
            reach = 2 * np.abs(np.nan_to_num(operands)).max(axis=1) + np.abs(rows.reward)
            tolerance += self._error_in("alpha", rows.alpha) * reach
        first = self._keys.searchsorted(self._pair[index] * len(self.rows))
        episode = episodes.episode[index]
        return Steps(
            *(rows.states, rows.actions, rows.state, rows.action, rows.reward, rows.next_state),
            *(rows.terminated, rows.alpha, rows.epsilon),
            truncated=episodes.truncated[index],
            next_action=episodes.next_action[index],
            step=index,
            episode=episode,
            visit=np.maximum(at[each, rows.action] - first, 0),
            age=index - episodes.episode.searchsorted(episode),
            old=old,
            new=rows.q,
            row=row,
            next_row=next_row,
            other_row=other_row,
            untried=next_at == 0,
            never_tried=~taken & taken.any(axis=1, keepdims=True),
            tolerance=tolerance,
        )
