"""Import the file that a part is in, without waiting for the training that it does on import."""

from __future__ import annotations

import ast
import builtins
import functools
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from refq.checker.program import Program
from refq.checker.solvers import loops


class _Import(loops.LoopCounter):
    """Loops are counted from the first update on, so those that build a world run to their end."""

    def __init__(self, program: Program) -> None:
        super().__init__()
        self._session, self._windows = program.session, program.reader.recording.windows

    def import_round(self) -> None:
        if self._windows.updates or self._has_the_part():
            self._windows.shut()
            super().import_round()

    def _has_the_part(self) -> bool:
        return hasattr(self._session.module, str(self._session.name).partition(".")[0])

    @contextmanager
    def top_level(self) -> Iterator[None]:
        """What follows training may need its results, and a script may crash below its part."""
        try:
            yield
        except (Exception, SystemExit, loops.Endless) as error:
            is_cut = isinstance(error, loops.Endless) or self.script_errors
            if not (self.is_importing and (is_cut or self._has_the_part())):
                raise
            self.script_errors.append(error)
        self.iterations = 0


def load(program: Program) -> tuple[Any, str | None]:
    """The callable, or a class or instance and the name of its method."""
    session, recording, counter = program.session, program.reader.recording, _Import(program)

    def rewrite(tree: ast.Module, file: str) -> ast.Module:
        tree = loops.rewrite(ast.fix_missing_locations(program.reader.rewrite(tree, file)), file)
        vars(builtins)["_refq_loops"] = counter
        return tree

    session.rewrite = rewrite
    subject = session.load()
    counter.is_importing = False
    recording.windows.close()
    recording.restart()
    recording.windows.is_shut = False
    for error in counter.script_errors[:1]:
        what = "was cut short" if isinstance(error, loops.Endless) else f"raised {error!r:.80}"
        session.note(f"On import, code outside {session.name or 'the subject'} {what}.")
    if inspect.ismethod(subject):
        return subject.__self__, subject.__name__
    *owners, last = (session.name or "").split(".")
    owner = functools.reduce(getattr, owners, session.module)
    return (
        (owner, last)
        if inspect.isclass(owner) and not inspect.isclass(subject)
        else (subject, None)
    )
