"""Find the way in which a part is meant to be called, and do not blame it for refq's guesses.

The plain way is tried first, on a short run. Another is tried only while the best so far crashes,
or shows a fault that a wrong guess can cause.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from typing import Any

from refq.checker.names import is_table_name, role_of
from refq.checker.parts.bytecode import looks_up_keys
from refq.checker.parts.driver import STEP_FORMS
from refq.checker.parts.entry import Entry
from refq.checker.parts.methods import acting_method
from refq.checker.parts.policies import POLICY_FORMS
from refq.checker.parts.protocols import Protocol, glue_protocol, protocols_of
from refq.checker.parts.results import PIECES
from refq.checker.parts.supplies import (
    ACTION_ROLES,
    EPISODES,
    SPACE_FORMS,
    STATE_TABLE_KINDS,
    STEPS,
    TABLE_KINDS,
    TABLES,
)
from refq.checker.parts.trial import Convention, Player, Trial
from refq.checker.probe.episodes import GENTLE_REWARDS
from refq.checker.probe.settings import SETTINGS
from refq.checker.probe.spaces import library
from refq.checker.probe.world import MAX_ACTIONS, World, own_worlds, sized_world
from refq.checker.read.expressions import KINDS
from refq.learners.algorithms import VALUE_LEARNERS

ONE_STEP = (*VALUE_LEARNERS, "td")
_SHORT_RUN = 100
#: A part that got through this many steps has understood its arguments.
UNDER_WAY = 60
_SMALL_DECAY = 1e-4

#: Faults that say only that no rule fits.
_UNEXPLAINED = {"update-mismatch", "updates-wrong-cell", "bootstraps-from-wrong-state"}
#: What a right agent shows when its methods are not called as it expects.
OF_OTHER_CALLS = {
    *_UNEXPLAINED,
    *("episodes-leak", "state-not-advanced", "last-transition-dropped", "aliased-rows"),
    *("reward-off-by-one-step", "bootstraps-from-current-state", "bootstraps-past-terminal"),
    *("trace-not-reset", "episode-tail-dropped"),
}
#: What a `decay` near 1 does to a step size from which it is subtracted.
_OF_OTHER_DECAY = {*_UNEXPLAINED, "wrong-sign", "step-size-out-of-range"}
_SENTINELS: list[tuple[str, Any]] = [
    *[("next_state", state) for state in (None, "terminal", -1)],
    *[("next_action", None), ("actions", [])],
]


def play_likeliest(player: Player, entry: Entry, is_loop: bool) -> Trial:
    """A full run of the convention that fits best."""
    plain = Convention(
        entry, is_loop, next(own_worlds()), protocol=glue_protocol(entry) or Protocol()
    )
    if player.program.algorithm in ONE_STEP:  # Its defaults may be what makes it that algorithm.
        plain = replace(plain, kept=frozenset(["lambda", "n", "planning_steps"]))
    best = _first_that_runs(player, plain, _worlds(entry, player))
    if not is_loop:
        others = (replace(plain, protocol=protocol) for protocol in protocols_of(entry))
        for other in others:
            if _may_be_misread(best, OF_OTHER_CALLS):
                best = _better(best, _first_that_runs(player, other, _worlds(entry, player)))
    best = _with_own_actions(player, best)
    if is_loop and "n" in best.chosen and best.probe.episodes.count == SETTINGS["n"]:
        best = _with_n_as_episodes(player, best)
    if entry.takes("decay", "config") and _may_be_misread(best, _OF_OTHER_DECAY):
        subtracted = replace(best.convention, values={"decay": _SMALL_DECAY})
        best = _better(best, player.play(subtracted, _SHORT_RUN))
    if not (is_loop or entry.is_episodic or best.convention.is_told_of_termination):
        trials = (player.play(other, _SHORT_RUN) for other in _with_flags(best.convention))
        best = next(filter(_masks, trials), best)
    trial = _play_in_full(player, best)
    if trial.error or "step-size-out-of-range" in trial.report.faults:
        # Its schedule, or its reports of progress, may be made for its own defaults.
        kept = trial.convention.kept | {"alpha", "episodes"}
        own = player.play(replace(trial.convention, kept=kept), _SHORT_RUN)
        trial = trial if own.error else _play_in_full(player, own)
    is_sarsa = trial.report.algorithm == "sarsa" and trial.report.verdict == "pass"
    if is_loop and is_sarsa and trial.convention.may_cut:
        # An action that is carried into the next episode shows only where the last one was cut.
        values = {**trial.convention.values, "episodes": 3 * EPISODES}
        cut = player.play(replace(trial.convention, only_cuts=True, stretch=1, values=values))
        trial = cut if "episodes-leak" in cut.report.faults else trial
    return trial


def _play_in_full(player: Player, short: Trial) -> Trial:
    convention = short.convention
    if short.error and short.probe.steps <= 2:
        return short
    if short.report.algorithm == "monte-carlo" and "episodes-leak" in short.report.faults:
        return short  # It learns from all earlier episodes again, so a full run would take long.
    is_gradient = short.report.algorithm == "reinforce"
    trial = short if short.error or is_gradient else player.play(convention)
    if trial.error or is_gradient:
        gentle = player.play(replace(convention, reward_scale=GENTLE_REWARDS))
        trial = trial if gentle.error else gentle
    if not trial.error and 0 < trial.probe.steps < STEPS / 2:
        # It plays few episodes, so they are made longer.
        stretch = math.ceil(STEPS / trial.probe.steps)
        longer = player.play(replace(trial.convention, stretch=stretch))
        trial = trial if longer.error or trial.report.faults else longer
    return trial


def _first_that_runs(player: Player, plain: Convention, worlds: Iterable[World]) -> Trial:
    """The first form of its arguments on which it does not crash, or the one that got furthest."""
    entry = plain.entry
    failures: list[Trial] = []
    has_spaces = any(
        method.takes("observation_space", "action_space", "states", "actions")
        for method in filter(None, [entry, None if plain.is_loop else acting_method(entry)])
    )
    spaces, apis = SPACE_FORMS[: None if has_spaces else 1], (False, True)[: 1 + plain.is_loop]
    policies = POLICY_FORMS[: None if entry.needs("policy") else 1]
    steps = STEP_FORMS[: None if entry.is_episodic and entry.takes("trajectory") else 1]
    for world in worlds:
        for space, kind, old_api, policy, step in itertools.product(
            spaces, _table_kinds(entry), apis, policies, steps
        ):
            form = replace(plain, world=world, space_form=space, table_kind=kind, old_api=old_api)
            form = replace(form, policy_form=policy, step_form=step)
            trial = player.play(form, _SHORT_RUN)
            # On a table of the wrong kind it may also run, and store nothing.
            is_idle = failures and kind != "array" and not (trial.error or trial.report.update)
            if not is_idle and (not trial.error or trial.probe.steps >= UNDER_WAY):
                return trial
            failures += [] if is_idle else [trial]
    return max(failures, key=lambda failure: failure.probe.steps)


def _table_kinds(entry: Entry) -> list[str]:
    """`if state not in table` runs on an array too, and goes on to wipe its rows."""
    if not entry.takes(*TABLES, "state_values", "traces", "counts", *PIECES):
        return ["array"]
    is_framed = entry.names_used & {"loc", "iloc", "at", "iat"}
    kinds = [
        kind
        for kind in (STATE_TABLE_KINDS if entry.takes("state_values") else TABLE_KINDS)
        if ("array" not in kind or library("numpy"))
        and ("frame" not in kind or (is_framed and library("pandas")))
    ]
    wants_dict = any(map(looks_up_keys, entry.codes))
    return sorted(kinds, key=lambda kind: wants_dict and not kind.startswith("dict"))


def _worlds(entry: Entry, player: Player) -> Iterator[World]:
    """First any that its own variables describe, and last one with the fewest actions."""
    variables = {**entry.variables_used, **player.attributes(entry, next(own_worlds()))}
    worlds = [world for world in own_worlds() if not world.has_arrays or library("numpy")]
    if not entry.takes("n_states", "observation_space", *TABLES):
        worlds[:0] = [sized_world(*shape) for shape in _table_shapes(variables)][:1]
    if not entry.takes(*ACTION_ROLES):
        for actions in _action_lists(variables)[:1]:
            yield from (replace(world, actions=actions) for world in worlds[:2])
    yield from worlds
    yield replace(worlds[0], actions=[0, 1])


def _table_shapes(variables: dict[str, Any]) -> Iterator[tuple[int, int]]:
    for name, table in variables.items():
        if is_table_name(name) and KINDS[type(table)] in ("array", "list"):
            with contextlib.suppress(LookupError, TypeError):
                shape = getattr(table, "shape", None) or (len(table), len(table[0]))
                # The longer axis is the states', unless both are too short to tell.
                sizes = sorted(shape, reverse=True) if max(shape) > 8 else shape
                if len(sizes) == 2 and sizes[0] > 2 and 1 < sizes[1] <= MAX_ACTIONS:
                    yield sizes[0], sizes[1]


def _action_lists(variables: dict[str, Any]) -> list[list[Any]]:
    return [
        list(value)
        for name, value in variables.items()
        if role_of(name) in ACTION_ROLES and isinstance(value, (list, tuple, dict))
        if 1 < len(value) <= MAX_ACTIONS and all(isinstance(action, str) for action in value)
    ]


def _with_own_actions(player: Player, best: Trial) -> Trial:
    """The cells that it compares say what its actions are, where it takes no word of them."""
    convention, own = best.convention, best.compared
    is_told = convention.entry.takes(*ACTION_ROLES) and not best.error
    if is_told or not 1 < len(own) <= MAX_ACTIONS or set(own) == set(convention.world.actions):
        return best
    other = _first_that_runs(player, convention, [replace(convention.world, actions=own)])
    # A maximum that leaves out the last action does so again, whatever the number of actions.
    return other if not other.error and set(other.compared) == set(own) else best


def _with_n_as_episodes(player: Player, best: Trial) -> Trial:
    """A loop that is given n, and plays as many episodes, counts them in it."""
    values = {**best.convention.values, "n": EPISODES}
    return player.play(replace(best.convention, values=values), _SHORT_RUN)


def _with_flags(plain: Convention) -> Iterator[Convention]:
    """An update with no flag by name may have one all the same, or a special value for one."""
    entry = plain.entry
    for parameter in entry.signature.parameters:
        is_unknown = parameter.name not in entry.signature.roles
        if parameter.name == "t" or (is_unknown and parameter.default is False):
            yield replace(plain, entry=replace(entry, flag=parameter.name))
    for role, value in _SENTINELS:
        if entry.signature.takes(role):
            yield replace(plain, sentinel={role: value})


def _masks(trial: Trial) -> bool:
    report = trial.report
    passes = any(check.id == "termination" and check.status == "pass" for check in report.checks)
    is_unmasked = any(finding.id == "relies-on-zero-terminal-rows" for finding in report.findings)
    return passes and not (is_unmasked or trial.error)


def _may_be_misread(trial: Trial, suspects: Set[str]) -> bool:
    return bool(trial.error or _has_doubt(trial) or suspects & {*trial.report.faults})


def _has_doubt(trial: Trial) -> bool:
    report = trial.report
    return "inconclusive" in (report.verdict, *(check.status for check in report.checks))


def _better(first: Trial, second: Trial) -> Trial:
    def badness(trial: Trial) -> tuple[int, ...]:
        report = trial.report
        is_unexplained = not _UNEXPLAINED.isdisjoint(report.faults)
        is_unjudged = not (report.faults or report.algorithm)
        counts = len((OF_OTHER_CALLS | _OF_OTHER_DECAY) & {*report.faults}), len(report.faults)
        return bool(trial.error), is_unjudged, is_unexplained, *counts, _has_doubt(trial)

    return min(first, second, key=badness)
