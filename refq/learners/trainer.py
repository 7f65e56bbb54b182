"""Running one seed through the loop, a slice at a time, interpreted or compiled."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from refq.errors import RefusalError
from refq.learners import loop
from refq.learners.loop import Agent, Settings
from refq.learners.options import UNLIMITED
from refq.learners.run import STEP
from refq.learners.sources import RandomSource, SplitMix64
from refq.learners.world import World

#: Steps in one episode, where only its end can stop the run or let REINFORCE learn.
MAX_EPISODE_LENGTH = 10**7
#: Steps in the histories of one call, at 80 bytes each.
MAX_HISTORY_STEPS = 5 * 10**7

#: Table entries read between two looks at the outside world: some tens of milliseconds' work.
_COMPILED_SLICE, _INTERPRETED_SLICE = 2**22, 2**15
_MOMENT = np.dtype([("pair", np.uint32), ("reward", float), ("discount", float)], align=True)


class Clock(NamedTuple):
    steps: int
    episodes: int
    age: int
    state: int
    action: int
    epsilon: float
    score: float
    total: float


@dataclass
class Job:
    """What the seeds of one call share."""

    world: World
    settings: Settings
    initial: NDArray[np.float64]
    initial_policy: NDArray[np.float64]
    source: Callable[[int], RandomSource] | None
    #: Steps that each seed may record.
    history_room: int
    #: Steps to interpret before turning to the compiled loop.
    patience: float

    @cached_property
    def width(self) -> int:
        return int(np.diff(self.world.first_pair).max())


def is_compiled() -> bool:
    """Whether this process has already paid for loading the compiled loop."""
    return "refq.learners.compiled" in sys.modules


class Trainer:
    """One seed's run."""

    def __init__(self, job: Job, seed: int) -> None:
        self.job, self.seed = job, seed
        settings = job.settings
        tables = 2 if settings.algorithm == loop.DOUBLE_Q else 1
        self.agent = Agent(
            q=job.initial.copy(),
            double=np.tile(job.initial, 2) if tables == 2 else np.empty(0),
            updates=np.zeros(tables * len(job.initial) if settings.alpha_power else 0),
            visits=np.zeros(len(job.world.first_pair) if settings.epsilon_power else 0),
            policy=job.initial_policy.copy(),
            episode=np.empty(0, _MOMENT),
            history=np.empty(0, STEP),
        )
        self.source = job.source(seed) if job.source else SplitMix64(SplitMix64.first_counter(seed))
        self.clock = Clock(0, 0, 0, 0, loop.NO_ACTION, settings.epsilon, 0.0, 0.0)

    def train(self, steps: int, episodes: int) -> Iterator[None]:
        """Go on until either total is reached, yielding after each slice."""
        job = self.job
        while self.clock.steps < steps and self.clock.episodes < episodes:
            before = self.clock.steps
            compiled = job.patience <= 0
            size = (_COMPILED_SLICE if compiled else _INTERPRETED_SLICE) // job.width + 1
            stop = before + self._make_room(min(size, steps - before), steps)
            arguments = (job.world, job.settings, self.agent, self.source)
            if compiled:
                from refq.learners.compiled import compile_loop

                clock = compile_loop()(*arguments, tuple(self.clock), stop, episodes)
            else:
                clock = loop.advance(*map(_viewed, arguments), self.clock, stop, episodes)
            self.clock = Clock(*map(int, clock[:5]), *map(float, clock[5:]))
            job.patience -= self.clock.steps - before
            yield

    def _make_room(self, size: int, steps: int) -> int:
        """Grow the buffers if they are full, and say how many of `size` steps fit."""
        job, clock = self.job, self.clock
        reinforce = job.settings.algorithm == loop.REINFORCE
        if reinforce or steps == job.settings.max_episode_steps == UNLIMITED:
            if clock.age >= MAX_EPISODE_LENGTH:
                raise RefusalError(
                    f"episode {clock.episodes + 1} of seed {self.seed} has not ended after "
                    f"{clock.age:,} steps, and may never: cut it sooner with max_episode_steps"
                )
            size = min(size, MAX_EPISODE_LENGTH - clock.age)
        if reinforce:
            episode = _grown(self.agent.episode, clock.age, MAX_EPISODE_LENGTH)
            self.agent = self.agent._replace(episode=episode)
            if len(episode) < job.settings.max_episode_steps:
                size = min(size, len(episode) - clock.age)
        if job.history_room:
            if clock.steps >= job.history_room:
                raise history_refusal()
            history = _grown(self.agent.history, clock.steps, min(steps, job.history_room))
            self.agent = self.agent._replace(history=history)
            size = min(size, len(history) - clock.steps)
        return size


def history_refusal() -> RefusalError:
    return RefusalError(
        f"a history holds at most {MAX_HISTORY_STEPS:,} steps, shared equally between the seeds: "
        "run fewer, or follow the run with checkpoints"
    )


def _grown(buffer: NDArray[Any], used: int, most: int) -> NDArray[Any]:
    """The buffer, or a longer copy once it is half full."""
    if 2 * used < len(buffer) or len(buffer) >= most:
        return buffer
    longer = np.empty(min(max(4 * used, 4096), most), buffer.dtype)
    longer[:used] = buffer[:used]
    return longer


def _viewed(group: Any) -> Any:
    """Swap arrays of numbers for memoryviews, which the interpreter indexes much faster."""
    if not isinstance(group, World | Agent | SplitMix64):
        return group
    return group._make(array if array.dtype.names else array.data for array in group)
