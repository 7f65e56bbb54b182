"""Install the hooks that rewritten code calls."""

from __future__ import annotations

import ast
import builtins
import gc
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from types import CodeType

from refq.checker.read.events import Write
from refq.checker.read.expressions import unwrap
from refq.checker.read.hooks import rewriting
from refq.checker.read.hooks.arithmetic import Arithmetic
from refq.checker.read.hooks.calls import Calls
from refq.checker.read.hooks.endings import Endings
from refq.checker.read.hooks.libraries import Libraries
from refq.checker.read.hooks.pending import Candidates
from refq.checker.read.hooks.repetitions import repetitions
from refq.checker.read.hooks.subscripts import Subscripts
from refq.checker.read.hooks.writes import Writes
from refq.checker.read.recording import Recording
from refq.checker.read.sites import Site
from refq.checker.read.windows import MAX_TURNS


class Reader:
    """One for each process. `stop` is told when a budget is spent: why, and if it is stuck."""

    def __init__(self, shown: Callable[[str], str], stop: Callable[[str, bool], None]) -> None:
        self._shown = shown
        #: The lines of each loop that may be a solver's.
        self._repeated: set[tuple[str, int]] = set()
        self._candidates = Candidates()
        self.recording = recording = Recording(stop)
        windows, writes = recording.windows, Writes(recording)
        self._loops = windows.loops
        #: Has a function of a library read from now on.
        self.adopt = Libraries(self.rewrite).adopt
        self.arithmetic = arithmetic = Arithmetic(recording, writes)
        self.subscripts = subscripts = Subscripts(recording, writes, arithmetic, self.adopt)
        self.calls = calls = Calls(recording, subscripts, self.adopt)
        hooks = {"slice": slice, "unwrap": unwrap, "turns": MAX_TURNS // 2}
        for owner, names in (
            (windows, "on due enter stored turned"),
            (windows.loops, "ages"),
            (arithmetic, "binary negate compare"),
            (subscripts, "load attribute each open augment target"),
            (calls, "callee"),
            (Endings(recording, calls), "unpack saw begin_turn"),
        ):
            hooks.update({name: getattr(owner, name) for name in names.split()})
        vars(builtins).update({f"_refq_{name}": hook for name, hook in hooks.items()})
        # What is recorded stays, so frequent collections would find nothing.
        gc.set_threshold(100_000)
        # A call that is read takes two frames.
        sys.setrecursionlimit(2 * sys.getrecursionlimit())
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=windows.shut)

    def rewrite(self, tree: ast.Module, file: str) -> ast.Module:
        self._repeated |= {(file, line) for loop in repetitions(tree) for line in _lines(loop)}
        self._candidates.add(tree, file)
        return rewriting.rewrite(tree, file, self._shown(file), self.recording.windows.add)

    def is_in_training(self, stack: Sequence[tuple[CodeType, int]]) -> bool:
        """Is this stack inside a loop that the last update was made in?"""
        training = dict(self.recording.training_stack)
        return any(
            set(self._loops.at(code, line)).intersection(self._loops.at(code, training[code]))
            for code, line in stack
            if code in training
        )

    def is_idle(self) -> bool:
        """Has the function that takes the steps left its training, or does it only circle it?"""
        trained = ((c, self._loops.at(c, line)) for c, line in self.recording.training_stack)
        code, training = next(((c, loops) for c, loops in trained if loops), (None, []))
        running = self._loops.running()
        has_left = set(training).isdisjoint(running)
        is_there = any(frame.f_code is code for frame, _ in traceback.walk_stack(None))
        return is_there and (has_left or running[0] in training[1:])

    def may_sweep(self) -> bool:
        """Has it run a loop that may be a solver's, and taken no samples between its updates?"""
        for stream in self.recording.streams:
            if stream.samples_between(
                [e for e in stream.events if isinstance(e, Write) and e.is_update]
            ):
                return False
        return any((s.file, s.line) in self._repeated for s in self.recording.windows.sites_run())

    def pending_update(self) -> Site | None:
        """A line that may yet train another learner."""
        windows = self.recording.windows
        return self._candidates.waiting(windows.sites, windows.sites_run())

    def unread(self) -> list[str]:
        """Sentences on what the reader could not follow."""
        failures = list(self.recording.failures.items())[:3]
        return [f"refq could not read {site.place}: {error!r}." for site, error in failures]


def _lines(loop: ast.stmt) -> range:
    return range(loop.lineno, (loop.end_lineno or 0) + 1)
