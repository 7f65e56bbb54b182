"""Gymnasium, or an installed gym, without a screen; and what Gymnasium 1.0 took away."""

from __future__ import annotations

import sys
from typing import Any

from refq.checker.run.child.context import Context

_FRAME = (64, 64, 3)


def adjust_rendering(context: Context, core: Any) -> None:
    """The library's own environments draw nothing. Text is still rendered: code may parse it."""
    earlier = vars(core.Env).get("__init_subclass__")
    package = core.__name__.partition(".")[0]

    def __init_subclass__(cls: Any, /, **options: Any) -> None:
        if earlier:
            earlier.__func__(cls, **options)
        else:
            super(core.Env, cls).__init_subclass__(**options)
        if cls.__module__.startswith(f"{package}.envs.") and "render" in vars(cls):
            cls.render = _without_screen(cls.render)

    core.Env.__init_subclass__ = classmethod(__init_subclass__)


def _without_screen(real: Any) -> Any:
    def render(self: Any, *arguments: Any, **options: Any) -> Any:
        mode = (
            arguments[0] if arguments else options.get("mode", getattr(self, "render_mode", None))
        )
        if mode == "ansi":
            return real(self, *arguments, **options)
        return blank_frame() if mode == "rgb_array" else None

    return render


def blank_frame() -> Any:
    return sys.modules["numpy"].zeros(_FRAME, "uint8")


def adjust_gymnasium(context: Context, gymnasium: Any) -> None:
    registration = gymnasium.envs.registration
    if find_spec := getattr(registration, "_find_spec", None):
        registration._find_spec = lambda id: find_spec(_current_id(context, gymnasium, id))

    def __getattr__(self: Any, name: str) -> Any:
        if name.startswith("_") or name == "env" or context.is_a_librarys(sys._getframe(1)):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        value = self.get_wrapper_attr(name)
        context.note(f"env.{name} was read through the wrappers, as before Gymnasium 1.0.")
        return value

    if not hasattr(gymnasium.Wrapper, "__getattr__"):
        gymnasium.Wrapper.__getattr__ = __getattr__

    class Unrecorded(gymnasium.Wrapper):  # type: ignore[misc]
        def __init__(self, env: Any, *_: Any, **__: Any) -> None:
            super().__init__(env)
            context.note("No video was recorded.")

    gymnasium.wrappers.RecordVideo = gymnasium.wrappers.HumanRendering = Unrecorded


def _current_id(context: Context, gymnasium: Any, id: str) -> str:
    """A retired version of an environment stands for the next one that there is."""
    name, _, version = id.rpartition("-v")
    if id in gymnasium.registry or not version.isdigit():
        return id
    later = [
        s for s in gymnasium.registry.values() if s.name == name and (s.version or 0) > int(version)
    ]
    if not later:
        return id
    current: str = min(later, key=lambda spec: spec.version).id
    context.note(f"{id} is retired, so {current} stood in for it.")
    return current
