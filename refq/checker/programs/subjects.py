"""A program as an ordinary Python subject: an update function, or a training function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from inspect import Parameter, Signature
from typing import Any

import numpy as np

from refq.checker.logs.precision import Precision, are_whole
from refq.checker.programs.process import Process
from refq.checker.programs.protocol import TABLE_KEYS, read_message
from refq.checker.trace import Floats, Trace

#: This many distinct values show how a program prints its numbers.
_SAMPLE_SIZE = 2000
#: An entry that went through a float32 and back has not changed.
_STORAGE = 2.0**-23
#: The fields of an `update` message, which are also the usual names of an update's arguments.
_UPDATE_FIELDS: dict[str, Callable[[Any], Any]] = {
    "alpha": float,
    "gamma": float,
    "epsilon": float,
    "state": int,
    "action": int,
    "reward": float,
    "next_state": int,
    "next_action": lambda action: max(int(action or 0), 0),
    "terminated": bool,
    "truncated": bool,
}


class Program:
    """Relays the checker's calls to a program, and its answers back."""

    def __init__(self, command: Sequence[str], patience: float) -> None:
        self._start = lambda: Process(command, patience)
        self.process = self._start()
        self.offer = self.process.offer
        self._has_trained = False
        self._printed: set[float] = set()

    def subject(self) -> Callable[..., Any]:
        """The function to check. The checker knows its arguments by their names."""

        def train(env: Any, alpha: float, gamma: float, epsilon: float, episodes: int) -> Floats:
            return self._train(env, alpha=alpha, gamma=gamma, epsilon=epsilon, episodes=episodes)

        if self.offer.mode == "train":
            return train
        tables = ("q",) if self.offer.tables == 1 else ("q1", "q2")
        names = (*tables, *_UPDATE_FIELDS)
        signature = Signature([Parameter(n, Parameter.POSITIONAL_OR_KEYWORD) for n in names])

        def update(*arguments: Any, **keywords: Any) -> None:
            given = signature.bind(*arguments, **keywords).arguments
            fields = {name: plain(given[name]) for name, plain in _UPDATE_FIELDS.items()}
            self._update([given[name] for name in tables], fields)

        update.__signature__ = signature  # type: ignore[attr-defined]
        return update

    def _update(self, tables: list[Floats], fields: dict[str, Any]) -> None:
        sent = np.array(tables, float)
        _, states, actions = sent.shape
        if not np.isfinite(sent).all():
            return  # JSON cannot carry it, and the update that broke the table is on record.
        flat = {key: table.ravel().tolist() for key, table in zip(TABLE_KEYS, sent, strict=False)}
        self.process.send("update", states=states, actions=actions, **fields, **flat)
        answer = self.process.receive(read_message, ("updated",), sent.shape).tables
        self._note(answer)
        # The other entries come back rounded by printing, which is no change to them.
        changed = answer != sent
        if changed.sum() > 1:
            noise = 2 * Precision.of(answer).rounding(answer) + _STORAGE * np.abs(sent)
            noise[:, fields["state"], fields["action"]] *= len(tables) - 1
            changed = np.abs(answer - sent) > noise
        for table, new, where in zip(tables, answer, changed, strict=True):
            table[where] = new[where]

    def _train(self, env: Any, **settings: float) -> Floats:
        """One training run, in a process of its own. The checker watches `q` in this frame."""
        if self._has_trained:
            self.process = self._start()
        self._has_trained = True
        states, actions = int(env.observation_space.n), int(env.action_space.n)
        q = np.zeros((states, actions) if self.offer.tables == 1 else (2, states, actions))
        with self.process as process:
            process.send("train", states=states, actions=actions, **settings)
            request, action = self._receive_request(("reset",), q)
            while request != "done":
                request, action = self._receive_request(_answer(process, env, action), q)
        return q

    def _receive_request(self, types: tuple[str, ...], q: Floats) -> tuple[str, int | None]:
        message = self.process.receive(read_message, types, (self.offer.tables, *q.shape[-2:]))
        self._note(message.tables)
        q[:] = message.tables.reshape(q.shape)
        return message.type, message.action

    def _note(self, tables: Floats) -> None:
        if len(self._printed) < _SAMPLE_SIZE:
            self._printed.update(tables.ravel().tolist())

    def _precision(self) -> Precision | None:
        printed = np.array(list(self._printed))
        return None if are_whole(printed) else Precision.of(printed)

    def allow_for_printing(self, trace: Trace) -> Trace:
        """Widen the judge's tolerance by what the program's number format loses."""
        if (precision := self._precision()) is None:
            return trace
        least = precision.rounding(trace.initial).max()
        rounding = np.maximum(precision.rounding(trace.writes.value), least)
        return replace(trace, writes=replace(trace.writes, rounding=rounding))

    def facts(self) -> list[str]:
        precision = self._precision()
        mode = f"It offered {self.offer.mode} mode, and refq relayed the calls below to it."
        return [mode, *(precision.facts() if precision else [])]


def _answer(process: Process, env: Any, action: int | None) -> tuple[str, ...]:
    """Take a step, or without an action reset. Return the messages that may come next."""
    if action is None:
        process.send("start", state=int(env.reset()[0]))
        return "step", "reset", "done"
    next_state, reward, terminated, truncated, _ = env.step(action)
    flags = {"terminated": bool(terminated), "truncated": bool(truncated)}
    process.send("outcome", next_state=int(next_state), reward=float(reward), **flags)
    return ("reset", "done") if terminated else ("step", "reset", "done")
