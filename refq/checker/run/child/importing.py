"""Import the subject's modules from the copy, rewritten, and adjust libraries as they load."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader, all_suffixes
from importlib.util import decode_source, spec_from_file_location
from types import CodeType, FrameType, ModuleType
from typing import TYPE_CHECKING, Any

from refq.checker.run.child.scratch import is_inside, is_library

if TYPE_CHECKING:
    from refq.checker.run.child.session import Session

Adjust = Callable[[Any], None]

_FOR_THE_SUBJECT = ("_execute_module", "find_class")


class OwnLoader(SourceFileLoader):
    """Compiles from source each time, so that no bytecode is read or written."""

    session: Session

    def get_code(self, fullname: str) -> CodeType:
        return self.session.compile(decode_source(self.get_data(self.path)), self.path)


class Finder:
    """First in `sys.meta_path`. It asks the other finders, and amends their answer."""

    def __init__(self, session: Session, project: str) -> None:
        self._session, self._scratch, self._project = session, session.scratch, project
        self._adjustments: dict[str, list[Adjust]] = {}
        #: Asked, in turn, for a module that is not installed.
        self.fallbacks: list[Callable[[str], ModuleSpec | None]] = []

    def after_import(self, name: str, adjust: Adjust) -> None:
        if name in sys.modules:
            adjust(sys.modules[name])
        else:
            self._adjustments.setdefault(name, []).append(adjust)

    def own_spec(self, name: str, file: str) -> ModuleSpec:
        loader = OwnLoader(name, self._scratch.fetch(self._scratch.copy_of(file)))
        loader.session = self._session
        spec = spec_from_file_location(name, loader.path, loader=loader)
        assert spec
        return spec

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = None
        if path is None and self._is_for_a_library():
            # A library that imports `numbers` does not mean a `numbers.py` beside the subject.
            spec = self._find(name, [entry for entry in sys.path if not self._is_copy(entry)])
        if spec is None:
            self._fetch(name, sys.path if path is None else path)
            spec = self._find(name, path)
        if spec is None or spec.loader is None:
            return next(filter(None, (find(name) for find in self.fallbacks)), spec)
        file = spec.origin or ""
        is_the_projects = self._is_copy(file) or is_inside(file, self._project)
        if file.endswith(".py") and is_the_projects and not is_library(file):
            return self.own_spec(name, file)
        if name in self._adjustments:
            spec.loader = _Adjusting(spec.loader, self._adjustments[name])  # type: ignore[assignment]
        return spec

    def _is_for_a_library(self) -> bool:
        """refq's own imports count as a library's, but for those of the subject itself."""
        frame = importer()
        return is_library(frame.f_code.co_filename) and frame.f_code.co_name not in _FOR_THE_SUBJECT

    def _find(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec"):
                is_told = finder is PathFinder or "." in name
                if spec := finder.find_spec(name, path if is_told else None):
                    return spec
        return None

    def _is_copy(self, path: Any) -> bool:
        return isinstance(path, str) and is_inside(os.path.abspath(path), self._scratch.root)

    def _fetch(self, name: str, path: Sequence[str]) -> None:
        for entry in filter(self._is_copy, path):
            stem = os.path.join(os.path.abspath(entry), name.rpartition(".")[2])
            for ending in ["", os.sep + "__init__.py", *all_suffixes()]:
                self._scratch.fetch(stem + ending)
            # The folder's listing is cached, and may be from before these were fetched.
            sys.path_importer_cache.pop(entry or os.getcwd(), None)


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


def importer() -> FrameType:
    """The frame whose import is under way."""
    machinery = ("<frozen importlib", __file__, sys.modules["importlib"].__path__[0])
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(machinery):
        frame = frame.f_back
    return frame
