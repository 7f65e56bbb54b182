"""What a task is given in the child. It prepares the process, runs the subject, and ends it."""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import importlib
import importlib.util
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any, NoReturn

from refq.checker.run.child import failures, live, stand_ins
from refq.checker.run.child.context import Context, read_source
from refq.checker.run.child.failures import BadTarget
from refq.checker.run.child.guard import Guard
from refq.checker.run.child.importing import Finder
from refq.checker.run.child.scratch import is_inside
from refq.checker.run.child.seeding import seed_everything

_exit = os._exit


class Session(Context):
    #: Raised in the main thread at the timeout, and again for as long as the subject goes on.
    stop = failures.Stop

    def __init__(self, folder: str, job: dict[str, Any]) -> None:
        super().__init__(folder, job)
        #: Called at the timeout, before `stop` is raised, which a bare `except:` may swallow.
        self.on_stop: Callable[[], None] | None = None
        #: The namespace of the file or module, as far as it has run.
        self.module: ModuleType | None = None
        #: The name in `file.py:name`, if there is one.
        self.name: str | None = job["name"]
        #: The copy of the subject's file, if it has one.
        self.path: str | None = job["path"] and self.scratch.copy_of(job["path"])
        self._finder = Finder(self, job["project"])
        #: Has `adjust(module)` called once a library is imported, or now if it has been.
        self.after_import = self._finder.after_import
        self._job = job
        self._was_stopped = False
        self._thread_errors: list[BaseException] = []

    def finish(self) -> NoReturn:
        """End the child at once, as finished."""
        self._end({"status": "finished"})

    def describe(self, error: BaseException) -> dict[str, Any]:
        """`status`, `reason`, `traceback`, `place` and `users_fault`, as in an `Ending`."""
        return failures.describe(self, error)

    def execute(self, name: str = "__main__") -> ModuleType:
        """Run the file as a script, or under another name as an import. Import a module target."""
        try:
            if self._job["module"]:
                self._execute_module(self._job["module"])
            else:
                self._execute_file(name)
        except SystemExit as exit:
            if exit.code not in (None, 0):
                raise
        assert self.module
        if name == "__main__":
            _wait_for_threads()
            if self._thread_errors:
                raise self._thread_errors[0]
        return self.module

    def load(self) -> Any:
        """The live object, or the named one. Its file is imported first, unless it has been run."""
        if self._job["pickled"] is not None:
            return live.load_object(self, self._job["pickled"])
        module = self.module or self.execute(self._import_name())
        try:
            return functools.reduce(getattr, str(self.name).split("."), module)
        except AttributeError:
            own = [
                name
                for name, value in vars(module).items()
                if callable(value) and getattr(value, "__module__", "") == module.__name__
            ]
            defined = ", ".join(own) or "nothing"
            raise BadTarget(f"there is no {self.name}. The file defines: {defined}") from None

    def _shell(self, namespace: dict[str, Any]) -> Any:
        from refq.checker.run.child.notebooks import Shell

        self.shell = Shell(self, namespace)
        self.shell.install()
        return self.shell

    def _package(self) -> str:
        """The package that the file is in, by the folders from its root down to it."""
        if self.path is None:
            return ""
        folder = os.path.relpath(os.path.dirname(self._job["path"]), self._job["package_root"])
        return "" if folder == os.curdir else folder.replace(os.sep, ".")

    def _import_name(self) -> str:
        stem = os.path.splitext(os.path.basename(self.path or ""))[0].replace(".", "_")
        name = f"{self._package()}.{stem}".lstrip(".")
        return f"checked_{stem}" if name in sys.modules else name

    def _execute_file(self, name: str) -> None:
        assert self.path
        self.module = sys.modules[name] = ModuleType(name)
        namespace = vars(self.module)
        namespace.update(__file__=self.path, __package__=self._package() or None)
        if self.path.lower().endswith(".ipynb"):
            self._shell(namespace).run_notebook(self.path)
        else:
            source = read_source(self.path)
            if "get_ipython" in source:
                self._shell(namespace)
            exec(self._finder.compile(source, self.path), namespace)

    def _execute_module(self, name: str) -> None:
        package = name.partition(".")[0]
        self.targets.add(package)
        if package not in sys.modules:
            self._finder.installed_target = package
        try:
            spec = importlib.util.find_spec(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
            spec = None
        if spec is None or spec.loader is None:
            raise BadTarget(f"there is no file or module named {name}")
        if name in sys.modules:
            self.module = sys.modules[name]
        else:
            self.module = sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(self.module)

    def _prepare(self) -> None:
        job, scratch = self._job, self.scratch
        self._channel.write("started")
        if sys.version_info >= (3, 14):
            faulthandler.enable(c_stack=False)  # It would crowd out the subject's own lines.
        else:
            faulthandler.enable()
        if sys.platform != "win32":
            import resource

            signal.signal(signal.SIGUSR2, self._on_timeout)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            with contextlib.suppress(ValueError):  # The user's own limit is lower.
                resource.setrlimit(resource.RLIMIT_FSIZE, (failures.MAX_FILE_BYTES,) * 2)
        own, *above = (scratch.fetch(scratch.copy_of(folder)) for folder in job["folders"])
        if self.path:
            scratch.fetch(self.path)
        scratch.fetch_data(job["project"])
        os.chdir(scratch.fetch(scratch.copy_of(job["working_folder"])))
        home = scratch.copy_of(os.path.realpath(os.path.expanduser("~")))
        os.makedirs(scratch.fetch(home), exist_ok=True)
        os.environ.update(HOME=home, USERPROFILE=home, PWD=os.getcwd())
        callers = [entry for entry in job["sys_path"] or [] if entry not in sys.path]
        if job["pickled"] is None:
            # An editor, or `pip install -e`, may have put more of the project on the path.
            sys.path[:] = [own, *sys.path, *above, *map(scratch.copy_of, job["sources"]), *callers]
        else:
            sys.path[:] = dict.fromkeys([*job["sys_path"], *sys.path, own])
        sys.argv = [self.path or job["module"] or "", *map(self._argument, job["args"])]
        threading.excepthook = self._on_thread_error
        Guard(scratch, self.note).install()
        sys.meta_path.insert(0, self._finder)
        seed_everything(job["seed"], self._finder)
        stand_ins.install(self, self._finder)

    def _argument(self, text: str) -> str:
        """An absolute path into the project, alone or after `=`, leads to the copy."""
        option, equals, path = text.rpartition("=")
        if is_inside(path, self._job["project"]):
            return option + equals + self.scratch.copy_of(path)
        return text

    def _on_thread_error(self, hook: threading.ExceptHookArgs) -> None:
        if hook.exc_value and not isinstance(hook.exc_value, SystemExit):
            self._thread_errors.append(hook.exc_value)

    def _on_timeout(self, _number: int, frame: FrameType | None) -> None:
        stack = list(traceback.walk_stack(frame))[::-1]
        if not self._was_stopped:
            self._was_stopped = True
            self._channel.write("stopped", failures.locate(self, stack))
            if self.on_stop:
                # The signal is repeated, and must not interrupt the task as it hands over.
                handler = signal.signal(signal.SIGUSR2, signal.SIG_IGN)
                self.on_stop()
                signal.signal(signal.SIGUSR2, handler)
        elif not any(self.is_own(frame.f_code.co_filename) for frame, _ in stack):
            return  # The task is sending what it saw.
        raise self.stop

    def _end(self, ending: dict[str, Any]) -> NoReturn:
        self._channel.write("ending", ending)
        for stream in (sys.__stdout__, sys.__stderr__):
            with contextlib.suppress(Exception):
                stream.flush()  # type: ignore[union-attr]
        _exit(0)


def _wait_for_threads() -> None:
    """As Python does when a script reaches its last line. Idle pools are told to end first."""
    if threading.active_count() > 1:
        for shut_down in reversed(getattr(threading, "_threading_atexits", [])):
            shut_down()
        for thread in threading.enumerate():
            if not thread.daemon and thread is not threading.current_thread():
                thread.join()


def main(folder: str) -> NoReturn:
    with open(os.path.join(folder, "job"), "rb") as file:
        job = pickle.load(file)
    session = Session(folder, job)
    try:
        session._prepare()
        module, _, function = job["task"].partition(":")
        getattr(importlib.import_module(module), function)(session, **job["arguments"])
    except BaseException as error:
        try:
            session._end(session.describe(error))
        except BaseException as second:
            session._end({"status": "crashed", "reason": f"refq could not go on: {second!r}"})
    session.finish()
