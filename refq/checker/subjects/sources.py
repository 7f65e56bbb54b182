"""Load a script or a notebook, unchanged but for the notebook's magics."""

import ast
import linecache
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from refq.errors import InputError

#: Cell magics whose body is ordinary code to run once.
_TRANSPARENT_MAGICS = ("%%time", "%%capture", "%%prun")


def parse(path: Path) -> list[tuple[ast.Module, str]]:
    """The file's code, cell by cell for a notebook, each part with its name for tracebacks."""
    if path.suffix.lower() != ".ipynb":
        return [(ast.parse(path.read_bytes(), str(path)), str(path))]
    import nbformat

    try:
        cells = nbformat.reads(path.read_text("utf-8-sig"), as_version=4).cells
        sources = [(n, cell.source) for n, cell in enumerate(cells, 1) if cell.cell_type == "code"]
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise InputError(f"{path.name} is not a notebook: {str(error)[:200]}") from None
    return [_parse_cell(source, f"{path}, cell {number}") for number, source in sources]


def _parse_cell(source: str, name: str) -> tuple[ast.Module, str]:
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    if source.lstrip().startswith(_TRANSPARENT_MAGICS):
        source = source.replace("%%", "#", 1)
    try:
        return ast.parse(source, name), name
    except SyntaxError:
        from IPython.core.inputtransformer2 import TransformerManager

        return ast.parse(TransformerManager().transform_cell(source), name), name


def package_root(path: Path) -> Path:
    """The folder from which a file inside a package is imported."""
    packages = [folder for folder in path.parents[:4] if (folder / "__init__.py").is_file()]
    return packages[-1].parent if packages else path.parent


def new_module(name: str, path: Path) -> dict[str, Any]:
    """The namespace of an empty module for this file."""
    module = sys.modules[name] = ModuleType(name)
    namespace = vars(module)
    namespace["__file__"] = str(path)
    namespace["__package__"] = ".".join(path.parent.relative_to(package_root(path)).parts)
    if path.suffix.lower() == ".ipynb":
        namespace |= {"get_ipython": lambda: QuietShell(namespace), "display": print}
    return namespace


class QuietShell:
    """Stands in for IPython. Magics and shell commands do nothing, but `%time` runs its code."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace

    def run_line_magic(self, magic: str, line: str) -> Any:
        if magic != "time":
            return None
        is_expression = isinstance(ast.parse(line).body[0], ast.Expr)
        return (eval if is_expression else exec)(line, self.namespace)

    def __getattr__(self, name: str) -> Any:
        return lambda *_, **__: None
