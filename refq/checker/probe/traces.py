"""From a recording to traces: which of the watched objects is the learner's table?"""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from refq.checker.names import is_table_name
from refq.checker.probe.recording import Recording, SettingLog, TableLog
from refq.checker.trace import Floats, Ints, Setting, Trace, Writes, actions_taken_next

_MAX_LEARNERS = 4
_MAX_ALTERNATIVES = 3


@dataclass(frozen=True)
class Stretch:
    """One table's life, from when it is made to when it is replaced."""

    log: TableLog
    #: For each snapshot, the number of steps taken when it was seen.
    times: Ints
    values: Floats

    @cached_property
    def writes(self) -> tuple[Ints, Ints, Ints, Floats, Floats]:
        """Step, state, action, old value and new value of each write."""
        old, new = self.values[:-1], self.values[1:]
        index = np.nonzero((old != new) & ~(np.isnan(old) & np.isnan(new)))
        return self.times[1:][index[0]] - 1, index[1], index[2], old[index], new[index]

    @cached_property
    def changes(self) -> set[tuple[int, int, int]]:
        *cell, old, _ = self.writes
        return set(zip(*(part[~np.isnan(old)].tolist() for part in cell), strict=True))

    @cached_property
    def span(self) -> tuple[int, int]:
        return int(self.writes[0][0]), int(self.writes[0][-1])

    @property
    def holds_values(self) -> bool:
        """Counts only rise, step sizes only fall, and probabilities sum to 1."""
        *_, old, new = self.writes
        is_policy = np.allclose(np.nansum(self.values[-1], axis=1)[self.writes[1]], 1)
        is_count = (np.isnan(old) | (new == old + 1)).all()
        is_one_way = len(new) > 200 and not ((new > old).any() and (new < old).any())
        return not (is_policy or is_count or (is_one_way and not is_table_name(self.log.name)))


@dataclass(frozen=True)
class Learner:
    """One table's or pair's traces. There are several where refq cannot tell which is the table."""

    alternatives: list[tuple[str, Trace]]


def learners_in(recording: Recording) -> list[Learner]:
    """The learners that ran one after another, the longest runs only."""
    if not recording.steps:
        return []
    steps = np.array(recording.steps, float).T
    stretches = [
        s for log in recording.tables for s in _stretches(log) if s.changes and s.holds_values
    ]
    groups: list[list[Stretch]] = []
    for stretch in sorted(stretches, key=lambda s: _rank(s, steps), reverse=True):
        group = next((g for g in groups if _overlap(g[0], stretch)), None)
        if group is None:
            groups.append([stretch])
        elif not any(_is_same_table(other, stretch) for other in group):
            group.append(stretch)
    groups.sort(key=lambda group: group[0].span[0] - group[0].span[1])
    return [
        Learner([_trace(recording, steps, tables) for tables in _choices(group)])
        for group in sorted(groups[:_MAX_LEARNERS], key=lambda group: group[0].span)
    ]


def _stretches(log: TableLog) -> list[Stretch]:
    """Cut a log where most of what was learned vanishes at once, as when a new run begins."""
    if len(log.snapshots) < 2:
        return []
    times, values = (np.array(column) for column in zip(*log.snapshots, strict=True))
    flat = np.nan_to_num(values.reshape(len(values), -1))
    changed = (flat[1:] != flat[:-1]).sum(axis=1)
    is_blank = np.ptp(flat, axis=1)[1:] == 0
    is_sweeping = changed > flat.shape[1] * 0.9
    is_restart = (is_blank & (changed > 2)) | (is_sweeping & (is_sweeping.mean() < 0.05))
    cuts = np.flatnonzero(is_restart) + 1
    parts = zip(np.split(times, cuts), np.split(values, cuts), strict=True)
    return [Stretch(log, *part) for part in parts if len(part[0]) > 1]


def _rank(stretch: Stretch, steps: Floats) -> tuple[bool, bool, float, bool, float]:
    """Higher for what is likelier to be the table, read in its true layout."""
    step, state, action, old, _ = stretch.writes
    episode = steps[6].astype(int)
    n_states, n_actions = stretch.values.shape[1:]
    visited = (episode * n_states + steps[0].astype(int)) * n_actions + steps[1].astype(int)
    written = (episode[step] * n_states + state) * n_actions + action
    in_visited_rows = np.isin(written // n_actions, visited // n_actions).mean()
    on_course = float(np.isin(written, visited).mean() + in_visited_rows)
    is_often = len(np.unique(step[~np.isnan(old)])) > (stretch.span[1] - stretch.span[0]) / 3
    return (
        is_table_name(stretch.log.name),
        is_often,
        round(on_course, 1),
        stretch.log.plain,
        on_course,
    )


def _overlap(first: Stretch, second: Stretch) -> bool:
    return first.span[0] <= second.span[1] and second.span[0] <= first.span[1]


def _is_same_table(first: Stretch, second: Stretch) -> bool:
    is_copy = np.array_equal(first.values[-1], second.values[-1], equal_nan=True)
    return first.log.identity == second.log.identity or is_copy


def _choices(group: list[Stretch]) -> list[list[Stretch]]:
    """Double Q's two tables if there are such, else the one by name, else each in turn."""
    for first, second in itertools.combinations(group[:6], 2):
        sizes = len(first.changes), len(second.changes)
        take_turns = len(first.changes & second.changes) < min(sizes) / 4
        steps = max(first.span[1], second.span[1]) - min(first.span[0], second.span[0]) + 1
        if take_turns and min(sizes) > max(sizes) / 4 and sum(sizes) <= 1.05 * steps:
            return [[first, second]]
    if is_table_name(group[0].log.name):
        return [group[:1]]
    return [[stretch] for stretch in group[:_MAX_ALTERNATIVES]]


def _trace(recording: Recording, steps: Floats, tables: list[Stretch]) -> tuple[str, Trace]:
    episode = steps[6].astype(np.int64)
    # A table counts from when it is first seen, up to the end of the last episode that changes it.
    first_change = min(table.span[0] for table in tables)
    start = max(
        int(np.searchsorted(episode, episode[first_change])), *(int(t.times[0]) for t in tables)
    )
    stop = int(np.searchsorted(episode, episode[max(t.span[1] for t in tables)], "right"))
    if stop < len(episode):  # The table may have been replaced before its last update was seen.
        stop = max(int(np.searchsorted(episode, episode[stop - 1])), start + 1)
    parts = [
        (t.writes[0] - start, np.full(len(t.writes[0]), k), *t.writes[1:3], t.writes[4])
        for k, t in enumerate(tables)
    ]
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    order = order[(columns[0][order] >= 0) & (columns[0][order] < stop - start)]
    state, action, reward, next_state, terminated, truncated, _ = steps[:, start:stop]
    next_action = actions_taken_next(action.astype(np.int64), episode[start:stop])
    for step, announced in recording.next_actions.items():
        if start <= step < stop:
            next_action[step - start] = announced
    flags = recording.flags | {"plain_layout": all(table.log.plain for table in tables)}
    trace = Trace(
        state.astype(np.int64),
        action.astype(np.int64),
        reward,
        next_state.astype(np.int64),
        terminated.astype(bool),
        truncated.astype(bool),
        episode[start:stop],
        next_action,
        initial=np.array([t.values[np.searchsorted(t.times, start, "right") - 1] for t in tables]),
        writes=Writes(*(column[order] for column in columns)),
        states=recording.states,
        actions=recording.actions,
        settings=_settings(recording, start, stop),
        constants=frozenset(recording.constants),
        places={s - start: p for t in tables for s, p in t.log.places.items() if start <= s < stop},
        **flags,
    )
    return " and ".join(dict.fromkeys(table.log.name for table in tables)), trace


def _settings(recording: Recording, start: int, stop: int) -> dict[str, Setting]:
    """For each role, a variable that changes if there is one, else the value given or nearest."""
    settings = {role: Setting(value) for role, value in recording.given.items()}
    for role in ("alpha", "gamma", "epsilon"):
        found = [(log, _series(log, start, stop)) for log in recording.settings if log.role == role]
        top = 100 if role == "alpha" else 1
        found = [(log, v) for log, v in found if (v > 0).any() and not ((v < 0) | (v > top)).any()]
        found.sort(key=lambda pair: (not pair[0].is_guess, _varies(pair[1])))
        if not found:
            continue
        log, values = found[-1]
        if role not in settings:
            namesakes = frozenset(float(np.nanmax(v)) for other, v in found if not other.is_guess)
            settings[role] = Setting(
                values, "guessed" if log.is_guess else "found", log.name, namesakes
            )
        elif _varies(values) and not log.is_guess:
            settings[role] = Setting(values, "given", log.name)
    return settings


def _series(log: SettingLog, start: int, stop: int) -> Floats:
    """Each step's entry is the value seen just after it, and the last keeps the one before."""
    times = [*range(start + 1, stop), stop - 1]
    return np.array([log.values.get(time, np.nan) for time in times])


def _varies(values: Floats) -> bool:
    return bool(np.nanmax(values) != np.nanmin(values))
