"""The loop that an agent's or update function's user would write."""

from __future__ import annotations

import random
from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple

from refq.checker.arguments import FLAGS
from refq.checker.parts.entry import Entry
from refq.checker.parts.hooks import Hooks
from refq.checker.parts.methods import ACTS_WITH, acting_method, closing_methods
from refq.checker.parts.protocols import Protocol
from refq.checker.parts.results import PIECES, Results
from refq.checker.parts.supplies import SUPPLIED, Call, Supplies
from refq.checker.probe.env import ProbeEnv
from refq.checker.read.expressions import KINDS

#: The roles that an update may take.
OFFERED = {
    *SUPPLIED,
    *FLAGS,
    *PIECES,
    *("state", "action", "reward", "next_state", "next_action", "truncated"),
    *("info", "clock", "trajectory", "rewards"),
}
#: What each step of a `trajectory` may be meant to hold.
STEP_FORMS = (
    ("state", "action", "reward"),
    ("state", "reward"),
    ("state", "action", "reward", "next_state"),
    ("state", "action", "reward", "next_state", "terminated"),
)


class Step(NamedTuple):
    state: Any
    action: Any
    reward: float
    next_state: Any
    next_action: Any = None
    terminated: bool = False
    truncated: bool = False


class Driver:
    """Makes an agent act and learn until the probe ends the run. `agent` is None for a function.

    `sentinel` holds, by role, what is passed on termination in place of a flag.
    """

    def __init__(
        self,
        entry: Entry,
        agent: Any,
        supplies: Supplies,
        hooks: Hooks,
        protocol: Protocol,
        sentinel: Mapping[str, Any],
        passes_next_action: bool,
        step_form: Sequence[str],
    ) -> None:
        self._step_form = step_form
        self._entry, self._supplies, self._protocol = entry, supplies, protocol
        self._sentinel, self._passes_next_action = sentinel, passes_next_action
        self._probe, self._random = supplies.probe, random.Random(0)
        self._windows = hooks.recording.windows
        #: The roles that are the same for the method that acts and the one that learns.
        self._context: dict[str, Any] = {"clock": 1, "trajectory": 1, "info": {}}
        #: Whether refq has had to choose an action for it.
        self.has_chosen = False

        def bound(name: str | None, roles: Set[str]) -> Call | None:
            if name is None:
                return None
            method = Entry(agent, name)
            return supplies.bind(method.signature, hooks.read(method.function, name), roles)

        if protocol.setup:
            hooks.read(getattr(agent, protocol.setup), protocol.setup)(supplies["config"])
        offered = OFFERED if passes_next_action else OFFERED - {"next_action"}
        function = getattr(agent, entry.method) if entry.method else entry.subject
        update = supplies.bind(entry.signature, hooks.read(function, entry.name), offered)
        self._results = Results(entry, supplies, update, hooks)
        acting = acting_method(entry)
        self._choose = bound(acting.method if acting else None, ACTS_WITH)
        self._open, self._end = bound(protocol.opening, offered), bound(protocol.ending, offered)
        self._closing = [
            hooks.read(getattr(agent, m.short_name), m.name) for m in closing_methods(entry)
        ]
        env = supplies.get("env") or ProbeEnv(self._probe)
        self._reset, self._step = hooks.read(env.reset, "reset()"), hooks.read(env.step, "step()")

    def tables(self) -> Mapping[str, Any]:
        """Those that refq passes to the update, by role."""
        return self._results.tables

    def play(self) -> None:
        while True:
            steps = self._play_episode()
            if self._entry.is_episodic:
                columns = zip(("states", "actions", "rewards"), map(list, zip(*steps)))
                trajectory = [tuple(getattr(s, field) for field in self._step_form) for s in steps]
                self._results.call({**self._context, **dict(columns), "trajectory": trajectory})
            for close in self._closing:
                close()

    def _play_episode(self) -> list[Step]:
        state, self._context["info"] = self._reset()
        steps: list[Step] = []
        self._results.clear_traces()
        action = self._open_episode(state)
        while True:
            action = self._act(state) if action is None else action
            next_state, reward, terminated, truncated, self._context["info"] = self._step(action)
            next_action = self._act(next_state) if self._passes_next_action else None
            step = Step(state, action, reward, next_state, next_action, terminated, truncated)
            steps.append(step)
            if not self._entry.is_episodic:
                result = self._learn(step)
                # A SARSA update may draw the next action itself, and hand it back.
                next_action = self._as_action(result) if next_action is None else next_action
            if terminated or truncated:
                return steps
            state, action = next_state, next_action

    def _open_episode(self, state: Any) -> Any:
        """The first action, if the agent answers the first state with one."""
        if not self._open:
            return None
        updates = self._windows.updates
        result = self._open(self._by_role(Step(state, None, 0.0, state)))
        if self._protocol.opening == self._entry.method and self._windows.updates != updates:
            raise ValueError("its update cannot open an episode: it learns from that call")
        return self._as_action(result)

    def _as_action(self, result: Any) -> Any:
        is_label = KINDS[type(result)] in ("int", "label") or isinstance(result, str)
        # An agent that is never told its move must be answering with one.
        is_due = not (self._choose or self._entry.signature.takes("action"))
        return result if is_label and (is_due or result in self._probe.actions) else None

    def _act(self, state: Any) -> Any:
        if not self._choose:
            self.has_chosen, actions = True, self._probe.episodes.world.actions
            # Code with fewer actions than the probe should get to show that before it crashes.
            return self._random.choice(actions) if self._probe.steps > 2 else actions[0]
        choice = self._choose({**self._context, "state": state})
        has_extras = isinstance(choice, tuple) and not all(type(part) is int for part in choice)
        return choice[0] if has_extras else choice

    def _learn(self, step: Step) -> Any:
        self._context["clock"] += 1
        call = self._end if step.terminated and self._end else self._results.call
        return call(self._by_role(step))

    def _by_role(self, step: Step) -> dict[str, Any]:
        terminated = step.terminated
        values = {
            **self._context,
            **step._asdict(),
            "done": terminated or (step.truncated and self._entry.signature.takes("terminated")),
            "continuing": float(not terminated),
            "step_discount": self._supplies["gamma"] * (not terminated),
            **(self._sentinel if terminated else {}),
        }
        if self._protocol.state_is_next:
            values["state"] = values["next_state"]
        return values
