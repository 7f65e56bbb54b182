"""`[text](test:tests/file.py::test_name)` links to that test's source, on a page made here."""

import ast
import posixpath
import re
from collections.abc import Iterable

from mkdocs.exceptions import PluginError

from machinery import ROOT

PAGE = "derivations/tests.md"
_CITATION = re.compile(r"\]\(test:([\w/.]+)::(\w+)\)")


def source(path: str, name: str) -> str:
    """The source of a top-level function, with its decorators."""
    text = (ROOT / path).read_text(encoding="utf-8") if (ROOT / path).exists() else ""
    for node in ast.parse(text).body:
        if isinstance(node, ast.FunctionDef) and node.name == name:
            first = min(part.lineno for part in [node, *node.decorator_list])
            return "\n".join(text.splitlines()[first - 1 : node.end_lineno])
    raise PluginError(f"A page cites {path}::{name}, which does not exist.")


def link(markdown: str, page_path: str) -> str:
    target = posixpath.relpath(PAGE, posixpath.dirname(page_path) or ".")
    return _CITATION.sub(lambda match: f"]({target}#{_anchor(match[1], match[2])})", markdown)


def page(pages: Iterable[str]) -> str:
    text = "# The tests behind the claims\n\nRun one with `pytest FILE::NAME`.\n"
    for path, name in sorted({cited for page in pages for cited in _CITATION.findall(page)}):
        title = name.removeprefix("test_").replace("_", " ")
        text += f"\n## {title[0].upper()}{title[1:]} {{#{_anchor(path, name)}}}\n\n"
        text += f'```python title="{path}"\n{source(path, name)}\n```\n'
    return text


def _anchor(path: str, name: str) -> str:
    return f"{path.removesuffix('.py').replace('/', '-')}-{name}"
