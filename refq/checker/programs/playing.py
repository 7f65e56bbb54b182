"""Play the probe's episodes to a program, and keep each table that it shows."""

from __future__ import annotations

import random
import time
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from refq.checker.history import Choice, Transition
from refq.checker.logs.steps import Floats
from refq.checker.probe.episodes import Episode, Episodes
from refq.checker.probe.world import own_worlds
from refq.checker.programs.process import Process, ProtocolError
from refq.checker.programs.protocol import TABLE_KEYS, read_message

#: Chosen so that no two of them, their complements or their products coincide.
SETTINGS = {"alpha": 0.2, "gamma": 0.9, "epsilon": 0.3}
#: A run ends with the episode that passes this many steps, which is about the last one asked for.
_STEPS, _EPISODES = 3000, 450
#: With no choices to judge, fewer will do.
_UPDATES = 1000


class Shown(NamedTuple):
    """The tables that came with a message, as (tables, states, actions)."""

    tables: Floats
    #: How many steps had been taken.
    time: int
    #: The message closed an episode.
    closes: bool


@dataclass
class Play:
    """One run of a program. It ends early if a value is no longer finite."""

    process: Process
    settings: dict[str, float]
    #: In the seconds of `time.monotonic`.
    deadline: float
    transitions: list[Transition] = field(default_factory=list)
    shown: list[Shown] = field(default_factory=list)
    is_broken: bool = False

    def __post_init__(self) -> None:
        self._world = world = next(own_worlds())
        self._episodes = Episodes(world)
        self._sizes = {"states": world.n_states, "actions": len(world.actions)}
        self.shape = (self.process.offer.tables, *self._sizes.values())

    def run(self) -> Play:
        with self.process:
            self._train() if self.process.offer.mode == "train" else self._update()
        return self

    def _train(self) -> None:
        self.process.send("train", **self._sizes, **self.settings, episodes=_EPISODES)
        request, _ = self._receive("reset")
        while request == "reset" and len(self.transitions) < _STEPS:
            episode, start = self._episodes.start(may_cut=True), len(self.transitions)
            self.process.send("start", state=self._world.states[episode.state])
            request, action = self._receive("step", "reset", "done")
            while request == "step" and len(self.transitions) < 2 * _STEPS:
                state = self._world.states[episode.state]
                step = self._step(episode, action, start)
                # SARSA chooses before the update that this message shows.
                rows = [shown.tables[:, state].sum(axis=0) for shown in self.shown[:-3:-1]]
                step.choice = Choice([dict(enumerate(row.tolist())) for row in rows])
                self.process.send("outcome", **_outcome(step))
                request, action = self._receive(*["step"] * (not step.terminated), "reset", "done")
                if request == "step":
                    step.next_action = action
                elif not step.last and not self.is_broken:
                    step.last = step.truncated = True  # by a step limit of its own

    def _update(self) -> None:
        draw, actions = random.Random(0).randrange, self.shape[2]
        self.shown.append(Shown(np.zeros(self.shape), 0, True))
        while len(self.transitions) < _UPDATES:
            episode, start = self._episodes.start(may_cut=True), len(self.transitions)
            action, is_over = draw(actions), False
            while not is_over:
                step = self._step(episode, action, start)
                step.next_action = action = draw(actions)
                # It gets back its own numbers, so that printing changes no other entry.
                tables = self.shown[-1].tables.reshape(self.shape[0], -1).tolist()
                fields = {"state": step.state, "action": step.action, "next_action": action}
                fields |= _outcome(step) | dict(zip(TABLE_KEYS, tables, strict=False))
                self.process.send("update", **self._sizes, **self.settings, **fields)
                self._receive("updated")
                if self.is_broken:
                    return
                is_over = bool(step.last)

    def _step(self, episode: Episode, action: int, start: int) -> Transition:
        states, state = self._world.states, episode.state
        next_state, reward, terminated, truncated = episode.step(action)
        step = Transition(states[state], action, float(reward), states[next_state])
        step.terminated, step.truncated, step.last = terminated, truncated, terminated or truncated
        step.first = len(self.transitions) == start
        step.previous = self.transitions[-1] if self.transitions else None
        self.transitions.append(step)
        return step

    def _receive(self, *types: str) -> tuple[str, int]:
        if time.monotonic() > self.deadline:
            reason = "It was still running when the time was up. Allow more with --timeout."
            raise ProtocolError(reason, silent=True)
        message = self.process.receive(read_message, types, self.shape)
        self.is_broken = not np.isfinite(message.tables).all()
        if self.is_broken:
            return "done", 0
        self.shown.append(Shown(message.tables, len(self.transitions), message.type != "step"))
        return message.type, message.action or 0


def _outcome(step: Transition) -> dict[str, object]:
    names = ("next_state", "reward", "terminated", "truncated")
    return {name: getattr(step, name) for name in names}
