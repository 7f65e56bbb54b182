"""Import the subject's modules from the copy, rewritten, and adjust libraries as they load."""

from __future__ import annotations

import os
import re
import symtable
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader, all_suffixes
from importlib.util import decode_source, spec_from_file_location
from types import CodeType, FrameType, ModuleType
from typing import Any

from refq.checker.run.child.context import Context
from refq.checker.run.child.scratch import is_inside, is_library

Adjust = Callable[[Any], None]


class OwnLoader(SourceFileLoader):
    """Compiles from source each time, so that no bytecode is read or written."""

    finder: Finder

    def get_code(self, fullname: str) -> CodeType:
        return self.finder.compile(decode_source(self.get_data(self.path)), self.path)


class Finder:
    """First in `sys.meta_path`. It asks the other finders, and amends their answer."""

    def __init__(self, context: Context, project: str) -> None:
        self._context, self._scratch, self._project = context, context.scratch, project
        self._adjustments: dict[str, list[Adjust]] = {}
        #: The package of a `module:name` target, which is the subject's even if it is installed.
        self.installed_target: str | None = None
        #: Given a module's name and whether it is installed, it may answer with a stand-in.
        self.stand_in: Callable[[str, bool], ModuleSpec | None] = lambda *_: None

    def after_import(self, name: str, adjust: Adjust) -> None:
        if name in sys.modules:
            adjust(sys.modules[name])
        else:
            self._adjustments.setdefault(name, []).append(adjust)

    def compile(self, source: str, path: str) -> CodeType:
        """A library that refq has imported is forgotten, if this code means a file beside it."""
        code = self._context.compile(source, path)
        for name in sys.modules.keys() & re.findall(r"^\s*(?:from|import) (\w+)", source, re.M):
            spec = None if self._is_loaded_from_copy(name) else self._find(name, sys.path[:1])
            if spec and self._is_in_copy(spec) and self._is_meant(spec):
                del sys.modules[name]
        return code

    def _is_loaded_from_copy(self, name: str) -> bool:
        return self._is_copy(getattr(sys.modules[name], "__file__", None))

    def own_spec(self, name: str, file: str) -> ModuleSpec:
        loader = OwnLoader(name, self._scratch.fetch(self._scratch.copy_of(file)))
        loader.finder = self
        spec = spec_from_file_location(name, loader.path, loader=loader)
        assert spec
        return spec

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        importer = importing_frame()
        is_for_a_library = self._context.is_a_librarys(importer)
        spec = self._choose(name, importer) if path is None else self._find(name, path)
        # An optional import in a library must fail as it would have.
        may_stand_in = not is_for_a_library or name.partition(".")[0] in self._context.stood_in
        # A bare folder is a package only among the libraries, as mpl_toolkits is.
        folders = (spec and spec.submodule_search_locations) or ()
        is_installed = spec is not None and (bool(spec.loader) or any(map(is_library, folders)))
        if may_stand_in and not self._is_in_copy(spec):
            spec = self.stand_in(name, is_installed) or spec
        if spec is None or spec.loader is None or not spec.origin:
            return spec
        file = spec.origin
        is_the_projects = self._is_in_copy(spec) or is_inside(file, self._project)
        is_named = name.partition(".")[0] in self._context.targets
        is_own = (is_the_projects or is_named) and not is_library(file)
        if file.endswith(".py") and (is_own or name.partition(".")[0] == self.installed_target):
            return self.own_spec(name, file)
        if name in self._adjustments:
            spec.loader = _Adjusting(spec.loader, self._adjustments[name])  # type: ignore[assignment]
        return spec

    def _choose(self, name: str, importer: FrameType) -> ModuleSpec | None:
        """A file beside the subject hides a library only from code that uses what it defines.

        So a classmate's `numbers.py` disturbs nobody, and a project's own `statistics.py` works.
        """
        nearest = self._find(name, sys.path)
        if nearest and self._is_in_copy(nearest) and name not in self._context.targets:
            library = self._find(name, [entry for entry in sys.path if not self._is_copy(entry)])
            is_own = self._context.is_own(importer.f_code.co_filename)
            is_there = library and library.origin and not is_inside(library.origin, self._project)
            if is_there and not (is_own and self._is_meant(nearest)):
                return library
        return nearest

    def _is_meant(self, spec: ModuleSpec) -> bool:
        if spec.submodule_search_locations:
            return True
        try:
            with open(str(spec.origin), "rb") as file:
                table = symtable.symtable(decode_source(file.read()), spec.name, "exec")
        except (SyntaxError, ValueError):
            return False
        defined = {s.get_name() for s in table.get_symbols() if s.is_assigned()} | {"*"}
        text = "\n".join(self._context.sources())
        aliases = "|".join([spec.name, *re.findall(rf"\b{spec.name} as (\w+)", text)])
        used = re.findall(rf"\b(?:{aliases})\.(\w+)", text)
        for names in re.findall(rf"\bfrom {spec.name} import (\([^)]*|.*)", text):
            used += re.findall(r"\w+|\*", names)
        return not defined.isdisjoint(used)

    def _find(self, name: str, path: Sequence[str]) -> ModuleSpec | None:
        self._fetch(name, path)
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec"):
                is_told = finder is PathFinder or "." in name
                if spec := finder.find_spec(name, path if is_told else None):
                    return spec
        return None

    def _is_in_copy(self, spec: ModuleSpec | None) -> bool:
        """The origin of a built-in or frozen module is a word, and no path."""
        return spec is not None and spec.has_location and self._is_copy(spec.origin)

    def _is_copy(self, path: Any) -> bool:
        return isinstance(path, str) and is_inside(os.path.abspath(path), self._scratch.root)

    def _fetch(self, name: str, path: Sequence[str]) -> None:
        for entry in filter(self._is_copy, path):
            stem = os.path.join(os.path.abspath(entry), name.rpartition(".")[2])
            for ending in ["", os.sep + "__init__.py", *all_suffixes()]:
                self._scratch.fetch(stem + ending)
            # The folder's listing is cached, and may be from before these were fetched.
            sys.path_importer_cache.pop(entry or os.getcwd(), None)


def importing_frame() -> FrameType:
    """The frame whose import is under way."""
    machinery = (
        "<frozen importlib",
        __file__,
        os.path.join(os.path.dirname(__file__), "stand_ins"),
        sys.modules["importlib"].__path__[0],
    )
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(machinery):
        frame = frame.f_back
    return frame


class _Adjusting:
    """A loader that adjusts its module once that has run."""

    def __init__(self, loader: Any, adjustments: list[Adjust]) -> None:
        self._loader, self._adjustments = loader, adjustments

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for adjust in self._adjustments:
            adjust(module)
