"""Install the hooks that rewritten code calls."""

from __future__ import annotations

import ast
import builtins
import os
import sys
from collections.abc import Callable

from refq.checker.read import rewriting
from refq.checker.read.arithmetic import Arithmetic
from refq.checker.read.calls import Calls
from refq.checker.read.expressions import unwrap
from refq.checker.read.libraries import Libraries
from refq.checker.read.recording import Recording
from refq.checker.read.subscripts import Subscripts
from refq.checker.read.windows import MAX_TURNS
from refq.checker.read.writes import Writes


class Reader:
    """One for each process. `stop` is called, with the reason, when a budget is spent."""

    def __init__(self, shown: Callable[[str], str], stop: Callable[[str], None]) -> None:
        self._shown = shown
        self.recording = recording = Recording(stop)
        windows, writes = recording.windows, Writes(recording)
        #: Has a function of a library read from now on.
        self.adopt = Libraries(self.rewrite).adopt
        self.arithmetic = arithmetic = Arithmetic(recording, writes)
        self.subscripts = subscripts = Subscripts(recording, writes, arithmetic, self.adopt)
        self.calls = calls = Calls(recording, subscripts, self.adopt)
        hooks = {"slice": slice, "unwrap": unwrap, "turns": MAX_TURNS // 2}
        for owner, names in (
            (windows, "on due enter stored turned"),
            (arithmetic, "binary negate compare"),
            (subscripts, "load attribute each open augment store"),
            (calls, "callee unpack saw"),
        ):
            hooks.update({name: getattr(owner, name) for name in names.split()})
        vars(builtins).update({f"_refq_{name}": hook for name, hook in hooks.items()})
        # A call that is read takes two frames.
        sys.setrecursionlimit(2 * sys.getrecursionlimit())
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._note_fork, after_in_child=windows.shut)
        self.has_forked = False

    def rewrite(self, tree: ast.Module, file: str) -> ast.Module:
        return rewriting.rewrite(tree, file, self._shown(file), self.recording.windows.add)

    def _note_fork(self) -> None:
        self.has_forked = True
