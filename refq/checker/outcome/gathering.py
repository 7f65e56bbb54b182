"""In the child, after the run: read the table, explore the world, and note the settings."""

from __future__ import annotations

import ast
import contextlib
import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from refq.checker.history import History
from refq.checker.outcome.evidence import Evidence, Rows, UnknownError
from refq.checker.outcome.table import Cells, cells_of, rows_of
from refq.checker.outcome.world import LiveWorld
from refq.checker.read.events import Write
from refq.checker.read.learner import Learner, Source
from refq.checker.read.recording import Recording
from refq.checker.read.world import flat, share
from refq.checker.report import Report
from refq.errors import RefusalError
from refq.model import markov
from refq.model.environments import label, survey
from refq.model.exploration import Survey, World

#: The steps in which the world is explored.
MAX_STEPS = 100_000
#: The largest table that is copied during the run.
_MAX_COPIED = 5_000
_ROLLOUTS, _ROLLOUT_STEPS = 20, 500


class Gatherer:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._copies: dict[int, Cells] = {}

    def note_progress(self) -> None:
        """Copy the table whenever the run has grown by a quarter."""
        updates, streams = self._recording.windows.progress, self._recording.streams
        if streams and updates > 1.25 * max(self._copies, default=0):
            tables = {e.cell.table for e in streams[-1].events if isinstance(e, Write)}
            # Another of its threads may be adding a row.
            with contextlib.suppress(RuntimeError):
                if tables:
                    self._copies[updates] = cells_of(list(tables), _MAX_COPIED) or {}

    def gather(
        self, learners: Sequence[Learner], report: Report, sources: list[str], is_finished: bool
    ) -> dict[str, Any]:
        """A message with the `evidence`, or with the reason why the outcome is `unknown`."""
        self._recording.windows.shut()
        try:
            return {"evidence": self._evidence(learners, report, sources, is_finished).to_data()}
        except UnknownError as error:
            return {"unknown": str(error)}
        except RefusalError as error:
            return {"unknown": f"its world was not explored: {error}"}
        except Exception as error:  # Its world may raise anything at a step that it never took.
            return {"unknown": f"exploring its world raised {error!r}"}

    def _evidence(
        self, learners: Sequence[Learner], report: Report, sources: list[str], is_finished: bool
    ) -> Evidence:
        if len(learners) > 1:
            raise UnknownError("it trains several tables")
        history, source = learners[0].history, learners[0].source
        if not (history and source and source.layout.has_actions):
            raise UnknownError(
                "refq judges no outcome for state values or for returns of several steps"
            )
        sign = -1 if any(finding.id == "minimises-costs" for finding in report.findings) else 1
        layout, world = source.layout, LiveWorld(source, self._recording.streams, sign)
        if (cells := cells_of(layout.tables)) is None:
            raise UnknownError("its table is too large, or of a kind that refq cannot copy")
        table = rows_of(layout, cells, sign)
        actions = _actions(history, table, sign)
        default = sign * layout.tables[0].default

        def by_observation(table: Rows) -> Any:
            rows = {flat(state): row for state, row in table.items()}
            return lambda seen: {
                action: value
                for action in actions
                if (value := rows.get(world.naming(seen), {}).get(action, default)) > -math.inf
            }

        row_at = by_observation(table)
        explored = World(world.reset, world.step, lambda seen: list(row_at(seen)))
        assert world.call.live
        env = getattr(world.call.live[0], "__self__", None) if world.is_as_the_world_pays else None
        found = survey(explored, env, MAX_STEPS)
        earlier = {at: rows_of(layout, copied, sign) for at, copied in self._copies.items()}
        seen = [world.state_of(move, step) for move, step in world.moves]
        firsts = {(u.state, u.action): u.old for u in reversed(_first_updates(source))}
        change = next(_changes(world, found), None)
        if not (change or found.dependence or _covers(found, world)):
            raise UnknownError("exploring its world did not find all that training did")
        return Evidence(
            survey=found,
            rows={state: row_at(state) for state in found.outcomes},
            earlier_rows={
                at: dict(zip(found.outcomes, map(by_observation(rows), found.outcomes)))
                for at, rows in earlier.items()
                if rows
            },
            gamma=_gamma(history),
            updates=self._recording.windows.progress,
            is_finished=is_finished,
            schedule=_schedule(source),
            initial=[sign * float(value) for value in firsts.values()],
            breaks_ties_at_random=_breaks_ties_at_random(history, sign),
            time_limit=min(filter(None, [world.time_limit, found.time_limit]), default=None),
            tests_for_end=_tests_for_end(source, world, sources),
            change=change,
            aliasing=next(_aliases(world, found), None),
            rollouts=[_rollout(world, row_at) for _ in range(_ROLLOUTS * bool(found.dependence))],
            visits=dict(Counter(state for state in seen if state is not None)),
        )


def _actions(history: History, table: Rows, sign: int) -> list[Hashable]:
    """The table's actions. The code must choose among all of them in every state."""
    fullest = max(table.values(), key=len)
    actions = list(dict.fromkeys([*fullest, *(action for row in table.values() for action in row)]))
    for transition in history.transitions:
        if choice := transition.choice:
            offered = {a for a, value in choice.rows[0].items() if math.isfinite(value)}
            is_best = any(
                sign * row.get(transition.action, math.nan) >= max(sign * v for v in row.values())
                for row in choice.rows
            )
            is_hidden = choice.explored is False and not (is_best or transition.first)
            if is_hidden or (choice.compared and not offered <= choice.compared):
                raise UnknownError(
                    "its greedy choice is not simply the best of a row, as with legal moves"
                )
            actions += {label(action) for action in choice.compared or ()} - set(actions)
    return actions


def _breaks_ties_at_random(history: History, sign: int) -> bool:
    """Of its greedy choices among several best actions, are some not the first of them?"""
    passed_over = []
    for transition in history.transitions:
        if (choice := transition.choice) and not choice.explored:
            row = {action: sign * value for action, value in choice.rows[0].items()}
            best = [action for action in row if row[action] == max(row.values())]
            if len(best) > 1:
                passed_over.append(transition.action != best[0])
    return share(passed_over) > 0.2


def _covers(found: Survey, world: LiveWorld) -> bool:
    """Has the survey every state that training was in, and an end if training met one?"""
    moves = {o[::2] for row in found.outcomes.values() for seen in row.values() for o in seen}
    states, has_end = {*found.outcomes, *(to for to, _ in moves)}, any(end for _, end in moves)
    steps = [world.outcome_of(step) for move, step in world.moves if not move.transition.truncated]
    is_ended = any(move.transition.terminated for move, _ in world.moves)
    return all(to in states for to, _, _ in steps) and (has_end or not is_ended)


def _gamma(history: History) -> float:
    gammas = {round(float(update.gamma), 6) for update in history.updates if update.alpha > 1e-9}
    if not gammas or max(gammas) - min(gammas) > 1e-4 or not 0 <= max(gammas) <= 1:
        raise UnknownError("it has no one discount from 0 to 1")
    return max(gammas)


def _first_updates(source: Source) -> list[Any]:
    moves = next(stretch.moves for stretch in source.stretches if stretch.moves)
    return [move.transition.update for move in moves if move.transition.update]


def _schedule(source: Source) -> list[tuple[int, float, float]]:
    """Empty unless it is epsilon-greedy, with one update a step and one step size at a time."""
    schedule: list[tuple[int, float, float]] = []
    transitions = [move.transition for stretch in source.stretches for move in stretch.moves]
    choices = [(t.action, t.choice) for t in transitions if t.choice]
    is_greedy = all(
        choice.compared
        and choice.epsilon is None
        and not choice.drew
        and any(row.get(action) == max(row.values()) for row in choice.rows)
        for action, choice in choices
    )
    for stretch in source.stretches:
        if stretch.replays:
            return []
        for at, move in enumerate(move for move in stretch.moves if move.rule):
            choice, update = move.transition.choice, move.transition.update
            if choice and update and (is_greedy or choice.epsilon is not None):
                schedule.append((stretch.stream.progress + at, choice.epsilon or 0, update.alpha))
    pairs = zip(schedule, schedule[1:])
    if any(b[1] > a[1] + 1e-6 or b[2] > a[2] * 1.001 for a, b in pairs):
        return []  # They follow counts of visits.
    return [(at, float(epsilon), float(alpha)) for at, epsilon, alpha in schedule]


def _tests_for_end(source: Source, world: LiveWorld, sources: list[str]) -> bool:
    """Is the variable that takes the step's first flag read anywhere?"""
    if not (source.world and source.world.flags_at):
        return False
    try:
        statement: Any = ast.parse(world.call.site.code).body[0]
        name = statement.targets[0].elts[source.world.flags_at[0]].id
        nodes = [node for text in sources for node in ast.walk(ast.parse(text))]
    except (SyntaxError, AttributeError, IndexError):
        return False
    return any(isinstance(n, ast.Name) and n.id == name and type(n.ctx) is ast.Load for n in nodes)


def _changes(world: LiveWorld, found: Survey) -> Iterator[str]:
    """In a world with no randomness, the steps of training that it no longer takes."""
    if any(len(seen) > 1 for row in found.outcomes.values() for seen in row.values()):
        return
    for move, step in world.moves:
        state, action = world.state_of(move, step), label(move.action)
        if state is None or move.transition.truncated or move.transition.terminated is None:
            continue
        then, now = world.outcome_of(step), found.outcomes.get(state, {}).get(action)
        if now and then not in now and not (found.time_limit and then[2]):
            yield (
                f"In training, action {action!r} in state {state!r} led to "
                f"{markov.describe(then)}. Now it always leads to {markov.describe(*now)}."
            )
        if step.follows_reset and len(found.starts) == 1 and state not in found.starts:
            [start] = found.starts
            yield f"Training began in {state!r}. Now every episode begins in {start!r}."


def _aliases(world: LiveWorld, found: Survey) -> Iterator[str]:
    owners: dict[Hashable, Hashable] = {}
    for state in found.outcomes:
        if (owner := owners.setdefault(world.naming(state), state)) != state:
            yield f"The world's states {owner!r} and {state!r} share one row of the table."


def _rollout(world: LiveWorld, row_at: Any) -> tuple[list[float], bool]:
    state, rewards = world.reset(), []
    for _ in range(_ROLLOUT_STEPS):
        row = row_at(state)
        (state, reward, terminated), truncated = world.step(max(row, key=row.get))
        rewards.append(reward)
        if terminated or truncated:
            break
    return rewards, terminated
