"""An object that accepts any call and does nothing, and refuses to be used as a value."""

from __future__ import annotations

from typing import Any, NoReturn

from refq.checker.run.child.context import Context
from refq.checker.run.child.failures import Unsupported

_ARITHMETIC = "add sub mul truediv floordiv mod pow and or xor lshift rshift".split()  # noqa: SIM905
_AS_A_VALUE = "bool int float index len hash contains lt le gt ge array".split()  # noqa: SIM905


def nothing(*_: Any, **__: Any) -> None:
    return None


class StandIn:
    """What comes of it is inert too, so it can be drawn, but no result can depend on it."""

    def __init__(self, name: str) -> None:
        self._stands_for = name

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def _again(self, *_: Any, **__: Any) -> StandIn:
        return self

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise Unsupported(
            f"It computes with {self._stands_for}, for which refq has only an inert stand-in."
        )

    def __eq__(self, other: object) -> bool:
        """Whatever it stands for is not None."""
        return False if other is None else self._refuse()

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type, ...]:
        """A class derived from it is an ordinary one, whose other methods do nothing."""
        return (type("StandIn", (), {"__init__": nothing, "__getattr__": self.__getattr__}),)

    def __repr__(self) -> str:
        return f"<stand-in for {self._stands_for}>"

    __call__ = __getitem__ = __enter__ = __neg__ = __abs__ = __round__ = _again
    __setitem__ = __exit__ = nothing
    __iter__ = __str__ = __format__ = _refuse


for _name in _ARITHMETIC:
    setattr(StandIn, f"__{_name}__", StandIn._again)
    setattr(StandIn, f"__r{_name}__", StandIn._again)
for _name in _AS_A_VALUE:
    setattr(StandIn, f"__{_name}__", StandIn._refuse)


class ShowingStandIn(StandIn):
    """For a library that holds nothing of the world: it may be printed, or looped over."""

    def __iter__(self) -> Any:
        return iter(())

    def __format__(self, *_: Any) -> str:  # type: ignore[override]
        return ""

    __str__ = __format__  # type: ignore[assignment]


def fill_strict(context: Context, module: Any, kind: type[StandIn] = StandIn) -> None:
    packages = [
        n for n in context.stood_in - {"google"} if f"{module.__name__}.".startswith(f"{n}.")
    ]
    name = min(packages, key=len)
    context.note(f"{name} was replaced by a stand-in that shows nothing.")

    def look_up(attribute: str) -> StandIn:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        return kind(name)

    module.__getattr__ = look_up
    module.__version__ = "0"


def fill_showing(context: Context, module: Any) -> None:
    fill_strict(context, module, ShowingStandIn)
    if module.__name__ in ("matplotlib.pyplot", "pylab"):
        module.subplots = _subplots


def _subplots(nrows: int = 1, ncols: int = 1, **_: Any) -> tuple[Any, Any]:
    """Its result is unpacked, so it needs the right shape."""
    inert = ShowingStandIn("matplotlib")

    class Axes(ShowingStandIn):
        def __iter__(self) -> Any:
            return iter(
                [[inert] * ncols] * nrows if min(nrows, ncols) > 1 else [inert] * nrows * ncols
            )

    return inert, Axes("matplotlib")
