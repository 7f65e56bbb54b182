"""Find a running subject's variables: in its frames, its globals and the objects they hold."""

import contextlib
import functools
import inspect
import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_DEPTH = 4
_WIDTH = 300
#: Frames and objects of these packages are the checker's or the environment's.
_NOT_THE_SUBJECTS = (
    *("refq.checker.probe", "refq.checker.subjects", "gymnasium", "numpy", "matplotlib", "tqdm"),
    *("pandas", "logging", "threading", "_pytest", "hypothesis", "subprocess", "psutil"),
)


def is_the_subjects(module: Any) -> bool:
    return not str(module).startswith(_NOT_THE_SUBJECTS)


@dataclass(frozen=True)
class Variable:
    """A way to a value. It is followed afresh at each step, since names get rebound."""

    #: A function's code stands for its running frame, and a number for a namespace's identity.
    scope: CodeType | int
    keys: tuple[Any, ...]

    @property
    def name(self) -> str:
        return next(key for key in reversed(self.keys) if isinstance(key, str))

    def value(self, scopes: Mapping[CodeType | int, Any]) -> Any:
        """Raises LookupError, AttributeError or TypeError if the way is gone."""
        value = scopes[self.scope]
        for key in self.keys:
            value = _member(value, key)
        return value


def subject_frames(frame: FrameType | None, base: FrameType | None) -> list[FrameType]:
    """The subject's frames below `base`, the outermost first."""
    frames = []
    while frame and frame is not base:
        if is_the_subjects(frame.f_globals.get("__name__")):
            frames.append(frame)
        frame = frame.f_back
    return frames[::-1]


def scopes_of(frames: list[FrameType], roots: list[Mapping[str, Any]]) -> dict[CodeType | int, Any]:
    """The namespaces in reach, the longest-lived first."""
    spaces = [*(frame.f_globals for frame in frames), *roots]
    return {id(space): space for space in spaces} | {
        frame.f_code: frame.f_locals
        for frame in frames
        if frame.f_code.co_flags & inspect.CO_NEWLOCALS
    }


def variables(scopes: Mapping[CodeType | int, Any]) -> Iterator[tuple[Variable, Any]]:
    """Every value in reach. An object that is reached twice is entered once."""
    entered: set[int] = set()
    level = [(Variable(scope, ()), namespace) for scope, namespace in scopes.items()]
    for _ in range(_DEPTH):
        members = []
        for variable, value in level:
            if id(value) not in entered or isinstance(value, np.ndarray):
                entered.add(id(value))
                for key in itertools.islice(_keys(value), _WIDTH):
                    with contextlib.suppress(LookupError, AttributeError, TypeError, ValueError):
                        member = _member(value, key)
                        members.append((Variable(variable.scope, (*variable.keys, key)), member))
        yield from members
        level = members


def _keys(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        if len(value) == 2 and set(value) == {0, 1}:
            return [0, 1]
        return [key for key in value if isinstance(key, str) and not key.startswith("__")]
    if isinstance(value, np.ndarray):
        # Double Q's two tables may share one array.
        return (
            [0, 1] * (value.shape[:1] == (2,)) + [-2, -1] * (value.shape[-1:] == (2,))
            if value.ndim > 2
            else []
        )
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return list(range(len(value))) if len(value) <= 4 else []
    if isinstance(value, FunctionType | MethodType | functools.partial):
        return list(_captured(value)) if is_the_subjects(getattr(value, "__module__", None)) else []
    owner = value if isinstance(value, type) else type(value)
    if (
        isinstance(value, ModuleType)
        or owner.__module__ == "builtins"
        or not is_the_subjects(owner.__module__)
    ):
        return []
    names = [
        *getattr(value, "__dict__", ()),
        *(name for base in owner.__mro__[:-1] for name in vars(base)),
    ]
    return [
        name
        for name in dict.fromkeys(names)
        if isinstance(name, str) and not name.startswith("__") and _is_data(value, name)
    ]


def _is_data(value: Any, name: str) -> bool:
    """Reading a property would run the subject's code."""
    member = inspect.getattr_static(value, name, None)
    return (
        name in getattr(value, "_fields", ())
        or inspect.ismemberdescriptor(member)
        or not hasattr(type(member), "__get__")
        or (
            isinstance(member, FunctionType)
            and name in getattr(value, "__dict__", ())
            and not isinstance(value, type)
        )
    )


def _member(value: Any, key: Any) -> Any:
    if isinstance(value, dict):
        if key not in value:
            raise KeyError(key)
        return value[key]
    if isinstance(value, np.ndarray):
        return value[key] if key >= 0 else value[..., key]
    if isinstance(key, int) or isinstance(value, Mapping):
        return value[key]
    if isinstance(value, FunctionType | MethodType | functools.partial):
        return _captured(value)[key]
    return getattr(value, key)


def _captured(function: Any) -> dict[str, Any]:
    """What a callable carries with it: its instance, bound arguments or closure."""
    if isinstance(function, MethodType):
        return {"self": function.__self__}
    if isinstance(function, functools.partial):
        return {"function": function.func, "arguments": function.args, **function.keywords}
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    with contextlib.suppress(ValueError):
        return {name: cell.cell_contents for name, cell in cells}
    return {}


def names_used(code: CodeType, namespace: Mapping[str, Any]) -> set[str]:
    """The global and attribute names in this code, and in the namespace's code that it names."""
    names: set[str] = set()
    pending = [code]
    while pending:
        code = pending.pop()
        pending += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        for name in set(code.co_names) - names:
            names.add(name)
            value = namespace.get(name)
            members = vars(value).values() if isinstance(value, type) else [value]
            pending += [member.__code__ for member in members if isinstance(member, FunctionType)]
    return names
