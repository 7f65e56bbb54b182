"""Training batches of seeds from checkpoint to checkpoint, and gathering what they learn."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError, RefusalError
from refq.learners.engine.batches import SeedBatch
from refq.learners.engine.job import Job
from refq.learners.fixed_point import Goal
from refq.learners.interface import TwoTables
from refq.learners.options import UNLIMITED, read_count, read_limit
from refq.learners.run import Curves, Run
from refq.model.mdp import MDP

Measure = Callable[[NDArray[np.float64]], float]

#: Checkpoints in one run.
MAX_CHECKPOINTS = 10**6
# Four seeds keep a core busiest. Short runs go in larger batches, to share the cost of a call.
_BATCH, _LARGEST_BATCH = 4, 256
#: Seeds with more numbers than this between them are faster one after another.
_BATCH_NUMBERS = 2**20


class Plan:
    """When a run stops, and where it pauses to be measured."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        checkpoints, measure = given["checkpoints"], given["measure"]
        self.steps = read_limit("steps", given["steps"])
        self.episodes = read_limit("episodes", given["episodes"])
        self.least_steps = min(self.steps, self.episodes)
        if self.least_steps == UNLIMITED:
            raise InputError("say how long to learn, with steps or episodes")
        self.unit = "steps" if self.episodes == UNLIMITED else "episodes"
        length = getattr(self, self.unit)
        self.checkpoints = count = min(read_count("checkpoints", checkpoints), length)
        if count > MAX_CHECKPOINTS:
            raise RefusalError(
                f"{count:,} checkpoints are too many: ask for {MAX_CHECKPOINTS:,} or fewer"
            )
        if measure and not checkpoints:
            raise InputError("measure is called at checkpoints: say how many, as checkpoints=100")
        self.measure = measure
        self.marks = [length * (k + 1) // count for k in range(count)]
        #: The totals of steps and episodes at which to pause.
        self.stops = [
            (mark, UNLIMITED) if self.unit == "steps" else (self.steps, mark)
            for mark in self.marks or [length]
        ]


def _fill(tables: NDArray[np.float64], entries: NDArray[np.float64], mdp: MDP) -> None:
    """Give each (states, actions) table its row of entries, which are for the available pairs."""
    tables[:] = np.nan
    for table, row in zip(tables, entries, strict=True):
        table[mdp.available] = row


class Results:
    """The arrays of a `Run`, in which each batch fills its own rows."""

    def __init__(self, goal: Goal, job: Job, plan: Plan, seeds: tuple[int, ...], threads: int):
        self.goal, self.mdp, self.job, self.plan, self.seeds = goal, goal.mdp, job, plan, seeds
        count, shape = len(seeds), self.mdp.available.shape
        effort = plan.least_steps // len(plan.stops) + job.size
        size = min(max(2**16 // effort, _BATCH), _LARGEST_BATCH, -(-count // threads))
        size = min(size, max(_BATCH_NUMBERS // job.size, 1))
        self.batches = [slice(first, first + size) for first in range(0, count, size)]
        self.learned = np.empty((count, *shape[: 1 if job.settings.learns_states else 2]))
        self.tables = np.empty((count, 2, *shape)) if job.algorithm.keeps(TwoTables) else None
        self.steps = np.zeros(count, np.int64)
        self.episodes = np.zeros((count, len(plan.stops)), np.int64)
        self.totals, self.measured = np.zeros((2, *self.episodes.shape))
        self.histories: list[Any] = [None] * count

    def train(self, index: int) -> Iterator[float]:
        """Train one batch, yielding the fraction that is done."""
        plan, rows = self.plan, self.batches[index]
        batch = SeedBatch(self.job, self.seeds[rows])
        clock = batch.arrays.clock
        for point, stop in enumerate(plan.stops):
            for _ in batch.train(*stop):
                yield max(
                    clock["steps"].min() / plan.steps, clock["episodes"].min() / plan.episodes
                )
            self.episodes[rows, point], self.totals[rows, point] = clock["episodes"], clock["total"]
            if plan.measure:
                self._read(batch, rows)
                self.measured[rows, point] = list(map(plan.measure, self.learned[rows].copy()))
        self._keep(batch, rows)

    def _read(self, batch: SeedBatch, rows: slice) -> None:
        entries = batch.arrays.numbers[:, self.job.learned]
        if self.job.settings.learns_states:
            self.learned[rows] = entries
        else:
            _fill(self.learned[rows], entries, self.mdp)

    def _keep(self, batch: SeedBatch, rows: slice) -> None:
        arrays, pairs = batch.arrays, self.job.world.n_pairs
        if not np.isfinite(arrays.numbers[:, self.job.learned]).all():
            raise RefusalError("the table overflowed: scale the rewards or alpha down")
        self._read(batch, rows)
        self.steps[rows] = arrays.clock["steps"]
        if self.tables is not None:
            for tables, numbers in zip(self.tables[rows], arrays.numbers, strict=True):
                _fill(tables, numbers[pairs : 3 * pairs].reshape(2, pairs), self.mdp)
        if self.job.settings.history:
            self.histories[rows] = [
                (history if steps == len(history) else history[:steps].copy()).view(np.recarray)
                for history, steps in zip(arrays.history, self.steps[rows], strict=True)
            ]

    def run(self, which: Any) -> Run:
        """The result for all seeds (a slice), or for one without the leading axis (an index)."""
        plan = self.plan
        with np.errstate(invalid="ignore"):
            mean_return = self.totals[:, -1] / self.episodes[:, -1]
            returns = np.diff(self.totals, prepend=0) / np.diff(self.episodes, prepend=0)
        measured = self.measured[which] if plan.measure else None
        curves = Curves(plan.unit, np.array(plan.marks), returns[which], measured)
        return Run(
            algorithm=self.job.algorithm.name,
            seeds=self.seeds,
            learned=self.learned[which],
            steps=self.steps[which],
            episodes=self.episodes[which, -1],
            mean_return=mean_return[which],
            tables=None if self.tables is None else self.tables[which],
            curves=curves if plan.checkpoints else None,
            history=self.histories[which] if self.job.settings.history else None,
            options=self.job.options,
            goal=self.goal,
        )
