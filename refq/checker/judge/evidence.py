"""From a wrong update to a counterexample that a person can check by hand."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from refq.checker.history import Choice, History, Row, Transition, Update
from refq.checker.judge.forms import REFERENCE
from refq.checker.report import Counterexample

NEXT_VALUE = {
    "q-learning": "max {table}[{state}]",
    "sarsa": "{table}[{state}, next action]",
    "expected-sarsa": "(the policy's average of {table}[{state}])",
    "double-q": "other {table}[{state}, argmax {table}[{state}]]",
    "td": "{table}[{state}]",
}


def wrong_value(update: Update, next_value: float, algorithm: str, table: str) -> Counterexample:
    """The reference update, with its arithmetic, beside what the learner stored."""
    transition, expected = update.transition, REFERENCE.new_value(update, next_value)
    cell = cell_name(table, update.state, update.action)
    old, reward = show(update.old), show(update.reward)
    target = show(update.reward + update.gamma * next_value)
    before = f"before: {cell} = {old}"
    if update.next_row is not None:
        before += f", {table}[{transition.next_state}] = {show_row(update.next_row)}"
    if update.other_row is not None:
        before += f", other {table}[{transition.next_state}] = {show_row(update.other_row)}"
    if transition.terminated or update.next_row is None:
        sum_ = f"reward = {reward}, since the episode ended"
    else:
        term = NEXT_VALUE[algorithm].format(table=table, state=transition.next_state)
        sum_ = (
            f"reward + gamma * {term} = "
            f"{reward} + {show(update.gamma)} * {_operand(next_value)} = {target}"
        )
    step = f"{old} + {show(update.alpha)} * ({target} - {_operand(update.old)})"
    return Counterexample(
        [fields_of(transition, algorithm == "sarsa", update.reward)],
        expected,
        update.new,
        f"{before}\ntarget = {sum_}\n{cell} = {step} = {show(expected)}",
    )


def wrong_cell(update: Update, table: str) -> Counterexample:
    """A change to a cell that was not due for one."""
    transition = update.transition
    steps = [transition.previous, transition] if transition.previous else [transition]
    cell = cell_name(table, update.state, update.action)
    return Counterexample(
        [fields_of(step) for step in steps],
        update.old,
        update.new,
        f"{cell} is not the pair just taken, so it stays {show(update.old)}",
    )


def shared_row(history: History) -> Counterexample | None:
    """Where all states have one row, an update changes the next state's value too."""
    for update in history.updates:
        if update.new != update.old and update.transition.next_state not in (None, update.state):
            return wrong_cell(replace(update, state=update.transition.next_state), history.table)
    return None


def value_before(step: Transition) -> float | None:
    return step.choice.rows[0].get(step.action) if step.choice else step.value


def skipped_step(transition: Transition, alpha: float, table: str) -> Counterexample | None:
    """The update that a terminating step was due, if its old value is known."""
    old = value_before(transition)
    if old is None or transition.reward is None or not transition.terminated:
        return None
    state, action, reward = transition.state, transition.action, transition.reward
    update = Update(transition, state, action, old, old, reward, alpha, 0.0, None, None, 0.0)
    return wrong_value(update, 0.0, "q-learning", table)


def fields_of(
    transition: Transition, with_next_action: bool = False, reward: float | None = None
) -> dict[str, Any]:
    """One step in the user's own labels."""
    fields = {
        "state": _label(transition.state),
        "action": _label(transition.action),
        "reward": transition.reward if reward is None else reward,
        "next_state": _label(transition.next_state),
        "terminated": transition.terminated,
        "truncated": transition.truncated,
    }
    if with_next_action and transition.next_action is not None:
        fields["next_action"] = _label(transition.next_action)
    return fields


def _label(value: Any) -> Any:
    """Plain data, since the subject's own classes do not leave its process."""
    if isinstance(value, tuple):
        return tuple(map(_label, value))
    return value if type(value) in (int, float, str, bool, type(None)) else str(value)


def cell_name(table: str, state: Hashable, action: Hashable) -> str:
    return f"{table}[{state}]" if action is None else f"{table}[{state}, {action}]"


def show(number: float) -> str:
    return f"{number + 0.0:.6g}"


def show_row(row: Row) -> str:
    actions: Sequence[Hashable] = list(row)
    if actions == [None]:
        return show(row[None])
    if actions == list(range(len(actions))):
        return f"[{', '.join(map(show, row.values()))}]"
    return "{" + ", ".join(f"{action}: {show(value)}" for action, value in row.items()) + "}"


def show_choice(step: Transition, choice: Choice) -> str:
    values = show_row(choice.rows[0])
    return f"In state {step.state}, with values {values}, it took action {step.action}."


def _operand(number: float) -> str:
    return f"({show(number)})" if number < 0 else show(number)
