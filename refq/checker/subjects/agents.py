"""Subjects that refq calls once for each transition or episode: how do they want to be called?"""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from refq.checker.judge import judge
from refq.checker.judge.rate import HIGH_EPSILON
from refq.checker.observation import Observation
from refq.checker.options import Options
from refq.checker.probe.recorder import Recorder, Run
from refq.checker.probe.stage import Stage
from refq.checker.probe.traces import learners_in
from refq.checker.probe.world import World, sized_world
from refq.checker.subjects.driver import FLAGS, Convention, Driver, is_episodic
from refq.checker.subjects.entry import Entry, table_shape
from refq.checker.subjects.running import BUDGET, Attempt, first_that_runs
from refq.checker.subjects.supplies import TABLES, Forms, Supplies, table_kinds

_SENTINELS = (None, "terminal", -1)
_TRIAL_BUDGET = 300
_FRESH_AGENTS = 600


def observe_agent(stage: Stage, entry: Entry, options: Options) -> Observation:
    """Drive the subject through the probe, in the way that it expects."""
    attempt, observation = first_that_runs(_attempts(stage, entry, options))
    has_no_flag = not entry.signature.takes(*FLAGS) and not is_episodic(entry.signature)
    if has_no_flag and not observation.report and (found := _with_sentinel(attempt)):
        attempt, observation = found, found.observe()
        observation.facts.append(f"Termination is passed as next state {found.play.sentinel!r}.")
    if not attempt.run.may_cut:
        observation.facts.append("It cannot tell a time limit from an end, so it was sent none.")
    if attempt.add_rate_runs(observation).rate_recordings:
        with contextlib.suppress(Exception):  # An agent may refuse an update before its first move.
            observation.first_choices = list(_first_choices(attempt))
    return observation


def _attempts(stage: Stage, entry: Entry, options: Options) -> Iterator[Attempt[Convention]]:
    signature, takes = entry.signature, entry.signature.takes
    # An optional next action turns a Q-learning update into SARSA.
    is_required = "next_action" in map(signature.roles.get, signature.missing(set()))
    passes = takes("next_action") and (is_required or options.algorithm in (None, "sarsa"))
    may_cut = takes("truncated") or (takes("terminated") and takes("done"))
    run = Run(BUDGET, may_cut=may_cut, given=options.stated, flags={"must_mask": takes(*FLAGS)})
    for world in _worlds(stage, entry):
        for space, kind in itertools.product(entry.space_forms, _table_kinds(stage, entry, world)):
            convention = Convention(stage, entry, Forms(world, space, kind), passes)
            yield Attempt(stage, entry.name, convention, run)


def _worlds(stage: Stage, entry: Entry) -> Iterator[World]:
    """A class that takes no sizes may have them built in."""
    worlds = entry.worlds(stage)
    first, shape = next(worlds), None
    if entry.constructor and not entry.takes("env", "n_states", "observation_space"):
        with contextlib.suppress(Exception):  # The run proper will meet this again, and report it.
            agent = entry.instantiate(Supplies(stage, Forms(first), Run(0), []))[0]
            shape = table_shape(vars(agent))
    if shape and shape != (first.n_states, len(first.actions)):
        yield sized_world(*shape)
    yield first
    yield from worlds


def _table_kinds(stage: Stage, entry: Entry, world: World) -> list[Callable[[], Any]]:
    """The kinds of table to try.

    `if state not in table` runs on an array or a list too, and goes on to wipe its rows. An update
    that asks this question gets dicts only.
    """
    kinds, questions = table_kinds(world), []
    if not entry.takes(*TABLES):
        return kinds[:1]

    class Listening(np.ndarray):
        def __contains__(self, key: object) -> bool:
            questions.append(self.ndim)
            return super().__contains__(key)

    forms = Forms(world, make_table=lambda: kinds[0]().view(Listening))
    with contextlib.suppress(Exception):
        driver = Driver(Convention(stage, entry, forms, True), Recorder(world, Run(0)), [])
        driver.learn(world.observation(0), 0, 0.0, world.observation(1), 0)
    return [kind for kind in kinds if isinstance(kind(), dict) or max(questions, default=0) < 2]


def _with_sentinel(plain: Attempt[Convention]) -> Attempt[Convention] | None:
    """An update with no flag may take a special next state for one. Try the usual ones."""
    for sentinel in _SENTINELS:
        convention = replace(plain.play, sentinel=sentinel)
        trial = replace(plain, play=replace(convention, tests_sentinel=True))
        seen = trial.but(budget=_TRIAL_BUDGET, flags={"must_mask": True}).observe()
        for learner in [] if seen.report else learners_in(seen.recordings[0]):
            checks = judge(learner.alternatives[0][1]).checks
            if any(check.id == "termination" and check.status == "pass" for check in checks):
                return replace(plain, play=convention)
    return None


def _first_choices(attempt: Attempt[Convention]) -> Iterator[bool]:
    """Reward one action in fresh agents with a high epsilon. Does each then pass it over?"""
    world = attempt.play.forms.world
    state, action = world.observation(0), world.actions[1]
    recorder = Recorder(world, attempt.run.fresh(None))
    for _ in range(_FRESH_AGENTS):
        recorder.run.given["epsilon"] = HIGH_EPSILON
        driver = Driver(attempt.play, recorder, [])
        if not driver.acts_by_epsilon:
            return
        driver.learn(state, action, 50.0, world.observation(1), action)
        yield bool(driver.act(state) != action)
