"""Tell loops, updates and solvers apart, and choose among those that a module defines."""

from __future__ import annotations

import inspect
import re
from collections.abc import Mapping, Sequence
from typing import Any

from refq.checker.parts.bytecode import sets_items
from refq.checker.parts.driver import OFFERED
from refq.checker.parts.entry import Entry
from refq.checker.parts.methods import ENDING
from refq.checker.parts.protocols import glue_protocol
from refq.checker.parts.supplies import SUPPLIED
from refq.checker.solvers.recognition import Solver, is_named_as_solver, is_solver

_NOT_TRAINING = re.compile("eval|test|demo|render|plot|show|watch|visuali|simulat", re.IGNORECASE)
LEARNING = re.compile("update|learn|observe|train", re.IGNORECASE)


def definitions_in(namespace: Mapping[str, Any]) -> dict[str, Any]:
    """A module's own public functions and classes, each under one name."""
    own = {
        id(value): (name, value)
        for name, value in namespace.items()
        if (inspect.isfunction(value) or inspect.isclass(value) or hasattr(value, "__wrapped__"))
        and value.__module__ == namespace["__name__"]
        and not name.startswith("_")
    }
    return dict(own.values())


def entries_of(subject: Any) -> list[Entry]:
    """The function itself, or each public method of a class or instance."""
    entry = Entry(subject)
    if inspect.isroutine(subject) or entry.owner.__module__.startswith(("functools", "numba")):
        return [entry]
    names = [name for name, _ in inspect.getmembers(entry.owner, inspect.isfunction)]
    public = [name for name in names if not name.startswith("_") or name == "__call__"]
    return [] if inspect.isabstract(subject) else [Entry(subject, name) for name in public]


def _can_fill(entry: Entry, offered: set[str]) -> bool:
    is_stuck = entry.constructor and entry.constructor.missing(SUPPLIED)
    return not is_stuck and not entry.signature.missing(offered)


def is_update(entry: Entry) -> bool:
    takes = entry.signature.takes
    if not _can_fill(entry, OFFERED) or ("step" in entry.names_used and takes("env")):
        return False
    if entry.is_episodic:
        has_table = entry.method or takes("table", "state_values")
        return bool(has_table or LEARNING.search(entry.short_name)) and takes(
            "trajectory", "states"
        )
    has_pair = takes("action", "value") and takes("next_state", "next_row", "next_value")
    has_pair |= takes("state_values") and takes("next_state") and not takes("action")
    return takes("reward") and (has_pair or entry.method is not None)


def can_call_as_loop(entry: Entry) -> bool:
    return _can_fill(entry, SUPPLIED) and not entry.signature.takes("reward")


def is_loop(entry: Entry) -> bool:
    """Does it train on an environment: one that it takes, or one of its own?"""
    return can_call_as_loop(entry) and {"step", "reset"} <= entry.names_used and _may_train(entry)


def is_near_miss(entry: Entry) -> bool:
    """Would it be a loop or an update, if all of its arguments were understood?"""
    if not any(signature.missing(OFFERED) for signature in entry.signatures):
        return False
    if {"step", "reset"} <= entry.names_used and entry.takes("env"):
        return _may_train(entry)
    has_a_learners_role = entry.takes("reward", "rewards", "alpha", "gamma", "table")
    is_named = bool(LEARNING.search(entry.short_name))
    return is_named and has_a_learners_role and len(entry.signature.parameters) > 2


def _may_train(loop: Entry) -> bool:
    """A loop that only plays a policy writes to no table, and calls nothing that learns."""
    writes = any(map(sets_items, loop.codes))
    may_learn = writes or any(map(LEARNING.search, [loop.short_name, *loop.names_used]))
    if loop.needs("policy"):  # Evaluating it may be learning its values, or only playing it.
        return writes and any(s.takes("gamma", "alpha") for s in loop.signatures)
    return may_learn and not _NOT_TRAINING.search(loop.short_name)


def loops_among(entries: list[Entry]) -> list[Entry]:
    """Those that take an environment, if any does. A loop that another one calls is part of it."""
    loops = [entry for entry in entries if is_loop(entry)]
    loops = [loop for loop in loops if loop.takes_env] or loops
    inner = {name for loop in loops for name in loop.names_used - {loop.short_name}}
    return [loop for loop in loops if loop.short_name not in inner]


def updates_among(entries: list[Entry]) -> list[Entry]:
    updates = [entry for entry in entries if is_update(entry)]
    # A method for the last step alone is no learner by itself.
    whole = [entry for entry in updates if entry.takes("next_state")] or updates
    whole = [entry for entry in whole if not ENDING.search(entry.short_name)] or whole
    named = [entry for entry in whole if LEARNING.search(entry.short_name)]
    return (
        [entry for entry in whole if glue_protocol(entry)]
        or [entry for entry in named if not any(_is_part_of(entry, other) for other in named)]
        or whole
    )


def _is_part_of(update: Entry, other: Entry) -> bool:
    """A method that another one calls may leave some of the work to that one."""
    is_sibling = update.subject is other.subject and update.method != other.method
    return is_sibling and update.method in other.names_used


def is_planner(entry: Entry) -> bool:
    """Does it read an environment's model, and never step it?"""
    reads_model = "P" in entry.all_names or is_named_as_solver(entry.short_name)
    return entry.takes("env") and reads_model and "step" not in entry.names_used


def solvers_among(definitions: Mapping[str, Any]) -> list[tuple[str, str | None]]:
    """The name and method of each solver, or else of each function that evaluates a policy.

    A solver's helpers take the model too, so here it has to be named like one.
    """
    whole = [n for n, value in definitions.items() if is_solver(value) and is_named_as_solver(n)]
    takers = [
        (name, entry)
        for name, value in definitions.items()
        for entry in entries_of(value)
        if is_solver(value, entry.method) or is_planner(entry)
    ]
    found: Sequence[tuple[str, str | None]] = (
        [(name, None) for name in whole]
        or [(name, e.method) for name, e in takers if is_named_as_solver(e.short_name)]
        or [(name, e.method) for name, e in takers if Solver(e.subject, e.method).evaluates]
        or [(name, e.method) for name, e in takers if is_named_as_solver(name) and e.method][:1]
    )
    return list(found)
