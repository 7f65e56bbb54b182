"""Running plain Python loops: as they stand on small equations, compiled on large ones."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise
from threading import Thread
from typing import Any

import numpy as np

from refq.machine import cores, jit
from refq.oracle.bellman import Array, BellmanEquation

Loop = Callable[..., Any]

#: Less work than this, in outcomes, does not repay waking a thread. More is cut into parts.
_PART_WORK = 500_000
#: More work than this runs in another thread, so that Ctrl-C is handled at once.
_LONG_WORK = 4_000_000


@cache
def compile_loop(loop: Loop) -> Loop:
    # Fusing a product with a sum only removes a rounding, so error bounds still hold.
    return jit(loop, nogil=True, error_model="numpy", fastmath={"contract"})


def outcome_arrays(equation: BellmanEquation) -> tuple[Array, ...]:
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
    job = partial(compile_loop(loop), *arguments)
    return in_background(job) if work > _LONG_WORK else job()


def in_parts(loop: Loop, first: int, last: int, work: int, *arguments: Any) -> list[Any]:
    """Call a compiled `loop(first, last, ...)` on parts of the range, which the cores share."""
    count = 1 if work < _PART_WORK else max(4, work // _PART_WORK)
    ends = sorted({first + (last - first) * part // count for part in range(count + 1)})
    each: Any = _workers(os.getpid()).map if min(count, cores()) > 1 else map
    run_part = compile_loop(loop)
    return list(each(lambda part: run_part(*part, *arguments), pairwise(ends)))


@cache
def _workers(process: int) -> ThreadPoolExecutor:
    """A pool for each process, since a forked one has none of its parent's threads."""
    return ThreadPoolExecutor(cores())


def in_background(job: Callable[[], Any]) -> Any:
    """Run a job in a thread that Ctrl-C need not wait for. An executor would join it on exit."""
    future: Future[Any] = Future()

    def work() -> None:
        try:
            future.set_result(job())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=work, daemon=True).start()
    return future.result()
