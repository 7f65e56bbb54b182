"""Connects the rest of this folder to MkDocs.

`DOCS_PAGES="index.md derivations/*" mkdocs build` builds those pages alone.
"""

import logging
import os
import sys
from contextlib import ExitStack
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

sys.path.append(str(Path(__file__).parents[1]))

from machinery import citations, console, links, mathml, scratch

ONLY = os.environ.get("DOCS_PAGES", "").split()
_while_rendering = ExitStack()


def on_config(config: MkDocsConfig) -> None:
    config.markdown_extensions.append(mathml.MathML())
    config.mdx_configs["pymdownx.superfences"]["custom_fences"].append(console.FENCE)
    # Examples must find the `refq` of this environment, and print the same on any terminal.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    os.environ.update(COLUMNS="88", NO_COLOR="1", MPLBACKEND="agg", PYTHONUTF8="1")
    if ONLY:
        config.nav = None
        config.validation.links.not_found = logging.DEBUG


def on_files(files: Files, config: MkDocsConfig) -> None:
    for page in files.documentation_pages():
        if ONLY and not any(fnmatch(page.src_uri, pattern) for pattern in ONLY):
            files.remove(page)
    cited = citations.page(page.content_string for page in files.documentation_pages())
    for path, content in {citations.PAGE: cited, **mathml.font_files()}.items():
        files.append(File.generated(config, path, content=content))


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    _while_rendering.enter_context(scratch.folder())
    return citations.link(markdown, page.file.src_uri)


def on_page_content(html: str, page: Page, files: Files, **_: Any) -> str:
    with _while_rendering:
        return links.resolve(scratch.embed_images(html), page.file, files)


def on_build_error(**_: Any) -> None:
    _while_rendering.close()
