"""Sleeps take no time, and commands that install or could change the user's files are not run."""

from __future__ import annotations

import os
import re
import sys
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from refq.checker.run.child.session import Session

_INSTALLS = r"\b(pip[\d.]*|conda|mamba|apt|apt-get|brew)\b.*\binstall\b"
_FOR_THE_TERMINAL = ("clear", "cls", "pause", "color", "")


def install(session: Session) -> None:
    sleep, system = time.sleep, os.system

    def run_command(command: Any) -> int:
        text = os.fsdecode(command)
        return 0 if text.strip() in _FOR_THE_TERMINAL or _skips(session, text) else system(command)

    time.sleep = lambda _: sleep(0)  # Other threads still get their turn.
    os.system = run_command


def adjust_asyncio(session: Session, asyncio: Any) -> None:
    sleep = asyncio.sleep
    asyncio.sleep = lambda delay, result=None: sleep(0, result)


def adjust_subprocess(session: Session, subprocess: Any) -> None:
    start = subprocess.Popen.__init__

    def __init__(self: Any, args: Any, *more: Any, **options: Any) -> None:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__") in ("subprocess", "os"):
            frame = frame.f_back
        text = " ".join(map(str, args)) if isinstance(args, (list, tuple)) else str(args)
        if not session.is_a_librarys(frame) and _skips(session, text):
            args, options = "exit 0", {**options, "shell": True, "executable": None}
        start(self, args, *more, **options)

    subprocess.Popen.__init__ = __init__


def installs(command: str) -> bool:
    return re.search(_INSTALLS, command) is not None


def _skips(session: Session, command: str) -> bool:
    """Only the kernel can keep another program off the user's files."""
    if session.is_confined and not installs(command):
        return False
    session.skip_command(command)
    return True
