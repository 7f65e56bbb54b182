"""What the child is asked to do. Each task sends a report or solvers' names."""

from __future__ import annotations

import functools
import itertools
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from refq.checker.conclusion import conclude
from refq.checker.program import Program, ended_by
from refq.checker.report import Report

if TYPE_CHECKING:
    from refq.checker.read.learner import Learner
    from refq.checker.run.child.session import Session

#: The time limits of successive episodes in `check_time_limit`. None leaves the world's own.
_LIMITS = (None, 2, None, 5, None, 11)
#: The updates after which that run first looks for its answer, and gives up.
_FIRST_LOOK, _LAST_LOOK = 100, 60_000


def check_file(
    session: Session, algorithm: str | None, stated: dict[str, float], timeout: float
) -> None:
    """Run a script or notebook. If it trains nothing, check the parts that it defines."""
    from refq.checker import parts

    program = Program(session, algorithm, stated)

    def note_places(learners: list[Learner]) -> None:
        may_sweep = program.reader.may_sweep() and not any(each.walks for each in learners)
        session.send({"may_sweep": [each.place for each in learners] if may_sweep else None})

    program.on_learners = note_places
    parts.watch_worlds(session)
    marginal, error = program.run(session.execute, timeout)
    program.on_learners = None
    if error is not None:
        report = ended_by(session.describe(error))
        hint = parts.hint_at_definitions(session)
        program.send(replace(report, reason="\n".join(filter(None, [report.reason, hint]))))
    parts.check_definitions(program)
    program.send(conclude(marginal, algorithm) if marginal else parts.NOTHING_TO_CHECK)


def check_part(session: Session, algorithm: str | None, stated: dict[str, float]) -> None:
    """Check a function, class or instance: a live one, or one that a target names."""
    from refq.checker import parts

    parts.check_callable(Program(session, algorithm, stated))


def check_time_limit(session: Session, task: str, stated: dict[str, float]) -> None:
    """Run it again with a short time limit, until a truncated step shows how it is learned."""
    limits = itertools.cycle(_LIMITS)

    def shorten(wrappers: Any) -> None:
        reset = wrappers.TimeLimit.reset

        @functools.wraps(reset)
        def reset_with_limit(env: Any, **options: Any) -> Any:
            own = vars(env).setdefault("_own_limit", env._max_episode_steps)
            env._max_episode_steps = min(own, next(limits) or own)
            return reset(env, **options)

        wrappers.TimeLimit.reset = reset_with_limit

    for package in ("gymnasium", "gym"):
        session.after_import(f"{package}.wrappers", shorten)
    program = Program(session, None, stated)
    program.gatherer = None
    windows = program.reader.recording.windows

    def is_settled(report: Report) -> bool:
        status = next((check.status for check in report.checks if check.id == "truncation"), "")
        return status in ("pass", "fail") or windows.updates > _LAST_LOOK

    windows.enough = _FIRST_LOOK
    program.next_look, program.look_factor, program.is_settled = _FIRST_LOOK, 3, is_settled
    if task == "check_file":
        program.run(session.execute)
    else:
        from refq.checker import parts

        parts.check_callable(program)
