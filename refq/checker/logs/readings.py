"""A log does not show the table's initial values. Each reading is one assumption about them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from refq.checker.judge import judge
from refq.checker.judge.diagnosis import explain
from refq.checker.judge.fitting import Fitter
from refq.checker.judge.history import History
from refq.checker.judge.placement import placements
from refq.checker.judge.updates import align
from refq.checker.logs.episodes import find_episodes
from refq.checker.logs.precision import Precision, are_whole
from refq.checker.logs.rows import Rows
from refq.checker.options import Options
from refq.checker.report import Report
from refq.checker.trace import Flags, Floats, Ints, Setting, Trace, Writes


class Reading(NamedTuple):
    """The initial value of the pairs that the log updates at some time, and of the others."""

    tried: float
    untried: float

    @property
    def fact(self) -> str:
        if math.isnan(self.tried):
            start = "Rows that read a value which the log has not shown yet were not judged."
        else:
            start = f"The updates are those of a table that starts at {self.tried:g}."
        if self.untried == UNAVAILABLE:
            return f"{start} An action that a state never takes was read as unavailable there."
        return start


UNKNOWN, UNAVAILABLE = math.nan, -math.inf
#: Assumes nothing, so what it finds wrong is wrong.
CAUTIOUS = Reading(UNKNOWN, UNKNOWN)
ZERO = Reading(0, 0)


@dataclass(frozen=True)
class Places(Sequence[str]):
    """`file:line` for each row, made when asked for."""

    source: str
    lines: Ints

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, row: Any) -> Any:
        return f"{self.source}:{self.lines[row]}"


class Log:
    """One run's rows, ready to be judged under any reading."""

    def __init__(self, rows: Rows, options: Options, rounding: Floats) -> None:
        self.rows, self.options, self.rounding = rows, options, rounding
        self.episodes = find_episodes(rows)
        self._reports: dict[Reading, Report] = {}

    def head(self, size: int) -> Log:
        return Log(self.rows.select(slice(size)), self.options, self.rounding[:size])

    @cached_property
    def untried(self) -> Flags:
        """The actions that are never taken in a state where others are."""
        rows = self.rows
        tried = np.zeros((len(rows.states), len(rows.actions)), bool)
        tried[rows.state, rows.action] = True
        return ~tried & tried.any(axis=1, keepdims=True)

    def judged(self, reading: Reading) -> Report:
        if reading not in self._reports:
            self._reports[reading] = judge(self.trace(reading), self.options.algorithm)
        return self._reports[reading]

    def initial_constant(self) -> float:
        """An estimate of the value that the table starts at, should there be one. Otherwise 0."""
        trace = self.trace(CAUTIOUS)
        with np.errstate(all="ignore"):
            updates = align(History(trace), placements(trace)[0])
            fit = explain(Fitter(updates), self.options.algorithm)
            if fit is None:
                return 0
            errors, alpha = fit.rule.errors(updates, fit.gamma), fit.alpha.middle
            initial = (updates.new - alpha * (errors[:, 0] + updates.old)) / (1 - alpha)
        first = updates.interior & updates.old_absent & ~updates.next_absent.any(axis=1)
        first &= (np.ptp(errors, axis=1) == 0) & (fit.alpha.high < 0.99)
        if not first.any():
            return 0
        estimate, noise = (
            np.median(initial[first]),
            np.median((updates.tolerance / (1 - alpha))[first]),
        )
        shortest = (float(f"{estimate:.{digits}g}") for digits in range(1, 18))
        return next(value for value in (0, *shortest) if abs(value - estimate) <= noise)

    def trace(self, reading: Reading) -> Trace:
        rows = self.rows
        initial = np.where(self.untried, reading.untried, float(reading.tried))
        given = {"alpha": self.options.alpha, "gamma": self.options.gamma}
        steps = np.arange(len(rows))
        return Trace(
            state=rows.state,
            action=rows.action,
            reward=rows.reward,
            next_state=rows.next_state,
            terminated=rows.terminated,
            truncated=self.episodes.truncated,
            episode=self.episodes.episode,
            next_action=self.episodes.next_action,
            initial=np.stack([initial] * rows.n_tables),
            writes=Writes(steps, rows.table, rows.state, rows.action, rows.q, self.rounding),
            states=rows.states,
            actions=rows.actions,
            settings={k: Setting(v, name=f"--{k}") for k, v in given.items() if v is not None},
            places=Places(rows.source, rows.line),
            logged=True,
        )


def value_rounding(rows: Rows) -> Floats:
    """How far each `q` may be from the value in the table."""
    if are_whole(rows.q) and rows.shows_decimals:
        return np.zeros(len(rows))
    return Precision.of(rows.q).rounding(rows.q)


def reward_rounding(rows: Rows) -> Floats:
    """How far each reward may be from the one that was learned from. Whole rewards are exact."""
    if are_whole(rows.reward):
        return np.zeros(len(rows))
    return Precision.of(rows.reward).rounding(rows.reward)
