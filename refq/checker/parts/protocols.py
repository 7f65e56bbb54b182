"""An agent that keeps its own place in the episode needs more calls than `act` and `update`."""

from __future__ import annotations

import inspect
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from refq.checker.arguments import FLAGS
from refq.checker.names import argument_role_of, is_table_name, moment_of, setting_of
from refq.checker.parts.entry import Entry
from refq.checker.parts.methods import ENDING, acting_method, methods_of

_OPENING = re.compile("(on_)?((new|start|begin|reset|init)_?episode|episode_(start|begin))")
#: An agent that keeps traces or a buffer may leave it to its caller to empty them.
_CLEARING = re.compile("(reset|clear|zero|init)_?(e|z|.*(elig|trace|buffer|memory).*)?", re.I)
_MAX_PROTOCOLS = 8


class Protocol(NamedTuple):
    """The calls that an episode takes, by the names of the methods."""

    #: Called with the first state. If it is the update itself, the reward is 0.
    opening: str | None = None
    #: Called in place of the update on a step that terminates.
    ending: str | None = None
    #: The update's one state is where the step arrived, though its name does not say so.
    state_is_next: bool = False
    #: Called once, with the settings.
    setup: str | None = None


def glue_protocol(update: Entry) -> Protocol | None:
    """RL-Glue's calls, if this is the `step` of a class with the matching `start` and `end`."""
    if not (update.method and update.method.endswith("step")) or inspect.isabstract(update.subject):
        return None
    start, end, init = (update.method.removesuffix("step") + n for n in ("start", "end", "init"))
    if not (hasattr(update.subject, start) and hasattr(update.subject, end)):
        return None
    return Protocol(start, end, setup=init if hasattr(update.subject, init) else None)


def protocols_of(update: Entry) -> Iterator[Protocol]:
    """Each way in which the agent may be meant to be called, other than the plain one."""
    if not (update.method and update.signature.takes("reward")) or glue_protocol(update):
        return
    takes, acting = update.signature.takes, acting_method(update)
    openings = [m.method for m in _keepers(update) if not m.signature.missing({"state"})]
    openings += [update.method] * (not takes("state", "action"))
    endings = [
        method.method
        for method in _others(update)
        if ENDING.search(method.short_name) and method.signature.takes("reward")
    ]
    recalls = acting is not None and bool(_memory_set_by(acting, update))
    may_be_next = recalls and takes("state") and not takes("next_state")
    choices = itertools.product([None, *openings], [None, *endings], {False, may_be_next})
    yield from itertools.islice(itertools.starmap(Protocol, choices), 1, _MAX_PROTOCOLS)


def unsure_of(update: Entry) -> str | None:
    """What refq cannot know about the calls that this agent needs, if anything."""
    if not (update.method and update.signature.takes("reward")) or glue_protocol(update):
        return None
    if keepers := _keepers(update):
        return f"when to call {' and '.join(method.short_name for method in keepers)}"
    if not update.takes_the_move and not acting_method(update):
        return "how it learns which move was made"
    unused = [m for m in _others(update) if ENDING.search(m.short_name) and m.takes("reward")]
    if unused and not update.signature.takes(*FLAGS):
        return f"when to call {unused[0].short_name}"
    return None


def _others(update: Entry) -> list[Entry]:
    """The public methods besides the one that updates and the one that acts."""
    acting = acting_method(update)
    called = (update.method, acting and acting.method)
    return [m for m in methods_of(update) if m.method not in called and m.short_name[0] != "_"]


def _keepers(update: Entry) -> list[Entry]:
    """The other methods that may tell the agent where it is."""
    has_memory = update.takes("lambda", "n") or any(
        argument_role_of(name) in ("traces", "lambda") for name in update.names_used
    )
    return [
        m
        for m in _others(update)
        if _OPENING.fullmatch(m.short_name)
        or (has_memory and _clears_memory(m))
        or _memory_set_by(m, update)
    ]


def _clears_memory(method: Entry) -> bool:
    """One that makes a new table too is for a new run."""
    keeps_table = not any(is_table_name(name) or name == "V" for name in method.attributes_set)
    return keeps_table and bool(_CLEARING.fullmatch(method.short_name))


def _memory_set_by(method: Entry, update: Entry) -> set[str]:
    """The attributes that the method sets, and from which the update may recall an earlier step."""
    shared = method.attributes_set & update.names_used
    if update.takes_the_move and update.signature.takes("next_state"):
        return set(filter(moment_of, shared))
    return {
        name for name in shared if moment_of(name) or not (is_table_name(name) or setting_of(name))
    }
