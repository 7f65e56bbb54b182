"""Give a loop of sweeps one more turn as it ends, and read that turn.

Policy iteration is a loop around such a loop. Only its last evaluation matters, so it gets one more
round itself, whose evaluation is read, and then the trials of `rounds`.
"""

from __future__ import annotations

import ast
import builtins
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from refq.checker.read.hooks import rewriting
from refq.checker.solvers.backups.tracing import containers
from refq.checker.solvers.backups.tracing.hooks import Hooks
from refq.checker.solvers.backups.tracing.reading import Reading
from refq.checker.solvers.backups.tracing.rewriting import Repetitions, Uncounted
from refq.checker.solvers.backups.tracing.rounds import Rounds, has_cycle
from refq.checker.solvers.backups.tracing.sweep import Sweep

#: The turns at which a loop is read in case it diverges. At the last, an open one is stopped.
CHECKPOINTS = (300, 3000, 20_000)
#: The times that a round may end at the very same values, before its loop is read and stopped.
_MAX_REPEATS = 50
#: The runs of one loop that are read, those that are watched, and those if none changes a table.
_MAX_READINGS, _MAX_RUNS, _IDLE_RUNS = 30, 1000, 3
#: The rounds that are searched for a cycle.
_LAST_ROUNDS = 10
#: The operations of an improvement that are read. The trials judge a larger one alone.
_IMPROVEMENT = 50_000


@dataclass(eq=False)
class Loop:
    """A loop in the source."""

    place: str
    #: For each way out of it, whether a test leads there that looks at no counter.
    open_exits: list[bool]
    is_ignored: bool
    #: The variables whose tables it has changed.
    names: tuple[str, ...] = ()
    #: It changed none in its one turn, and those are the ones that are named as values.
    is_guess: bool = False
    runs: int = 0
    readings: int = 0
    #: The last checkpoint at which it was read.
    checked: int = 0


class Loops:
    """One for each process. `on_read` is told of each sweep, and may end the run."""

    def __init__(
        self, shown: Callable[[str], str], ignored: list[str], on_read: Callable[[Reading], None]
    ) -> None:
        self._shown, self._ignored, self.on_read = shown, ignored, on_read
        self.hooks = Hooks()
        self.loops: list[Loop] = []
        self.running: list[Run] = []
        #: The loops that changed tables, and ended in a way that left no room for another turn.
        self.unread: list[str] = []
        #: The last loop that was not let go at once.
        self.kept_back: Loop | None = None
        vars(builtins)["_refq_repetition"] = lambda number: Run(self, self.loops[number])

    def rewrite(self, tree: ast.Module, file: str) -> ast.Module:
        def add(line: int, open_exits: list[bool]) -> int:
            place = f"{self._shown(file)}:{line}"
            self.loops.append(Loop(place, open_exits, place in self._ignored))
            return len(self.loops) - 1

        tree = ast.fix_missing_locations(Repetitions(add).visit(tree))
        return Uncounted().visit(rewriting.rewrite(tree, file, self._shown(file), self.hooks.add))


class Run:
    """One run of a loop. Rewritten code calls it."""

    def __init__(self, loops: Loops, loop: Loop) -> None:
        self._loops, self._loop, self._hooks = loops, loop, loops.hooks
        reading = self._hooks.reading
        self._is_watched = not (loop.is_ignored or (reading.is_on and reading.is_in_sweep))
        self._outer = loops.running[-1] if loops.running else None
        #: Which way it was about to leave, once it has been kept back.
        self.exit: int | None = None
        self._turns = self._extra_turns = 0
        self._is_endless = self._is_a_count = self._is_around_rounds = False
        self._sweep: Sweep | None = None
        #: The sweep that was read, if this run is a trial of its values.
        self._tried: Sweep | None = None
        self._fingerprint = 0
        #: The runs of sweeps inside it: in each turn, and those that were read.
        self._inner: list[list[Run]] = [[]]
        self._read: dict[Loop, Run] = {}
        self._repeats = Counter[int]()

    def __enter__(self) -> Run:
        if self._is_watched:
            self._hooks.stop()
            self._frame, self._loop.runs = sys._getframe(1), self._loop.runs + 1
            if self._outer and self._loop in self._outer._read and self._outer._to_try():
                self._tried, self.exit = self._outer._to_try(), self._outer._read[self._loop].exit
            else:
                self._first = self._last = containers.snapshot(self._frame)
            self._loops.running.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        if self in self._loops.running:
            self._loops.running.remove(self)
            loop, is_outer = self._loop, any(self._inner)
            is_unasked = self._is_watched and self.exit is None
            if not self._read if is_outer else is_unasked and self._changed_names():
                self._loops.unread.append(loop.place)
            if loop.runs >= (_MAX_RUNS if loop.names else _IDLE_RUNS) and not is_outer:
                loop.is_ignored = True
                self._loops.unread += [loop.place] if loop.names else []

    def repeat(self, items: Iterable[Any]) -> Iterator[Any]:
        item, self._is_a_count = None, True
        for item in items:
            yield item
        while self._turns and self.goes_on(0):
            yield item

    def goes_on(self, exit: int) -> bool:
        """The loop is about to end. Is it to be kept back?"""
        if self.exit is None and self._is_watched:
            if self._sweep:  # It ends in the turn of a checkpoint, whose values are put back.
                return True
            self._is_watched = self._is_worth_a_turn()
            if self._is_watched:
                self.exit, self._loops.kept_back = exit, self._loop
        return self._is_watched

    def turn(self) -> bool:
        """A turn begins. Is the loop to end now, in the way that it was about to?"""
        self._turns += 1
        if has_swept := bool(self._inner[-1]):
            self._repeats[self._inner[-1][-1]._fingerprint] += 1
            self._inner.append([])
        if self.exit is None:
            if self._is_watched:
                self._watch(has_swept)
            if self.exit is None:
                return False
        self._extra_turns += 1
        if any(self._inner):
            sweep = self._to_try()
            if sweep and (rounds := sweep.reading.rounds) and sweep.reading.choices:
                rounds.restoring = rounds.restoring if rounds.trials else 1
            return self._extra_turns > 1 and not (has_swept and sweep)
        if self._extra_turns > 1:
            self._end_sweep()
        elif self._tried:
            self._tried.begin_trial(self._frame)
        else:
            self._begin_sweep()
        return self._extra_turns > 1

    def _watch(self, has_swept: bool) -> None:
        loop, is_open = self._loop, all(self._loop.open_exits)
        if self._sweep:
            reading, self._sweep = self._sweep.end(), None
            reading.is_interim, reading.is_endless = True, is_open
            self._hooks.stop()
            self._loops.on_read(reading)
        elif has_swept:
            if is_open and (max(self._repeats.values()) == _MAX_REPEATS or self._cycles()):
                self._is_endless = self.goes_on(0)
        elif self._turns == 2:
            self._first = containers.with_new_keys(self._first, self._frame)
        elif self._turns == CHECKPOINTS[-1] and is_open:
            self._outer = None
            self._is_endless = self.goes_on(0)
        elif self._turns in CHECKPOINTS and self._turns > loop.checked and not any(self._inner):
            loop.checked, loop.names = self._turns, self._changed_names() or loop.names
            if loop.names:
                self._loops.kept_back = loop
                self._begin_sweep()

    def _cycles(self) -> bool:
        """Have its last rounds gone twice through a short cycle of values?"""
        runs = [turn[-1] for turn in self._inner[-_LAST_ROUNDS:] if turn]
        names = [n for n in runs[-1]._loop.names if containers.is_named_as_values(n)][:1]
        return any(
            has_cycle([containers.values_of(r._last.get(n, {})) for r in runs]) for n in names
        )

    def _begin_sweep(self) -> None:
        loop = self._loop
        self._sweep = Sweep(self._hooks, self._frame, loop.place, loop.names, self._first)

    def _to_try(self) -> Sweep | None:
        """The evaluation, while it has trials to come."""
        sweeps = (run._sweep for run in self._read.values() if run._sweep)
        return next((s for s in sweeps if s.reading.rounds and s.reading.rounds.trials_left), None)

    def _is_worth_a_turn(self) -> bool:
        loop, outer = self._loop, self._outer
        if any(self._inner) or self._is_around_rounds:
            if outer:
                outer._is_around_rounds = True
            return any(self._inner)
        loop.names = self._changed_names() or loop.names
        if not loop.names:
            return False
        if outer:
            self._fingerprint = containers.fingerprint(self._last, loop.names, outer._frame)
            outer._inner[-1].append(self)
            if outer.exit is None or loop in outer._read:
                return False
        loop.readings += 1
        if loop.readings > _MAX_READINGS:
            self._loops.unread.append(loop.place)
        return loop.readings <= _MAX_READINGS

    def _changed_names(self) -> tuple[str, ...]:
        self._last = containers.snapshot(self._frame)
        changed = containers.changed_names(self._first, self._last)
        self._loop.is_guess = not (changed or self._loop.names) and self._turns <= 1
        if self._loop.is_guess:  # Its first sweep may have left every value as it was.
            changed = list(filter(containers.is_named_as_values, self._last))
        others = [n for n in self._last if n not in self._first or n in self._loop.names]
        return tuple(n for n in dict.fromkeys(changed + others) if changed and n in self._last)

    def _end_sweep(self) -> None:
        if self._outer and self._tried:
            self._tried.end_trial(self._frame)
            self._outer._inner[-1].append(self)
            return
        assert self._sweep
        reading = self._sweep.end()
        reading.is_endless, reading.is_guess = self._is_endless, self._loop.is_guess
        reading.claims_converged = self._loop.open_exits[self.exit or 0] and not self._is_endless
        reading.sweeps = self._turns - 2
        reading.has_run_out = self.exit == 0 and self._is_a_count
        if outer := self._outer:
            outer._read[self._loop] = self
            outer._note_rounds(reading)
        self._loops.on_read(reading)

    def _note_rounds(self, reading: Reading) -> None:
        """They may be policy iteration's if each holds one evaluation."""
        runs = [run for turn in self._inner for run in turn]
        is_simple = max(map(len, self._inner)) == 1 and len({run._loop for run in runs}) == 1
        if (
            is_simple
            and len(runs) > 1
            and reading.table
            and not any(choice.kept for choice in reading.choices)
        ):
            reading.rounds = Rounds(
                [containers.values_of(run._last.get(reading.table.name, {})) for run in runs[:-1]],
                reading.table.values,
                list(reading.backups),
                reading.operations,
                self._loop.open_exits[self.exit or 0],
                self._is_endless,
            )
            reading.limit = reading.operations + _IMPROVEMENT
