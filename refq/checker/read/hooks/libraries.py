"""Read a library's code too, once the subject calls it.

A function that is already imported gets the code that its source compiles to when rewritten.
"""

from __future__ import annotations

import ast
import functools
import linecache
import sysconfig
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from refq.checker.run.child.live import namesakes

#: These compute, draw or stand for the world, and none holds a tabular learner.
_LEFT_AS_THEY_ARE = {
    *("numpy", "scipy", "pandas", "sklearn", "numba", "torch", "tensorflow", "jax", "sympy"),
    *("matplotlib", "mpl_toolkits", "seaborn", "plotly", "PIL", "cv2", "imageio", "networkx"),
    *("pygame", "pyglet", "tqdm", "rich", "IPython", "yaml", "joblib", "cloudpickle"),
    *("gym", "gymnasium", "refq"),
}
#: The most lines of libraries to rewrite in one run.
_MAX_LINES = 10_000


class Libraries:
    def __init__(self, rewrite: Callable[[ast.Module, str], ast.Module]) -> None:
        self._rewrite = rewrite
        self._modules: dict[str, CodeType | None] = {}
        self._lines = 0

    def adopt(self, function: Any) -> bool:
        """Have this function read from now on, if it can be. Say if it is."""
        while isinstance(function, functools.partial):
            function = function.func
        if not isinstance(function, (FunctionType, type)) and not hasattr(function, "__func__"):
            function = getattr(type(function), "__call__", None)  # noqa: B004
        function = getattr(function, "__func__", function)
        if not isinstance(function, FunctionType):
            return False
        code = function.__code__
        if "_refq_on" in code.co_names:
            return True
        package = str(function.__globals__.get("__name__")).partition(".")[0]
        if package in _LEFT_AS_THEY_ARE or _is_standard(code.co_filename):
            return False
        module = self._module(code.co_filename)
        found = [c for c in namesakes(code, module) if "_refq_on" in c.co_names] if module else []
        # Several lambdas on one line cannot be told apart.
        if len(found) == 1:
            function.__code__ = found[0]
        return len(found) == 1

    def _module(self, file: str) -> CodeType | None:
        if file not in self._modules:
            lines, self._modules[file] = linecache.getlines(file), None
            if lines and self._lines + len(lines) <= _MAX_LINES:
                self._lines += len(lines)
                tree = ast.fix_missing_locations(self._rewrite(ast.parse("".join(lines)), file))
                self._modules[file] = compile(tree, file, "exec", dont_inherit=True)
        return self._modules[file]


@functools.cache
def _is_standard(file: str) -> bool:
    is_installed = "site-packages" in file or "dist-packages" in file
    return file.startswith(("<", sysconfig.get_path("stdlib"))) and not is_installed
