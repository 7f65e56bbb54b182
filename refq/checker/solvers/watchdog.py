"""Stop a call that does not return, in any thread and on any platform."""

import ctypes
import dis
import sys
import threading
import time
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any

_TICK_SECONDS = 0.02
#: Time under these modules goes on loading and compiling, which ends however long it takes.
_PREPARING = ("importlib", "_frozen_importlib", "numba.core", "jax._src.compiler")


class Endless(BaseException):
    """The call used up its CPU time. No `except Exception` in a solver swallows this."""


class OutOfTime(BaseException):
    """The whole check ran out of time, which says nothing about the call."""


def limited(function: Callable[[], Any], cpu_seconds: float, deadline: float) -> Any:
    """Return `function()`, or raise inside it. CPU time counts, so a busy machine is no fault."""
    thread = threading.get_ident()
    finished = threading.Event()

    def watch() -> None:
        used, last = 0.0, time.process_time()
        while not finished.wait(_TICK_SECONDS):
            now = time.process_time()
            frames = [frame for frame, _ in traceback.walk_stack(sys._current_frames()[thread])]
            codes = [frame.f_code for frame in frames]
            inside = frames[: codes.index(run.__code__)] if run.__code__ in codes else []
            modules = [str(frame.f_globals.get("__name__")) for frame in inside]
            if inside and not any(module.startswith(_PREPARING) for module in modules):
                used += min(now - last, 2 * _TICK_SECONDS)
                if used > cpu_seconds and any(map(_may_loop_for_ever, inside)):
                    _raise_in(thread, Endless)
                elif time.monotonic() > deadline:
                    _raise_in(thread, OutOfTime)
            last = now

    def run() -> Any:
        return function()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        return run()
    finally:
        finished.set()
        watcher.join()


def _may_loop_for_ever(frame: FrameType) -> bool:
    """Whether a frame is in a `while` loop or counts without end. A long `for` is only slow."""
    code = [i for i in dis.get_instructions(frame.f_code) if i.opname != "EXTENDED_ARG"]
    return "count" in frame.f_code.co_names or any(
        "JUMP_BACKWARD" in jump.opname
        and jump.argval <= frame.f_lasti <= jump.offset
        and next(i for i in code if i.offset >= jump.argval).opname != "FOR_ITER"
        for jump in code
    )


def _raise_in(thread: int, exception: type[BaseException]) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(exception))
