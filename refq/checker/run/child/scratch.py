"""The scratch copy of the user's files.

A file `/a/b` has its copy at `SCRATCH/copy/a/b`, so every relative path leads where it did. The
data in the subject's own folder is copied at the start, up to a small size. Anything else is copied
when Python first asks for it, so what lies beside the subject costs nothing and changes nothing.
"""

from __future__ import annotations

import collections
import contextlib
import errno
import os
import stat
import threading
from collections.abc import Iterable, Iterator
from typing import Literal

#: What is copied at the start, for code that opens files without Python's knowledge.
FIRST_FILES, FIRST_BYTES = 500, 32 * 2**20
#: The most that is copied in all.
MAX_FILES, MAX_BYTES = 50_000, 2**30
#: A larger file that is only listed gets a hollow copy, which is filled when Python opens it.
_SMALL_BYTES = FIRST_BYTES

#: What is wanted of a file: to see it listed, to read it, or to write over it.
Need = Literal["name", "contents", "place"]

#: Where Google Colab keeps a notebook's files, and mounts its drive.
COLAB = "/content"
REFQ = os.path.dirname(os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))))
_STANDARD_LIBRARY = os.path.dirname(os.__file__)


class TooLarge(BaseException):
    """The subject uses more files than refq copies. It must not take them for missing ones."""


def is_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def is_library(file: str) -> bool:
    """Whether a code file is Python's, refq's or an installed package's."""
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(file.split(os.sep))
    return is_installed or is_inside(file, _STANDARD_LIBRARY) or is_inside(file, REFQ)


class Scratch:
    def __init__(self, folder: str, own_folder: str) -> None:
        self.folder, self._own_folder = folder, own_folder
        self.root = os.path.join(folder, "copy")
        os.mkdir(self.root)
        #: Each path is copied once at most, so that what the subject deletes stays deleted.
        self._settled = {self.root}
        self._hollow: set[str] = set()
        self._files = self._bytes = 0
        #: The code in its own folder that has yet to be fetched.
        self._code = filter(_is_code, _entries(own_folder))
        self._lock, self._is_copying = threading.RLock(), False

    def copy_of(self, path: str) -> str:
        if is_inside(path, self.folder):
            return path
        drive, rest = os.path.splitdrive(path)
        return os.path.normpath(os.path.join(self.root, drive.rstrip(":"), rest.lstrip(os.sep)))

    def original(self, path: str) -> str:
        if not is_inside(path, self.root):
            return path
        rest = path[len(self.root) :] or os.sep
        return f"{rest[1:2]}:{rest[2:]}" if os.name == "nt" else rest

    def in_own_paths(self, text: str) -> str:
        """Text with the user's paths in place of their copies'."""
        return text.replace(self.root, "")

    def was_left_out(self, copy: str) -> bool:
        """Whether there is an original for this path that has not been copied."""
        is_new = is_inside(copy, self.root) and (copy not in self._settled or copy in self._hollow)
        return is_new and os.path.isfile(self.original(copy))

    def fetch(self, path: str, need: Need = "contents") -> str:
        """Make sure of the copy at `path`, if it has an original, and of the folders above it."""
        if path in self._hollow and need != "name":
            with self._copying() as is_outermost:
                if is_outermost and path in self._hollow:
                    self._fill(self._source(path), path, need)
        if path not in self._settled and is_inside(path, self.root):
            self.fetch(os.path.dirname(path))
            with self._copying() as is_outermost:
                if is_outermost and path not in self._settled:
                    self._copy(self._source(path), path, need)
                    self._settled.add(path)
        return path

    def make_on_colab(self, folder: str) -> None:
        """On Colab's drive, every folder that the subject enters or writes to is there."""
        if self._is_on_colab(folder):
            with self._copying() as is_outermost, contextlib.suppress(OSError):
                if is_outermost:
                    os.makedirs(folder)

    def _is_on_colab(self, copy: str) -> bool:
        return is_inside(self.original(copy), COLAB) and not os.path.exists(COLAB)

    def _source(self, copy: str) -> str:
        """The original. For a file on Colab, the one in the subject's folder that ends alike."""
        if self._is_on_colab(copy):
            steps = self.original(copy).split(os.sep)
            for start in range(2, len(steps)):
                if os.path.exists(path := os.path.join(self._own_folder, *steps[start:])):
                    return path
        return self.original(copy)

    def fetch_entries(self, folder: str, need: Need = "name") -> None:
        """Copy all that a listing of the folder shows."""
        if is_inside(self.fetch(folder), self.root):
            with contextlib.suppress(OSError):
                for name in os.listdir(self._source(folder)):
                    self.fetch(os.path.join(folder, name), need)

    def fetch_tree(self, folder: str) -> None:
        """Before a folder is moved: afterwards, its files would have no originals."""
        if is_inside(folder, self.root):
            for inner, _, _ in os.walk(folder):  # The guard fetches each folder as it is listed.
                self.fetch_entries(inner, "contents")

    def fetch_data(self, project: str) -> None:
        """At the start, for compiled code: its folder's data, and then the project's."""
        own = [e for e in _entries(self._own_folder) if not _is_code(e)]
        further = [] if project == self._own_folder else _entries(project)
        self._fetch_some([*own, *(e for e in further if not (_is_code(e) or e.is_dir()))])

    def fetch_code(self, *_: object) -> None:
        """For a program that it starts. Until then, a whole class may lie beside it at no cost."""
        with self._lock:
            self._fetch_some(self._code)

    def _fetch_some(self, entries: Iterable[os.DirEntry[str]]) -> None:
        files, size = self._files + FIRST_FILES, self._bytes + FIRST_BYTES
        for entry in entries:
            with contextlib.suppress(OSError):
                if self._files < files and self._bytes + entry.stat().st_size <= size:
                    self.fetch(self.copy_of(entry.path))

    @contextlib.contextmanager
    def _copying(self) -> Iterator[bool]:
        """Copying opens files, which the guard hears of and would fetch again."""
        with self._lock:
            was_copying, self._is_copying = self._is_copying, True
            try:
                yield not was_copying
            finally:
                self._is_copying = was_copying

    def _copy(self, original: str, copy: str, need: Need) -> None:
        if os.path.lexists(copy) or is_inside(original, self.folder):
            return
        if os.path.isdir(original):
            self._count(original, 0)
            os.makedirs(copy)
        elif os.path.isfile(original):
            os.makedirs(os.path.dirname(copy), exist_ok=True)
            self._fill(original, copy, need)

    def _fill(self, original: str, copy: str, need: Need) -> None:
        try:
            status = os.stat(original)
            is_whole = need == "contents" or (need == "name" and status.st_size <= _SMALL_BYTES)
            self._count(original, status.st_size if is_whole else 0)
            self._hollow.discard(copy)
            with open(original, "rb") as source, open(copy, "wb") as target:
                while is_whole and (block := source.read(2**20)):
                    target.write(block)
                if need == "name" and not is_whole:
                    self._hollow.add(copy)
                    target.truncate(min(status.st_size, MAX_BYTES))
            os.chmod(copy, stat.S_IMODE(status.st_mode) | stat.S_IWUSR)
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise TooLarge(f"There is no room in the scratch folder for {original}.") from None

    def _count(self, original: str, size: int) -> None:
        if self._files >= MAX_FILES or self._bytes + size > MAX_BYTES:
            raise TooLarge(
                f"With {original}, it uses more than the {MAX_BYTES >> 20} MB or "
                f"{MAX_FILES:,} files that refq copies for a run."
            )
        self._files += 1
        self._bytes += size


def _is_code(entry: os.DirEntry[str]) -> bool:
    return entry.name.endswith((".py", ".ipynb"))


def _entries(folder: str) -> Iterator[os.DirEntry[str]]:
    """A tree's entries, level by level, without hidden folders and environments."""
    folders, count = collections.deque([folder]), 0
    while folders and count < FIRST_FILES:
        with contextlib.suppress(OSError), os.scandir(folders.popleft()) as listing:
            for entry in sorted(listing, key=lambda entry: entry.name):
                if entry.name.startswith((".", "__pycache__")):
                    continue
                count += not _is_code(entry)
                yield entry
                is_folder = entry.is_dir(follow_symlinks=False)
                if is_folder and not os.path.exists(os.path.join(entry.path, "pyvenv.cfg")):
                    folders.append(entry.path)
