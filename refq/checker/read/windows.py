"""When the reader is on. Reading is dozens of times slower than running, so it reads windows.

One opens at each line that has not run yet, at intervals while a table is being updated, and at
the rarer endings of an episode. All is counted in statements and updates, and nothing in time, so
that what is read does not depend on the machine.
"""

from __future__ import annotations

import time
from collections import Counter, deque
from collections.abc import Callable

from refq.checker.read.loops import Loops
from refq.checker.read.sites import Loop, Site, Statement

#: The updates after which a run is stopped, and judged on what was seen.
MAX_UPDATES = 1_000_000
#: The turns of one `while` loop, with no update, after which it is taken never to end.
MAX_TURNS = 200_000

#: The updates to read of the first learner, of a further one, and in any other window.
FIRST_UPDATES, FURTHER_UPDATES, SOME_UPDATES = 1200, 300, 12
#: The statements to read after a new line, from a step to its update, and between two updates.
_GLANCE, _NEAR, _PATIENCE = 150, 400, 20_000
#: The statements that a window may read for each update that it is owed, and at least and at most.
_EFFORT, _MIN_EFFORT, MAX_EFFORT = 500, 15_000, 120_000
#: The episodes that a learner from returns is read for, however long, up to this many statements.
_EPISODES, _EPISODES_EFFORT = 4, 500_000
#: The learners that get a long window for a new table alone. A new line always gets one.
_MAX_LEARNERS = 6
_SHORTEST_INTERVAL, _LONGEST_INTERVAL = 200, 50_000
_NEVER = 2**29


class Windows:
    def __init__(self, on_close: Callable[[], None], stop: Callable[[str, bool], None]) -> None:
        self._on_close, self._stop = on_close, stop
        self.sites: list[Site] = []
        #: The rewritten code's switch, and its countdown, for each site.
        self.on: list[bool] = []
        self.due: list[int] = []
        self.loops = Loops()
        #: The counts of updates at which a loop was last left, and a line first updated.
        self._left_at = self._began_at = 0
        #: The statements that were read last.
        self.trail: deque[int] = deque(maxlen=100)
        self._unread: list[bool] = []
        #: The statements that even an open window does not read, and for each site if it is read.
        self.ignored: set[Statement] = set()
        self._wanted: list[bool] = []
        #: How often each site was read, since this was last cleared.
        self.runs: Counter[int] = Counter()
        self._intervals: dict[int, int] = {}
        #: The stores that make one update at a site, where that is more than one.
        self._widths: dict[int, int] = {}
        #: The count of updates at which a site next gets a long window, if it needs them.
        self._long_at: dict[int, int] = {}
        #: The episodes of returns that are still to be read, and until when at most.
        self._episodes_owed = self._episodes_limit = 0
        #: The updates since it last stepped or drew.
        self.in_a_row = 0
        self._watched: set[Site] = set()
        self._progress: dict[int, int] = {}
        self.is_open = False
        #: Never close, as for a part, whose run is short.
        self.is_held = self.is_shut = False
        self.count = self.updates = 0
        #: The updates to read of the first learner.
        self.enough = FIRST_UPDATES
        self._owed = self._learners = 0
        #: When an update was last read. Only a run that meets its timeout is asked.
        self.last_update = 0.0
        #: Counts of statements: those read so far, and until which to read on for each reason.
        self.effort = self._glance = self._patience = self._limit = 0

    def add(self, site: Site) -> int:
        self.sites.append(site)
        self.on.append(True)
        self._unread.append(True)
        self._wanted.append(True)
        self.due.append(_NEVER)
        if isinstance(site, Loop):
            self.loops.sites[len(self.sites) - 1] = site
        return len(self.sites) - 1

    def enter(self, site: int) -> bool:
        """A statement whose switch is on asks if it is to be read."""
        self.effort += 1
        self.runs[site] += 1
        self.trail.append(site)
        if self._unread[site]:
            self._unread[site] = False
            self.open()
        elif self.effort > max(self._glance, self._patience) and self.is_open and not self.is_held:
            self.close()
        self.on[site] = self.is_open
        return self.is_open

    def sites_run(self) -> list[Site]:
        return [site for site, is_unread in zip(self.sites, self._unread) if not is_unread]

    def open(self, updates: int = 0, is_due: bool = False) -> None:
        """Read on for a moment, or for this many updates. `is_due` if the first should be near."""
        if self.is_shut:
            return
        if not self.is_open:
            self.is_open, self._owed = True, 0
            self.count += 1
            self.loops.grow_older(0)  # A loop that was entered unread is past its first turn.
            self.on[:] = self._wanted
        self._glance = max(self._glance, self.effort + _GLANCE * (not updates))
        if updates > self._owed:
            effort = min(max(updates * _EFFORT, _MIN_EFFORT), MAX_EFFORT)
            self._owed, self._limit = updates, self.effort + effort
            self._patience = self.effort + (_NEAR if is_due else _PATIENCE)

    def close(self) -> None:
        self.is_open = False
        self.on[:] = self._unread
        self._on_close()

    def ignore(self, statements: set[Statement]) -> None:
        """From this open window on, read all but these, and count none of their stores."""
        if statements != self.ignored:
            self.ignored = statements
            self.on[:] = self._wanted = [site.statement not in statements for site in self.sites]
            self._intervals = {n: gap for n, gap in self._intervals.items() if self._wanted[n]}

    def shut(self) -> None:
        """Read no more, as in a forked process, whose events nobody would see."""
        self.is_shut, self.is_open = True, False

    def note_update(self, site: int, is_new_table: bool) -> None:
        if is_new_table or site not in self._intervals:
            self._learners += 1
            if self._learners <= _MAX_LEARNERS or site not in self._intervals:
                self.open(self.enough if self._learners == 1 else FURTHER_UPDATES)
        if site not in self._intervals:
            self._set_countdown(site)
            self._began_at = self.updates
        self.updates += 1
        self.last_update = time.monotonic()
        self._owed -= 1
        is_owed = self._owed > 0 and self.effort < self._limit
        self._patience = self.effort + _PATIENCE * is_owed
        self._episodes_owed -= not self.in_a_row
        self.in_a_row += 1
        if self._episodes_owed > 0:
            self._patience = max(self._patience, self._episodes_limit)

    def watch(self, site: Site) -> None:
        """Read on for a good while, once: a line that gathers numbers may be gathering returns."""
        if site not in self._watched and self.is_open:
            self._watched.add(site)
            self._glance = self.effort + _PATIENCE

    def need_whole_episodes(self, site: int) -> None:
        """A return can be judged only in a window that holds its episode."""
        if not self._episodes_limit:
            self._episodes_owed, self._episodes_limit = _EPISODES, self.effort + _EPISODES_EFFORT
            self._patience = max(self._patience, self._episodes_limit)
        self.need_long_windows(site)

    @property
    def reads_returns(self) -> bool:
        return self._episodes_limit > 0

    def need_long_windows(self, site: int) -> None:
        """Read at length each time that the run has doubled, so as to meet some endings."""
        self._long_at.setdefault(site, 2 * self.enough)

    def note_stores(self, site: int, count: int) -> None:
        """With traces, a line stores many times for one update."""
        if site in self._intervals and count > (width := self._widths.get(site, 1)):
            self._widths[site], self.due[site] = count, self.due[site] // width * count

    def stored(self, site: int) -> None:
        """A statement that stores has run unread for as long as its countdown said."""
        if site not in self._intervals:
            self.due[site] = _NEVER
            return
        self.updates += self._intervals[site]
        self.loops.grow_older(self._intervals[site])
        self._set_countdown(site)
        if self.updates >= self._left_at + MAX_UPDATES and not self.is_shut:
            self._stop(f"It was stopped after {MAX_UPDATES:,} updates.", False)
        is_long = self.updates >= self._long_at.get(site, _NEVER)
        if is_long:
            self._long_at[site] = 2 * self.updates
        self.open(FURTHER_UPDATES if is_long else SOME_UPDATES)

    def leave_training(self) -> Loop | None:
        """At its next turn, end the innermost running loop that made most of the last updates.

        One that is older than the learner may be a loop over the learners, and is left alone.
        """
        since = self.updates - max(self._left_at, self._began_at)
        if (loop := self.loops.end(since / 2, self.updates - self._began_at)) is None:
            return None
        self.on[loop] = self._unread[loop] = True
        self._left_at = self.updates
        return self.loops.sites[loop]

    def note_turn(self, loop: int) -> None:
        self.runs[loop] += 1
        self.on[loop], self._unread[loop] = self.is_open, False

    def _set_countdown(self, site: int) -> None:
        interval = min(max(self.updates // 7, _SHORTEST_INTERVAL), _LONGEST_INTERVAL)
        self._intervals[site], self.due[site] = interval, interval * self._widths.get(site, 1)

    @property
    def progress(self) -> int:
        """The updates made so far, read or not."""
        left = sum(self.due[site] // self._widths.get(site, 1) for site in self._intervals)
        return self.updates + sum(self._intervals.values()) - left

    def turned(self, site: int) -> None:
        """A `while` loop has made half of `MAX_TURNS` more turns."""
        self.due[site] = MAX_TURNS // 2
        if self._progress.get(site) == self.progress > 0 and not self.is_shut:
            place = self.sites[site].place
            self._stop(
                f"It was stopped in the loop at {place}, which went on with no update.", True
            )
        self._progress[site] = self.progress
