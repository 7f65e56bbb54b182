"""Which files of a folder are submissions.

Every file that refq can check is checked. Only afterwards are helpers and data told apart, so
that no guess about a file can hide a fault in it.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from refq.checker.report import Report
from refq.checker.targets import CHECKABLE_SUFFIXES, CODE_SUFFIXES
from refq.errors import InputError, RefusalError
from refq.files import GRADEBOOK

#: The most files that one folder may hold to check. Name its subfolders instead.
MAX_FOLDER_FILES = 20_000

_TOOL_FOLDERS = ("__pycache__", "__MACOSX", "node_modules", "site-packages")
_TOOL_FILES = ("setup.py", "conftest.py", "requirements.txt", "readme.txt", "license.txt")
_IMPORT = re.compile(r'^[ \t"]*(?:from|import) ([\w .,]+)', re.MULTILINE)


@dataclass(frozen=True)
class Folder:
    """Submissions as files side by side, or as one subfolder each."""

    root: Path
    files: list[Path]
    #: Subfolders that stand for a submission and hold nothing to check, or cannot be read.
    empty: list[Path]

    @classmethod
    def read(cls, root: Path) -> "Folder":
        files: list[Path] = []
        unreadable: list[Path] = []
        for file in _walk(root, unreadable):
            files.append(file)
            if len(files) > MAX_FOLDER_FILES:
                raise RefusalError(
                    f"{root} holds over {MAX_FOLDER_FILES:,} files to check: name its subfolders"
                )
        if not files:
            raise InputError(f"{root} holds no {', '.join(CHECKABLE_SUFFIXES)} file to check")
        filled = {file.relative_to(root).parts[0] for file in files}
        # Beside loose files, a folder with nothing to check is likelier one of figures.
        has_loose = any(file.parent == root for file in files)
        bare = [p for p in root.iterdir() if p.is_dir() and is_wanted(p) and p.name not in filled]
        return cls(root, sorted(files), sorted({*unreadable, *([] if has_loose else bare)}))

    def subfolder_of(self, file: Path) -> Path | None:
        first, *rest = file.relative_to(self.root).parts
        return self.root / first if rest else None

    def passed_over(self, reports: Mapping[str, Report]) -> dict[str, str]:
        """The helpers and data among the files that got no verdict, each with the reason."""
        groups: dict[Path, list[Path]] = defaultdict(list)
        for file in self.files:
            groups[self.subfolder_of(file) or self.root].append(file)
        decided = {f for f in self.files if reports[str(f)].verdict in ("pass", "fail")}
        imported = _imports(decided)
        reasons = {}
        for owner, files in groups.items():
            is_loose = owner == self.root
            has_work = not is_loose and not decided.isdisjoint(files)
            # Where only logs are handed in, a table with wrong headings is somebody's log.
            has_code = any(map(_is_code, self.files if is_loose else files))
            for file in (file for file in files if file not in decided):
                if not _is_code(file):
                    if (has_work or has_code) and _is_data(file):
                        reasons[str(file)] = "data, without the columns of a log"
                elif _holds_nothing(reports[str(file)]):
                    if has_work:
                        reasons[str(file)] = "nothing to check, beside a file with a verdict"
                    elif (file if is_loose else owner).stem in imported:
                        reasons[str(file)] = "nothing to check, and a checked file imports it"
        return reasons


def _is_code(file: Path) -> bool:
    return file.suffix.lower() in CODE_SUFFIXES


def _walk(root: Path, unreadable: list[Path]) -> Iterator[Path]:
    def note(error: OSError) -> None:
        unreadable.append(Path(error.filename))

    for parent, folders, names in os.walk(root, onerror=note, followlinks=True):
        # A link to a folder is followed at the top only, so that it cannot loop.
        folders[:] = [
            path.name
            for path in (Path(parent, name) for name in folders)
            if is_wanted(path) and (Path(parent) == root or not path.is_symlink())
        ]
        for path in (Path(parent, name) for name in names):
            is_checkable = path.suffix.lower() in CHECKABLE_SUFFIXES and is_wanted(path)
            is_blank_package = (
                path.name == "__init__.py" and path.is_file() and not path.stat().st_size
            )
            if is_checkable and not is_blank_package and path.name.lower() not in _TOOL_FILES:
                yield path


def is_wanted(path: Path) -> bool:
    is_environment = os.path.exists(path / "pyvenv.cfg") or os.path.exists(path / "conda-meta")
    is_hidden = path.name.startswith(".") or path.name in _TOOL_FOLDERS
    return not (is_hidden or is_environment or _is_gradebook(path))


def _is_gradebook(path: Path) -> bool:
    """An earlier run may have left one among the submissions."""
    with suppress(OSError):
        return path.suffix.lower() == ".csv" and path.is_file() and GRADEBOOK.describes(path)
    return False


def _imports(files: set[Path]) -> set[str]:
    """The names in the import statements of scripts and notebooks."""
    texts = (file.read_text("utf-8", "replace") for file in files if _is_code(file))
    return {
        name
        for text in texts
        for line in _IMPORT.findall(text)
        for name in re.findall(r"\w+", line)
    }


def _holds_nothing(report: Report) -> bool:
    return any(check.id == "subject" and check.status == "not-exercised" for check in report.checks)


def _is_data(file: Path) -> bool:
    from refq.checker.logs.rows import read_log
    from refq.model.readers.delimited import NoHeadingsError

    try:
        read_log(file)
    except Exception as error:  # its report has the cause, and the class keeps its results
        return isinstance(error, NoHeadingsError) or isinstance(error.__context__, UnicodeError)
    return False
