"""A running program, and the exchange of lines with it."""

import contextlib
import math
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from refq.checker.programs import protocol
from refq.checker.programs.protocol import MAX_LINE_BYTES, BadLine, quote
from refq.checker.run.supervision import TOO_MUCH_MEMORY, Supervised, how_it_ended

Read = TypeVar("Read")

_EXIT_SECONDS = 0.5
#: It lies this deep in the scratch folder, so that `../results` is inside too.
_WORKING_FOLDER = Path("a", "b", "c", "work")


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
        self._sent = b""
        self._scratch = tempfile.TemporaryDirectory(prefix="refq-", ignore_cleanup_errors=True)
        try:
            self._program = _start(command, Path(self._scratch.name))
        except OSError as error:
            self._scratch.cleanup()
            raise ProtocolError(
                f"Cannot start {command[0]}: {error.strerror}. "
                "Build it first, or put its interpreter before it."
            ) from None
        self._child = self._program.process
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
        self._program.close()
        self._scratch.cleanup()
        self._child.stdout.close()
        with contextlib.suppress(OSError):
            self._child.stdin.close()

    def send(self, type: str, **fields: Any) -> None:
        self._sent = protocol.encode(type, **fields)
        self._program.deadline = time.monotonic() + self._patience
        # If the program has gone, the next `receive` says how.
        with contextlib.suppress(OSError):
            self._child.stdin.write(self._sent)
            self._child.stdin.flush()

    def receive(self, read: Callable[..., Read], *arguments: Any) -> Read:
        """The next line that is not blank, as `read(line, *arguments)` understands it."""
        line = self._next_line()
        while line.isspace():
            line = self._next_line()
        self._program.deadline = math.inf
        try:
            return read(line, *arguments)
        except BadLine as error:
            place = f"Line {self._lines_read:,} of its output"
            raise self._error(f"{place} breaks the protocol: {quote(line)}. {error}") from None

    def _next_line(self) -> bytes:
        line: bytes = self._child.stdout.readline(MAX_LINE_BYTES + 1)
        if self._program.passed == "memory":
            raise self._error(TOO_MUCH_MEMORY)
        if self._program.passed == "time":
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
        return f"It {how_it_ended(status)}"

    def _error(self, reason: str, *, silent: bool = False) -> ProtocolError:
        self.close()
        printed = self._program.printed()
        if "permission denied" in printed.lower():
            reason += " refq lets it write only in its working folder, which is a scratch one."
        return ProtocolError(reason, printed or None, silent=silent)


def _start(command: Sequence[str], scratch: Path) -> Supervised:
    """It may write in the scratch folder, and in the hidden ones where toolchains keep builds."""
    (scratch / _WORKING_FOLDER).mkdir(parents=True)
    arguments = [_from_anywhere(word) for word in command[1:]]
    program = os.path.abspath(command[0]) if os.path.dirname(command[0]) else command[0]
    own = [Path.cwd(), *map(Path, arguments)]
    tools = [
        folder
        for folder in Path.home().glob(".*")
        if not folder.is_symlink() and not any(path.is_relative_to(folder) for path in own)
    ]
    return Supervised(
        [program, *arguments],
        talks=True,
        folder=scratch / _WORKING_FOLDER,
        environment=os.environ | {"TMPDIR": str(scratch), "PYTHONDONTWRITEBYTECODE": "1"},
        writable=[scratch, *tools],
    )


def _from_anywhere(argument: str) -> str:
    """The program runs in a scratch folder, so what names a file or folder here is made absolute.

    A bare word may be a subcommand or a class, even where a folder has its name.
    """
    looks_like_path = "." in argument or os.path.dirname(argument) or os.path.isfile(argument)
    return os.path.abspath(argument) if looks_like_path and os.path.exists(argument) else argument
