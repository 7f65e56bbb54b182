"""In the child: run a program in its own world, under the reader, and judge what was read."""

from __future__ import annotations

import gc
import math
import time
import traceback
import warnings
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from types import FrameType
from typing import TYPE_CHECKING, Any, NoReturn

from refq.checker.conclusion import Judged, conclude, is_proven, judge_learners
from refq.checker.judge.assessment import bootstraps
from refq.checker.judge.endings import NO_TERMINATION
from refq.checker.outcome.gathering import Gatherer
from refq.checker.read.learner import Learner
from refq.checker.read.learners import learners_in
from refq.checker.read.reader import Reader
from refq.checker.report import Report

if TYPE_CHECKING:
    from refq.checker.run.child.session import Session

#: The updates after which refq first looks for a proven fault, and the factor until it next does.
_FIRST_LOOK, _LOOK_FACTOR = 30_000, 4
#: The seconds without an update after which a run that times out is taken to hang.
_SILENCE = 2


class Program:
    """One run. `stated` holds the step size and discount that the user gave."""

    def __init__(self, session: Session, algorithm: str | None, stated: dict[str, float]) -> None:
        self.session, self.algorithm, self.stated = session, algorithm, stated
        self.reader = Reader(session.shown, self._on_budget)
        session.rewrite = self.reader.rewrite
        self.next_look, self.look_factor = _FIRST_LOOK, _LOOK_FACTOR
        #: Is the answer in, so that the rest of the run is not needed?
        self.is_settled: Callable[[Report], object] = is_proven
        #: None where the outcome is not asked for.
        self.gatherer: Gatherer | None = Gatherer(self.reader.recording)
        self._judged: list[Learner] = []
        #: When the run is due to be stopped, and when half of the time until then is gone.
        self._deadline = self._halfway = math.inf
        #: Why it did not train to its end, if refq left one of its loops.
        self._shortened: str | None = None
        #: Called with all that may be learners, each time that they are looked for.
        self.on_learners: Callable[[list[Learner]], None] | None = None

    def run(
        self, action: Callable[[], object], timeout: float = math.inf
    ) -> tuple[list[Judged], BaseException | None]:
        """Send the report and end, if it trains a learner. Else return what it did do.

        That is the tables that may be no learners' at all, and the error that ended it.
        """
        self.session.on_stop, self.reader.recording.on_close = self._on_timeout, self._look
        self._deadline, self._halfway = (time.monotonic() + timeout / n for n in (1, 2))
        error = None
        try:
            action()
        except BaseException as raised:
            error = raised
        self.session.on_stop = self.reader.recording.on_close = None
        learners = self._learners()
        if all(learner.is_marginal for learner in learners):
            return judge_learners(learners, self.algorithm), error
        report = self._report(learners)
        if self._shortened:  # An error may then be refq's doing.
            self._end_early(report, self._shortened, has_more=error is not None, is_finished=False)
        if error is None:
            self._send_with_outcome(report, is_finished=True)
        is_finished = not self._is_training(traceback.walk_tb(error.__traceback__))
        self._send_with_outcome(self._after(error, report), is_finished)

    def _learners(self) -> list[Learner]:
        gc.disable()  # It would walk all that was recorded, again and again.
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                learners = learners_in(self.reader.recording, self.stated)
        finally:
            gc.enable()
        if self.on_learners:
            self.on_learners(learners)
        return learners

    def _report(self, learners: list[Learner]) -> Report:
        self._judged = [learner for learner in learners if not learner.is_marginal]
        return conclude(judge_learners(learners, self.algorithm), self.algorithm)

    def _after(self, error: BaseException, report: Report) -> Report:
        """A fault stands whatever happens later. A pass stands only if its training was done."""
        ending = self.session.describe(error)
        frames = traceback.walk_tb(error.__traceback__)
        if not (ending["users_fault"] or self._is_training(frames)):
            return _judged_so_far(report, ending["reason"])
        return ended_by(ending, report)

    def _is_training(self, frames: Iterable[tuple[FrameType, int]]) -> bool:
        return self.reader.is_in_training([(frame.f_code, line) for frame, line in frames])

    def _look(self) -> None:
        if time.monotonic() > self._halfway:
            self._halfway = (self._halfway + self._deadline) / 2
            self._move_on()
        if (updates := self.reader.recording.windows.updates) >= self.next_look:
            self.next_look = updates * self.look_factor
            if (report := self._so_far()) is not None and self.is_settled(report):
                stopped = _judged_so_far(report, "It was stopped once a fault was proven.")
                self.send(stopped, unknown="it was stopped before its training was done")
        if self.gatherer:
            self.gatherer.note_progress()

    def _move_on(self) -> bool:
        """Cut a long training short, if another learner may be waiting."""
        is_waiting = self.reader.pending_update() is not None
        if is_waiting and (loop := self.reader.recording.windows.leave_training()):
            self._shortened = f"refq left the loop at {loop.place} early, to see what follows."
        return is_waiting

    def _so_far(self) -> Report | None:
        learners = [learner for learner in self._learners() if not learner.is_marginal]
        return self._report(learners) if learners else None

    def _on_budget(self, reason: str, is_stuck: bool, is_late: bool = False) -> None:
        if (not (is_stuck or is_late) and self._move_on()) or (report := self._so_far()) is None:
            return
        is_training = self._is_training(traceback.walk_stack(None))
        # With more time it might reach an end, and that is where most faults are.
        is_unended = not report.faults and NO_TERMINATION in (c.detail for c in report.checks)
        if is_unended and (is_late or (is_training and self._ignores_done())):
            advice = "Allow more time with --timeout." if is_late else "It has no terminal mask."
            reason = f"{reason} {NO_TERMINATION} {advice}"
            self._send_with_outcome(replace(report, verdict="inconclusive", reason=reason), False)
        is_stuck = is_stuck and (is_late or self._is_stuck_in_an_episode())
        if not report.faults and is_training and (is_stuck or self._is_in_its_first_episode()):
            reason = reason if is_stuck else f"{reason} No episode had ended."
            self.send(replace(report, verdict="inconclusive", reason=reason))
        is_cut = is_training or self._shortened is not None
        self._end_early(report, reason, has_more=is_cut, is_finished=not is_cut)

    def _ignores_done(self) -> bool:
        """Does it add a next value where a world's one flag is up?"""
        histories = [each.history for each in self._judged if each.history]
        updates = (u for history in histories if history.has_one_flag for u in history.updates)
        return any(update.transition.truncated and bootstraps(update) for update in updates)

    def _is_stuck_in_an_episode(self) -> bool:
        """Is the loop that makes no update an episode's, and no evaluation or idle window?"""
        learns_after = any(learner.history and learner.history.returns for learner in self._judged)
        return learns_after or not self.reader.is_idle()

    def _is_in_its_first_episode(self) -> bool:
        """Has it taken all those steps, in a world with a flag, and not met an end?"""
        histories = [learner.history for learner in self._judged if learner.history]
        steps = [step for history in histories for step in history.transitions]
        return bool(steps) and all(step.terminated is False and not step.last for step in steps)

    def _end_early(
        self, report: Report, reason: str, has_more: bool, is_finished: bool
    ) -> NoReturn:
        """`has_more` says that the rest of the program may hold more training."""
        if not report.faults and (pending := self.reader.pending_update()):
            reason = f"{reason} The update at {pending.place} had not run yet."
            if has_more:
                self.send(replace(report, verdict="inconclusive", reason=reason))
        self._send_with_outcome(_judged_so_far(report, reason), is_finished)

    def _on_timeout(self) -> None:
        windows = self.reader.recording.windows
        windows.shut()
        reason = f"It was stopped at the timeout, after {windows.progress:,} updates."
        # Until the first window is full every update is read, so a long silence is a hang.
        is_silent = time.monotonic() - windows.last_update > _SILENCE
        self._on_budget(reason, windows.progress < windows.enough and is_silent, is_late=True)

    def _send_with_outcome(self, report: Report, is_finished: bool) -> NoReturn:
        """The verdict goes first, so that it stands whatever exploring the world may do."""
        is_probe = any(each.history and each.history.world == "probe" for each in self._judged)
        if self.gatherer is None or is_probe or report.verdict == "error":
            self.send(report)
        self.session.on_stop = None
        self._post(report, unknown="its world could not be explored in the time that was left")
        sources = self.session.sources()
        self.session.send(self.gatherer.gather(self._judged, report, sources, is_finished))
        self.session.finish()

    def send(self, report: Report, **more: Any) -> NoReturn:
        self._post(report, **more)
        self.session.finish()

    def _post(self, report: Report, **more: Any) -> None:
        facts = [*report.facts, *self.reader.unread()]
        has_limit = self.reader.recording.has_time_limit
        self.session.send(
            {"report": asdict(replace(report, facts=facts)), "has_limit": has_limit, **more}
        )


def _judged_so_far(report: Report, why: str) -> Report:
    return replace(report, reason=" ".join(filter(None, [report.reason, why, _SO_FAR])))


_SO_FAR = "This verdict is on what refq saw until then."


def ended_by(ending: dict[str, Any], report: Report | None = None) -> Report:
    """The report of a run that did not reach its end. `ending` has the fields of an `Ending`."""
    reason, place = ending["reason"], ending["place"]
    if place and ending["users_fault"]:
        reason = f"{reason.rstrip('.')} ({place[0]}:{place[1]})"
    fields = {"reason": reason, "traceback": ending["traceback"]}
    if report is not None and report.faults:
        return replace(report, **fields)
    verdict = "inconclusive" if ending["status"] == "timed out" else "error"
    return Report(verdict, **fields)  # type: ignore[arg-type]
