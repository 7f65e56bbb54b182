"""What long jobs take from the machine: its cores, and a place to keep compiled code."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any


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
    return dispatcher
