"""Run a notebook's cells, or a script exported from one, without IPython."""

from __future__ import annotations

import ast
import builtins
import contextlib
import json
import os
import re
import shlex
import sys
import textwrap
from typing import Any

from refq.checker.run.child.context import Context, read_source
from refq.checker.run.child.failures import BadTarget
from refq.checker.run.child.live import TOP_LEVEL_AWAIT

_COROUTINE = 0x80
#: Magics that run the code they are given.
_RUNNING = ("time", "timeit", "capture", "prun")
#: IPython takes these for magics even without the percent sign.
_BARE = r"pip3?|conda|mamba|apt|cd|ls|pwd|mkdir|cat|rm|cp|mv|run|matplotlib|load_ext|env|clear"
_ESCAPED = re.compile(r"(\s*)([\w.,\s()\[\]]+=\s*)?([%!])(.*)", re.DOTALL)
_UNESCAPED = re.compile(rf"(\s*)()()((?:{_BARE})(?:\s.*)?)", re.DOTALL)
_HELP = re.compile(r"(\s*)(\?.*|[\w.*]+\?\??\s*)")
_TIMING_OPTIONS = re.compile(r"^(\s*-[nrpsl]\s*\w+|\s*-[oqtc]\b)*\s*")


def read_cells(path: str) -> list[tuple[int, str]]:
    """The number and source of each code cell. Cells of every kind are counted."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            notebook = json.load(file)
        cells = notebook["cells"] if "cells" in notebook else notebook["worksheets"][0]["cells"]
        return [
            (number, "".join(cell.get("source", cell.get("input", ""))))
            for number, cell in enumerate(cells, 1)
            if cell["cell_type"] == "code"
        ]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise BadTarget(f"{os.path.basename(path)} is not a notebook: {error!s:.200}") from None


def to_python(source: str) -> str:
    """The cell with calls in place of IPython's syntax. Every line keeps its number."""
    if magic := re.match(r"(\s*)%%(\w+)(.*)\n?", source):
        body = source[magic.end() :]
        if magic[2] in _RUNNING:
            return "\n" * (magic[1].count("\n") + 1) + to_python(body)
        return f"get_ipython().run_cell_magic({magic[2]!r}, {magic[3].strip()!r}, {body!r})"
    if re.fullmatch(r"\s*(ls|pwd|clear)\s*|\s*(cd|ls) [/~.]\S*\s*", source):
        source = "%" + source.strip()
    lines = source.split("\n")
    indent = re.match(r"[ \t]*", next((line for line in lines if line.strip()), ""))
    lines = [line.removeprefix(indent[0] if indent else "") for line in lines]
    while True:
        # Only a line that Python rejects is changed, so a `%` in a string or a sum is left alone.
        try:
            ast.parse("\n".join(lines))
        except SyntaxError as error:
            if error.lineno and _translate(lines, min(error.lineno, len(lines)) - 1):
                continue
        return "\n".join(lines)


def _translate(lines: list[str], at: int) -> bool:
    end = at
    while lines[end].endswith("\\") and end + 1 < len(lines):
        end += 1
    line = " ".join(part.rstrip("\\") for part in lines[at : end + 1])
    if match := _ESCAPED.fullmatch(line) or _UNESCAPED.fullmatch(line):
        indent, assignment, escape, command = match.groups("")
        name, _, rest = command.strip().partition(" ")
        if escape == "!":
            code = f"get_ipython().getoutput({command!r})"
        elif name in _RUNNING:
            code = _TIMING_OPTIONS.sub("", rest) or "None"
        else:
            code = f"get_ipython().run_line_magic({name!r}, {rest!r})"
        new = indent + assignment + code
    elif match := _HELP.fullmatch(line):
        new = match[1] + "pass"
    else:
        return False
    lines[at : end + 1] = [new] + [""] * (end - at)
    return True


class Shell:
    """What `get_ipython()` returns. It runs code and makes files, and starts no program."""

    def __init__(self, context: Context, namespace: dict[str, Any]) -> None:
        self._context, self.user_ns = context, namespace
        self.config: dict[str, Any] = {}
        self._cells = 0
        self._loop: Any = None

    def install(self) -> None:
        """In the namespace and not among the built-ins, where libraries look for a notebook."""
        self.user_ns.update(get_ipython=lambda: self)
        vars(builtins).setdefault("display", lambda *_, **__: None)

    def run_notebook(self, path: str) -> None:
        # A kernel imports from wherever it has moved to.
        sys.path.insert(0, "")
        cells = {f"{path}, cell {number}": source for number, source in read_cells(path)}
        for name, source in cells.items():
            self._context.adopt(name, to_python(source))
        for name, source in cells.items():
            self._run(source, name)

    def _run(self, source: str, name: str) -> None:
        code = self._context.compile(to_python(source), name, TOP_LEVEL_AWAIT, shown_source=source)
        result = eval(code, self.user_ns)
        if code.co_flags & _COROUTINE:
            import asyncio

            self._loop = self._loop or asyncio.new_event_loop()
            self._loop.run_until_complete(result)

    def _run_text(self, source: str) -> None:
        self._cells += 1
        self._run(textwrap.dedent(source), f"{self.user_ns['__file__']}, magic {self._cells}")

    def run_cell_magic(self, name: str, line: str, cell: str) -> None:
        if name in _RUNNING:
            self._run_text(cell)
        elif name in ("writefile", "file"):
            *options, path = self._words(line)
            with open(path, "a" if options else "w", encoding="utf-8") as file:
                file.write(cell)
        elif name in ("bash", "sh", "shell", "script", "system"):
            for command in cell.splitlines():
                self.system(command)

    def run_line_magic(self, name: str, line: str = "") -> Any:
        if name in _RUNNING:
            self._run_text(_TIMING_OPTIONS.sub("", line))
        elif name == "run":
            self._run_file(self._words(line))
        elif name == "cd":
            self._change_folder(" ".join(word for word in self._words(line) if word != "-q"))
        elif name == "pwd":
            return os.getcwd()
        elif name in ("env", "set_env") and (pair := re.fullmatch(r"(\w+)[= ](.*)", line.strip())):
            os.environ[pair[1]] = pair[2]
        elif name in ("pip", "pip3", "conda", "mamba", "apt", "mkdir", "rm", "cp", "mv"):
            self.system(f"{name} {line}")
        elif name == "pylab":
            exec("import numpy as np, matplotlib.pyplot as plt\nfrom pylab import *", self.user_ns)
        return None

    def magic(self, line: str) -> Any:
        name, _, rest = line.lstrip("%").partition(" ")
        return self.run_line_magic(name, rest)

    def system(self, command: str) -> None:
        program, *words = self._words(command) or ["#"]
        if program == "mkdir":
            for word in words:
                if not word.startswith("-"):
                    os.makedirs(word, exist_ok=True)
        elif not program.startswith("#"):
            self._context.skip_command(command)

    def getoutput(self, command: str) -> list[str]:
        self.system(command)
        return []

    def __getattr__(self, name: str) -> Any:
        return lambda *_, **__: None

    def _words(self, line: str) -> list[str]:
        def value(match: re.Match[str]) -> str:
            return str(self.user_ns.get(match[1] or match[2], match[0]))

        line = re.sub(r"\{(\w+)\}|\$(\w+)", value, line)
        try:
            return [os.path.expanduser(word) for word in shlex.split(line)]
        except ValueError:
            return line.split()

    def _change_folder(self, folder: str) -> None:
        """Like IPython, it goes on if the folder is not there."""
        copy = self._context.scratch.copy_of(os.path.abspath(folder))
        with contextlib.suppress(OSError):
            os.chdir(copy)

    def _run_file(self, words: list[str]) -> None:
        while words[0].startswith("-"):
            words = words[1:]
        names = [words[0], words[0] + ".py", words[0] + ".ipynb"]
        path = os.path.abspath(next(filter(os.path.isfile, names), words[0]))
        path = self._context.scratch.copy_of(path)
        if path.endswith(".ipynb"):
            return self.run_notebook(path)
        arguments, sys.argv = sys.argv, [path, *words[1:]]
        sys.path.insert(0, os.path.dirname(path))
        try:
            exec(self._context.compile(read_source(path), path), self.user_ns)
        finally:
            sys.argv = arguments
