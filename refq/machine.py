"""What long jobs take from the machine: its cores, and a place to keep compiled code."""

import os
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

_RETRY_SECONDS = 0.02


def cores() -> int:
    """The cores that this process may use. A joblib worker is told its share."""
    share = os.environ.get("NUMBA_NUM_THREADS", "")
    if share.isdecimal():
        return max(int(share), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def jit(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a function on its first call, and keep the code for later runs if there is room."""
    import numba

    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError):  # Neither the install nor the user's cache folder is writable.
        dispatcher.enable_caching()
    dispatcher.compile = _interruptible()(dispatcher.compile)
    return dispatcher


@contextmanager
def _interruptible() -> Iterator[None]:
    """Ctrl-C is lost if it lands in a callback from LLVM, so there it is sent again shortly."""
    usual = signal.getsignal(signal.SIGINT)
    if not callable(usual) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def handle(number: int, frame: FrameType | None) -> None:
        modules = (caller.f_globals.get("__name__") for caller, _ in traceback.walk_stack(frame))
        if any(str(module).startswith("llvmlite.binding") for module in modules):
            threading.Timer(_RETRY_SECONDS, signal.raise_signal, [number]).start()
        else:
            usual(number, frame)

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
