"""What the seeds of one call share, and whether they are interpreted or compiled."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from refq.errors import InputError
from refq.learners.engine import memory
from refq.learners.engine.world import lay_out
from refq.learners.interface import Episode, TwoTables
from refq.learners.options import UNLIMITED, Request
from refq.learners.sources import RandomSource

#: A job of more than this many steps in all is compiled from the start.
SMALL_JOB_STEPS = 150_000
#: Any other is interpreted, and imports numba only if it takes more processor time than this.
INTERPRETED_SECONDS = 1.5
#: From this many steps on, a job gets a loop compiled for its own switches and kind of world.
LONG_JOB_STEPS = 10**7

#: refq's learners whose general loop this process has loaded, and so runs at no further cost.
_loaded: set[Callable[..., Any]] = set()


class Job:
    def __init__(
        self,
        request: Request,
        source: Callable[[int], RandomSource] | None,
        compiled: bool | None,
        least_steps: int,
        history_room: int,
    ) -> None:
        self.algorithm = algorithm = request.algorithm
        self.settings, self.options = request.settings, request.options
        self.world = world = lay_out(request.mdp)
        self.source = source
        #: Steps that each seed may record.
        self.history_room = history_room
        self.waits_for_the_end = request.waits_for_the_end
        #: How many of an episode's latest steps are kept.
        self.window = max(request.options[algorithm.window], 1) if algorithm.window else UNLIMITED
        policy = np.empty(0) if request.policy is None else request.policy[request.mdp.available]
        self.policy = policy[None]

        #: Where the table that is learned lies in an agent's numbers.
        first = world.n_pairs * self.settings.learns_states
        self.learned = slice(first, first + len(request.initial))
        copies = 1 + 2 * list(algorithm.parameters.values()).count(TwoTables)
        #: The start of an agent's numbers. The others are 0.
        self.initial = np.append(np.zeros(first), np.tile(request.initial, copies))
        places, self.size = memory.allot(algorithm, world, self.learned.stop)
        #: For each parameter after `state`: the option's value, or the memory's `first`.
        self.given = tuple(
            self.window if kind is Episode else (places | request.options)[name]
            for name, kind in algorithm.parameters.items()
        )

        #: Seconds to interpret before compiling, since episodes may be long and steps costly.
        self.patience = INTERPRETED_SECONDS
        if source or compiled is False:
            self.patience = math.inf
        elif compiled or least_steps > SMALL_JOB_STEPS or algorithm.step in _loaded:
            self.patience = 0
        #: Steps in the next slice, over all of a batch's seeds.
        self.slice_steps = 16
        self._must_compile, self._tailored = compiled, least_steps >= LONG_JOB_STEPS
        self._advance: Callable[..., None] | None = None

    @property
    def is_compiled(self) -> bool:
        return self._advance is not None

    def compiled(self, arrays: Any) -> Callable[..., None] | None:
        """The compiled loop `(arrays, steps, episodes)`, if it is due and can be had."""
        if self.patience <= 0 and not self._advance:
            self._advance = self._compile(arrays)
        return self._advance

    def _compile(self, arrays: Any) -> Callable[..., None] | None:
        from refq.learners.engine.compiled import compiled_advance

        world, settings = self.world, self.settings
        try:
            loop = compiled_advance(self.algorithm, world, settings, self._tailored)
            advance = partial(loop, world, settings, self.given, self.policy)
            advance(arrays, 0, 0)
        except Exception as error:  # numba has no one class for code that it cannot compile.
            if not settings.checked:
                raise
            problem = f"{self.algorithm.name} cannot be compiled"
            if self._must_compile:
                raise InputError(f"{problem}; leave out compiled=True. {error}") from None
            warnings.warn(
                f"{problem}, so it is interpreted, which is far slower. compiled=True says why.",
                stacklevel=1,
            )
            self.patience = math.inf
            return None
        if not (settings.checked or self._tailored):
            _loaded.add(self.algorithm.step)
        return advance
