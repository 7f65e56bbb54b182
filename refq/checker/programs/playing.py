"""Play the probe's episodes to a program, and keep each table that it shows."""

from __future__ import annotations

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from refq.checker.history import Choice, History, Row, Setting, Transition, Update
from refq.checker.logs.precision import FULL, Precision, are_whole
from refq.checker.logs.steps import Floats
from refq.checker.probe.episodes import Episode, Episodes
from refq.checker.probe.settings import SETTINGS
from refq.checker.probe.world import own_worlds
from refq.checker.programs.process import Process, ProtocolError
from refq.checker.programs.protocol import read_message

#: For a program that asks. One planning update a step can be told from the real one.
FURTHER_SETTINGS = {"n": SETTINGS["n"], "lambda": SETTINGS["lambda"], "planning_steps": 1}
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
    """What was seen of one run. It ends early if a value is no longer finite."""

    mode: str
    settings: dict[str, float]
    #: Tables, states and actions. State values have one column, whose action is None.
    shape: tuple[int, int, int]
    transitions: list[Transition] = field(default_factory=list)
    shown: list[Shown] = field(default_factory=list)
    is_broken: bool = False

    @property
    def has_state_values(self) -> bool:
        return self.shape[2] == 1

    @property
    def actions(self) -> Sequence[Any]:
        return [None] if self.has_state_values else range(self.shape[2])

    @property
    def takes(self) -> list[str]:
        return [name for name in self.settings if name in FURTHER_SETTINGS]

    @cached_property
    def precision(self) -> Precision:
        """Once the run is over. Whole numbers are taken as they stand."""
        printed = np.unique([shown.tables for shown in self.shown])
        return FULL if are_whole(printed) else Precision.of(printed)

    @cached_property
    def changed(self) -> list[set[tuple[int, int]]]:
        """Once the run is over: the pairs whose values differ from each message to the next."""
        tables = np.array([shown.tables for shown in self.shown])
        changed: list[set[tuple[int, int]]] = [set() for _ in tables[1:]]
        for at, state, action in np.argwhere((tables[1:] != tables[:-1]).any(axis=1)).tolist():
            changed[at].add((state, action))
        return changed

    def row(self, values: Floats) -> Row:
        return dict(zip(self.actions, values.tolist(), strict=True))

    def add(self, state: int, action: int, *outcome: Any, first: bool) -> Transition:
        """`outcome` is the reward, the next state and the two flags."""
        step = Transition(state, None if self.has_state_values else action, *outcome)
        step.first, step.last = first, step.terminated or step.truncated
        step.previous = self.transitions[-1] if self.transitions else None
        if step.previous and not first:
            step.previous.next_action = step.action
        self.transitions.append(step)
        return step

    def note_choice(self, step: Any) -> None:
        """SARSA chooses before the update that the last tables show."""
        rows = [shown.tables[:, step.state].sum(axis=0) for shown in self.shown[:-3:-1]]
        step.choice = None if self.has_state_values else Choice(list(map(self.row, rows)))

    def close_episode(self) -> None:
        """One that is left before its end met a step limit of the learner's own."""
        if self.transitions and not (step := self.transitions[-1]).last:
            step.last = step.truncated = True

    def history(self, updates: list[Update]) -> History:
        settings = {name: Setting(value) for name, value in self.settings.items()}
        table = "V" if self.has_state_values else "Q"
        return History(self.transitions, updates, "probe", settings, table=table)


class Player:
    """Plays one run to a program. `deadline` is in the seconds of `time.monotonic`."""

    def __init__(
        self, process: Process, settings: dict[str, float], deadline: float, reward_scale: float = 1
    ) -> None:
        self.process, self.deadline, offer = process, deadline, process.offer
        self.settings = settings | {name: FURTHER_SETTINGS[name] for name in offer.takes}
        self._world = world = next(own_worlds())
        self._episodes = Episodes(world, reward_scale)
        self._sizes = {"states": world.n_states, "actions": len(world.actions)}
        shape = len(offer.keys), world.n_states, 1 if "v" in offer.keys else len(world.actions)
        self._play = Play(offer.mode, self.settings, shape)
        self.transitions, self.shown = self._play.transitions, self._play.shown

    def run(self) -> Play:
        with self.process:
            self._train() if self._play.mode == "train" else self._update()
        return self._play

    def _train(self) -> None:
        self.process.send("train", **self._sizes, **self.settings, episodes=_EPISODES)
        request, _ = self._receive("reset")
        while request == "reset" and len(self.transitions) < _STEPS:
            episode, start = self._episodes.start(may_cut=True), len(self.transitions)
            self.process.send("start", state=self._world.states[episode.state])
            request, action = self._receive("step", "reset", "done")
            while request == "step" and len(self.transitions) < 2 * _STEPS:
                step = self._step(episode, action, start)
                self._play.note_choice(step)
                self.process.send("outcome", **_outcome(step))
                request, action = self._receive(*["step"] * (not step.terminated), "reset", "done")
                if request != "step" and not self._play.is_broken:
                    self._play.close_episode()

    def _update(self) -> None:
        draw, actions = random.Random(0).randrange, self._sizes["actions"]
        self.shown.append(Shown(np.zeros(self._play.shape), 0, True))
        while len(self.transitions) < _UPDATES:
            episode, start = self._episodes.start(may_cut=True), len(self.transitions)
            action, is_over = draw(actions), False
            while not is_over:
                step = self._step(episode, action, start)
                taken, action = action, draw(actions)
                step.next_action = None if step.action is None else action
                # It gets back its own numbers, so that printing changes no other entry.
                tables = self.shown[-1].tables.reshape(self._play.shape[0], -1).tolist()
                fields = {"state": step.state, "action": taken, "next_action": action}
                fields |= _outcome(step) | dict(zip(self.process.offer.keys, tables, strict=True))
                self.process.send("update", **self._sizes, **self.settings, **fields)
                self._receive("updated")
                if self._play.is_broken:
                    return
                is_over = bool(step.last)

    def _step(self, episode: Episode, action: int, start: int) -> Transition:
        states, state = self._world.states, episode.state
        next_state, reward, *flags = episode.step(action)
        outcome, is_first = (
            (float(reward), states[next_state], *flags),
            len(self.transitions) == start,
        )
        return self._play.add(states[state], action, *outcome, first=is_first)

    def _receive(self, *types: str) -> tuple[str, int]:
        if time.monotonic() > self.deadline:
            reason = "It was still running when the time was up. Allow more with --timeout."
            raise ProtocolError(reason, silent=True)
        keys = self.process.offer.keys
        message = self.process.receive(read_message, types, keys, *self._sizes.values())
        self._play.is_broken = not np.isfinite(message.tables).all()
        if self._play.is_broken:
            return "done", 0
        self.shown.append(Shown(message.tables, len(self.transitions), message.type != "step"))
        return message.type, message.action or 0


def _outcome(step: Transition) -> dict[str, object]:
    names = ("next_state", "reward", "terminated", "truncated")
    return {name: getattr(step, name) for name in names}
