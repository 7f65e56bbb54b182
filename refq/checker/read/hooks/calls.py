"""The hooks for calls: steps of a world, random draws, and numerical functions."""

from __future__ import annotations

import functools
import re
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

from refq.checker.read.events import Call, Draw, Toss
from refq.checker.read.expressions import (
    KINDS,
    NUMBERS,
    Node,
    Operation,
    Random,
    Returned,
    holds_a_value,
    is_learned,
    is_number,
    made,
    plain,
)
from refq.checker.read.hooks import chances, library
from refq.checker.read.hooks.records import kept, label, values_of, was_cut, with_values
from refq.checker.read.hooks.results import note_result
from refq.checker.read.hooks.subscripts import Subscripts
from refq.checker.read.recording import Recording
from refq.checker.read.sites import Site
from refq.checker.read.world import has_time_limit

_WORLDS = ("gym", "gymnasium", "refq")
_NUMERICAL = ("numpy", "pandas", "scipy", "math", "statistics", "copy")
_BUILTINS = {"max", "min", "sum", "round", "abs", "float", "int", "list", "tuple", "sorted"}
_METHODS = {"index", "copy"}
_UNIFORM = ("random", "rand", "random_sample", "ranf", "sample", "uniform")
#: In a world of the subject's own, the name is the only sign of a new episode.
_RESET = re.compile("reset|restart|new_?(episode|game)", re.IGNORECASE)

Handler = Callable[..., Any]


class Calls:
    def __init__(
        self, recording: Recording, subscripts: Subscripts, adopt: Callable[[Any], bool]
    ) -> None:
        self._recording, self._subscripts, self._adopt = recording, subscripts, adopt
        self._windows, self._sites = recording.windows, recording.windows.sites
        self._handlers: dict[Hashable, Handler | None] = {}

    def callee(self, site: int, function: Any) -> Any:
        """The function, or one that calls it and notes what it did."""
        owner = getattr(function, "__self__", None) if type(function) in _BOUND else None
        identity: Any = type(function)
        if _is_method(owner):
            identity = getattr(function, "__name__", ""), type(owner)
        elif isinstance(function, _PLAIN):
            identity = getattr(function, "__code__", function)
        try:
            handler = self._handlers[identity]
        except KeyError:
            handler = self._handlers[identity] = self._handler_for(function, owner)
        except TypeError:
            return function
        if handler is None or not self._windows.is_open:
            return function
        return functools.partial(handler, self._sites[site], function)

    def _handler_for(self, function: Any, owner: Any) -> Handler | None:
        name = getattr(function, "__name__", "")
        module = (
            type(owner).__module__ if _is_method(owner) else getattr(function, "__module__", "")
        )
        module = str(module or type(function).__module__)
        package = module.partition(".")[0]
        bases = {(c.__module__.partition(".")[0], c.__name__) for c in type(owner).__mro__}
        if name in ("step", "reset") and any(p in _WORLDS and n.endswith("Env") for p, n in bases):
            self._recording.has_time_limit |= has_time_limit(owner)
            return self._gym
        if isinstance(owner, dict) and type(function) is BuiltinFunctionType:
            return {"get": self._get, "setdefault": self._get}.get(name) or (
                self._view if name in ("values", "items") else None
            )
        if name == "append" and isinstance(owner, (list, deque)):
            return self._append
        if self._adopt(function):
            return self._own
        if package in ("random", "_random") or module.startswith("numpy.random"):
            return self._random
        if name == "sample" and package in _WORLDS:
            return self._random
        if package == "builtins" and name in ("enumerate", "zip"):
            return self._loop
        is_known = name in (_METHODS if _is_method(owner) else _BUILTINS)
        is_table_maker = isinstance(function, type) and KINDS[function] not in NUMBERS
        if (package in _NUMERICAL and not is_table_maker) or (package == "builtins" and is_known):
            return self._numerical
        return None

    def _gym(self, site: Site, function: Any, /, *arguments: Any, **named: Any) -> Any:
        stream = self._recording.stream
        if stream.in_gym:
            return function(*arguments, **named)
        call = self._begin(site, function, arguments, named, is_gym=True)
        stream.in_gym = True
        try:
            result = function(*arguments, **named)
        finally:
            stream.in_gym = False
        return self.finish(call, result) if self._recording.stream is stream else result

    def _own(self, site: Site, function: Any, /, *arguments: Any, **named: Any) -> Any:
        recording = self._recording
        stream, updates = recording.stream, self._windows.updates
        started = len(stream.events)
        result = function(*arguments, **named)
        is_step = values_of(result) and not recording.places.known(result)
        is_reset = _is_reset(getattr(function, "__name__", ""))
        with recording.guard(site):
            if self._windows.updates != updates:
                note_result(recording, site, result, stream.events[started:])
            elif (is_reset or is_step) and recording.stream is stream and not stream.in_gym:
                call = self._begin(site, function, arguments, named, is_gym=False)
                call.started = started
                return self.finish(call, result)
        return result

    def _begin(
        self, site: Site, function: Any, given: tuple[Any, ...], named: dict[str, Any], is_gym: bool
    ) -> Call:
        recording, arguments = self._recording, (*given, *named.values())
        code = getattr(getattr(function, "__func__", function), "__code__", None)
        owner = getattr(function, "__self__", None)
        # A subclass may call its base's method by name, and pass itself.
        if owner is None and given and code and code.co_varnames[:1] == ("self",):
            owner, arguments = given[0], arguments[1:]
        return Call(
            site,
            "gym" if is_gym else code,
            id(owner),
            is_gym,
            _is_reset(getattr(function, "__name__", "")),
            [label(argument) for argument in arguments],
            (),
            live=(function, given, named),
            started=len(recording.stream.events),
        )

    def finish(self, call: Call, result: Any) -> Any:
        """Note the call, and let each number that it returned remember it."""
        makeup, kind = self._recording.makeup, KINDS[type(result)]
        if call.is_reset:
            has_info = kind == "tuple" and len(result) == 2 and isinstance(result[1], dict)
            call.results = [label(result[0] if has_info else result)]
            self._recording.stream.add(call)
            return result
        values = values_of(result)
        # A copy of a row is no step, even before its table is known to be learned.
        tables = {getattr(makeup.of(value), "table", None) for value in values}
        if not any(map(is_number, values)) or (len(tables) == 1 and None not in tables):
            return result
        call.results = [
            None if isinstance(v, dict) and i else label(v) for i, v in enumerate(values)
        ]
        call.was_cut, self._windows.in_a_row = was_cut(values[-1]), 0
        self._recording.stream.add(call)
        for position, value in enumerate(values):
            origin = makeup.of(value)
            if is_number(value) and not (origin and holds_a_value(origin)):
                # A wrapper passes on what an inner call returned.
                is_inner = isinstance(origin, Returned) and origin.call.time >= call.started
                # It may also be a new value, for a table that is not known to be learned yet.
                is_computed = (
                    isinstance(origin, Operation) and origin.tables and not is_learned(origin)
                )
                parts = [origin] if origin and (is_inner or is_computed) else []
                node = made(Returned, float(value), call.site, parts, call=call, position=position)
                values[position] = makeup.tag(value, node)
        return with_values(result, values)

    def _append(self, site: Site, function: Any, value: Any, /) -> None:
        with self._recording.guard(site):
            name = site.text.partition(".append(")[0]
            value = kept(self._recording, site, name, function.__self__, value)
        function(value)

    def _random(self, site: Site, function: Any, /, *arguments: Any, **named: Any) -> Any:
        result, recording = function(*arguments, **named), self._recording
        recording.stream.add(draw := Draw(site))
        self._windows.in_a_row = 0
        with recording.guard(site):
            if not named and (outcomes := chances.outcomes(function, arguments)):
                draw.outcomes, draw.result = outcomes, plain(result)
            if arguments and hasattr(result, "__len__"):  # A shuffled copy of a row.
                recording.look(site, recording.elements(arguments[0], site) or (), is_direct=False)
            if coin := chances.chance_of_first(function.__name__, arguments, named, result):
                recording.stream.add(Toss(site, coin[1], True, Node(coin[0]), ""))
        bounds = [a for a in (*arguments, *named.values()) if is_number(a)]
        is_uniform = function.__name__ in _UNIFORM and bounds in ([], [0], [1], [0, 1])
        is_single = KINDS[type(result)] == "array" and result.size == 1 and result.dtype.kind == "f"
        if is_single:
            node = made(Random, result.item(), site, (), is_uniform=is_uniform)
            recording.makeup.vectors[id(result)] = result, [node]
        elif is_number(result) and not recording.makeup.of(result):
            is_uniform = is_uniform and KINDS[type(result)] == "float"
            return recording.makeup.tag(
                result, made(Random, float(result), site, (), is_uniform=is_uniform)
            )
        return result

    def _get(self, site: Site, function: Any, /, *arguments: Any) -> Any:
        box = function.__self__
        is_new = bool(arguments) and arguments[0] not in box
        value = function(*arguments)
        with self._recording.guard(site):
            return self._subscripts.loaded(site, box, "dict", arguments[0], value, is_new)
        return value

    def _view(self, site: Site, function: Any, /) -> Any:
        """The view of a copy of a row, whose values are its cells."""
        recording, row = self._recording, function.__self__
        if not recording.is_learned_row(row) or not (cells := recording.elements(row, site)):
            return function()
        followed = dict(zip(row, map(recording.makeup.tag, row.values(), cells)))
        return getattr(followed, function.__name__)()

    def _loop(self, site: Site, function: Any, /, *arguments: Any, **named: Any) -> Any:
        return function(*(self._subscripts.entries(site, a) for a in arguments), **named)

    def _numerical(self, site: Site, function: Any, /, *arguments: Any, **named: Any) -> Any:
        recording, name = self._recording, getattr(function, "__name__", "")
        if name in _BUILTINS and len(arguments) == 1 and isinstance(arguments[0], Iterator):
            arguments = (list(arguments[0]),)
        stream, keyed = recording.stream, []  # type: ignore[var-annotated]
        outer, stream.loaded = stream.loaded, keyed if "key" in named else stream.loaded
        scores: list[Any] = []
        is_scored = isinstance(named.get("key"), FunctionType)
        watched = {"key": functools.partial(_score, named["key"], scores)} if is_scored else {}
        try:
            result = function(*arguments, **named | watched)
        finally:
            stream.loaded = outer
        owner = getattr(function, "__self__", None)
        operands = (owner, *arguments) if KINDS[type(owner)] else arguments
        with recording.guard(site):
            if keyed and not library.are_values(scores, keyed):
                recording.look(site, keyed, is_direct=False)
            return library.follow(recording, site, name, operands, named, keyed, result)
        return result


_BOUND = (MethodType, BuiltinFunctionType)
_PLAIN = (FunctionType, BuiltinFunctionType, type)


def _score(key: Callable[[Any], Any], scores: list[Any], item: Any) -> Any:
    scores.append(score := key(item))
    return score


def _is_method(owner: Any) -> bool:
    return owner is not None and not isinstance(owner, (ModuleType, type))


@functools.cache
def _is_reset(name: str) -> bool:
    return bool(_RESET.search(name))
