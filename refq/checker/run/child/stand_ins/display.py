"""No window opens, and nothing waits for one."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from refq.checker.run.child.context import Context
from refq.checker.run.child.failures import NeedsInput, Unsupported
from refq.checker.run.child.stand_ins.inert import ShowingStandIn, StandIn, fill_strict, nothing

_OPENCV_WINDOWS = "imshow namedWindow resizeWindow moveWindow destroyWindow destroyAllWindows"
_PYGAME_CONSTANTS = """QUIT KEYDOWN KEYUP MOUSEBUTTONDOWN MOUSEBUTTONUP MOUSEMOTION USEREVENT
VIDEORESIZE RESIZABLE FULLSCREEN DOUBLEBUF HWSURFACE SRCALPHA RLEACCEL K_UP K_DOWN K_LEFT K_RIGHT
K_SPACE K_ESCAPE K_RETURN"""


def adjust_matplotlib(context: Context, matplotlib: Any) -> None:
    matplotlib.use = nothing


def adjust_pyplot(context: Context, pyplot: Any) -> None:
    switch_backend, use_style = pyplot.switch_backend, pyplot.style.use

    def show(*_: Any, block: bool | None = None, **__: Any) -> None:
        if block is not False and not pyplot.isinteractive():
            pyplot.close("all")  # as the reader would have

    def use(style: Any) -> None:
        with contextlib.suppress(OSError):  # Styles get renamed, and change only the looks.
            use_style(style)

    pyplot.show, pyplot.style.use = show, use
    pyplot.switch_backend = lambda _: switch_backend("agg")
    pyplot.pause = pyplot.draw = pyplot.waitforbuttonpress = nothing
    pyplot.Figure.show = pyplot.Figure.waitforbuttonpress = nothing
    vars(pyplot.cm).setdefault("get_cmap", pyplot.get_cmap)


def adjust_animation(context: Context, animation: Any) -> None:
    """Films need ffmpeg, and take long."""
    animation.Animation.save = nothing
    animation.Animation.to_html5_video = animation.Animation.to_jshtml = lambda *_, **__: ""


def adjust_pillow(context: Context, image: Any) -> None:
    image.Image.show = nothing


def adjust_plotly(context: Context, io: Any) -> None:
    io.show = nothing


def adjust_browser(context: Context, webbrowser: Any) -> None:
    webbrowser.open = lambda *_, **__: True


def adjust_opencv(context: Context, cv2: Any) -> None:
    vars(cv2).update(dict.fromkeys(_OPENCV_WINDOWS.split(), nothing), waitKey=lambda *_: -1)


def fill_opencv(context: Context, cv2: Any) -> None:
    fill_strict(context, cv2)
    adjust_opencv(context, cv2)


def adjust_pygame(context: Context, pygame: Any) -> None:
    """An installed pygame draws on SDL's dummy screen."""
    timers: dict[Any, Iterator[Any]] = {}
    get = pygame.event.get

    def set_timer(event: Any, millis: int, loops: int = 0) -> None:
        event = SimpleNamespace(type=event) if isinstance(event, int) else event
        timers[event.type] = itertools.islice(
            itertools.repeat(event), (loops or None) if millis else 0
        )

    def get_events(*arguments: Any, **options: Any) -> list[Any]:
        """Each timer is due whenever the program looks."""
        due = (event for timer in timers.values() for event in itertools.islice(timer, 1))
        return [*get(*arguments, **options), *due]

    pygame.time.set_timer, pygame.event.get = set_timer, get_events
    pygame.time.wait = pygame.time.delay = lambda milliseconds: milliseconds
    pygame.time.Clock = pygame.Clock = _Clock
    pygame.event.wait = _wait_for_event


def fill_pygame(context: Context, module: Any) -> None:
    """Rectangles and vectors are inert too, so a game that collides them asks for the real one."""
    fill_strict(context, module)
    part = module.__name__.partition(".")[2]
    if part in ("", "locals", "constants"):
        names = _PYGAME_CONSTANTS.split() + [f"K_{key}" for key in "abcdefghijklmnopqrstuvwxyz"]
        vars(module).update(zip(names, itertools.count(1)))
        module.__all__ = [*names, "Rect", "Color"]
    if not part:
        module.error = type("error", (RuntimeError,), {})
        module.init, module.get_init = lambda: (0, 0), lambda: True
        for name in ("display", "event", "font", "key", "mouse", "sprite", "time"):
            __import__(f"pygame.{name}")
        adjust_pygame(context, module)
    ticks = itertools.count(0, _Clock.FRAME)
    parts: dict[str, dict[str, Any]] = {
        "display": {"set_mode": _Surface, "get_init": lambda: True},
        "event": {"get": lambda *_, **__: [], "poll": lambda: SimpleNamespace(type=0)},
        "font": {"SysFont": ShowingStandIn("pygame"), "get_init": lambda: True},
        "key": {"get_pressed": _Unpressed},
        "mouse": {"get_pressed": lambda *_: (False,) * 3, "get_pos": lambda: (0, 0)},
        "sprite": {"Group": _Group},
        "time": {"get_ticks": lambda: next(ticks)},
    }
    vars(module).update(parts.get(part, {}))


def _wait_for_event(*_: Any) -> None:
    raise NeedsInput


class _Clock:
    """Every frame takes the time that it asks for, at once."""

    FRAME = 16

    def tick(self, framerate: float = 0) -> int:
        return int(1000 / framerate) if framerate else self.FRAME

    def get_time(self) -> int:
        return self.FRAME

    def get_fps(self) -> float:
        return 1000 / self.FRAME

    tick_busy_loop, get_rawtime = tick, get_time


class _Surface:
    def __init__(self, size: Any = (0, 0), *_: Any, **__: Any) -> None:
        self.get_size, self.get_width, self.get_height = (
            lambda: size,
            lambda: size[0],
            lambda: size[1],
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(StandIn("pygame"), name)


class _Unpressed:
    def __getitem__(self, key: Any) -> bool:
        return False

    def __iter__(self) -> Any:
        return iter(())


class _Group(StandIn):
    def __init__(self, *_: Any) -> None:
        super().__init__("pygame")

    def update(self, *_: Any, **__: Any) -> None:
        raise Unsupported("It moves pygame's sprites, for which refq has only an inert stand-in.")
