"""What all parts of the child share: the subject's files and code, and a way to the parent."""

from __future__ import annotations

import ast
import importlib.util
import linecache
import os
import re
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from refq.checker.run.child import conversions
from refq.checker.run.child.channel import Channel
from refq.checker.run.child.scratch import COLAB, REFQ, Scratch, is_inside, is_library

_INSTALLS = r"\b(pip[\d.]*|conda|mamba|apt|apt-get|brew)\b.*\binstall\b"


class RewriteFailed(BaseException):
    """refq's fault, which the subject must not catch as its own."""


class Context:
    def __init__(self, folder: str, job: dict[str, Any]) -> None:
        #: Applied to each of the subject's files and cells before it is compiled.
        self.rewrite: Callable[[ast.Module, str], ast.Module] = lambda tree, _: tree
        #: The packages that refq itself imports as the subject.
        self.targets: set[str] = set()
        self.python: str | None = job["python"]
        self.scratch = Scratch(folder, job["folders"][0])
        self.skipped_commands: list[str] = []
        #: The modules that are stand-ins.
        self.stood_in: set[str] = set()
        #: What `get_ipython()` gives, once a notebook or an export of one runs.
        self.shell: Any = None
        #: Whether the kernel keeps writes inside the scratch folder.
        self.is_confined: bool = job["is_confined"]
        self._sources: dict[str, str] = {}
        self._compiled: dict[tuple[str, str], CodeType] = {}
        self._channel = Channel(os.path.join(folder, "records"))
        self._noted: set[str] = set()

    def send(self, message: Any) -> None:
        """Hand plain data to the parent. In a process that the subject forked, it does nothing."""
        self._channel.write("message", message)

    def note(self, sentence: str) -> None:
        """Say in the report what was stood in for."""
        if sentence not in self._noted:
            self._noted.add(sentence)
            self._channel.write("stand-in", sentence)

    def skip_command(self, command: str) -> None:
        if not installs(command):
            self.skipped_commands.append(command)
        self.note("Shell commands were not run, and nothing was installed.")

    def is_own(self, filename: str) -> bool:
        return filename in self._sources or is_inside(filename, self.scratch.root)

    def shown(self, filename: str) -> str:
        return self.scratch.original(filename)

    def is_a_librarys(self, frame: FrameType) -> bool:
        """Whether the frame runs installed code. refq's own code may act for the subject."""
        file = frame.f_code.co_filename
        is_installed = is_library(file) or file.startswith("<frozen")
        return is_installed and not (is_inside(file, REFQ) or self.is_own(file))

    def adopt(self, filename: str, source: str = "") -> None:
        """Count a code file as the subject's."""
        self._sources[filename] = source

    def sources(self) -> list[str]:
        """The subject's code that has been imported so far, and all of a notebook's cells."""
        return list(self._sources.values())

    def compile(
        self, source: str, filename: str, flags: int = 0, shown_source: str | None = None
    ) -> CodeType:
        """Compile the subject's code, rewritten. A live object's file is asked for many times."""
        self.adopt(filename, source)
        lines = [line + "\n" for line in (shown_source or source).split("\n")]
        linecache.cache[filename] = (len(source), None, lines, filename)
        if code := self._compiled.get((filename, source)):
            return code
        tree = ast.parse(source, filename)
        if COLAB in source and not os.path.exists(COLAB):
            self._move_colab_paths(tree)
        try:
            calls = conversions.calls_of_int(tree)
            tree = ast.fix_missing_locations(self.rewrite(tree, filename))
            with conversions.of_single_entries(calls, self.note):
                code = compile(tree, filename, "exec", flags, dont_inherit=True)
        except Exception as error:
            # Some syntax errors of its own, such as a stray `return`, show only on compiling.
            compile(source, filename, "exec", flags, dont_inherit=True)
            raise RewriteFailed(f"{self.shown(filename)}: {error!r}") from error
        self._compiled[filename, source] = code
        return code

    def _move_colab_paths(self, tree: ast.Module) -> None:
        for node in ast.walk(tree):
            text = node.value if isinstance(node, ast.Constant) else None
            if isinstance(text, str) and is_inside(text, COLAB):
                vars(node)["value"] = self.scratch.copy_of(COLAB) + text.removeprefix(COLAB)
                self.note(f"Its own folder stood in for Colab's {COLAB} and the drive in it.")


def read_source(path: str) -> str:
    with open(path, "rb") as file:
        data = file.read()
    try:
        return importlib.util.decode_source(data)
    except (SyntaxError, UnicodeError):
        compile(data, path, "exec", dont_inherit=True)  # Python's own error names the line.
        return data.decode("utf-8", "replace")


def installs(command: str) -> bool:
    return re.search(_INSTALLS, command) is not None
