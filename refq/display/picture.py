"""A matplotlib figure in refq's style."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure


@contextmanager
def style() -> Iterator[None]:
    """Users' labels are never read as mathematics, and may hold letters that the font lacks."""
    settings: Any = {"text.parse_math": False, "text.usetex": False, "savefig.dpi": 130}
    with matplotlib.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class Picture(Figure):
    """A notebook shows a plain `Figure` only once pyplot has drawn one. This shows itself."""

    def savefig(self, *args: Any, **options: Any) -> None:
        with style():
            options.setdefault("bbox_inches", "tight")
            super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png", dpi=100)
        return file.getvalue()
