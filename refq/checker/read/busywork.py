"""Leave unread what runs often and has no bearing on learning, such as a world's geometry.

A slow step would otherwise use a window up in a few updates, and hide how episodes end.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from refq.checker.read.events import Call, Draw, Event, Look, Sweep, Toss, Write
from refq.checker.read.expressions import Node
from refq.checker.read.recording import Recording
from refq.checker.read.sites import Site
from refq.checker.read.windows import FIRST_UPDATES, FURTHER_UPDATES, MAX_EFFORT

#: The statements over which runs are counted, and the runs for each update that are many.
_PERIOD, _MANY = 20_000, 4


class Busywork:
    def __init__(self, recording: Recording) -> None:
        self._recording, self._windows = recording, recording.windows
        self._sites: set[Site] = set()
        self._updates = self._counted_from = 0

    def note_update(self, site: Site) -> None:
        """An action's value was updated, while that was being read."""
        windows = self._windows
        effort, self._updates = windows.effort - self._counted_from, self._updates + 1
        if site not in self._sites:  # It may be another learner's, with other needs.
            self._sites.add(site)
            windows.ignore(set())
        elif effort < _PERIOD:
            return
        # A return is made of many steps, so there any statement may run often for one update.
        elif effort / self._updates > MAX_EFFORT / FIRST_UPDATES and not windows.reads_returns:
            self._ignore_the_busy()
        self._updates, self._counted_from = 0, windows.effort
        windows.runs.clear()

    def _ignore_the_busy(self) -> None:
        windows, events = self._windows, (e for s in self._recording.streams for e in s.events)
        busy = {
            windows.sites[n] for n, runs in windows.runs.items() if runs > _MANY * self._updates
        }
        relevant = {site.statement for event in events for site in self._relevant_sites(event)}
        if idle := {site.statement for site in busy} - relevant - windows.ignored:
            windows.ignore(windows.ignored | idle)
            windows.open(FURTHER_UPDATES)

    def _relevant_sites(self, event: Event) -> Iterator[Site]:
        if isinstance(event, (Write, Look)):
            table = (event.cell if isinstance(event, Write) else event.cells[0]).table
            if table.is_of_objects and not table.has_actions:
                return  # A body's position is written much like a value.
            roots: Sequence[Node] = [event.expression] if isinstance(event, Write) else event.cells
            yield from (node.site for root in roots for node in root.walk() if node.site)
        if isinstance(event, (Write, Sweep, Look, Draw, Toss)) or (
            isinstance(event, Call)
            and (event.is_gym or event.is_reset or event.function in self._recording.reward_at)
        ):
            yield event.site
