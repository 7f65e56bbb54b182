"""Hear of every file that Python code touches: fetch its copy, or stop a write to an original.

On Linux the kernel refuses such writes too, whoever makes them (see `keeper.py`).
"""

from __future__ import annotations

import errno
import functools
import os
import stat
import sys
from collections.abc import Callable
from typing import Any

from refq.checker.run.child.scratch import Need, Scratch, is_inside

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
#: For each audit event that changes files: where its paths are, each with its folder's handle.
_CHANGES: dict[str, list[tuple[int, int | None]]] = {
    "os.chflags": [(0, None)],
    "os.chmod": [(0, 2)],
    "os.chown": [(0, 3)],
    "os.link": [(0, 2), (1, 3)],
    "os.mkdir": [(0, 2)],
    "os.remove": [(0, 1)],
    "os.removexattr": [(0, None)],
    "os.rename": [(0, 2), (1, 3)],
    "os.rmdir": [(0, 1)],
    "os.setxattr": [(0, None)],
    "os.symlink": [(1, 2)],
    "os.truncate": [(0, None)],
    "os.utime": [(0, 3)],
    "shutil.rmtree": [(0, None)],
}
_STARTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn")
#: These change a link, and not what it points to.
_ON_THE_LINK = ("os.remove", "os.rename")
_ON_THE_TREE = ("os.rename", "shutil.rmtree")


class BlockedWrite(PermissionError):
    """A write outside the scratch folder. Code that copes with a read-only disk goes on."""


class Guard:
    def __init__(self, scratch: Scratch, note: Callable[[str], None]) -> None:
        self._scratch, self._note = scratch, note
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._open,
            "os.chdir": self._enter,
            "os.listdir": self._list,
            "os.scandir": self._list,
            "sqlite3.connect": self._connect,
            **dict.fromkeys(_STARTS, scratch.fetch_code),
            **{event: functools.partial(self._change, event) for event in _CHANGES},
        }

    def install(self) -> None:
        handlers = self._handlers

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in handlers:
                handlers[event](*arguments)

        sys.addaudithook(audit)
        # Asking whether a file exists raises no audit event.
        for name in ("stat", "lstat", "access"):
            real = getattr(os, name)
            # A partial, like a built-in function, does not become a method in a class.
            fetching = functools.partial(self._fetch_and_call, real)
            setattr(os, name, functools.update_wrapper(fetching, real))
            for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
                if real in able:
                    able.add(fetching)

    def _fetch_and_call(self, real: Any, /, path: Any, *arguments: Any, **options: Any) -> Any:
        if options.get("dir_fd") is None:
            self._fetch(path, "name")
        return real(path, *arguments, **options)

    def _fetch(self, name: Any, need: Need = "contents") -> None:
        if path := _absolute(name):
            # In `a/../b`, the folder `a` must be there too.
            steps = path.split(os.sep)
            for at in (at for at, step in enumerate(steps) if step == os.pardir):
                self._scratch.fetch(os.path.normpath(os.sep.join(steps[:at])))
            self._scratch.fetch(os.path.normpath(path), need)

    def _enter(self, name: Any) -> None:
        self._fetch(name)
        if path := _absolute(name):
            self._scratch.make_on_colab(os.path.normpath(path))

    def _list(self, name: Any) -> None:
        # An import lists whole folders to find one module, which `importing.py` has fetched.
        is_import = sys._getframe(2).f_code.co_filename.startswith("<frozen importlib")
        if not is_import and (path := _absolute(os.curdir if name is None else name)):
            self._scratch.fetch_entries(os.path.normpath(path))

    def _open(self, name: Any, _mode: Any, flags: int) -> None:
        self._fetch(name, "place" if flags & os.O_TRUNC else "contents")
        if flags & _WRITE_FLAGS and (path := _absolute(name)) and not _is_stream(path):
            self._check(os.path.realpath(path))
            self._scratch.make_on_colab(os.path.dirname(os.path.normpath(path)))

    def _connect(self, name: Any) -> None:
        file, _, query = os.fsdecode(name).removeprefix("file:").partition("?")
        if file not in ("", ":memory:") and "mode=memory" not in query:
            self._open(file, None, os.O_RDONLY if "mode=ro" in query else os.O_RDWR)

    def _change(self, event: str, *arguments: Any) -> None:
        for at, handle_at in _CHANGES[event]:
            handle = -1 if handle_at is None else arguments[handle_at]
            if not (path := _absolute(arguments[at], handle)):
                continue
            self._fetch(path, "place" if event == "os.remove" else "contents")
            self._scratch.make_on_colab(os.path.dirname(os.path.normpath(path)))
            if event in _ON_THE_TREE:
                self._scratch.fetch_tree(os.path.normpath(path))
            if event in _ON_THE_LINK:
                folder, name = os.path.split(path)
                self._check(os.path.normpath(os.path.join(os.path.realpath(folder), name)))
            elif not (event == "os.mkdir" and os.path.exists(path)):
                self._check(os.path.realpath(path))

    def _check(self, path: str) -> None:
        if not is_inside(path, self._scratch.folder):
            self._note(f"A write to {path}, outside the scratch copy, was refused.")
            raise BlockedWrite(errno.EACCES, "refq lets it write only to its scratch copy", path)


def _absolute(name: Any, handle: int | None = -1) -> str | None:
    """None for an open file, and for a path from an open folder whose name is unknown."""
    if not isinstance(name, (str, bytes, os.PathLike)):
        return None
    path = os.fsdecode(name)
    if os.path.isabs(path):
        return path
    try:
        is_plain = handle is None or handle < 0
        return os.path.join(
            os.getcwd() if is_plain else os.readlink(f"/proc/self/fd/{handle}"), path
        )
    except OSError:
        return None


def _is_stream(path: str) -> bool:
    """Such as /dev/null or /dev/stdout, which hold nothing to lose."""
    try:
        mode = os.stat(path).st_mode
    except (OSError, ValueError):
        return False
    return stat.S_ISCHR(mode) or stat.S_ISFIFO(mode)
