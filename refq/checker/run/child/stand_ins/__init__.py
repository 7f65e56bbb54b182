"""Stand-ins for what a subject expects and may not find. Each loads only when it is needed.

What only shows things may be replaced by something inert. What computes never is.
"""

from __future__ import annotations

import functools
import importlib.util
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from refq.checker.run.child.context import Context
from refq.checker.run.child.importing import Finder
from refq.checker.run.child.stand_ins import system

#: Packages that draw, print in colour, log or play sounds, and give nothing back.
SHOWING = """altair bokeh colorama imageio ipywidgets matplotlib moviepy mpl_toolkits playsound
plotly prettytable pylab seaborn tabulate tensorboardX termcolor wandb winsound""".split()  # noqa: SIM905

#: For a package that is not installed: the "file:function" here that fills in its modules.
IF_MISSING = {
    **dict.fromkeys(SHOWING, "inert:fill_showing"),
    "cv2": "display:fill_opencv",
    "google": "notebook:fill_google",
    "gym": "old_gym:fill",
    "IPython": "notebook:fill_ipython",
    "pygame": "display:fill_pygame",
    "tqdm": "notebook:fill_tqdm",
}
#: These need a screen or a notebook, so they are replaced even where they are installed.
ALWAYS = {
    "google.colab": "notebook:fill_colab",
    "matplotlib.backends.backend_tkagg": "inert:fill_showing",
    "PIL.ImageTk": "inert:fill_showing",
    "pyvirtualdisplay": "inert:fill_showing",
    "tkinter": "tk:fill",
    "tqdm.notebook": "notebook:fill_tqdm",
    "turtle": "inert:fill_strict",
}
#: For an installed library: the function that adjusts it once it is imported.
ADJUSTED = {
    "asyncio": "system:adjust_asyncio",
    "cv2": "display:adjust_opencv",
    "gym.core": "environments:adjust_rendering",
    "gymnasium": "environments:adjust_gymnasium",
    "gymnasium.core": "environments:adjust_rendering",
    "IPython": "notebook:adjust_ipython",
    "matplotlib": "display:adjust_matplotlib",
    "matplotlib.animation": "display:adjust_animation",
    "matplotlib.pyplot": "display:adjust_pyplot",
    "multiprocessing": "system:adjust_multiprocessing",
    "numpy": "removed_names:adjust_numpy",
    "pandas": "removed_names:adjust_pandas",
    "PIL.Image": "display:adjust_pillow",
    "plotly.io": "display:adjust_plotly",
    "pygame": "display:adjust_pygame",
    "subprocess": "system:adjust_subprocess",
    "tqdm": "notebook:adjust_tqdm",
    "webbrowser": "display:adjust_browser",
}


def install(context: Context, finder: Finder) -> None:
    system.install(context)
    for name, function in ADJUSTED.items():
        finder.after_import(name, functools.partial(_call, function, context))
    finder.stand_in = functools.partial(_find, context)


def _find(context: Context, name: str, is_installed: bool) -> ModuleSpec | None:
    top = name.partition(".")[0]
    function = next((f for key, f in ALWAYS.items() if f"{name}.".startswith(f"{key}.")), None)
    if not function and not is_installed and (name == top or top in context.stood_in):
        function = IF_MISSING.get(top)
    if not function or (top == "gym" and not importlib.util.find_spec("gymnasium")):
        return None
    return ModuleSpec(name, _Loader(context, function), is_package=True)  # type: ignore[arg-type]


class _Loader:
    def __init__(self, context: Context, function: str) -> None:
        self._context, self._function = context, function

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        self._context.stood_in.add(module.__name__)
        _call(self._function, self._context, module)


def _call(function: str, context: Context, module: Any) -> None:
    file, _, name = function.partition(":")
    getattr(importlib.import_module(f"{__name__}.{file}"), name)(context, module)
