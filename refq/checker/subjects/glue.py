"""Agents in the style of RL-Glue: `agent_init`, `agent_start`, `agent_step` and `agent_end`."""

import functools
import inspect
from typing import Any

from refq.checker.observation import Observation
from refq.checker.probe.recorder import Run
from refq.checker.probe.stage import Stage
from refq.checker.probe.world import own_worlds
from refq.checker.subjects.entry import Entry
from refq.checker.subjects.running import BUDGET, Attempt
from refq.checker.subjects.signature import Signature
from refq.checker.subjects.supplies import SUPPLIED, Forms, Supplies


def is_glue_step(entry: Entry) -> bool:
    """Is this the `step` of a class that also has the matching `start` and `end`?"""
    if not (entry.method and entry.method.endswith("step")) or inspect.isabstract(entry.subject):
        return False
    prefix = entry.method.removesuffix("step")
    return all(hasattr(entry.subject, prefix + name) for name in ("start", "end"))


def observe_glue(stage: Stage, entry: Entry, stated: dict[str, float]) -> Observation:
    run = Run(BUDGET, may_cut=False, given=stated, flags={"must_mask": True})
    attempt = Attempt(stage, entry.name, functools.partial(_play, stage, entry), run)
    return attempt.add_rate_runs(attempt.observe())


def _play(stage: Stage, entry: Entry, run: Run, facts: list[str]) -> None:
    supplies = Supplies(stage, Forms(next(own_worlds())), run, facts)
    agent, prefix = entry.instantiate(supplies)[0], str(entry.method).removesuffix("step")
    run.roots += [entry.globals, {"subject": agent}]

    def bound(name: str) -> Any:
        method = getattr(agent, prefix + name)
        return supplies.bind(
            Signature.of(method), method, SUPPLIED | {"state", "next_state", "reward"}
        )

    if hasattr(agent, prefix + "init"):
        getattr(agent, prefix + "init")(supplies.values["config"])
    start, step, end = map(bound, ("start", "step", "end"))
    while True:
        action, terminated = start({"state": supplies.env.reset()[0]}), False
        while not terminated:
            next_state, reward, terminated, _, _ = supplies.env.step(action)
            action = (end if terminated else step)({"next_state": next_state, "reward": reward})
