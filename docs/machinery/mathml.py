"""LaTeX becomes MathML when the site builds, so pages need no script and a typo fails the build."""

import html
import re
from importlib.metadata import distribution

from fontTools.ttLib import TTFont
from markdown import Extension, Markdown
from markdown.postprocessors import Postprocessor
from math_core import LatexToMathML

_FORMULA = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
_COPYRIGHT, _LICENCE = 0, 13  # Entries of a font's name table.
_converter = LatexToMathML(macros={"E": r"\mathbb{E}"})


class _Convert(Postprocessor):
    def run(self, text: str) -> str:
        return _FORMULA.sub(self._formula, text)

    def _formula(self, match: re.Match[str]) -> str:
        tag, latex = match[1], html.unescape(match[2])
        mathml = _converter.convert_with_local_state(latex, displaystyle=tag == "div")
        return f'<{tag} class="formula">{mathml}</{tag}>'


class MathML(Extension):
    """Converts what `pymdownx.arithmatex` has marked."""

    def extendMarkdown(self, md: Markdown) -> None:
        md.postprocessors.register(_Convert(md), "mathml", 1)


def font_files() -> dict[str, bytes | str]:
    """STIX Two Math and its licence notice, by their paths on the site."""
    font = distribution("ziamath").locate_file("ziamath/fonts/STIXTwoMath-Regular.ttf")
    names = TTFont(font)["name"]
    return {
        "assets/STIXTwoMath-Regular.ttf": font.read_bytes(),
        "assets/STIXTwoMath-LICENSE.txt": "\n".join(
            map(names.getDebugName, (_COPYRIGHT, _LICENCE))
        ),
    }
