"""Subjects with a loop of their own: a training function, or a method of a class."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from refq.checker.observation import Observation
from refq.checker.probe.recorder import Run
from refq.checker.probe.stage import Stage
from refq.checker.probe.world import World
from refq.checker.subjects.entry import Entry
from refq.checker.subjects.running import BUDGET, Play, add_rate_runs, first_that_runs
from refq.checker.subjects.supplies import SUPPLIED, Supplies, table_kinds

#: A subject that plays one episode a call is called again and again, and others a few times.
_MAX_CALLS, _MAX_LONG_CALLS = 1000, 3


def observe_training(stage: Stage, entry: Entry, stated: dict[str, float]) -> Observation:
    """Hand the subject a probe, in each form that it may expect."""

    def attempts() -> Iterator[tuple[Play, Run]]:
        for world in entry.worlds(stage):
            kinds = list(table_kinds(world)) if entry.takes("table", "tables") else [dict]
            for form, kind, old_api in itertools.product(entry.space_forms, kinds, (False, True)):
                play = functools.partial(_play, stage, entry, world, form, kind)
                yield play, Run(BUDGET, old_api, may_cut=not old_api, given=stated)

    observation, play, run = first_that_runs(stage, entry.name, attempts())
    if run.old_api:
        observation.facts.append("It uses the old Gym API, so it was sent no time limits.")
    return add_rate_runs(stage, observation, play, run)


def _play(
    stage: Stage,
    entry: Entry,
    world: World,
    form: int,
    kind: Callable[[], Any],
    run: Run,
    facts: list[str],
) -> None:
    supplies = Supplies(stage, world, run, facts, form)
    supplies.add_tables(kind)
    # A subject that makes its own environment, or keeps one, is tied to it as a script is.
    run.flags["tied_to_world"] = not entry.takes("env", "make_env")
    train = supplies.bind(entry.signature, entry.instantiate(supplies)[1], SUPPLIED)
    long_calls = 0
    for _ in range(_MAX_CALLS):
        before = _episodes_played(stage)
        train(supplies.values)
        played = _episodes_played(stage) - before
        long_calls += played > 1
        if not played or long_calls == _MAX_LONG_CALLS or played > 100:
            return


def _episodes_played(stage: Stage) -> int:
    steps = (recorder.recording.steps for recorder in stage.recorders.values())
    return sum(recorded[-1].episode for recorded in steps if recorded)
