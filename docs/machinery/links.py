"""MkDocs turns links to `.md` files into addresses, but not in what an example prints."""

import posixpath
import re

from mkdocs.structure.files import File, Files

_TO_A_SOURCE = re.compile(r'(?<=<a href=")[^":#]+\.md(?=["#])')


def resolve(html: str, page: File, files: Files) -> str:
    """A link to no page stays as it is, for the test of the built site to find."""

    def address(match: re.Match[str]) -> str:
        path = posixpath.normpath(posixpath.join(posixpath.dirname(page.src_uri), match[0]))
        target = files.get_file_from_path(path)
        return target.url_relative_to(page) if target else match[0]

    return _TO_A_SOURCE.sub(address, html)
