"""What notebooks import: IPython's display, Colab's drive, and progress bars."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import Any

from refq.checker.run.child.context import Context
from refq.checker.run.child.importing import importing_frame
from refq.checker.run.child.stand_ins.inert import ShowingStandIn, fill_showing, nothing


def adjust_ipython(context: Context, ipython: Any) -> None:
    def get_ipython() -> Any:
        """Libraries must not take this for a notebook."""
        return None if context.is_a_librarys(sys._getframe(1)) else context.shell

    ipython.get_ipython = get_ipython


def fill_ipython(context: Context, module: Any) -> None:
    fill_showing(context, module)
    adjust_ipython(context, module)
    module.version_info = (9, 0, 0)  # matplotlib reads this from any IPython that is loaded.


def fill_google(context: Context, module: Any) -> None:
    """Only a home for `google.colab`."""
    if module.__name__ != "google":
        raise ModuleNotFoundError(f"No module named {module.__name__!r}", name=module.__name__)


def fill_colab(context: Context, module: Any) -> None:
    fill_showing(context, module)
    module.upload = dict
    if module.__name__ == "google.colab":
        __import__("google.colab.files")


class ProgressBar:
    """It yields what it is given, and counts."""

    def __init__(self, iterable: Any = None, desc: Any = None, total: Any = None, **options: Any):
        self.iterable, self.desc, self.total = iterable, desc, total
        self.n = options.get("initial", 0)

    def __iter__(self) -> Iterator[Any]:
        for item in self.iterable:
            yield item
            self.n += 1

    def __len__(self) -> int:
        return len(self.iterable) if self.total is None else self.total

    def __bool__(self) -> bool:
        return True

    def __enter__(self) -> ProgressBar:
        return self

    def __getattr__(self, name: str) -> Any:
        return getattr(ShowingStandIn("tqdm"), name)

    def update(self, n: float = 1) -> None:
        self.n += n

    def reset(self, total: Any = None) -> None:
        self.n = 0

    __exit__ = write = pandas = staticmethod(nothing)


def _progress_range(*limits: int, **options: Any) -> ProgressBar:
    return ProgressBar(range(*limits), **options)


def adjust_tqdm(context: Context, module: Any) -> None:
    module.tqdm.monitor_interval = 0  # no thread of its own
    module.tqdm_notebook, module.tnrange = ProgressBar, _progress_range


def fill_tqdm(context: Context, module: Any) -> None:
    name = module.__name__
    if name.partition(".")[2] not in ("", "auto", "autonotebook", "notebook", "std"):
        raise ModuleNotFoundError(f"No module named {name!r}", name="tqdm")
    if not context.is_a_librarys(importing_frame()):
        context.note("tqdm's progress bars were replaced by ones that show nothing.")
    module.tqdm = module.tqdm_notebook = ProgressBar
    module.trange = module.tnrange = _progress_range
