"""Where a log's episodes begin and end, and whether rows seem to be missing."""

from dataclasses import dataclass

import numpy as np

from refq.checker.logs.rows import LogRows
from refq.checker.logs.steps import UNSEEN, Flags, Ints


@dataclass(frozen=True)
class EpisodeBounds:
    """What a log need not spell out."""

    episode: Ints
    truncated: Flags
    next_action: Ints


def find_episodes(rows: LogRows) -> EpisodeBounds:
    """An episode ends at a flag, a new episode number, or a row that starts somewhere else."""
    last = _declared_ends(rows) | _jumps(rows)
    is_start = np.isin(rows.state, rows.state[np.append(True, last[:-1])])
    # Without these columns, a truncation that leaves the agent on a start state cannot be seen.
    may_hide_truncation = np.append(is_start[1:], False) & (
        rows.truncated is None and rows.episode is None
    )
    if may_hide_truncation.any():
        last |= _hidden_truncations(last, rows.terminated, may_hide_truncation)
    episode: Ints = np.cumsum(last) - last
    next_action = rows.next_action
    if next_action is None:
        next_action = np.append(
            np.where((may_hide_truncation | last)[:-1], UNSEEN, rows.action[1:]), UNSEEN
        )
    truncated = last & ~rows.terminated if rows.truncated is None else rows.truncated
    return EpisodeBounds(episode, truncated, next_action)


def sign_of_missing_rows(rows: LogRows) -> str | None:
    """Why this log does not look like every step of one run, if it does not."""
    if rows.episode is not None and (skips := ~np.isin(np.diff(rows.episode), (0, 1))).any():
        row = int(skips.argmax()) + 1
        before, after = rows.episode[row - 1 : row + 1]
        return f"At line {rows.line[row]} the episode number goes from {before} to {after}."
    unexplained = _jumps(rows) & ~_declared_ends(rows)
    could_be_truncations = rows.truncated is None and rows.episode is None
    if unexplained.sum() <= (len(rows) // 4 if could_be_truncations else 0):
        return None
    row = int(unexplained.argmax()) + 1
    state, reached = rows.states[rows.state[row]], rows.states[rows.next_state[row - 1]]
    return (
        f"Line {rows.line[row]} starts from state {state}, "
        f"but the row before it reached {reached} and ended no episode."
    )


def idle_rows(rows: LogRows, episode: Ints) -> Flags:
    """The rows of the episodes that change no value, as those of an evaluation do."""
    changes = rows.changes()
    moves, stays = np.bincount(episode, np.abs(changes) > 0), np.bincount(episode, changes == 0)
    return ((moves == 0) & (2 * stays > np.bincount(episode)))[episode]


def _declared_ends(rows: LogRows) -> Flags:
    last = rows.terminated.copy()
    if rows.truncated is not None:
        last |= rows.truncated
    if rows.episode is not None:
        last[:-1] |= np.diff(rows.episode) != 0
    return last


def _jumps(rows: LogRows) -> Flags:
    return np.append(rows.next_state[:-1] != rows.state[1:], False)


def _hidden_truncations(last: Flags, terminated: Flags, may_hide_truncation: Flags) -> Flags:
    """The further truncations of the shortest time limit that the visible ones agree with."""
    steps = np.arange(len(last))
    length = steps - np.maximum.accumulate(np.where(np.roll(last, 1), steps, 0)) + 1
    common = int(np.gcd.reduce(length[last & ~terminated]))
    for limit in (n for n in range(2, common + 1) if common % n == 0):
        truncated = (length % limit == 0) & ~last & (steps < steps[-1])
        if may_hide_truncation[truncated].all():
            return truncated
    return np.zeros(len(last), bool)
