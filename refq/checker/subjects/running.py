"""Run a subject once, and try the forms of environment that it may expect."""

import sys
import traceback
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from refq.checker.child import OutsideWrite
from refq.checker.judge.choices import Choices
from refq.checker.judge.gradient import moves_logits
from refq.checker.judge.history import History
from refq.checker.judge.rate import HIGH_EPSILON, LOW_EPSILON, rate_looks_right
from refq.checker.observation import Observation
from refq.checker.probe.recorder import Enough, Run
from refq.checker.probe.stage import Stage
from refq.checker.probe.traces import learners_in
from refq.checker.probe.world import NotTabular
from refq.checker.report import Report

BUDGET = 3000
#: A script's epsilon is its own and often small, so its exploration takes longer to show.
SCRIPT_BUDGET = 4500
_RATE_BUDGETS = {LOW_EPSILON: 2200, HIGH_EPSILON: 2200}
#: A subject that got this far understood the environment.
_UNDER_WAY = 2
_GENTLE = 1 / 256

USE_A_LOG = "Log its transitions to a CSV file and check that: see how-to/logs in the manual."

#: Runs the subject, and adds sentences on how to the list.
Play = Callable[[Run, list[str]], None]


def observe(stage: Stage, name: str, play: Play, run: Run) -> Observation:
    """One run, however it ends."""
    run = replace(
        run, base=sys._getframe(), roots=[], codes=[], given=dict(run.given), flags=dict(run.flags)
    )
    stage.run, stage.recorders = run, {}
    observation = Observation(name)
    try:
        play(run, observation.facts)
    except Enough:
        pass
    except NotTabular as reason:
        observation.report = Report(
            "inconclusive", reason=f"Its environment is not tabular: {reason}. {USE_A_LOG}"
        )
    except OutsideWrite as path:
        observation.facts.append(f"It was stopped just before it would have written {path}.")
    except (Exception, SystemExit) as error:
        observation.report = crash_report(error)
    finally:
        stage.run = None
        observation.recordings = [recorder.finish() for recorder in stage.recorders.values()]
    # What a subject does after the evidence is in, on values learned from a probe, does not count.
    if any(recorder.has_evidence for recorder in stage.recorders.values()):
        observation.report = None
    return observation


def crash_report(error: BaseException) -> Report:
    """The subject's own traceback, without refq's frames."""
    summary = traceback.TracebackException.from_exception(error)
    ours = (str(Path(__file__).parents[2]), "<frozen")
    summary.stack[:] = [frame for frame in summary.stack if not frame.filename.startswith(ours)]
    if isinstance(error, SystemExit):
        reason = "It exited before the check was done."
    elif isinstance(error, EOFError):
        reason = "It asked for input, and there is none to give."
    elif isinstance(error, ModuleNotFoundError):
        reason = f"It needs the module {error.name}. Install that where refq is installed."
    else:
        reason = f"It raised {traceback.format_exception_only(error)[-1].strip()[:300]}"
    return Report("error", reason=reason, traceback="".join(summary.format())[-8000:].strip())


def first_that_runs(
    stage: Stage, name: str, attempts: Iterable[tuple[Play, Run]]
) -> tuple[Observation, Play, Run]:
    """The first attempt that does not crash, or else the one that got furthest."""
    failures = []
    for play, run in attempts:
        observation = observe(stage, name, play, run)
        # On the probe's large rewards a softmax may overflow, and a gradient vanishes at once.
        if observation.n_steps > _UNDER_WAY and (
            observation.report or any(map(moves_logits, _histories(observation)))
        ):
            gentle = replace(run, reward_scale=_GENTLE)
            retried = observe(stage, name, play, gentle)
            if retried.report is None:
                return retried, play, gentle
        if observation.report is None or observation.report.verdict != "error":
            return observation, play, run
        failures.append((observation, play, run))
    return max(failures, key=lambda failure: failure[0].n_steps)


def _histories(observation: Observation) -> list[History]:
    learners = [learner for run in observation.recordings for learner in learners_in(run)]
    return [History(learner.alternatives[0][1]) for learner in learners]


def add_rate_runs(stage: Stage, observation: Observation, play: Play, run: Run) -> Observation:
    """If the rate of exploration is not the epsilon given, run again at a low and a high one."""
    recordings = observation.recordings
    if observation.report or not recordings or "epsilon" not in recordings[0].given:
        return observation
    runs = _histories(observation)
    if runs and runs[0].trace.chose_actions and not rate_looks_right(Choices.of(runs[0])):
        for epsilon, budget in _RATE_BUDGETS.items():
            again = replace(run, budget=budget, given=run.given | {"epsilon": epsilon})
            observation.rate_recordings += observe(stage, "", play, again).recordings[:1]
    return observation
