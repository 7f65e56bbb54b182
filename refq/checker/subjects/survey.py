"""Work out what kind of subject a callable is, and observe it."""

import contextlib
import copy
import inspect
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from refq.checker.names import is_table_name
from refq.checker.observation import Observation
from refq.checker.options import Options
from refq.checker.probe.stage import Stage
from refq.checker.report import Report
from refq.checker.solvers import check_solver, is_named_as_solver, is_solver
from refq.checker.subjects.agents import TRANSITION, is_episodic, observe_agent
from refq.checker.subjects.entry import Entry
from refq.checker.subjects.glue import is_glue_step, observe_glue
from refq.checker.subjects.supplies import SUPPLIED
from refq.checker.subjects.training import observe_training

_MAX_ENTRIES = 6
_NOT_TRAINING = re.compile("eval|test|demo|render|plot|show|watch|visuali|simulat", re.IGNORECASE)

_ADAPTER = """Wrap it in a function with the usual names, and check that. Either a loop:
    def train(env, alpha, gamma, epsilon):
        return {name}(...)
or one update, which changes q in place:
    def update(q, state, action, reward, next_state, terminated, alpha, gamma):
        {name}(...)"""


def observe_callable(
    stage: Stage, subject: Any, options: Options, method: str | None = None
) -> list[Observation]:
    """Observe a function, a class, an instance, or one method of those."""
    if inspect.ismethod(subject):
        subject, method = subject.__self__, subject.__name__
    entries = [Entry(subject, method)] if method else list(_entries(subject))
    if is_solver(subject, method) and not any(map(_is_learner, entries)):
        return [_as_solver(Entry(subject, method), options)]
    for group in _by_preference(entries, is_named=len(entries) == 1):
        if observations := _observe_all(stage, group, options):
            return observations
    return [_not_understood(entries, subject)]


def observe_definitions(
    stage: Stage, namespace: Mapping[str, Any], options: Options
) -> list[Observation]:
    """Observe what a module defines: its loops if it has any, else its updates, else its solvers."""
    own = [
        value
        for name, value in namespace.items()
        if callable(value)
        and getattr(value, "__module__", None) == namespace["__name__"]
        and not name.startswith("_")
    ]
    own = list({id(value): value for value in own}.values())
    entries = [entry for value in own for entry in _entries(value)]
    for group in _by_preference([entry for entry in entries if _is_learner(entry)], is_named=False):
        if observations := _observe_all(stage, group, options):
            return observations
    # A solver's helpers take the model too, so here it has to be named like one.
    solvers = [
        Entry(value) for value in own if is_solver(value) and is_named_as_solver(value.__name__)
    ]
    solvers = solvers or [
        e
        for e in entries
        if is_named_as_solver(e.method or e.name)
        and (is_solver(e.subject, e.method) or e.takes("env"))
    ]
    if solvers:
        return [_as_solver(solver, options) for solver in solvers[:_MAX_ENTRIES]]
    updates = [
        entry
        for entry in entries
        if re.search("update|learn", entry.name) and len(entry.signature.parameters) > 2
    ]
    return [_not_understood(updates[:1], updates[0].subject)] if updates else []


def _entries(subject: Any) -> Iterator[Entry]:
    owner = subject if inspect.isclass(subject) else type(subject)
    if inspect.isroutine(subject) or (
        callable(subject) and owner.__module__.startswith(("functools", "numba"))
    ):
        yield Entry(subject)
    elif not inspect.isabstract(subject):
        for name, _ in inspect.getmembers(owner, inspect.isfunction):
            if not name.startswith("_") or name == "__call__":
                yield Entry(subject, name)


def _is_update(entry: Entry) -> bool:
    signature = entry.signature
    if signature.missing(SUPPLIED | TRANSITION):
        return False
    if is_episodic(signature):
        return entry.method is not None or signature.takes("table") or "update" in entry.name
    return signature.takes("reward") and (
        entry.method is not None or signature.takes("next_state", "next_row", "next_value")
    )


def _is_learner(entry: Entry) -> bool:
    is_update = _is_update(entry) and entry.signature.takes("reward", "trajectory", "states")
    return is_update or (_is_loop(entry, is_named=False) and "step" in entry.names_used)


def _is_loop(entry: Entry, is_named: bool) -> bool:
    if entry.signature.missing(SUPPLIED) or entry.signature.takes("reward"):
        return False
    return is_named or (
        entry.takes("env", "make_env", "env_name") and bool({"step", "P"} & entry.names_used)
    )


def _by_preference(entries: list[Entry], is_named: bool) -> Iterator[list[Entry]]:
    """A loop shows more than the update that it calls, so loops come first."""
    entries = [e for e in entries if not (e.constructor and e.constructor.missing(SUPPLIED))]
    loops = [
        e
        for e in entries
        if _is_loop(e, is_named) and (is_named or not _NOT_TRAINING.search(e.name))
    ]
    # A loop that another one calls is a part of that one.
    yield [
        e
        for e in loops
        if not any(
            e.name.rpartition(".")[2] in o.names_used - {o.name.rpartition(".")[2]} for o in loops
        )
    ]
    updates = [entry for entry in entries if _is_update(entry)]
    yield [entry for entry in updates if is_glue_step(entry)]
    yield [
        entry for entry in updates if re.search("update|learn|observe", entry.name, re.IGNORECASE)
    ]
    yield updates


def _observe_all(stage: Stage, entries: list[Entry], options: Options) -> list[Observation]:
    return [_observe(stage, entry, options) for entry in entries[:_MAX_ENTRIES]]


def _observe(stage: Stage, entry: Entry, options: Options) -> Observation:
    with _tables_spared(entry):
        if is_glue_step(entry):
            return observe_glue(stage, entry, options.stated)
        if (
            _is_update(entry)
            and entry.signature.takes("reward", "rewards", "trajectory")
            and not entry.signature.takes("env")
        ):
            return observe_agent(stage, entry, options.stated, options.algorithm)
        if "P" in entry.names_used and "step" not in entry.names_used:
            return _as_solver(entry, options)
        stage.read_the_model = False
        observation = observe_training(stage, entry, options.stated)
    if stage.read_the_model and not observation.n_steps:
        return _as_solver(entry, options)
    return observation


@contextlib.contextmanager
def _tables_spared(entry: Entry) -> Iterator[None]:
    """Let the subject train copies of its global tables, so that the user's are kept."""
    tables = {
        name: value
        for name, value in entry.globals.items()
        if is_table_name(name) and isinstance(value, np.ndarray | dict | list)
    }
    entry.globals.update(copy.deepcopy(tables))
    try:
        yield
    finally:
        entry.globals.update(tables)


def _as_solver(entry: Entry, options: Options) -> Observation:
    return Observation(entry.name, report=check_solver(entry.subject, options, entry.method))


def _not_understood(entries: list[Entry], subject: Any) -> Observation:
    """Say what was understood, and how to adapt the rest."""
    name = getattr(subject, "__name__", type(subject).__name__)
    reason = f"refq found no training loop or update in {name}."
    if entries:
        entry = max(
            entries,
            key=lambda entry: (
                bool(re.search("update|learn|train", entry.method or "")),
                len(entry.signature.roles),
            ),
        )
        signatures = [signature for signature in (entry.constructor, entry.signature) if signature]
        understood = [
            f"{n} as {role.replace('_', ' ')}" for s in signatures for n, role in s.roles.items()
        ]
        unknown = [name for s in signatures for name in s.missing(SUPPLIED | TRANSITION)]
        reason = f"refq cannot tell how to call {entry.name}. It understood {', '.join(understood) or 'no argument'}"
        reason += (
            f", and not {', '.join(unknown)}." if unknown else ", which make no loop or update."
        )
    return Observation(
        name, report=Report("error", reason=f"{reason}\n{_ADAPTER.format(name=name)}")
    )
