"""Sleeps take no time, and commands that install or could change the user's files are not run."""

from __future__ import annotations

import os
import sys
import threading
import time
from typing import Any, NoReturn

from refq.checker.run.child.context import Context, installs

_FOR_THE_TERMINAL = ("clear", "cls", "pause", "color", "")


def install(context: Context) -> None:
    sleep, system = time.sleep, os.system

    def run_command(command: Any) -> int:
        text = os.fsdecode(command)
        return 0 if text.strip() in _FOR_THE_TERMINAL or _skips(context, text) else system(command)

    # Other threads still get their turn.
    time.sleep = lambda _: sleep(0) if threading.active_count() > 1 else None
    os.system = run_command

    leave, pid = os._exit, os.getpid()

    def exit_at_once(status: int) -> NoReturn:
        """The task still has to send what it saw."""
        if os.getpid() == pid and threading.current_thread() is threading.main_thread():
            sys.exit(status)
        leave(status)

    os._exit = exit_at_once


def adjust_multiprocessing(context: Context, multiprocessing: Any) -> None:
    """A fork keeps the guard and the stand-ins, which a fresh interpreter would lack."""
    if hasattr(os, "fork"):
        multiprocessing.set_start_method("fork")
        multiprocessing.set_start_method = lambda *_, **__: None


def adjust_asyncio(context: Context, asyncio: Any) -> None:
    sleep = asyncio.sleep
    asyncio.sleep = lambda delay, result=None: sleep(0, result)


def adjust_subprocess(context: Context, subprocess: Any) -> None:
    start = subprocess.Popen.__init__

    def __init__(self: Any, args: Any, *more: Any, **options: Any) -> None:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__") in ("subprocess", "os"):
            frame = frame.f_back
        text = " ".join(map(str, args)) if isinstance(args, (list, tuple)) else str(args)
        if not context.is_a_librarys(frame) and _skips(context, text):
            args, options = "exit 0", {**options, "shell": True, "executable": None}
        start(self, args, *more, **options)

    subprocess.Popen.__init__ = __init__


def _skips(context: Context, command: str) -> bool:
    """Only the kernel can keep another program off the user's files."""
    if context.is_confined and not installs(command):
        return False
    context.skip_command(command)
    return True
