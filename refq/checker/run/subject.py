"""What to run, and where its author ran it."""

import functools
import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from refq.checker.targets import Target
from refq.errors import InputError

_PROJECT_MARKS = (".git", "pyproject.toml", "setup.py", "requirements.txt")
#: How many folders above a script its project may begin.
_MAX_DEPTH = 4
_RELATIVE_IMPORT = re.compile(r"^\s*from (\.+)", re.MULTILINE)
_IMPORT = re.compile(r"^(?:from|import) (\w+)", re.MULTILINE)
_QUOTED = re.compile(r"""["']([\w.][\w ./-]{0,200})""")


@dataclass(frozen=True)
class Subject:
    """A file, a module or a live object. `dataclasses.replace` gives it another seed."""

    #: Where the command was given.
    folder: Path
    path: Path | None = None
    module: str | None = None
    name: str | None = None
    #: A live object, pickled. `path` is then the file that defines it, if there is one.
    pickled: bytes | None = field(default=None, repr=False)
    python: Path | None = None
    args: tuple[str, ...] = ()
    seed: int = 0

    @classmethod
    def from_target(
        cls,
        target: Target,
        python: str | Path | None = None,
        args: Sequence[str] = (),
        seed: int = 0,
    ) -> Self:
        return cls(
            target.folder.resolve(),
            target.path,
            target.module,
            target.name,
            python=None if python is None else find_python(python),
            args=tuple(args),
            seed=seed,
        )

    @classmethod
    def from_object(cls, value: object) -> Self:
        """A function, class or instance. Raises `InputError` if it cannot be sent to a child."""
        from refq.checker.run.pickling import defining_file, pickle_object

        pickled = pickle_object(value)
        return cls(Path.cwd().resolve(), defining_file(value), pickled=pickled)

    @property
    def package_root(self) -> Path:
        """The folder from which it is imported: its own, or the one above its packages."""
        folder = self.path.parent if self.path else self.folder
        levels = max(map(len, _RELATIVE_IMPORT.findall(self._script)), default=0)
        for level, above in enumerate(self.path.parents[:_MAX_DEPTH] if self.path else ()):
            if not above.name.isidentifier():
                break
            if level < levels or os.path.isfile(above / "__init__.py"):
                folder = above.parent
        return folder

    @property
    def project(self) -> Path:
        """The nearest folder above it that is marked as a project, or where the command ran."""
        start = self.package_root
        folders = [start, *start.parents[:_MAX_DEPTH]]
        folders = [folder for folder in folders if not Path.home().is_relative_to(folder)]
        for folder in folders:
            if any(os.path.exists(folder / mark) for mark in _PROJECT_MARKS):
                return folder
        return self.folder if self.folder in folders else start

    @property
    def folders(self) -> list[Path]:
        """Its own folder, and those above it in its project."""
        if self.path is None:
            return [self.folder]
        return [folder for folder in self.path.parents if folder.is_relative_to(self.project)]

    @property
    def source_folders(self) -> list[Path]:
        """Where its author may have installed its packages from."""
        marks = ("*/pyproject.toml", "*/setup.py")
        inner = sorted(file.parent for mark in marks for file in self.folders[0].glob(mark))
        folders = [*inner, *(folder / "src" for folder in [self.project, *inner])]
        return [folder for folder in folders if folder.is_dir()]

    @property
    def working_folder(self) -> Path:
        """A script runs in its own folder, unless more of the paths it names lead from another."""
        if self.path is None or self.pickled is not None:
            return self.folder
        if any(os.path.exists(self.folder / a.rpartition("=")[2]) for a in self.args if a):
            return self.folder
        # Its settings may be in a module beside it.
        modules = (self.path.with_name(f"{name}.py") for name in _IMPORT.findall(self._script))
        texts = [file.read_text("utf-8", "replace") for file in modules if os.path.isfile(file)]
        quoted = set(_QUOTED.findall("\n".join([self._script, *texts])))
        paths = {
            p
            for text in quoted
            if "/" in text or "." in text
            for p in (text, os.path.dirname(text))
        }

        def count_found(folder: Path) -> list[int]:
            """A bare word may be a path too, but only breaks a tie."""
            return [
                sum(os.path.exists(folder / name) for name in names if name.strip("./ "))
                for names in (paths, quoted)
            ]

        return max(self.folders, key=count_found)

    @functools.cached_property
    def _script(self) -> str:
        """Empty for a notebook, which runs where it lies."""
        if self.path is None or self.path.suffix.lower() != ".py":
            return ""
        try:
            return self.path.read_text("utf-8", "replace")
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None

    @property
    def interpreter(self) -> Path:
        return self.python or Path(sys.executable)


def find_python(given: str | Path) -> Path:
    """The interpreter that `--python` names: a path, a command, or an environment's folder."""
    path = Path(given).expanduser()
    inside = [path / "bin/python", path / "Scripts/python.exe", path / "python.exe"]
    for candidate in map(str, inside) if path.is_dir() else [str(given), str(path.absolute())]:
        if found := shutil.which(candidate):
            # Not resolved: a virtual environment's interpreter is a link out of it.
            return Path(found).absolute()
    raise InputError(
        f"--python {given}: there is no such interpreter. Name one as .venv/bin/python"
    )
