"""One call of a solver on one model."""

from __future__ import annotations

import contextlib
import dis
import os
import random
import time
import traceback
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from refq.checker.solvers.answers import as_array, name_of, parts_of
from refq.checker.solvers.layouts import Layout
from refq.checker.solvers.models import Model
from refq.checker.solvers.signature import Signature, call
from refq.checker.solvers.watchdog import Endless, limited

#: CPU seconds that a solver gets on a tiny model, until it has returned once and after that.
FIRST_CALL_SECONDS = 3.0
LATER_CALL_SECONDS = 1.0
#: A slow solver gets this many times what its earlier calls suggest, where that is more.
_SLOWDOWN = 30
#: The share of the timeout that calls may use. The rest is for starting up and reporting.
_SHARE_OF_TIMEOUT = 0.7
#: The key, among the parts of an answer, of the paths that the call did not change.
IDLE = "idle"
_OWN_FOLDER = str(Path(__file__).parent)


@dataclass(frozen=True)
class Call:
    """What came of a call: the parts of an answer, or what was raised."""

    parts: dict[str, Any] = field(default_factory=dict)
    error: BaseException | None = None
    #: The solver's own word that its answer is not final.
    caveat: str | None = None
    #: The CPU seconds that it was allowed.
    limit: float = 0.0

    @property
    def is_endless(self) -> bool:
        return isinstance(self.error, Endless)

    @property
    def frames(self) -> list[traceback.FrameSummary]:
        frames = traceback.extract_tb(self.error.__traceback__ if self.error else None)
        return [frame for frame in frames if not frame.filename.startswith(_OWN_FOLDER)]

    @property
    def traceback(self) -> str:
        lines = traceback.format_list(self.frames) + traceback.format_exception_only(self.error)
        return "".join(lines).rstrip()

    @property
    def is_refusal(self) -> bool:
        """Whether the solver raised on purpose, which is the right thing to do at a cap."""
        last = self.error and self.error.__traceback__
        while last and last.tb_next:
            last = last.tb_next
        if not last or isinstance(
            self.error, Endless | NotImplementedError | np.linalg.LinAlgError
        ):
            return False
        is_numerical = str(last.tb_frame.f_globals.get("__name__")).startswith(("numpy", "scipy"))
        operation = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]]
        return operation == "RAISE_VARARGS" and not is_numerical


class Caller:
    """Calls a solver, and keeps track of how long its calls take."""

    def __init__(self, signature: Signature, timeout: float) -> None:
        self.signature = signature
        self.seconds = _SHARE_OF_TIMEOUT * timeout
        self.deadline = time.monotonic() + self.seconds
        #: Seconds per unit of work, for each call that returned.
        self._paces: list[float] = []

    def __call__(self, layout: Layout, model: Model, patience: float = 1.0, seed: int = 0) -> Call:
        values = layout.values(model)
        work = model.horizon * model.shape[0] * model.shape[1]
        limit = FIRST_CALL_SECONDS
        if self._paces:
            # The first call may have spent its time on imports.
            expected = max(self._paces[1:] or self._paces) * work
            limit = patience * max(LATER_CALL_SECONDS, _SLOWDOWN * expected)
        started = time.thread_time()
        try:
            with _quiet_and_seeded(seed) as warned:
                parts = limited(lambda: self._solve(values, model), limit, self.deadline)
        except (Exception, SystemExit, Endless) as error:
            return Call(error=error, limit=limit)
        self._paces.append((time.thread_time() - started) / work)
        return Call(parts, caveat=_caveat(parts, warned))

    def _solve(self, values: dict[str, Any], model: Model) -> dict[str, Any]:
        signature = self.signature
        result = call(signature.start, signature.start_arguments, values)
        if not signature.method:
            return parts_of(result, "result")
        solver = result
        before = {path: as_array(part, model) for path, part in parts_of(solver, "solver").items()}
        result = call(getattr(solver, signature.method), signature.method_arguments, values)
        after = parts_of(solver, "solver")
        # An attribute that the method left alone is an input, or waits for another method.
        idle = [
            path
            for path, array in before.items()
            if array is not None and np.array_equal(array, as_array(after.get(path), model))  # type: ignore[arg-type]
        ]
        return after | ({} if result is solver else parts_of(result, "result")) | {IDLE: idle}


def _caveat(parts: dict[str, Any], warned: list[warnings.WarningMessage]) -> str | None:
    for warning in warned:
        text = str(warning.message)
        if warning.category is not DeprecationWarning and ("converge" in text or "iter" in text):
            return text
    for path, part in parts.items():
        if (part is False or part is np.False_) and name_of(path) in (None, "converged", "success"):
            return f"{path} is False"
    return None


@contextlib.contextmanager
def _quiet_and_seeded(seed: int) -> Iterator[list[warnings.WarningMessage]]:
    """Drop what is printed, and make a random first policy the same on every run."""
    states = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        with (
            open(os.devnull, "w", encoding="utf-8") as sink,
            contextlib.redirect_stdout(sink),
            contextlib.redirect_stderr(sink),
            warnings.catch_warnings(record=True) as warned,
        ):
            warnings.simplefilter("default")
            yield warned
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
