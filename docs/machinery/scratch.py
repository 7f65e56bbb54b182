"""Each page's examples run in a folder of their own, which starts as a copy of docs/examples."""

import base64
import mimetypes
import re
import shutil
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from machinery import ROOT


@contextmanager
def folder() -> Iterator[None]:
    with TemporaryDirectory() as path, chdir(path):
        shutil.copytree(ROOT / "docs" / "examples", path, dirs_exist_ok=True)
        yield


def embed_images(html: str) -> str:
    """Let `![...](scratch:plot.png)` show a picture that one of the page's examples wrote."""

    def embed(match: re.Match[str]) -> str:
        data = base64.b64encode(Path(match[1]).read_bytes()).decode()
        return f'src="data:{mimetypes.guess_type(match[1])[0]};base64,{data}"'

    return re.sub(r'src="scratch:([^"]+)"', embed, html)
