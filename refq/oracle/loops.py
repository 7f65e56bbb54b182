"""Running plain Python loops: as they stand on small equations, compiled on large ones."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache, partial
from itertools import pairwise
from threading import Thread
from typing import Any

import numpy as np

from refq.oracle.equation import Array, Equation

Loop = Callable[..., Any]

#: Less work than this, in outcomes, does not repay starting a thread.
_WORK_PER_THREAD = 400_000
#: More work than this could keep Ctrl-C waiting.
_LONG_WORK = 4_000_000


@cache
def compiled(loop: Loop) -> Loop:
    from numba import njit

    # Fusing a product with a sum only removes a rounding, so error bounds still hold.
    jit = partial(njit, nogil=True, error_model="numpy", fastmath={"contract"})
    try:
        return jit(cache=True)(loop)
    except RuntimeError:  # Neither the install folder nor the user's cache folder is writable.
        return jit()(loop)


def outcome_arrays(equation: Equation) -> tuple[Array, ...]:
    """The offsets, probability, next_state, reward and terminated that loops take.

    They are always read-only, so that one compilation serves all, and the indices are unsigned,
    which spares numba its test for negative ones.
    """
    views = (
        equation.offsets.view(np.uint64),
        equation.probability.view(),
        equation.next_state.view(np.uint32),
        equation.reward.view(),
        equation.terminated.view(),
    )
    for view in views:
        view.flags.writeable = False
    return views


def run(loop: Loop, work: int, *arguments: Any) -> Any:
    """Call a compiled loop that visits about `work` outcomes."""
    job = partial(compiled(loop), *arguments)
    return in_background(job).result() if work > _LONG_WORK else job()


def in_parts(loop: Loop, first: int, last: int, work: int, *arguments: Any) -> list[Any]:
    """Call a compiled `loop(first, last, ...)` on parts of the range, side by side."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    parts = max(1, min(cores or 1, work // _WORK_PER_THREAD))
    ends = [first + (last - first) * part // parts for part in range(parts + 1)]
    jobs = [partial(compiled(loop), *span, *arguments) for span in pairwise(ends)]
    own = 0 if work > _LONG_WORK else 1
    others = [in_background(job) for job in jobs[own:]]
    return [job() for job in jobs[:own]] + [other.result() for other in others]


def in_background(job: Callable[[], Any]) -> Future[Any]:
    """Start a job that Ctrl-C need not wait for. An executor would join it on exit."""
    future: Future[Any] = Future()

    def work() -> None:
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=work, daemon=True).start()
    return future
