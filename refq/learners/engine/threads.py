"""Sharing seeds between threads, so that Ctrl-C or one seed's error stops them all."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event


def run_all(
    task: Callable[[int], Iterator[float]],
    count: int,
    threads: int,
    progress: Callable[[float], object] | None,
    parallel: Callable[[], bool],
) -> None:
    """Exhaust `task(0)` to `task(count - 1)`, each of which yields how far it has got.

    The calling thread works too, and is the only one to call `progress`. The others join it once
    `parallel()` is true.
    """
    waiting, stop = deque(range(count)), Event()
    running: dict[int, float] = {}

    def slices() -> Iterator[None]:
        while not stop.is_set():
            try:
                index = waiting.popleft()
            except IndexError:
                return
            running[index] = 0.0
            for fraction in task(index):
                running[index] = fraction
                yield
                if stop.is_set():
                    return
            running.pop(index, None)

    def help_out() -> None:
        try:
            deque(slices(), maxlen=0)
        except BaseException:
            stop.set()
            raise

    def report() -> None:
        if progress:
            shares = list(running.values())
            progress((count - len(waiting) - len(shares) + sum(shares)) / count)

    with ThreadPoolExecutor(count) as pool:
        helpers = None
        try:
            for _ in slices():
                if helpers is None and waiting and parallel():
                    others = min(threads - 1, len(waiting))
                    helpers = [pool.submit(help_out) for _ in range(others)]
                report()
            for helper in helpers or ():
                while not helper.done():
                    with suppress(TimeoutError):
                        helper.result(timeout=0.1)
                    report()
                helper.result()
        finally:
            stop.set()
    report()
