"""Subjects that refq calls once for each transition or episode: agents and update functions."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from refq.checker.judge import judge
from refq.checker.judge.rate import HIGH_EPSILON
from refq.checker.names import setting_of
from refq.checker.observation import Observation
from refq.checker.probe.recorder import Recorder, Run
from refq.checker.probe.stage import Stage
from refq.checker.probe.traces import learners_in
from refq.checker.probe.world import World, sized_world
from refq.checker.subjects.entry import Entry, table_shape
from refq.checker.subjects.results import Results, kinds_that_suit
from refq.checker.subjects.running import BUDGET, Play, add_rate_runs, first_that_runs, observe
from refq.checker.subjects.signature import Signature
from refq.checker.subjects.supplies import SUPPLIED, Supplies

TRANSITION = {
    *("state", "action", "reward", "next_state", "next_action", "terminated", "truncated", "done"),
    *("continuing", "step_discount", "info", "clock", "trajectory", "rewards"),
    *("row", "next_row", "value", "next_value"),
}
FLAGS = ("terminated", "done", "continuing", "step_discount")

#: The likeliest names of the method that acts while learning come first.
_ACTING = (
    "^act$",
    "epsilon|eps|explor|behav",
    "choose|select|sample|pick|get_?action|draw",
    "act|policy",
)
_EPISODE_END = (
    "(on_)?(end|finish|close)_?(of_)?episode|(on_)?episode_(end|done|over|finished)|flush"
)
_NO_SENTINEL = object()
_SENTINELS = (None, "terminal", -1)
_FRESH_AGENTS = 600
_TRIAL_BUDGET = 300


@dataclass(frozen=True)
class Convention:
    """One way to call the subject."""

    world: World
    space_form: int
    make_table: Callable[[], Any]
    passes_next_action: bool
    #: What stands for the next state on termination, if the subject wants that.
    sentinel: Any = _NO_SENTINEL
    is_trial: bool = False


def is_episodic(signature: Signature) -> bool:
    return not signature.takes("reward") and signature.takes("rewards", "trajectory")


def observe_agent(
    stage: Stage, entry: Entry, stated: dict[str, float], algorithm: str | None
) -> Observation:
    """Drive the subject through the probe, in each way that it may expect."""
    signature = entry.signature
    is_required = any(
        signature.roles.get(name) == "next_action" for name in signature.missing(set())
    )
    passes_next_action = signature.takes("next_action") and (
        is_required or algorithm in (None, "sarsa")
    )
    has_both_flags = signature.takes("truncated") or (
        signature.takes("terminated") and signature.takes("done")
    )
    run = Run(
        BUDGET, may_cut=has_both_flags, given=stated, flags={"must_mask": signature.takes(*FLAGS)}
    )

    def attempts() -> Iterator[tuple[Play, Run]]:
        for world in _worlds(stage, entry):
            for form, kind in itertools.product(
                entry.space_forms, kinds_that_suit(stage, entry, world)
            ):
                convention = Convention(world, form, kind, passes_next_action)
                yield functools.partial(_play, stage, entry, convention), run

    observation, play, run = first_that_runs(stage, entry.name, attempts())
    if not observation.report and not signature.takes(*FLAGS) and not is_episodic(signature):
        assert isinstance(play, functools.partial)
        if (convention := _with_sentinel(stage, entry, play.args[2], run)) is not None:
            play = functools.partial(_play, stage, entry, convention)
            observation = observe(stage, entry.name, play, run)
            observation.facts.append(
                f"Termination is passed as the next state {convention.sentinel!r}."
            )
    if not has_both_flags:
        observation.facts.append("It cannot tell a time limit from an end, so it was sent none.")
    observation = add_rate_runs(stage, observation, play, run)
    if observation.rate_recordings and isinstance(play, functools.partial):
        with contextlib.suppress(Exception):  # An agent may refuse an update before its first move.
            observation.first_choices = list(_first_choices(stage, entry, play.args[2], run))
    return observation


def _first_choices(stage: Stage, entry: Entry, convention: Convention, run: Run) -> Iterator[bool]:
    """Reward one action in fresh agents with a high epsilon. Does each then pass it over?"""
    state, action = convention.world.observation(0), convention.world.actions[1]
    fresh = replace(run, roots=[], codes=[], flags={})
    recorder = Recorder(convention.world, fresh)
    for _ in range(_FRESH_AGENTS):
        fresh.given = run.given | {"epsilon": HIGH_EPSILON}
        driver = Driver(stage, entry, convention, recorder, [])
        if not driver.reads_epsilon:
            return
        driver.learn(state, action, 50.0, convention.world.observation(1), action)
        yield bool(driver.act(state) != action)


def _worlds(stage: Stage, entry: Entry) -> Iterator[World]:
    """A class that takes no sizes may have them built in."""
    worlds = list(entry.worlds(stage))
    if entry.constructor and not entry.takes("env", "n_states", "observation_space"):
        try:
            instance = entry.instantiate(Supplies(stage, worlds[0], Run(0), []))[0]
            shape = table_shape(vars(instance))
        except Exception:  # The run proper will meet this again, and report it.
            shape = None
        if shape and shape != (worlds[0].n_states, len(worlds[0].actions)):
            yield sized_world(*shape)
    yield from worlds


def _with_sentinel(stage: Stage, entry: Entry, plain: Convention, run: Run) -> Convention | None:
    """An update with no flag may take a special next state for one. Try the usual ones."""

    def masks(sentinel: Any) -> bool:
        play = functools.partial(
            _play, stage, entry, replace(plain, sentinel=sentinel, is_trial=True)
        )
        trial = observe(
            stage, "", play, replace(run, budget=_TRIAL_BUDGET, flags={"must_mask": True})
        )
        learners = [] if trial.report else learners_in(trial.recordings[0])
        checks = judge(learners[0].alternatives[0][1]).checks if learners else []
        return any(check.id == "termination" and check.status == "pass" for check in checks)

    return next((replace(plain, sentinel=s) for s in _SENTINELS if masks(s)), None)


def _play(stage: Stage, entry: Entry, convention: Convention, run: Run, facts: list[str]) -> None:
    Driver(stage, entry, convention, stage.recorder_for(convention.world), facts).play()


class Driver:
    """The loop that the subject's user would write."""

    def __init__(
        self,
        stage: Stage,
        entry: Entry,
        convention: Convention,
        recorder: Recorder,
        facts: list[str],
    ):
        run = recorder.run
        self.convention, self.signature = convention, entry.signature
        self.supplies = supplies = Supplies(
            stage, convention.world, run, facts, convention.space_form
        )
        supplies.add_tables(convention.make_table)
        self.values, self.recorder = supplies.values, recorder
        self.values |= {"clock": 1, "trajectory": 1, "info": {}}
        self.reads_epsilon = False
        self.instance, function = entry.instantiate(supplies)
        offered = SUPPLIED | TRANSITION
        self.update = supplies.bind(
            self.signature,
            function,
            offered - ({"next_action"} if not convention.passes_next_action else set()),
        )
        self.results = Results(entry, self.values, self.update, self.recorder)
        self.choose = self._acting_method(offered)
        self.hooks = [
            m
            for name, m in self._methods()
            if not Signature.of(m).missing(set()) and self._ends_episodes(name, entry)
        ]
        self.held = self._epsilon_attributes() if supplies.holds_epsilon else {}
        self.random = random.Random(0)
        run.flags["chose_actions"] = self.choose is not None
        run.roots += [entry.globals, {"subject": self.instance or function}, self.results.tables]
        functions = [entry.plain_function, *(method for _, method in self._methods())]
        run.codes += [f.__code__ for f in functions if hasattr(f, "__code__")]

    def _methods(self) -> list[tuple[str, Any]]:
        names = [name for name, _ in inspect.getmembers(type(self.instance), inspect.isfunction)]
        return [(name, getattr(self.instance, name)) for name in names if not name.startswith("__")]

    def _ends_episodes(self, name: str, entry: Entry) -> bool:
        # An agent that is handed transitions only to store them learns when it is told to.
        only_stores = not re.search("update|learn|train", entry.name.rpartition(".")[2])
        return bool(re.fullmatch(_EPISODE_END + "|update|learn" * only_stores, name))

    def _acting_method(self, offered: set[str]) -> Any:
        for is_private, pattern in itertools.product((False, True), _ACTING):
            for name, method in [m for m in self._methods() if m[0].startswith("_") == is_private]:
                signature = Signature.of(method)
                is_acting = signature.takes("state") and not signature.takes("action", "reward")
                is_other = re.search(
                    "prob|dist|value|weights|best|^_?greedy|legal|valid|rate|for$|at$", name
                )
                if (
                    re.search(pattern, name, re.IGNORECASE)
                    and is_acting
                    and not is_other
                    and not signature.missing(offered)
                ):
                    names = Entry(self.instance, name).names_used | set(signature.roles)
                    self.reads_epsilon = "epsilon" in map(setting_of, names)
                    return self.supplies.bind(signature, method, offered - {"table"})
        return None

    def _epsilon_attributes(self) -> dict[str, Any]:
        attributes = getattr(self.instance, "__dict__", {})
        return {
            n: v
            for n, v in attributes.items()
            if setting_of(n) == "epsilon" and v is self.values["epsilon"]
        }

    def act(self, state: Any) -> Any:
        if self.choose is None:
            return self.random.choice(self.convention.world.actions)
        if self.held:
            vars(self.instance).update(self.held)
        choice = self.choose(self.values | {"state": state})
        return choice[0] if isinstance(choice, tuple) else choice

    def play(self) -> None:
        if self.convention.is_trial:
            # If the sentinel is a row like any other, a row of zeros would pass for a mask.
            for action in self.convention.world.actions:
                with contextlib.suppress(Exception):
                    self.learn(
                        self.convention.sentinel, action, 7.0 + action, self.supplies.env.s, 0
                    )
        while True:
            self.play_episode()
            for hook in self.hooks:
                hook()

    def play_episode(self) -> None:
        env, episodic = self.supplies.env, is_episodic(self.signature)
        state = env.reset()[0]
        action, steps, is_over = self.act(state), [], False
        while not is_over:
            next_state, reward, terminated, truncated, _ = env.step(action)
            is_over, next_action = terminated or truncated, None
            steps.append((state, action, reward))
            if self.convention.passes_next_action:
                next_action = self.act(next_state)
                recording = self.recorder.recording
                recording.next_actions[len(recording.steps) - 1] = int(next_action)
            if not episodic:
                result = self.learn(
                    state, action, reward, next_state, next_action, terminated, truncated
                )
                # A SARSA update may draw the next action itself, and hand it back.
                if (
                    next_action is None
                    and self.choose
                    and isinstance(result, Integral)
                    and not isinstance(result, bool)
                    and result in self.convention.world.actions
                ):
                    next_action = result
            if not is_over:
                state, action = (
                    next_state,
                    self.act(next_state) if next_action is None else next_action,
                )
        if episodic:
            states, actions, rewards = map(list, zip(*steps, strict=True))
            self.results.call(
                {"trajectory": steps, "states": states, "actions": actions, "rewards": rewards}
            )

    def learn(
        self,
        state: Any,
        action: Any,
        reward: float,
        next_state: Any,
        next_action: Any,
        terminated: bool = False,
        truncated: bool = False,
    ) -> Any:
        uses_sentinel = terminated and self.convention.sentinel is not _NO_SENTINEL
        self.values["clock"] += 1
        return self.results.call(
            {
                "state": state,
                "action": action,
                "reward": reward,
                "next_state": self.convention.sentinel if uses_sentinel else next_state,
                "next_action": next_action,
                "terminated": terminated,
                "truncated": truncated,
                "done": terminated or (truncated and self.signature.takes("terminated")),
                "continuing": float(not terminated),
                "step_discount": self.values["gamma"] * (not terminated),
            }
        )
