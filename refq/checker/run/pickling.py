"""Pickle a live object so that a child can rebuild it from its source."""

import functools
import inspect
import io
import linecache
import marshal
import os
import sys
import threading
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from refq.checker.run.child import live
from refq.checker.run.child.scratch import is_library
from refq.errors import InputError

#: cloudpickle keeps one list, for the whole process, of the modules to send by value.
_REGISTRY = threading.Lock()


def defining_file(value: Any) -> Path | None:
    """The user's file that defines a function, a class, or an instance's class."""
    while isinstance(value, functools.partial):
        value = value.func
    module = sys.modules.get(getattr(value, "__module__", None) or "")
    file = getattr(value, "__globals__", {}).get("__file__") or getattr(module, "__file__", None)
    return Path(file).resolve() if file and Path(file).is_file() and not is_library(file) else None


def pickle_object(value: object) -> bytes:
    """What a child can import goes by name, and the rest by value, with its source."""
    modules = {name: m for name, m in list(sys.modules.items()) if _is_the_users(name, m)}
    stream = io.BytesIO()
    with _REGISTRY:
        registered = cloudpickle.list_registry_pickle_by_value()
        added = [m for name, m in modules.items() if name not in registered and not _can_import(m)]
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        try:
            _Pickler(stream).dump((value, {name: _settings(m) for name, m in modules.items()}))
        except Exception as error:
            label = getattr(value, "__name__", type(value).__name__)
            raise InputError(
                f"{label} cannot be sent to the process that checks it: {error}. Make that "
                "object inside the function, or check it by name, as 'file.py:name'"
            ) from None
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)
    return stream.getvalue()


def _is_the_users(name: str, module: object) -> bool:
    if type(module) is not ModuleType or name == "__main__" or module.__name__ != name:
        return False
    file = vars(module).get("__file__")
    return isinstance(file, str) and file.endswith(".py") and not is_library(file)


def _can_import(module: ModuleType) -> bool:
    """Not if pytest loaded it, if it is off the path, or if importing it is what called refq."""
    spec = module.__spec__
    if (
        not spec
        or type(spec.loader) is not SourceFileLoader
        or getattr(spec, "_initializing", None)
    ):
        return False
    top = module.__name__.partition(".")[0]
    found = PathFinder.find_spec(top)
    return found is not None and found.origin == getattr(sys.modules.get(top), "__file__", None)


def _settings(module: ModuleType) -> dict[str, Any]:
    """Its numbers as they are now: the caller may have set `agent.ALPHA` since the import."""
    return {name: v for name, v in vars(module).items() if type(v) in (bool, int, float)}


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self._source = functools.cache(_source)

    def persistent_id(self, value: Any) -> bytes | None:
        if type(value) is str or isinstance(value, Path):
            path = str(value)
            if os.path.isabs(path) and _is_the_users_path(path):
                return (live.AS_TEXT if type(value) is str else live.AS_PATH) + os.fsencode(path)
        return None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType) and _is_written_by_the_user(value):
            source, compiled = self._source(value.co_filename)
            return live.rebuild_code, (marshal.dumps(value), source, _position(value, compiled))
        reduced = super().reducer_override(value)
        if inspect.isfunction(value) and reduced is not NotImplemented:
            # A function takes along only the globals that it uses, and so not a class that only
            # an annotation names. Its settings are built from that class.
            hints, names = value.__annotations__.items(), value.__globals__
            reduced[2][1]["__annotations__"] = {
                argument: names[hint]
                if isinstance(hint, str) and inspect.isclass(names.get(hint))
                else hint
                for argument, hint in hints
            }
        return reduced


def _is_written_by_the_user(code: CodeType) -> bool:
    """A dataclass's methods are generated, and have no source."""
    return not (is_library(code.co_filename) or code.co_qualname.startswith("__create_fn__"))


def _is_the_users_path(path: str) -> bool:
    """Not any text that begins with a slash, nor a device."""
    folders = list(Path(path).parents)[:-1]
    return any(map(os.path.isdir, folders)) and not (is_library(path) or path.startswith("/dev/"))


def _source(filename: str) -> tuple[str, CodeType | None]:
    source = "".join(linecache.getlines(filename))
    try:
        return source, compile(source, filename, "exec", live.TOP_LEVEL_AWAIT, dont_inherit=True)
    except SyntaxError:
        return source, None


def _position(code: CodeType, module: CodeType | None) -> int | None:
    """Which of the functions with its name and line it is. None if the source has changed since."""
    namesakes = live.namesakes(code, module) if module else []
    for is_same in (CodeType.__eq__, _is_alike):
        for position, namesake in enumerate(namesakes):
            if is_same(namesake, code):
                return position
    return None


def _is_alike(fresh: CodeType, running: CodeType) -> bool:
    """pytest adds to a function that asserts, and a notebook compiles a statement at a time."""

    def words(code: CodeType) -> set[Any]:
        inner = [words(c) if inspect.iscode(c) else {repr(c)} for c in code.co_consts]
        return {*code.co_names, *code.co_varnames}.union(*inner)

    return words(fresh) == words(running) or "@pytest_ar" in words(running)
