"""Play one way of calling a part under the reader, and judge what was read."""

from __future__ import annotations

import contextlib
import copy
import gc
import traceback
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from refq.checker.arguments import FLAGS, switch_on_training
from refq.checker.conclusion import conclude, judge_learners
from refq.checker.history import History, Transition
from refq.checker.names import is_table_name
from refq.checker.parts.driver import STEP_FORMS, Driver
from refq.checker.parts.entry import Entry
from refq.checker.parts.hooks import Hooks
from refq.checker.parts.methods import acting_method
from refq.checker.parts.protocols import Protocol
from refq.checker.parts.snapshots import Snapshots
from refq.checker.parts.supplies import STEPS, SUPPLIED, Supplies
from refq.checker.probe.env import Enough, Probe
from refq.checker.probe.episodes import Episodes
from refq.checker.probe.world import World
from refq.checker.program import Program
from refq.checker.read.events import Look
from refq.checker.read.expressions import KINDS
from refq.checker.read.learners import learners_in
from refq.checker.read.tables import split
from refq.checker.report import Check, Report

#: A loop that is told how many episodes to play may train this many learners, all of them read.
_MAX_LEARNERS = 3
#: A part's run is short, so more of its steps must stay in place for a stale choice to show.
_SELF_LOOPS = 0.2
_USE_NEXT_ACTION = (None, "sarsa", "n-step-sarsa", "sarsa-lambda", "q-lambda")
_NO_UPDATE = "refq saw no update: nothing was added to a table's own values."


@dataclass(frozen=True)
class Convention:
    """One way to call a part."""

    entry: Entry
    #: It steps the environment itself. Otherwise the driver does.
    is_loop: bool
    world: World
    space_form: str = "space"
    table_kind: str = "array"
    old_api: bool = False
    policy_form: str = ""
    #: What each step of a `trajectory` holds.
    step_form: tuple[str, ...] = STEP_FORMS[0]
    protocol: Protocol = field(default_factory=Protocol)
    #: By role, what is passed on termination in place of a flag.
    sentinel: Mapping[str, Any] = field(default_factory=dict)
    #: By role, what is passed in place of refq's usual values.
    values: Mapping[str, Any] = field(default_factory=dict)
    #: The roles whose arguments keep their defaults.
    kept: frozenset[str] = frozenset()
    reward_scale: float = 1
    stretch: int = 1
    only_cuts: bool = False

    @property
    def is_told_of_termination(self) -> bool:
        """Then it must mask. A loop may rely on terminal rows that stay 0."""
        return bool(self.entry.signature.takes(*FLAGS) or self.protocol.ending or self.sentinel)

    @property
    def may_cut(self) -> bool:
        """Can it tell a time limit from a termination?"""
        takes = self.entry.signature.takes
        if self.is_loop:
            return not self.old_api
        return takes("truncated") or (takes("terminated") and takes("done"))


class Trial(NamedTuple):
    convention: Convention
    #: On what was read, whether or not it crashed.
    report: Report
    #: What ended it during its training.
    error: BaseException | None
    probe: Probe
    #: The actions whose values it compared.
    compared: list[Any]
    #: The settings that refq chose for it.
    chosen: dict[str, float]


class Player:
    """Plays trials of one part, each from the same start."""

    def __init__(self, program: Program, entry: Entry) -> None:
        self.program, self._recording = program, program.reader.recording
        self._hooks = Hooks(program.reader, program.session, entry)
        self._globals = entry.globals
        #: Those of every trial, since a model that is global outlives its trial.
        self._steps: list[Transition] = []
        self._saved = {
            name: _copy(value)
            for name, value in entry.globals.items()
            if name in entry.all_names and (is_table_name(name) or type(value) in (int, float))
        }

    def play(
        self, convention: Convention, steps: int = STEPS, snapshots: Snapshots | None = None
    ) -> Trial:
        entry, is_full = convention.entry, steps >= STEPS
        self._restart()
        world = replace(convention.world, self_loops=_SELF_LOOPS)
        probe = Probe(
            Episodes(world, convention.reward_scale, convention.stretch, convention.only_cuts),
            steps
            * (_MAX_LEARNERS if is_full and entry.takes("episodes") and convention.is_loop else 1),
            self._stop_reading,
            convention.may_cut,
            convention.is_told_of_termination,
            convention.old_api,
            may_finish=is_full and convention.is_loop and not snapshots,
            watch=snapshots.note if snapshots else None,
        )
        holders = snapshots.holders if snapshots else []
        values = {**convention.values, **self.program.stated}
        supplies = Supplies(
            probe,
            convention.space_form,
            convention.table_kind,
            values,
            convention.kept - set(self.program.stated),
            convention.policy_form,
        )
        driver, error = None, None
        try:
            agent = self._instantiate(entry, supplies)
            holders += [lambda: getattr(agent, "__dict__", {}), lambda: entry.variables_used]
            if convention.is_loop:
                self._train(entry, agent, supplies)
            else:
                driver = self._driver(convention, agent, supplies)
                holders.insert(0, driver.tables)
                driver.play()
        except Enough:
            pass
        except self.program.session.stop:
            raise
        except BaseException as raised:
            error = raised
        self._stop_reading()
        report = self._judge(convention, supplies, bool(driver and driver.has_chosen))
        facts = [*(f"Called as {call}." for call in supplies.calls), *report.facts]
        if error and convention.is_loop and report.algorithm and self._is_late(error, probe):
            # Code that follows training may well choke on a probe, or on values learned from one.
            reason = self.program.session.describe(error)["reason"]
            facts, error = [*facts, f"Not counted, as it came after training: {reason}"], None
        chosen = {role: v for role, v in supplies.given.items() if role not in self.program.stated}
        return Trial(
            convention, replace(report, facts=facts), error, probe, self._compared(), chosen
        )

    def watch(self, convention: Convention) -> dict[str, Any] | None:
        """Play code that has no source, and say what its tables were. None if it crashed."""
        entry, snapshots = convention.entry, Snapshots(convention.world)
        trial = self.play(replace(convention, values={"planning_steps": 1}), STEPS, snapshots)
        acting, settings = acting_method(entry), {**trial.chosen, **self.program.stated}
        acts = convention.is_loop or bool(acting and acting.uses_epsilon)
        # Its values do not show which actions it takes to be open to it.
        acts &= trial.probe.has_told_actions and trial.probe.ignored_mask
        seen = {
            "records": snapshots.records,
            "settings": settings,
            "facts": trial.report.facts,
            "chooses": acts and "epsilon" in settings,
            "may_know_ends": self._may_be_trained(entry) and not convention.is_told_of_termination,
        }
        return None if trial.error else seen

    def _may_be_trained(self, entry: Entry) -> bool:
        is_instance = bool(entry.method and not entry.constructor)
        return is_instance or any(map(is_table_name, self._saved))

    def attributes(self, entry: Entry, world: World) -> dict[str, Any]:
        """What a class holds once it is built, unless refq's arguments decide that."""
        if not entry.constructor or entry.takes("env", "n_states", "observation_space"):
            return {}
        probe = Probe(Episodes(world), 0, self._stop_reading, False, False, False, False)
        with contextlib.suppress(Exception, Enough):  # A trial will meet this again, and report it.
            agent = self._instantiate(entry, Supplies(probe, "space", "array", {}))
            return {**vars(entry.owner), **vars(agent)}
        return {}

    def _restart(self) -> None:
        for name, saved in self._saved.items():
            _restore(self._globals, name, _copy(saved))
        recording, windows = self._recording, self._recording.windows
        recording.restart()
        recording.failures.clear()
        recording.has_time_limit, windows.is_shut, windows.is_held = False, False, True
        windows.open()

    def _stop_reading(self) -> None:
        self._recording.windows.close()
        self._recording.windows.shut()

    def _instantiate(self, entry: Entry, supplies: Supplies) -> Any:
        if entry.method is None:
            return None
        if entry.constructor:
            agent = supplies.bind(entry.constructor, entry.subject, SUPPLIED)({})
        else:
            agent = _copy(entry.subject)
        switch_on_training(agent)
        return agent

    def _train(self, entry: Entry, agent: Any, supplies: Supplies) -> None:
        """A loop that plays one episode a call is called again and again."""
        function = getattr(agent, entry.method) if entry.method else entry.subject
        train = supplies.bind(entry.signature, self._hooks.read(function, entry.name), SUPPLIED)
        probe = supplies.probe
        while not probe.is_spent:
            episodes, steps = probe.episodes.count, probe.steps
            train({})
            if probe.episodes.count - episodes > 1 or probe.steps == steps:
                return

    def _driver(self, convention: Convention, agent: Any, supplies: Supplies) -> Driver:
        entry, signature = convention.entry, convention.entry.signature
        # An optional next action turns a Q-learning update into SARSA.
        is_required = "next_action" in map(signature.roles.get, signature.missing(set()))
        is_wanted = is_required or self.program.algorithm in _USE_NEXT_ACTION
        passes = signature.takes("next_action") and is_wanted
        protocol, sentinel, form = convention.protocol, convention.sentinel, convention.step_form
        return Driver(entry, agent, supplies, self._hooks, protocol, sentinel, passes, form)

    def _is_late(self, error: BaseException, probe: Probe) -> bool:
        stack = [(frame.f_code, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        has_trained = probe.episodes.count > 2 and not self.program.reader.is_in_training(stack)
        return has_trained or probe.is_spent

    def _judge(self, convention: Convention, supplies: Supplies, refq_chose: bool) -> Report:
        given, algorithm = {**supplies.given, **self.program.stated}, self.program.algorithm
        acting = None if convention.is_loop else acting_method(convention.entry)
        if acting and len(acting.signature.roles) < len(acting.signature.parameters):
            given.pop("epsilon", None)  # The argument that refq does not know may switch it off.
        gc.disable()  # It would walk all that was recorded, again and again.
        learners = learners_in(self._recording, given)
        gc.enable()
        for learner in learners:
            learner.facts = [fact for fact in learner.facts if not fact.startswith("The world is")]
            if learner.history:
                self._tell_what_refq_knows(learner.history, convention, supplies.probe, refq_chose)
        if not (judged := judge_learners(learners, algorithm)):
            return Report.from_checks([Check("update-rule", "not-exercised", _NO_UPDATE)], [])
        return conclude(judged, algorithm)

    def _tell_what_refq_knows(
        self, history: History, convention: Convention, probe: Probe, refq_chose: bool
    ) -> None:
        history.world, may_be_trained = "probe", self._may_be_trained(convention.entry)
        self._steps += history.transitions
        history.other_steps = None if may_be_trained else self._steps
        for step in history.transitions:
            if refq_chose:
                step.choice = None
            elif step.choice and not probe.ignored_mask:
                is_legal = convention.world.is_legal
                rows = [
                    {a: v for a, v in row.items() if is_legal(step.state, a) or a == step.action}
                    for row in step.choice.rows
                ]
                step.choice.rows = rows
            if may_be_trained and step.terminated and not convention.is_told_of_termination:
                # The probe's terminal state may be a live one of the world that it has learned.
                row = step.update.next_row if step.update else None
                step.is_contrived = len(set((row or {}).values())) > 1

    def _compared(self) -> list[Any]:
        events = (event for stream in self._recording.streams for event in stream.events)
        cells = (cell for event in events if isinstance(event, Look) for cell in event.cells)
        actions = dict.fromkeys(
            split(c.path, c.table.axis)[1] for c in cells if c.table.has_actions
        )
        return sorted(actions, key=lambda action: action if isinstance(action, int) else 0)


def _copy(value: Any) -> Any:
    with contextlib.suppress(Exception):  # It may hold a file or a lock.
        return copy.deepcopy(value)
    return value


def _restore(namespace: dict[str, Any], name: str, saved: Any) -> None:
    """A table is refilled in place, since other objects may hold it too."""
    table = namespace[name]
    if type(table) is not type(saved) or KINDS[type(saved)] not in ("array", "list", "dict"):
        namespace[name] = saved
    elif isinstance(table, dict):
        table.clear()
        table.update(saved)
    else:
        table[:] = saved
