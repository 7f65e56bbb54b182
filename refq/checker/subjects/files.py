"""Observe a file or a module. This runs in the child process, and changes its state freely."""

import _thread
import ast
import contextlib
import functools
import importlib.util
import random
import signal
import sys
import threading
import time
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
import numpy as np

from refq.checker.child import OutsideWrite
from refq.checker.observation import Observation
from refq.checker.options import Options
from refq.checker.probe.making import probes_from_make
from refq.checker.probe.recorder import Enough, Run
from refq.checker.probe.stage import Stage
from refq.checker.probe.world import NotTabular
from refq.checker.report import Check, Report
from refq.checker.subjects.running import SCRIPT_BUDGET, USE_A_LOG, crash_report, first_that_runs
from refq.checker.subjects.sources import QuietShell, parse
from refq.checker.subjects.survey import observe_callable, observe_definitions
from refq.checker.targets import Target
from refq.errors import InputError

#: How long a script is hurried on after its evidence is in, in case another learner follows.
_HURRY_SECONDS = 0.4


def observe_target(target: Target, options: Options) -> list[Observation]:
    """Run the target's script, or the callable that it names."""
    _prepare_process(target)
    stage = Stage()
    with probes_from_make(stage):
        try:
            if target.name is None:
                assert target.path is not None
                return _observe_file(stage, target.path, options)
            subject, method = _look_up(_import(target), target)
        except InputError:
            raise
        except OutsideWrite as path:
            raise InputError(f"importing it would write to {path}, so it was stopped") from None
        except (Exception, SystemExit) as error:
            return [Observation(target.text, report=crash_report(error))]
        return observe_callable(stage, subject, options, method)


def _prepare_process(target: Target) -> None:
    sys.dont_write_bytecode = True
    sys.argv = [str(target.path or target.module)]
    if target.path:
        # Last, so that a neighbour's `random.py` in a folder of submissions disturbs nobody.
        sys.path += map(str, [target.path.parent, _package_root(target.path), target.folder])
    else:
        sys.path.insert(0, str(target.folder))
    # Code written for Gym runs on Gymnasium's spaces and wrappers, and gets a probe as well.
    for name in [name for name in sys.modules if name.partition(".")[0] == "gymnasium"]:
        sys.modules["gym" + name.removeprefix(gymnasium.__name__)] = sys.modules[name]
    time.sleep = lambda _: None
    random.seed(0)
    np.random.seed(0)


def _package_root(path: Path) -> Path:
    """The folder from which a file inside a package is imported."""
    packages = [folder for folder in path.parents[:4] if (folder / "__init__.py").is_file()]
    return packages[-1].parent if packages else path.parent


def _new_module(name: str, path: Path) -> dict[str, Any]:
    module = sys.modules[name] = ModuleType(name)
    namespace = vars(module)
    namespace["__file__"] = str(path)
    namespace["__package__"] = ".".join(path.parent.relative_to(_package_root(path)).parts)
    if path.suffix.lower() == ".ipynb":
        namespace |= {"get_ipython": lambda: QuietShell(namespace), "display": print}
    return namespace


def _observe_file(stage: Stage, path: Path, options: Options) -> list[Observation]:
    codes = [compile(tree, name, "exec") for tree, name in parse(path)]
    namespace: dict[str, Any] = {}

    def play(run: Run, facts: list[str]) -> None:
        nonlocal namespace
        namespace = _new_module("__main__", path)
        facts.append(
            "Run as a script, with a probe in place of its environment, until the evidence was in."
        )
        if run.old_api:
            facts.append("It uses the old Gym API, so it was sent no time limits.")
        with _Hurry() as run.on_hurry:
            try:
                for code in codes:
                    exec(code, namespace)
            except SystemExit as exit:
                if exit.code or not _is_between_episodes(stage):
                    raise

    def attempts() -> Any:
        for old_api in (False, True):
            yield (
                play,
                Run(
                    SCRIPT_BUDGET,
                    old_api,
                    not old_api,
                    given=options.stated,
                    flags={"tied_to_world": True},
                ),
            )
            if not stage.worlds:
                return

    script = first_that_runs(stage, path.name, attempts())[0]
    has_learned = any(len(t.snapshots) > 1 for r in script.recordings for t in r.tables)
    if has_learned or script.report:
        return [script]
    if observations := observe_definitions(stage, namespace, options):
        return observations
    return [script if script.n_steps else Observation(path.name, report=_nothing_to_check())]


def _is_between_episodes(stage: Stage) -> bool:
    last_steps = [r.recording.steps[-1] for r in stage.recorders.values() if r.recording.steps]
    return all(step.terminated or step.truncated for step in last_steps)


def _nothing_to_check() -> Report:
    reason = (
        "It trains on no environment from gymnasium.make, and defines no training function, agent "
        f"or update that refq recognises. Name one as file.py:name. Is its world hard-wired? {USE_A_LOG}"
    )
    return Report(
        "inconclusive",
        reason=reason,
        checks=[Check("subject", "not-exercised", "It holds no learner that refq can run.")],
    )


class _Hurry:
    """Ends a script a moment after its evidence is in, unless it has begun to learn again."""

    def __init__(self) -> None:
        self.timer: threading.Timer | None = None

    def __enter__(self) -> Any:
        signal.signal(signal.SIGINT, self.interrupt)
        return self.switch

    def __exit__(self, *_: Any) -> None:
        self.switch(False)

    def switch(self, on: bool) -> None:
        timer, self.timer = self.timer, None
        if timer:
            timer.cancel()
        if on:
            self.timer = threading.Timer(_HURRY_SECONDS, _thread.interrupt_main)
            self.timer.start()

    def interrupt(self, *_: Any) -> None:
        if self.timer:
            raise Enough


def _import(target: Target) -> dict[str, Any]:
    """The module's namespace. Statements that would train on import are cut short."""
    if target.module:
        try:
            spec = importlib.util.find_spec(target.module)
        except (ImportError, ValueError):
            spec = None
        if spec is None:
            raise InputError(f"there is no file or module named {target.module}")
        with contextlib.suppress(Enough, NotTabular):
            return vars(importlib.import_module(target.module))
    path = target.path or Path(str(spec and spec.origin))
    namespace = _new_module("checked_" + path.stem.replace(".", "_"), path)
    was_cut = False
    for tree, name in parse(path):
        futures = [
            s for s in tree.body if isinstance(s, ast.ImportFrom) and s.module == "__future__"
        ]
        for statement in tree.body:
            try:
                exec(compile(ast.Module([*futures, statement], []), name, "exec"), namespace)
            except (Enough, NotTabular, OutsideWrite):
                was_cut = True
            except (Exception, SystemExit):
                # What follows training may need its results, and an old loop fails on its first step.
                if not was_cut and str(target.name).partition(".")[0] not in namespace:
                    raise
    return namespace


def _look_up(namespace: dict[str, Any], target: Target) -> tuple[Any, str | None]:
    first, *rest = str(target.name).split(".")
    try:
        owner = functools.reduce(getattr, rest[:-1], namespace[first])
        value = getattr(owner, rest[-1]) if rest else owner
    except (KeyError, AttributeError):
        names = [
            n
            for n, v in namespace.items()
            if getattr(v, "__module__", None) == namespace["__name__"]
        ]
        raise InputError(
            f"there is no {target.name}. The file defines: {', '.join(names) or 'nothing'}"
        ) from None
    is_method = rest and isinstance(owner, type) and not isinstance(value, type)
    return (owner, rest[-1]) if is_method else (value, None)
