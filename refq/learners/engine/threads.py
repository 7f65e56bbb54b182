"""Sharing seeds between threads, so that Ctrl-C or one seed's error stops them all."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from threading import Event

import numpy as np

_REPORT_SECONDS = 0.1


def run_all(
    task: Callable[[int], Iterator[float]],
    count: int,
    threads: int,
    progress: Callable[[float], object] | None,
    parallel: Callable[[], bool],
) -> None:
    """Exhaust `task(0)` to `task(count - 1)`, each of which yields how far it has got.

    The calling thread works alone until `parallel()` is true, and only it calls `progress`.
    """
    done, stop = np.zeros(count), Event()

    def slices(index: int) -> Iterator[bool]:
        for fraction in task(index):
            done[index] = fraction
            yield True
        done[index] = 1

    def finish(shared: Iterator[Iterator[bool]]) -> None:
        for run in shared:
            while not stop.is_set() and next(run, False):
                pass

    def report() -> None:
        if progress:
            progress(float(done.mean()))

    runs = deque(map(slices, range(count)))
    while runs and not (min(threads, len(runs)) > 1 and parallel()):
        if not next(runs[0], False):
            runs.popleft()
        report()
    with ThreadPoolExecutor(threads) as pool:
        try:
            shared = iter(runs)
            pending = {pool.submit(finish, shared) for _ in range(min(threads, len(runs)))}
            while pending:
                ended, pending = wait(pending, _REPORT_SECONDS, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                report()
        finally:
            stop.set()
