"""A running program, and the exchange of lines with it."""

import contextlib
import math
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

import psutil

from refq.checker.programs import protocol
from refq.checker.programs.protocol import MAX_LINE_BYTES, BadLine, quote

Read = TypeVar("Read")

_ERROR_TAIL_BYTES = 2000
_EXIT_SECONDS = 0.5
_WATCH_SECONDS = 0.1


class ProtocolError(BaseException):
    """The program cannot be talked to. An `Exception` would count as a Python crash."""

    def __init__(self, reason: str, printed: str | None = None, *, silent: bool = False) -> None:
        super().__init__(reason)
        self.reason, self.printed, self.silent = reason, printed, silent


class Process:
    """A program that has made its offer. It may be silent for `patience` seconds at a time."""

    def __init__(self, command: Sequence[str], patience: float) -> None:
        self._patience = patience
        self._lines_read = 0
        self._sent = self._errors = b""
        self._deadline, self._was_silent, self._closed = math.inf, False, threading.Event()
        pipe = subprocess.PIPE
        try:
            self._child: Any = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
        except OSError as error:
            raise ProtocolError(
                f"Cannot start {command[0]}: {error.strerror}. "
                "Build it first, or put its interpreter before it."
            ) from None
        self._error_reader = threading.Thread(target=self._read_errors, daemon=True)
        self._error_reader.start()
        # Windows cannot wait for a pipe with a time limit, so a silent program is killed instead.
        threading.Thread(target=self._watch, daemon=True).start()
        try:
            self.send("hello", protocol=protocol.VERSION)
            self.offer = self.receive(protocol.read_offer)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()
        self._kill()
        self._child.wait()
        self._child.stdout.close()
        with contextlib.suppress(OSError):
            self._child.stdin.close()

    def send(self, type: str, **fields: Any) -> None:
        self._sent = protocol.encode(type, **fields)
        self._deadline = time.monotonic() + self._patience
        # If the program has gone, the next `receive` says how.
        with contextlib.suppress(OSError):
            self._child.stdin.write(self._sent)
            self._child.stdin.flush()

    def receive(self, read: Callable[..., Read], *arguments: Any) -> Read:
        """The next line that is not blank, as `read(line, *arguments)` understands it."""
        line = self._next_line()
        while line.isspace():
            line = self._next_line()
        self._deadline = math.inf
        try:
            return read(line, *arguments)
        except BadLine as error:
            place = f"Line {self._lines_read:,} of its output"
            raise self._error(f"{place} breaks the protocol: {quote(line)}. {error}") from None

    def _next_line(self) -> bytes:
        line: bytes = self._child.stdout.readline(MAX_LINE_BYTES + 1)
        if self._was_silent:
            raise self._error(self._why_silent(line), silent=True)
        if not line:
            raise self._error(f"{self._how_it_ended()} without answering {quote(self._sent)}.")
        self._lines_read += 1
        return line

    def _why_silent(self, line: bytes) -> str:
        if line.strip() and not line.endswith(b"\n"):
            return f"It printed {quote(line)} and no more. End each message with \\n."
        return (
            f"It did not answer {quote(self._sent)} within {self._patience:.3g} s. Flush standard "
            "output after each line (in C, fflush(stdout)), and read one line at a time. "
            "If it is only slow, allow more time with --timeout."
        )

    def _how_it_ended(self) -> str:
        try:
            status = self._child.wait(_EXIT_SECONDS)
        except subprocess.TimeoutExpired:
            return "It closed its standard output"
        if status < 0:
            return f"It was ended by signal {-status} ({signal.strsignal(-status)})"
        return f"It exited with status {status}"

    def _error(self, reason: str, *, silent: bool = False) -> ProtocolError:
        self.close()
        self._error_reader.join(_EXIT_SECONDS)
        printed = self._errors.decode("utf-8", "replace").strip()
        return ProtocolError(reason, printed or None, silent=silent)

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_SECONDS):
            if time.monotonic() > self._deadline:
                self._was_silent = True
                self._kill()

    def _kill(self) -> None:
        """A launcher's children hold the pipes too."""
        if self._child.poll() is None:
            with contextlib.suppress(psutil.Error):
                for process in psutil.Process(self._child.pid).children(recursive=True):
                    process.kill()
            self._child.kill()

    def _read_errors(self) -> None:
        with self._child.stderr as errors:
            while chunk := os.read(errors.fileno(), 2**16):
                self._errors = (self._errors + chunk)[-_ERROR_TAIL_BYTES:]
