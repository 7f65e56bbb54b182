"""What the child does: run a subject under the reader, judge it, and send the report.

A program runs in its own world. If it trains nothing, or the subject is a callable, the parts
that it defines run on the probe.
"""

from __future__ import annotations

import warnings
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from refq.checker.conclusion import Judged, conclude, judge_learners
from refq.checker.read.learners import Learner, learners_in
from refq.checker.read.reader import Reader
from refq.checker.report import Report

if TYPE_CHECKING:
    from refq.checker.run.child.session import Session

#: The updates after which refq first looks for a proven fault, and the factor until it next does.
_FIRST_LOOK, _LOOK_FACTOR = 20_000, 6


class Program:
    """One run of a script or notebook."""

    def __init__(self, session: Session, algorithm: str | None, stated: dict[str, float]) -> None:
        self._session, self._algorithm, self._stated = session, algorithm, stated
        self.reader = Reader(session.shown, self._stop)
        self._next_look = _FIRST_LOOK
        session.rewrite = self.reader.rewrite
        self.reader.recording.on_close = self._look

    def run(self) -> dict[str, Any] | None:
        """How it ended, unless it ran to its end."""
        self._session.on_stop = lambda: self._stop("It was stopped at the timeout")
        try:
            self._session.execute()
        except BaseException as error:
            return self._session.describe(error)
        finally:
            self._session.on_stop = self.reader.recording.on_close = None
        return None

    def learners(self) -> list[Learner]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return learners_in(self.reader.recording, self._stated)

    def judged(self) -> list[Judged]:
        return judge_learners(self.learners(), self._algorithm)

    def _look(self) -> None:
        if (updates := self.reader.recording.windows.updates) >= self._next_look:
            self._next_look = updates * _LOOK_FACTOR
            judged = self.judged()
            if any(part.report.faults for part in judged):
                self._send(judged, "It was stopped once a fault was proven")

    def _stop(self, reason: str) -> None:
        self.reader.recording.windows.shut()
        if judged := self.judged():
            self._send(judged, reason)

    def _send(self, judged: list[Judged], stopped: str) -> None:
        report = conclude(judged, self._algorithm)
        self._session.send({"report": asdict(report), "stopped": stopped})
        self._session.finish()


def check_file(session: Session, algorithm: str | None, stated: dict[str, float]) -> None:
    program = Program(session, algorithm, stated)
    ending = program.run()
    judged = program.judged()
    report = conclude(judged, algorithm) if judged else Report("inconclusive", reason="nothing")
    failures = [f"{s.place} {e!r}" for s, e in program.reader.recording.failures.items()]
    session.send({"report": asdict(replace(report, facts=report.facts + failures)), "ending": ending})
