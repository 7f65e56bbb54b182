"""Running a few seeds through an algorithm, a slice at a time, interpreted or compiled."""

import time
from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from refq.errors import RefusalError
from refq.learners.engine import memory
from refq.learners.engine.agent import Agent, take_step
from refq.learners.engine.job import Job
from refq.learners.engine.settings import CLOCK, MOMENT, NO_ENTRY
from refq.learners.engine.world import World
from refq.learners.options import UNLIMITED
from refq.learners.run import BLANK_STEP, STEP
from refq.learners.sources import SplitMix64, scramble

#: Steps in one episode, where only its end can stop the run or let the learner update.
MAX_EPISODE_LENGTH = 10**7
#: Steps in the histories of one call, at 80 bytes each.
MAX_HISTORY_STEPS = 5 * 10**7
#: The time between two looks at Ctrl-C. How a run is sliced has no bearing on its result.
_SLICE_SECONDS = 0.03


class Arrays(NamedTuple):
    """The fields of each seed's `Agent`, with a leading axis for the seed."""

    clock: NDArray[Any]
    counter: NDArray[np.uint64]
    numbers: NDArray[np.float64]
    indices: NDArray[np.int64]
    updates: NDArray[np.float64]
    visits: NDArray[np.float64]
    moments: NDArray[Any]
    history: NDArray[Any]


class SeedBatch:
    """Some seeds that are trained together."""

    def __init__(self, job: Job, seeds: Sequence[int]) -> None:
        self.job, self.seeds = job, seeds
        self.arrays = _initial_arrays(job, seeds)
        self.sources = [job.source(seed) for seed in seeds] if job.source else None

    def train(self, steps: int, episodes: int) -> Iterator[None]:
        """Go on until each seed reaches either total, yielding after each slice."""
        job, clock = self.job, self.arrays.clock
        while (active := (clock["steps"] < steps) & (clock["episodes"] < episodes)).any():
            slowest, before = int(clock["steps"][active].min()), int(clock["steps"].sum())
            size = min(job.slice_steps // len(clock) + 1, steps - slowest)
            size = self._history_room(slowest, self._episode_room(size, steps, active))
            advance = job.compiled(self.arrays) or self._interpret
            began, worked = time.perf_counter(), time.thread_time()
            advance(self.arrays, slowest + size, episodes)
            taken = int(clock["steps"].sum()) - before
            pace = taken * _SLICE_SECONDS / max(time.perf_counter() - began, 1e-6)
            job.slice_steps = min(int(pace), 8 * job.slice_steps + 8)
            job.patience -= time.thread_time() - worked
            yield

    def _interpret(self, arrays: Arrays, steps: int, episodes: int) -> None:
        job = self.job
        world, classes = World._make(map(_viewed, job.world)), memory.classes(job.algorithm)
        for index, stored in enumerate(arrays.clock.tolist()):
            clock = SimpleNamespace(**dict(zip(CLOCK.names or (), stored, strict=True)))
            counter, numbers, *others = (_viewed(array[index]) for array in arrays[1:])
            if job.settings.checked:  # A user's code sees rows as arrays, as it does compiled.
                numbers = arrays.numbers[index]
            indices, updates, visits, moments, history = others
            source = self.sources[index] if self.sources else SplitMix64(counter)
            tables = (numbers, indices, updates, visits, _viewed(job.policy[0]), moments, history)
            agent = Agent(world, job.settings, clock, source, *tables)
            arguments = tuple(
                cls(agent, value) if cls else value
                for cls, value in zip(classes, job.given, strict=True)
            )
            with np.errstate(all="ignore"):  # Overflow is reported once, at the end.
                while clock.steps < steps and clock.episodes < episodes:
                    take_step(job.algorithm.step, agent, arguments)
            arrays.clock[index] = tuple(vars(clock).values())

    def _episode_room(self, size: int, steps: int, active: NDArray[np.bool_]) -> int:
        """How many of `size` steps the current episodes may still take."""
        limit, clock = self.job.settings.max_episode_steps, self.arrays.clock
        index = (clock["age"] * active).argmax()
        age = int(clock["age"][index])
        if self.job.waits_for_the_end or steps == limit == UNLIMITED:
            if age >= MAX_EPISODE_LENGTH:
                raise RefusalError(
                    f"episode {clock['episodes'][index] + 1} of seed {self.seeds[index]} has not "
                    f"ended after {age:,} steps, and may never: truncate it sooner with "
                    "max_episode_steps"
                )
            if limit > MAX_EPISODE_LENGTH:
                size = min(size, MAX_EPISODE_LENGTH - age)
        if self.job.settings.keeps_episode:
            # The ring wraps round only once it has reached its full length.
            full = 1 << (min(limit, self.job.window) - 1).bit_length()
            moments = _grown(self.arrays.moments, age, full, np.zeros((), MOMENT))
            self.arrays = self.arrays._replace(moments=moments)
            if moments.shape[1] < full:
                size = min(size, moments.shape[1] - age)
        return size

    def _history_room(self, used: int, size: int) -> int:
        """How many of `size` steps there is room to record."""
        if not self.job.settings.history:
            return size
        if used >= self.job.history_room:
            raise history_refusal()
        history = _grown(self.arrays.history, used, self.job.history_room, BLANK_STEP)
        self.arrays = self.arrays._replace(history=history)
        return min(size, history.shape[1] - used)


def history_refusal() -> RefusalError:
    return RefusalError(
        f"a history holds at most {MAX_HISTORY_STEPS:,} steps, shared equally between the seeds: "
        "run fewer, or follow the run with checkpoints"
    )


def _initial_arrays(job: Job, seeds: Sequence[int]) -> Arrays:
    settings, count = job.settings, len(seeds)
    clock = np.zeros(count, CLOCK)
    clock["alpha"], clock["epsilon"], clock["entry"] = settings.alpha, settings.epsilon, NO_ENTRY
    numbers = np.zeros((count, job.size))
    numbers[:, : len(job.initial)] = job.initial
    return Arrays(
        clock=clock,
        counter=scramble(np.array(seeds, np.uint64)[:, None]),
        numbers=numbers,
        indices=numbers.view(np.int64),
        updates=np.zeros((count, job.size * settings.counts_updates)),
        visits=np.zeros((count, job.world.n_states * settings.counts_visits)),
        moments=np.empty((count, 0), MOMENT),
        history=np.empty((count, 0), STEP),
    )


def _grown(buffer: NDArray[Any], used: int, most: int, blank: NDArray[Any]) -> NDArray[Any]:
    """The buffer, or a longer copy once it is half full. Below `most`, it is a power of two."""
    count, length = buffer.shape
    if 2 * used < length or length >= most:
        return buffer
    least = 2**14 >> (count - 1).bit_length()
    longer = np.empty((count, min(max(4 * length, least), most)), buffer.dtype)
    # As bytes, since numpy copies records field by field.
    whole = np.dtype((np.void, buffer.itemsize))
    longer.view(whole)[:, :length] = buffer.view(whole)
    longer.view(whole)[:, length:] = blank.view(whole)
    return longer


def _viewed(value: Any) -> Any:
    """An array of numbers as a memoryview, which the interpreter indexes much faster."""
    return value.data if isinstance(value, np.ndarray) and not value.dtype.names else value
