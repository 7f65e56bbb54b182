"""The training loop, compiled by numba from the very functions that the interpreter runs."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

from numba import extending, types

from refq.learners import agent, intrinsics, loop, policies, rules, sources, world
from refq.learners.agent import Settings
from refq.learners.sources import SplitMix64
from refq.learners.world import World
from refq.machine import jit

_MODULES = (rules, sources, world, policies, agent, loop)
# Read now, so that an edit made while this process runs cannot mislabel what it compiles.
_SOURCE = b"".join(Path(inspect.getfile(module)).read_bytes() for module in (*_MODULES, intrinsics))

# The loop allocates nothing, so it can do without numba's reference counts.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED = {**_OPTIONS, "forceinline": True}
_overload = partial(extending.overload, jit_options=_INLINED, strict=False)
_method = partial(extending.overload_method, jit_options=_INLINED, strict=False)


def _register(module: ModuleType) -> None:
    """Let compiled code call a module's functions as they are, except the three replaced below."""
    replaced = (loop.source_at, world.row, world.prefetch)
    for _, function in inspect.getmembers(module, inspect.isfunction):
        if function.__module__ == module.__name__ and function not in replaced:
            # A compiled function cannot return a record, so `member` is pasted into its caller.
            inline = "always" if function is agent.member else "never"
            extending.register_jitable(**_INLINED, inline=inline)(function)


for _module in _MODULES:
    _register(_module)


@_method(types.BaseNamedTuple, "random")
def _random(self: Any) -> Any:
    return SplitMix64.random if self.instance_class is SplitMix64 else None


@_method(types.BaseNamedTuple, "integers")
def _integers(self: Any, n: Any) -> Any:
    return SplitMix64.integers if self.instance_class is SplitMix64 else None


@_overload(loop.source_at)
def _source_at(counters: Any, seat: Any) -> Any:
    return lambda counters, seat: SplitMix64(counters[seat])


# Only with `_nrt` may a function return an array. This one owns no memory to count references to.
@_overload(world.row, jit_options={**_INLINED, "_nrt": True})
def _row(model: Any, table: Any, state: Any) -> Any:
    return lambda model, table, state: intrinsics.window(table, *world.span(model, state))


@_overload(world.prefetch)
def _prefetch(array: Any, index: Any) -> Any:
    return lambda array, index: intrinsics.prefetch(array, index)


def compiled_advance(model: World, settings: Settings, tailored: bool) -> Callable[..., None]:
    """`loop.advance` as machine code, for any job or `tailored` to this shape and switches."""
    if not tailored:
        return _compile((), ())
    shape = model[: World._fields.index("first_pair")]
    return _compile(shape, settings[: Settings._fields.index("gamma")])


@cache
def _compile(shape: tuple[Any, ...], switches: tuple[Any, ...]) -> Callable[..., None]:
    """The leading fields of the world and the settings become constants, which prune the loop."""
    n_shape, n_switches = len(shape), len(switches)

    def advance(
        model: Any, settings: Any, team: Any, counters: Any, steps: int, episodes: int
    ) -> None:
        fixed_model = World(*(shape + model[n_shape:]))
        fixed_settings = Settings(*(switches + settings[n_switches:]))
        loop.advance(fixed_model, fixed_settings, team, counters, steps, episodes)

    # numba watches only this file for edits, but it names the cache after the function.
    key = repr((shape, switches)).encode() + _SOURCE
    advance.__qualname__ = f"advance_{hashlib.sha256(key).hexdigest()[:16]}"
    return jit(advance, nogil=True, **_OPTIONS)
