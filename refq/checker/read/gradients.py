"""Find a table of logits, by rows that change and keep their sum, and its moves in each episode."""

from __future__ import annotations

import bisect
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import NamedTuple

from refq.checker.history import Rollout, Transition
from refq.checker.read.events import Call, Changes, Path, Stream, Sweep, Write
from refq.checker.read.expressions import KINDS, Cell, Node
from refq.checker.read.sites import Site
from refq.checker.read.tables import Table
from refq.checker.read.world import Step, World, flat, share, steps_in

#: How far from 0 the changes to a row may sum, as a share of their sizes.
_IMBALANCE = 1e-3


def keeps_sum(changes: Collection[tuple[float, float]]) -> bool:
    """As a step along the gradient of a softmax does. So does a row of probabilities, left out."""
    steps, news = [new - old for old, new in changes], [new for _, new in changes]
    is_policy = min(news, default=-1) >= 0 and abs(sum(news) - 1) < 1e-6
    return abs(sum(steps)) < _IMBALANCE * sum(map(abs, steps)) and not is_policy


class RowSums:
    """Follows the products that are added to one row, a cell at a time, while the subject runs."""

    def __init__(self) -> None:
        self._row: tuple[Table, Path] | None = None
        self._changes: Changes = {}

    def completes_a_step(self, cell: Cell, expression: Node) -> bool:
        if getattr(expression, "operator", "") not in ("Add", "Sub") or len(cell.path) < 2:
            return False
        old, added = expression.parts or (None, None)
        if getattr(old, "path", None) != cell.path or getattr(added, "operator", "") != "Mult":
            return False
        if self._row != (cell.table, cell.path[:-1]) or cell.path in self._changes:
            self._row, self._changes = (cell.table, cell.path[:-1]), {}
        self._changes[cell.path] = cell.value, expression.value
        return bool(expression.value % 1) and keeps_sum(self._changes.values())


class Policy(NamedTuple):
    """A table that may hold logits."""

    table: Table
    site: Site
    rollouts: list[Rollout]
    #: Its rows keep their sums.
    is_balanced: bool
    #: It changes inside episodes too, as an actor-critic's does.
    is_online: bool


class _Change(NamedTuple):
    time: int
    site: Site
    cells: Changes


def policies_in(streams: Sequence[Stream]) -> Iterator[Policy]:
    """The tables that keep their rows' sums, or whose rows are moved whole after each episode."""
    found: dict[Table, dict[Stream, list[_Change]]] = {}
    swept = set()
    for stream in streams:
        for event in stream.events:
            if isinstance(event, Sweep) and event.changes and not event.spread:
                table, cells = event.table, event.changes
                swept.add(table)
            elif isinstance(event, Write):
                table, cells = event.cell.table, {event.cell.path: (event.cell.value, event.new)}
            else:
                continue
            if len(next(iter(cells))) > 1:
                change = _Change(event.time, event.site, cells)
                found.setdefault(table, {}).setdefault(stream, []).append(change)
    for table, by_stream in found.items():
        rows = [row for changes in by_stream.values() for row in _row_changes(changes)]
        is_balanced = len(rows) > 1 and share(map(keeps_sum, rows)) > 0.5
        if not (is_balanced or (table in swept and not table.is_learned)):
            continue
        played = [pair for item in by_stream.items() for pair in _rollouts(table, *item)]
        is_online = share(is_online for _, is_online in played) > 0.1
        if played and (is_balanced or not is_online):
            site = next(iter(by_stream.values()))[0].site
            yield Policy(table, site, [rollout for rollout, _ in played], is_balanced, is_online)


def _row_changes(changes: Sequence[_Change]) -> Iterator[list[tuple[float, float]]]:
    """Each run of changes to different cells of one row."""
    run: Changes = {}
    for path, pair in (item for change in changes for item in change.cells.items()):
        if run and (path in run or path[:-1] != next(iter(run))[:-1]):
            if any(old != new for old, new in run.values()):
                yield list(run.values())
            run = {}
        run[path] = pair


def _episodes(stream: Stream) -> list[list[Step]]:
    calls = (e for e in stream.events if isinstance(e, Call) and e.is_gym and not e.is_reset)
    if (call := next(calls, None)) is None:
        return []
    episodes: list[list[Step]] = []
    for step in steps_in(stream, World("gym", 1, tuple(range(2, len(call.results) - 1)), True)):
        if step.follows_reset:
            episodes.append([])
        if episodes and step.call.arguments:
            episodes[-1].append(step)
    return [episode for episode in episodes if episode]


def _rollouts(
    table: Table, stream: Stream, changes: Sequence[_Change]
) -> Iterator[tuple[Rollout, bool]]:
    """Each whole episode from the first change on, and whether the table changed inside it."""
    rows: dict[Hashable, dict[Hashable, float]] = {}
    for path, (old, _) in (item for change in changes[::-1] for item in change.cells.items()):
        if _state(path[:-1]) not in rows:
            rows[_state(path[:-1])] = _final_row(table, path[:-1])
        rows[_state(path[:-1])][path[-1]] = old
    episodes, times, done = _episodes(stream), [change.time for change in changes], 0
    previous = None
    for episode, following in zip(episodes, episodes[1:]):
        start, end = (bisect.bisect(times, steps[0].call.time) for steps in (episode, following))
        _apply(rows, changes[done:start])
        before = {state: dict(row) for state, row in rows.items()}
        _apply(rows, changes[start:end])
        done = end
        # The reader may have missed the first changes, before it knew the table.
        if start == 0 or episode[-1].call.time > changes[-1].time:
            continue
        steps = []
        for step in episode:
            steps.append(previous := _transition(step, previous))
        after = {state: dict(row) for state, row in rows.items()}
        is_online = start < end and changes[start].time < episode[-1].call.time
        yield Rollout(steps, before, after, changes[end - 1].site.place), is_online


def _apply(rows: dict[Hashable, dict[Hashable, float]], changes: Sequence[_Change]) -> None:
    for change in changes:
        for path, (_, new) in change.cells.items():
            rows[_state(path[:-1])][path[-1]] = new


def _final_row(table: Table, state: Path) -> dict[Hashable, float]:
    """It supplies the entries that were never seen to change."""
    if KINDS[type(table.root)] == "array" and table.root.ndim == len(state) + 1:
        return dict(enumerate(table.root[state].tolist()))
    return {}


def _state(label: object) -> Hashable:
    parts = flat(label)
    return parts[0] if len(parts) == 1 else parts


def _transition(step: Step, previous: Transition | None) -> Transition:
    terminated, truncated = (*step.flags, False)[:2]
    action = next(iter(step.call.arguments or ()))
    state, next_state = _state(step.seen), _state(step.observation)
    return Transition(state, action, step.reward, next_state, terminated, truncated, previous)
