"""The training loop, compiled by numba from the very functions that the interpreter runs."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numba
from numba.extending import overload_method, register_jitable

from refq.learners import loop, policies, rules, sources, world

_MODULES = (rules, sources, world, policies, loop)
# The loop allocates nothing, so it can do without reference counts, which would triple its time.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED = {**_OPTIONS, "forceinline": True}

for _module in _MODULES:
    for _, _function in inspect.getmembers(_module, inspect.isfunction):
        if _function.__module__ == _module.__name__:
            register_jitable(**_INLINED)(_function)


_method = partial(overload_method, numba.types.BaseNamedTuple, jit_options=_INLINED, strict=False)


@_method("random")
def _random(self: Any) -> Any:
    return sources.SplitMix64.random if self.instance_class is sources.SplitMix64 else None


@_method("integers")
def _integers(self: Any, n: Any) -> Any:
    return sources.SplitMix64.integers if self.instance_class is sources.SplitMix64 else None


@cache
def compile_loop() -> Callable[..., Any]:
    """`loop.advance` as machine code, kept on disk where there is a folder to write to."""
    digest = hashlib.sha256("".join(map(inspect.getsource, _MODULES)).encode()).hexdigest()

    def advance(world, settings, agent, source, clock, last_step, last_episode):
        return loop.advance(world, settings, agent, source, clock, last_step, last_episode)

    # numba watches only this file for edits, but it names the cache after the function.
    advance.__qualname__ = f"advance_{digest[:16]}"
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(advance)
    with suppress(RuntimeError):  # Neither the install nor the user's cache folder is writable.
        dispatcher.enable_caching()
    return dispatcher
