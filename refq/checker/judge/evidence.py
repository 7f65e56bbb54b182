"""From wrong updates to a counterexample that a person can check by hand."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from refq.checker.judge.updates import Updates
from refq.checker.report import Counterexample, Finding
from refq.checker.trace import UNSEEN, Flags, Floats, Trace
from refq.learners.rules import td_target, td_update

#: A longer lead-up explains less than the table's values do.
_LONGEST_STORY = 6
_CANDIDATES = 40

_NEXT_VALUE = {
    "q-learning": "max Q[{}]",
    "sarsa": "Q[{}, next action]",
    "expected-sarsa": "(the policy's average of Q[{}])",
    "double-q": "other Q[{0}, argmax Q[{0}]]",
}


@dataclass(frozen=True)
class Reference:
    """What a right learner does at each update, from the subject's own table."""

    updates: Updates
    algorithm: str
    next_value: Floats
    gamma: float
    alpha: Floats

    def target(self, step: int) -> float:
        updates = self.updates
        terminated = bool(updates.trace.terminated[step])
        return td_target(updates.reward[step], self.next_value[step], terminated, self.gamma)

    def expected(self, step: int) -> float:
        return float(td_update(self.updates.old[step], self.target(step), self.alpha[step]))

    def finding(self, id: str, suspects: Flags, detail: str = "", **fields: Any) -> Finding:
        """The finding, shown on the suspect update with the shortest lead-up."""
        updates, wrong = self.updates, []
        for step in np.flatnonzero(suspects).tolist():
            if abs(self.expected(step) - updates.new[step]) > 2 * updates.tolerance[step]:
                wrong.append(step)
            if len(wrong) == (1 if updates.trace.logged else _CANDIDATES):
                break
        if not wrong:
            return Finding.of(id, detail, **fields)
        stories = [story for step in wrong if (story := self._story(step))]
        steps = min(stories, key=len, default=wrong[:1])
        counterexample = Counterexample(
            [transition(updates.trace, step, self.algorithm == "sarsa") for step in steps],
            self.expected(steps[-1]),
            float(updates.new[steps[-1]]),
            self._arithmetic(steps[-1]),
        )
        location = place(updates.trace, int(updates.placement.window[steps[-1]]))
        return Finding.of(id, detail, counterexample=counterexample, location=location, **fields)

    def _story(self, step: int) -> list[int] | None:
        """The transitions that built the values this update reads, if they are few."""
        updates, history = self.updates, self.updates.history
        window, trace = updates.placement.window, updates.trace
        story, pending = {step}, [step]
        while pending and len(story) <= _LONGEST_STORY:
            t = pending.pop()
            same_pair = updates.pair[:t] == updates.pair[t]
            is_read = same_pair | (updates.placement.state[:t] == trace.next_state[t])
            is_read &= (window[:t] < window[t]) & (updates.change[:t] != 0) & history.training[:t]
            earlier = set(np.flatnonzero(is_read)[: _LONGEST_STORY + 1].tolist()) - story
            story |= earlier
            pending += earlier
        return sorted(story) if len(story) <= _LONGEST_STORY else None

    def _arithmetic(self, step: int) -> str:
        updates, trace = self.updates, self.updates.trace
        pair = f"Q[{trace.states[trace.state[step]]}, {trace.actions[trace.action[step]]}]"
        next_state = trace.states[trace.next_state[step]]
        old, reward, target = (
            show(x) for x in (updates.old[step], updates.reward[step], self.target(step))
        )
        before = f"before: {pair} = {old}, Q[{next_state}] = {show_row(updates.next_row[step])}"
        if self.algorithm == "double-q":
            before += f", other Q[{next_state}] = {show_row(updates.other_row[step])}"
        if trace.terminated[step]:
            sum_ = f"reward = {reward}, since the step terminated"
        else:
            sum_ = (
                f"reward + gamma * {_NEXT_VALUE[self.algorithm].format(next_state)} = "
                f"{reward} + {show(self.gamma)} * {_operand(self.next_value[step])} = {target}"
            )
        update = f"{old} + {show(self.alpha[step])} * ({target} - {_operand(updates.old[step])})"
        return f"{before}\ntarget = {sum_}\n{pair} = {update} = {show(self.expected(step))}"


def show(number: float) -> str:
    return f"{number + 0.0:.6g}"


def show_row(row: Floats) -> str:
    return f"[{', '.join(map(show, row))}]"


def _operand(number: float) -> str:
    return f"({show(number)})" if number < 0 else show(number)


def transition(trace: Trace, step: int, with_next_action: bool = False) -> dict[str, Any]:
    """One step in the user's own labels."""
    fields = {
        "state": trace.states[trace.state[step]],
        "action": trace.actions[trace.action[step]],
        "reward": float(trace.reward[step]),
        "next_state": trace.states[trace.next_state[step]],
        "terminated": bool(trace.terminated[step]),
        "truncated": bool(trace.truncated[step]),
    }
    if with_next_action and trace.next_action[step] != UNSEEN:
        fields["next_action"] = trace.actions[trace.next_action[step]]
    return fields


def place(trace: Trace, step: int) -> str | None:
    """Where the table was written after this step, or after one that ended in the same way."""
    places, step = trace.places, min(step, len(trace) - 1)
    if not isinstance(places, dict):
        return places[step] if len(places) else None

    def unlikeness(other: int) -> tuple[bool, ...]:
        flags = (trace.terminated, trace.truncated, trace.first)
        return other != step, *(flag[other] != flag[step] for flag in flags)

    return places[min(places, key=unlikeness)] if places else None


def stray_finding(updates: Updates, id: str, stray: Flags, detail: str = "") -> Finding:
    """The finding, shown on the first change to a pair that was not due for one."""
    trace, writes = updates.trace, updates.trace.writes
    write = int(stray.argmax())
    step = int(writes.step[write])
    pair = f"Q[{trace.states[writes.state[write]]}, {trace.actions[writes.action[write]]}]"
    old = float(updates.history.replaced[write])
    start = step - 1 if id == "episodes-leak" else trace.episode_start[step]
    counterexample = Counterexample(
        [transition(trace, t) for t in range(max(start, step - _LONGEST_STORY + 1, 0), step + 1)],
        old,
        float(writes.value[write]),
        f"{pair} is not the pair just taken, so it stays {show(old)}",
    )
    return Finding.of(id, detail, counterexample=counterexample, location=place(trace, step))
