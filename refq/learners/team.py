"""Running a few seeds through the loop, a slice at a time, interpreted or compiled."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import RefusalError
from refq.learners import loop
from refq.learners.agent import CLOCK, DOUBLE_Q, MOMENT, REINFORCE, Agent, Settings
from refq.learners.options import UNLIMITED
from refq.learners.run import BLANK_STEP, STEP
from refq.learners.sources import RandomSource, SplitMix64, scramble
from refq.learners.world import World

#: Steps in one episode, where only its end can stop the run or let REINFORCE learn.
MAX_EPISODE_LENGTH = 10**7
#: Steps in the histories of one call, at 80 bytes each.
MAX_HISTORY_STEPS = 5 * 10**7

#: Steps x actions between two looks at Ctrl-C: some tens of milliseconds' work.
_COMPILED_SLICE, _INTERPRETED_SLICE = 2**22, 2**15


@dataclass
class Job:
    """What the seeds of one call share."""

    world: World
    settings: Settings
    initial: NDArray[np.float64]
    initial_policy: NDArray[np.float64]
    source: Callable[[int], RandomSource] | None
    #: Actions in the state that has most.
    widest: int
    #: Steps that each seed may record.
    history_room: int
    #: Steps to interpret before turning to the compiled loop.
    patience: float
    #: Whether the job is long enough to have a loop compiled for its own switches.
    tailored: bool


class Team:
    """Some seeds that are trained together."""

    def __init__(self, job: Job, seeds: Sequence[int]) -> None:
        self.job, self.seeds = job, seeds
        self.agents = _newcomers(job, len(seeds))
        self.counters = scramble(np.array(seeds, np.uint64)[:, None])
        self.sources = [job.source(seed) for seed in seeds] if job.source else None

    def train(self, steps: int, episodes: int) -> Iterator[None]:
        """Go on until each seed reaches either total, yielding after each slice."""
        job, clock = self.job, self.agents.clock
        while (active := (clock["steps"] < steps) & (clock["episodes"] < episodes)).any():
            compiled = job.patience <= 0
            work = _COMPILED_SLICE if compiled else _INTERPRETED_SLICE
            slowest, taken = int(clock["steps"][active].min()), int(clock["steps"].sum())
            size = min(work // (job.widest * len(clock)) + 1, steps - slowest)
            size = self._history_room(slowest, self._episode_room(size, steps, active))
            (self._compiled if compiled else self._interpreted)(slowest + size, episodes)
            job.patience -= int(clock["steps"].sum()) - taken
            yield

    def _compiled(self, steps: int, episodes: int) -> None:
        from refq.learners.compiled import compiled_advance

        job = self.job
        advance = compiled_advance(job.world, job.settings, job.tailored)
        advance(job.world, job.settings, self.agents, self.counters, steps, episodes)

    def _interpreted(self, steps: int, episodes: int) -> None:
        world = World._make(map(_viewed, self.job.world))
        stored = self.agents.clock
        fields = CLOCK.names or ()
        clocks = [SimpleNamespace(**dict(zip(fields, row, strict=True))) for row in stored.tolist()]
        agents = Agent._make(map(_viewed, self.agents))._replace(clock=clocks)
        sources = self.sources or [SplitMix64(counter) for counter in _viewed(self.counters)]
        with np.errstate(all="ignore"):  # Overflow is reported once, at the end.
            loop.advance(world, self.job.settings, agents, sources, steps, episodes)
        stored[:] = [tuple(vars(clock).values()) for clock in clocks]

    def _episode_room(self, size: int, steps: int, active: NDArray[np.bool_]) -> int:
        """How many of `size` steps the current episodes may still take."""
        limit, clock = self.job.settings.max_episode_steps, self.agents.clock
        reinforce = self.job.settings.algorithm == REINFORCE
        if not (reinforce or steps == limit == UNLIMITED):
            return size
        seat = (clock["age"] * active).argmax()
        age = int(clock["age"][seat])
        if age >= MAX_EPISODE_LENGTH:
            raise RefusalError(
                f"episode {clock['episodes'][seat] + 1} of seed {self.seeds[seat]} has not ended "
                f"after {age:,} steps, and may never: cut it sooner with max_episode_steps"
            )
        room = MAX_EPISODE_LENGTH
        if reinforce:
            episode = _grown(self.agents.episode, age, min(limit, room), np.zeros((), MOMENT))
            self.agents, room = self.agents._replace(episode=episode), episode.shape[1]
        return size if limit <= room else min(size, room - age)

    def _history_room(self, used: int, size: int) -> int:
        """How many of `size` steps there is room to record."""
        if not self.job.settings.history:
            return size
        if used >= self.job.history_room:
            raise history_refusal()
        history = _grown(self.agents.history, used, self.job.history_room, BLANK_STEP)
        self.agents = self.agents._replace(history=history)
        return min(size, history.shape[1] - used)


def history_refusal() -> RefusalError:
    return RefusalError(
        f"a history holds at most {MAX_HISTORY_STEPS:,} steps, shared equally between the seeds: "
        "run fewer, or follow the run with checkpoints"
    )


def _newcomers(job: Job, count: int) -> Agent:
    settings, pairs, states = job.settings, len(job.initial), len(job.world.first_pair) - 1
    double = settings.algorithm == DOUBLE_Q
    clock = np.zeros(count, CLOCK)
    clock["epsilon"] = settings.epsilon
    return Agent(
        clock=clock,
        q=np.tile(job.initial, (count, 1)),
        double=np.tile(job.initial, (count, 2 * double, 1)),
        updates=np.zeros((count, 1 + double, pairs * settings.counts_updates)),
        visits=np.zeros((count, states * settings.counts_visits)),
        policy=np.tile(job.initial_policy, (count, 1)),
        stale=np.zeros((count, states * (settings.algorithm == REINFORCE)), bool),
        episode=np.empty((count, 0), MOMENT),
        history=np.empty((count, 0), STEP),
    )


def _grown(buffer: NDArray[Any], used: int, most: int, blank: NDArray[Any]) -> NDArray[Any]:
    """The buffer, or a longer copy once it is half full."""
    seats, length = buffer.shape
    if 2 * used < length or length >= most:
        return buffer
    longer = np.empty((seats, min(max(4 * length, 2**14 // seats), most)), buffer.dtype)
    # As bytes, since numpy copies records field by field.
    whole = np.dtype((np.void, buffer.itemsize))
    longer.view(whole)[:, :length] = buffer.view(whole)
    longer.view(whole)[:, length:] = blank.view(whole)
    return longer


def _viewed(value: Any) -> Any:
    """An array as (lists of) memoryviews, which the interpreter indexes much faster."""
    if not isinstance(value, np.ndarray):
        return value
    if value.ndim > 1:
        return [_viewed(part) for part in value]
    return value if value.dtype.names else value.data
