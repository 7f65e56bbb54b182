"""A process and all its descendants, which end together. Ports and Python subjects share this."""

import contextlib
import math
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import psutil

MAX_MEMORY_BYTES = 2 * 2**30
TOO_MUCH_MEMORY = f"It used more than {MAX_MEMORY_BYTES >> 20} MB, and was stopped."

_KEEPER = Path(__file__).with_name("keeper.py")
_TAIL_BYTES = 2000
_WATCH_SECONDS = 0.1
#: Finding descendants reads every process on the machine, so it is done less often.
_SEARCH_SECONDS = 1
_EXIT_SECONDS = 2


class Supervised:
    """A running command. It is killed at its `deadline`, or when it uses too much memory.

    With `talks`, its standard input and output are pipes. With `writable`, it can write only in
    those folders, where the kernel can see to that. With `warning`, that signal is sent from the
    deadline on, and the kill comes `grace` seconds later.
    """

    def __init__(
        self,
        command: Sequence[str],
        *,
        talks: bool = False,
        folder: Path | None = None,
        environment: Mapping[str, str] | None = None,
        writable: Sequence[Path] = (),
        warning: int | None = None,
        grace: float = 0,
    ) -> None:
        #: In the seconds of `time.monotonic`.
        self.deadline = math.inf
        self.passed: Literal["time", "memory"] | None = None
        self._warning, self._grace = warning, grace
        self._tail = b""
        self._ended, self._lock = threading.Event(), threading.Lock()
        self._lifeline: int | None = None
        options = {
            "stdin": subprocess.PIPE if talks else subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE if talks else subprocess.STDOUT,
            "cwd": folder,
            "env": environment,
        }
        self.process: Any = self._start(command, writable, options)
        printed = self.process.stderr if talks else self.process.stdout
        self._reader = threading.Thread(target=self._keep_tail, args=[printed], daemon=True)
        self._reader.start()
        threading.Thread(target=self._watch, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Kill whatever is left, and wait until it has gone."""
        self._ended.set()
        self._kill()
        self.process.wait()

    def printed(self) -> str:
        """The end of what it printed, once it is closed. For one that talks, its standard error."""
        self._reader.join(_EXIT_SECONDS)
        return self._tail.decode("utf-8", "replace").strip()

    def _start(self, command: Sequence[str], writable: Sequence[Path], options: Any) -> Any:
        if os.name != "posix":
            return subprocess.Popen(command, **options)
        (lifeline, self._lifeline), (report, reporter) = os.pipe(), os.pipe()
        keeper: list[Any] = [
            sys.executable,
            "-I",
            "-S",
            _KEEPER,
            str(lifeline),
            str(reporter),
            *writable,
        ]
        with open(report, "rb") as failure:
            try:
                process = subprocess.Popen(
                    [*keeper, "--", *command],
                    pass_fds=(lifeline, reporter),
                    start_new_session=True,
                    **options,
                )
            finally:
                os.close(lifeline)
                os.close(reporter)
            if number := failure.read():
                os.close(self._lifeline)
                process.communicate()
                raise OSError(int(number), os.strerror(int(number)))
        return process

    def _family(self) -> list[Any]:
        if self.process.returncode is None:
            with contextlib.suppress(psutil.Error):
                first = psutil.Process(self.process.pid)
                return [first, *first.children(recursive=True)]
        return []

    def _kill(self) -> None:
        with self._lock:
            if sys.platform != "linux":  # where the keeper inherits no orphans
                for process in self._family()[os.name == "posix" :]:
                    with contextlib.suppress(psutil.Error):
                        process.kill()
            if self._lifeline is not None:
                os.close(self._lifeline)
                self._lifeline = None

    def _warn(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            if self._lifeline is not None and self._warning:
                os.write(self._lifeline, bytes([self._warning]))

    def _watch(self) -> None:
        family, found_at = list[Any](), -math.inf
        while not self.passed and not self._ended.wait(_WATCH_SECONDS):
            if len(family) < 2 or time.monotonic() > found_at + _SEARCH_SECONDS:
                family, found_at = self._family(), time.monotonic()
            if time.monotonic() > self.deadline:
                self.passed = "time"
                last_moment = time.monotonic() + self._grace
                while time.monotonic() < last_moment and not self._ended.is_set():
                    self._warn()
                    self._ended.wait(_WATCH_SECONDS)
            elif self._uses_too_much_memory(family):
                self.passed = "memory"
        self._kill()

    def _uses_too_much_memory(self, family: Sequence[Any]) -> bool:
        with contextlib.suppress(psutil.Error):
            if sum(process.memory_info().rss for process in family) > MAX_MEMORY_BYTES:
                # Forks share pages, which the quick figure counts once for each of them.
                return sum(process.memory_full_info().uss for process in family) > MAX_MEMORY_BYTES
        return False

    def _keep_tail(self, stream: Any) -> None:
        with stream:
            while chunk := os.read(stream.fileno(), 2**16):
                self._tail = (self._tail + chunk)[-_TAIL_BYTES:]


def how_it_ended(status: int) -> str:
    """The end of a sentence that begins with "It"."""
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"
