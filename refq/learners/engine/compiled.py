"""The training loop, compiled by numba from the very functions that the interpreter runs."""

import hashlib
import inspect
import operator
import sys
from collections.abc import Callable
from functools import cache, lru_cache, partial, wraps
from pathlib import Path
from types import FunctionType
from typing import Any

from numba import extending, njit

from refq.learners import policies, rules, sources
from refq.learners.algorithms import LEARNERS
from refq.learners.declaration import Algorithm
from refq.learners.engine import agent, history, intrinsics, memory, own_code, world
from refq.learners.engine.agent import Agent, Environment, take_step
from refq.learners.engine.intrinsics import line, reference
from refq.learners.engine.settings import Settings
from refq.learners.engine.world import World
from refq.learners.sources import SplitMix64
from refq.machine import jit

# Read now, so that an edit made while this process runs cannot mislabel what it compiles.
_SOURCE = b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py"))))

# refq's own code allocates nothing, so it can do without numba's reference counts.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED = {**_OPTIONS, "forceinline": True}
# Only with `_nrt` may a function return an array. These own no memory to count references to.
_RETURNING_ARRAYS = {**_INLINED, "_nrt": True}
_OPERATORS = {"__getitem__": operator.getitem, "__setitem__": operator.setitem, "__len__": len}
_CLASSES = (SplitMix64, Agent, Environment, *(cls for cls, _ in memory.KINDS.values()))


def _register_functions() -> set[Any]:
    """Let compiled code call the functions of the engine and of the learners, as they are."""
    learners = (sys.modules[learner.step.__module__] for learner in LEARNERS.values())
    found = {
        function
        for module in (rules, sources, policies, world, history, agent, memory, *learners)
        for _, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__
    }
    for function in found:
        options = _RETURNING_ARRAYS if function is agent.row else _INLINED
        extending.register_jitable(**options)(function)
    return found


def _register_member(form: type, name: str, member: Any) -> None:
    """The same for a method or a property of the numba type `form`."""
    function: Any = member.fget if isinstance(member, property) else member

    @wraps(function)
    def implementation(self: Any, *arguments: Any, **named: Any) -> Any:
        return function if isinstance(self, form) else None

    gives_arrays = name in ("__getitem__", "v", "eligible")
    how = {"jit_options": _RETURNING_ARRAYS if gives_arrays else _INLINED, "strict": False}
    if name in _OPERATORS:
        extending.overload(_OPERATORS[name], **how)(implementation)
    elif isinstance(member, property):
        extending.overload_attribute(form, name, **how)(implementation)
    else:
        extending.overload_method(form, name, **how)(implementation)


_REGISTERED = _register_functions()
for _class in _CLASSES:
    _form = intrinsics.register_class(_class, by_reference=_class is Agent)
    for _name, _member in vars(_class).items():
        public = not _name.startswith("_") or _name in _OPERATORS
        if public and isinstance(_member, FunctionType | property):
            _register_member(_form, _name, _member)

# `_advance` is copied for each algorithm, with these bound to constants.
STEP: Any = None
BIND: Any = None
SHAPE = SWITCHES = ()


def _advance(
    model: Any, options: Any, given: Any, policy: Any, batch: Any, steps: int, episodes: int
) -> None:
    """Step every seed until it has had this many steps or episodes in all.

    They share nothing. They take turns because a processor overlaps steps that are independent.
    """
    world, settings = reference(model, SHAPE), reference(options, SWITCHES)
    busy = True
    while busy:
        busy = False
        for index in range(len(batch.clock)):
            clock = batch.clock[index]
            if clock.steps < steps and clock.episodes < episodes:
                agent = Agent(
                    world,
                    settings,
                    clock,
                    SplitMix64(line(batch.counter, index)),
                    line(batch.numbers, index),
                    line(batch.indices, index),
                    line(batch.updates, index),
                    line(batch.visits, index),
                    line(policy, 0),
                    line(batch.moments, index),
                    line(batch.history, index),
                )
                take_step(STEP, agent, BIND(agent, given))
                busy = True


def compiled_advance(
    algorithm: Algorithm, model: World, settings: Settings, tailored: bool
) -> Callable[..., None]:
    """`_advance` for one algorithm: for any job, or `tailored` to this shape and these switches."""
    shape = model[: World._fields.index("n_states")] if tailored else ()
    switches = settings[: Settings._fields.index("gamma" if tailored else "history")]
    classes = memory.classes(algorithm)
    if not settings.checked:
        return _built_in(algorithm.step, classes, shape, switches)
    return _own(own_code.Snapshot(algorithm.step, _REGISTERED), classes, shape, switches)


def _bound(step: Any, classes: Any, shape: Any, switches: Any) -> FunctionType:
    constants = {"STEP": step, "BIND": intrinsics.binder(classes)}
    constants |= {"SHAPE": shape, "SWITCHES": switches}
    return FunctionType(_advance.__code__, globals() | constants)


@cache
def _built_in(step: Any, classes: Any, shape: Any, switches: Any) -> Callable[..., None]:
    advance = _bound(step, classes, shape, switches)
    # numba watches only this file for edits, but it names the cache after the function.
    key = repr((step.__name__, shape, switches)).encode() + _SOURCE
    advance.__qualname__ = f"advance_{hashlib.sha256(key).hexdigest()[:16]}"
    return jit(advance, nogil=True, **_OPTIONS)


@lru_cache(maxsize=32)
def _own(code: own_code.Snapshot, classes: Any, shape: Any, switches: Any) -> Callable[..., None]:
    """A user's code has its indices checked, may allocate, and is not kept on disk."""
    step = code.compiled(partial(njit, boundscheck=True, _nrt=True, error_model="python"))
    return njit(_bound(step, classes, shape, switches), nogil=True)
