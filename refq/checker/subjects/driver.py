"""The loop that an agent's or update function's user would write."""

from __future__ import annotations

import contextlib
import random
from dataclasses import dataclass
from typing import Any

import numpy as np

from refq.checker.names import setting_of
from refq.checker.probe.recorder import Recorder, Run
from refq.checker.probe.stage import Stage
from refq.checker.subjects.entry import Entry
from refq.checker.subjects.methods import acting_method, closing_methods, methods_of
from refq.checker.subjects.results import PARTS, Results
from refq.checker.subjects.signature import Signature
from refq.checker.subjects.supplies import SUPPLIED, TABLES, Forms, Supplies

FLAGS = ("terminated", "done", "continuing", "step_discount")
#: The roles that an update may take.
OFFERED = {
    *SUPPLIED,
    *FLAGS,
    *PARTS,
    *("state", "action", "reward", "next_state", "next_action", "truncated"),
    *("info", "clock", "trajectory", "rewards"),
}
NO_SENTINEL = object()


def is_episodic(signature: Signature) -> bool:
    return not signature.takes("reward") and signature.takes("rewards", "trajectory")


@dataclass(frozen=True)
class Convention:
    """One way to call the subject. Calling this plays a run."""

    stage: Stage
    entry: Entry
    forms: Forms
    passes_next_action: bool
    #: What stands for the next state on termination, if the subject wants that.
    sentinel: Any = NO_SENTINEL
    tests_sentinel: bool = False

    def __call__(self, run: Run, facts: list[str]) -> None:
        Driver(self, self.stage.recorder_for(self.forms.world), facts).play()


class Driver:
    """A fresh instance of the subject, and the calls that make it act and learn."""

    def __init__(self, convention: Convention, recorder: Recorder, facts: list[str]) -> None:
        entry, run = convention.entry, recorder.run
        self.convention, self.recording = convention, recorder.recording
        self.signature, self.actions = entry.signature, convention.forms.world.actions
        supplies = Supplies(convention.stage, convention.forms, run, facts)
        self.env, self.values = supplies.env, supplies.values
        self.values |= {"clock": 1, "trajectory": 1, "info": {}}
        self.agent, function = entry.instantiate(supplies)
        offered = OFFERED if convention.passes_next_action else OFFERED - {"next_action"}
        update = supplies.bind(self.signature, function, offered)
        self.results = Results(entry, self.values, update, recorder)

        methods, acts_with = methods_of(self.agent), OFFERED - set(TABLES)
        self.acting, self.closing = (
            acting_method(methods, acts_with),
            closing_methods(methods, entry),
        )
        self.choose = self.acting and supplies.bind(
            self.acting.signature, self.acting.function, acts_with
        )
        self.held = self._epsilon_attributes() if supplies.holds_epsilon else {}
        self.random = random.Random(0)

        run.flags["chose_actions"] = self.acting is not None
        run.roots += [entry.globals, {"subject": self.agent or function}, self.results.tables]
        functions = [method.plain_function for method in (entry, *methods)]
        run.codes += [f.__code__ for f in functions if hasattr(f, "__code__")]

    def _epsilon_attributes(self) -> dict[str, Any]:
        attributes = getattr(self.agent, "__dict__", {}).items()
        return {n: v for n, v in attributes if setting_of(n) and v is self.values["epsilon"]}

    @property
    def acts_by_epsilon(self) -> bool:
        names = self.acting.names_used | set(self.acting.signature.roles) if self.acting else ()
        return "epsilon" in map(setting_of, names)

    def play(self) -> None:
        if self.convention.tests_sentinel:
            # If the sentinel is a row like any other, a row of zeros would pass for a mask.
            for action in self.actions:
                with contextlib.suppress(Exception):
                    self.learn(self.convention.sentinel, action, 7.0 + action, self.env.s, 0)
        while True:
            steps = self._play_episode()
            if is_episodic(self.signature):
                columns = map(list, zip(*steps, strict=True))
                episode = dict(zip(("states", "actions", "rewards"), columns, strict=True))
                self.results.call(episode | {"trajectory": steps})
            for method in self.closing:
                method.function()

    def _play_episode(self) -> list[tuple[Any, Any, float]]:
        state, action, steps = self.env.reset()[0], None, []
        while True:
            action = self.act(state) if action is None else action
            next_state, reward, terminated, truncated, _ = self.env.step(action)
            steps.append((state, action, reward))
            next_action = self._announce(next_state)
            if not is_episodic(self.signature):
                step = (state, action, reward, next_state, next_action, terminated, truncated)
                result = self.learn(*step)
                # A SARSA update may draw the next action itself, and hand it back.
                is_action = type(result) in (int, np.int64) and result in self.actions
                if next_action is None and is_action:
                    next_action = result
            if terminated or truncated:
                return steps
            state, action = next_state, next_action

    def _announce(self, next_state: Any) -> Any:
        """The next action, if the update takes it."""
        if not self.convention.passes_next_action:
            return None
        action = self.act(next_state)
        self.recording.next_actions[len(self.recording.steps) - 1] = self.actions.index(action)
        return action

    def act(self, state: Any) -> Any:
        if not self.choose:
            return self.random.choice(self.actions)
        if self.held:
            vars(self.agent).update(self.held)
        choice = self.choose(self.values | {"state": state})
        return choice[0] if isinstance(choice, tuple) else choice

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
        uses_sentinel = terminated and self.convention.sentinel is not NO_SENTINEL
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
