"""Check a callable, or what a file defines, in the way that its kind needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn

from refq.checker.arguments import Signature
from refq.checker.conclusion import Judged, conclude
from refq.checker.parts import models, recognition
from refq.checker.parts.conventions import OF_OTHER_CALLS, ONE_STEP, UNDER_WAY, play_likeliest
from refq.checker.parts.driver import OFFERED
from refq.checker.parts.entry import Entry
from refq.checker.parts.loading import load
from refq.checker.parts.methods import acting_method
from refq.checker.parts.protocols import unsure_of
from refq.checker.parts.supplies import PLAIN_VALUES
from refq.checker.parts.trial import Player, Trial
from refq.checker.probe.env import NotOffered
from refq.checker.program import Program, ended_by
from refq.checker.report import Check, Report
from refq.checker.run.child.session import Session
from refq.checker.solvers import is_solver

_USE_A_LOG = "Or log its transitions to a CSV file and check that: see how-to/logs in the manual."
_CHECK_THE_LOOP = "Check a function `train(env)` that sets it up and calls it as you do."
_ADAPTER = """Wrap it in a function with the usual names, and check that. Either a loop:
    def train(env, alpha, gamma, epsilon):
        return {name}(...)
or one update, which changes q in place:
    def update(q, state, action, reward, next_state, terminated, alpha, gamma):
        {name}(...)"""
_INSTANCE = """Build one yourself, for 16 states and 4 actions, and check file.py:agent:
    agent = {name}(...)"""
#: What right code may show when its `policy` is not of the kind that it expects.
_OF_OTHER_POLICY = {
    *("expectation-weights-wrong", "greedy-choice-wrong", "never-explores"),
    "action-never-explored",
}

NOTHING_TO_CHECK = Report(
    "inconclusive",
    reason="It updates no table of values, and defines no training function, agent or update "
    f"that refq recognises. Name one as file.py:name. {_USE_A_LOG}",
    checks=[Check("subject", "not-exercised", "It holds no learner that refq can run.")],
)


def check_callable(program: Program) -> NoReturn:
    """Check a function, a class, an instance, or one method of those."""
    subject, method = load(program)
    entries = [Entry(subject, method)] if method else recognition.entries_of(subject)
    loops, updates = recognition.loops_among(entries), recognition.updates_among(entries)
    if not (loops or updates):
        if is_solver(subject, method) or (len(entries) == 1 and recognition.is_planner(entries[0])):
            _send_solvers(program, [(None, None)])
        if solvers := recognition.solvers_among({"": subject} if len(entries) > 1 else {}):
            _send_solvers(program, [(None, method) for _, method in solvers])
        # A thin wrapper shows nothing of what it does, so it is simply tried.
        loops = [
            entry
            for entry in filter(recognition.can_call_as_loop, entries)
            if len(entries) == 1
            or (recognition.LEARNING.search(entry.short_name) and entry.takes_env)
        ]
    if loops and not loops[0].takes_env:
        report = _run_as_program(program, loops)
        if not updates:
            program.send(report)
        loops = []
    if not (loops or updates):
        program.send(_not_understood(entries, getattr(subject, "__name__", type(subject).__name__)))
    trials = _play(program, loops or updates, is_loop=bool(loops))
    if all(trial.probe.has_told_model and not trial.probe.steps for trial in trials):
        _send_solvers(program, [(None, None)])
    if len(trials) == 1:
        _send_snapshots(program, trials[0])
    program.send(_conclude(program, trials))


def check_definitions(program: Program) -> None:
    """Check the learners that a file defines, or else its solvers. Return if it has neither."""
    definitions = _definitions(program.session)
    entries = [entry for value in definitions.values() for entry in recognition.entries_of(value)]
    loops, updates = recognition.loops_among(entries), recognition.updates_among(entries)
    on_probe = [loop for loop in loops if loop.takes_env]
    # A loop that takes a policy may only play it.
    played = _play(program, on_probe, is_loop=True)
    trials = [t for t in played if t.report.update or not t.convention.entry.needs("policy")]
    trials = trials or _play(program, updates, is_loop=False)
    if not trials and (solvers := recognition.solvers_among(definitions)):
        ran = [e for name, _ in solvers for e in recognition.entries_of(definitions[name])]
        _send_solvers(program, solvers, models.rests_at_ends(ran, program.reader.recording.windows))
    if not trials:
        wrappers = [
            e for e in entries if recognition.can_call_as_loop(e) and e.signature.takes("env")
        ]
        trials = [t for t in _play(program, wrappers, is_loop=True) if t.report.algorithm]
    if trials := trials or [trial for trial in played if trial.error]:
        report = _conclude(program, trials)
        names = " and ".join(trial.convention.entry.name for trial in trials)
        fact = f"{names} {'were' if trials[1:] else 'was'} checked, and no code that calls it."
        program.send(replace(report, facts=[*report.facts, fact]))
    if loops:
        _run_as_program(program, loops)
    if near := list(filter(recognition.is_near_miss, entries)):
        program.send(_not_understood(near, near[0].name))


def defines_any(session: Session) -> bool:
    """Does the file define a learner or a solver that refq could call?"""
    definitions = _definitions(session)
    entries = [entry for value in definitions.values() for entry in recognition.entries_of(value)]
    learners = recognition.loops_among(entries) or recognition.updates_among(entries)
    return bool(learners or recognition.solvers_among(definitions))


def hint_at_definitions(session: Session) -> str | None:
    """For a script that crashed before it trained."""
    entries = [e for value in _definitions(session).values() for e in recognition.entries_of(value)]
    loops = [loop for loop in recognition.loops_among(entries) if loop.takes_env]
    if not (parts := loops or recognition.updates_among(entries)):
        return None
    return f"To leave the script out, check {session.shown(session.path or '')}:{parts[0].name}."


def _definitions(session: Session) -> dict[str, Any]:
    return recognition.definitions_in(vars(session.module)) if session.module else {}


def _send_solvers(
    program: Program, solvers: Sequence[tuple[str | None, str | None]], rests_at_ends: bool = False
) -> NoReturn:
    program.session.send({"solvers": list(solvers), "rests_at_ends": rests_at_ends})
    program.session.finish()


def _send_snapshots(program: Program, trial: Trial) -> None:
    """Code with no source is judged by its values, if refq is sure of how to call it."""
    convention, entry = trial.convention, trial.convention.entry
    is_sure = convention.is_loop or not unsure_of(entry)
    is_plain = not convention.world.shape[1:] and trial.probe.actions == [0, 1, 2, 3]
    if entry.has_source or trial.report.update or trial.error or not (is_sure and is_plain):
        return
    if seen := Player(program, entry).watch(replace(convention, stretch=1)):
        program.session.send({"snapshots": seen})
        program.session.finish()


def _run_as_program(program: Program, loops: Sequence[Entry], **more: Any) -> Report:
    """Run loops that have a world of their own. This returns only if they train no learner."""
    stated, values = dict(program.stated), {**PLAIN_VALUES, **program.stated, **more}

    def call(signature: Signature, function: Any) -> Any:
        """It keeps its own settings. Those that are arguments say what its updates should use."""
        passed = {}
        for parameter in signature.parameters:
            role, default = signature.roles.get(parameter.name, ""), parameter.default
            if role in values and (default is parameter.empty or role in {*stated, *more}):
                passed[parameter.name], default = role, values[role]
            if role in ("alpha", "gamma") and isinstance(default, float) and len(loops) == 1:
                program.stated[role] = default
        program.reader.adopt(function)
        return signature.caller(function, passed)(values)

    def train() -> None:
        for loop in loops:
            owner = call(loop.constructor, loop.subject) if loop.constructor else loop.subject
            call(loop.signature, getattr(owner, loop.method) if loop.method else owner)

    if any(s.missing(set(values)) for loop in loops for s in loop.signatures):
        return _not_understood(list(loops), loops[0].name)
    program.reader.recording.restart()
    windows = program.reader.recording.windows
    windows.is_held = windows.is_shut = False
    marginal, error = program.run(train)
    program.stated = stated
    if error is not None:
        return ended_by(program.session.describe(error))
    return conclude(marginal, program.algorithm) if marginal else NOTHING_TO_CHECK


def _play(program: Program, entries: Sequence[Entry], is_loop: bool) -> list[Trial]:
    trials = [play_likeliest(Player(program, entry), entry, is_loop) for entry in entries]
    lacks = trials[0].probe.lacks if is_loop and len(trials) == 1 and trials[0].error else ""
    # It may take any environment in name, and in fact only the one that has this attribute.
    if lacks and (world := models.classic_world_with(lacks)):
        program.session.note(f"It asks its environment for {lacks}, so it got {world.spec.id}.")
        _run_as_program(program, entries, env=world)
    return trials


def _conclude(program: Program, trials: Sequence[Trial]) -> Report:
    judged = [Judged(trial.convention.entry.name, _report(program, trial)) for trial in trials]
    return conclude(judged, program.algorithm)


def _report(program: Program, trial: Trial) -> Report:
    convention, report = trial.convention, trial.report
    facts = [*report.facts, *_assumptions(trial)]
    if doubt := _doubt(trial, program.algorithm):
        checks = [Check("subject", "inconclusive", doubt)]
        report = Report("inconclusive", reason=doubt, checks=checks, update=report.update)
    if trial.error is not None:
        ending = program.session.describe(trial.error)
        if isinstance(trial.error, NotOffered):
            advice = f"Check a wrapper that supplies it, or the update alone. {_USE_A_LOG}"
            ending.update(reason=f"{trial.error}. {advice}", users_fault=False)
        report = ended_by(ending, report if trial.probe.steps >= UNDER_WAY else None)
        if convention.entry.needs("policy") and trial.probe.steps < UNDER_WAY:
            advice = f"refq tried a function, an array and a dict as its policy. {_CHECK_THE_LOOP}"
            report = replace(report, reason=f"{report.reason}\n{advice}")
        elif convention.entry.method and not convention.is_loop:
            advice = f"refq made the calls listed below. Does it need others? {_CHECK_THE_LOOP}"
            report = replace(report, reason=f"{report.reason}\n{advice}")
    return replace(report, facts=facts)


def _assumptions(trial: Trial) -> list[str]:
    convention, facts = trial.convention, []
    for role, value in convention.sentinel.items():
        facts.append(f"Termination is passed as {role.replace('_', ' ')} {value!r}.")
    if (actions := list(convention.world.actions)) != [0, 1, 2, 3]:
        facts.append(f"It was played with the actions {actions}, which fit its code.")
    if not convention.is_loop and convention.entry.signature.takes("traces"):
        facts.append("Its traces are an argument, so refq passed new ones in each episode.")
    if convention.old_api:
        facts.append("It uses the old Gym API, so it was sent no time limits.")
    elif not convention.may_cut:
        facts.append("It cannot tell a time limit from an end, so it was sent none.")
    return facts


def _doubt(trial: Trial, asked: str | None) -> str | None:
    """Why a fault, or a pass, may come of the way in which refq called it."""
    entry, faults = trial.convention.entry, set(trial.report.faults)
    if faults == {"step-size-out-of-range"} and "alpha" in trial.chosen:
        return (
            "From the step size that refq passed, its own leaves 0 to 1. State yours with --alpha."
        )
    may_average = trial.report.algorithm in (None, "expected-sarsa")
    of_policy = faults & {*_OF_OTHER_POLICY, *["update-mismatch"] * may_average}
    if entry.needs("policy") and of_policy:
        shown = " and ".join(sorted(of_policy))
        return f"It seems to show {shown}, but with a policy that refq made up. {_CHECK_THE_LOOP}"
    unused = sorted(trial.chosen.keys() & {"lambda", "planning_steps"})
    if unused and trial.report and trial.report.algorithm in ONE_STEP and not asked:
        return (
            f"It takes {unused[0].replace('_', ' ')}, and yet each step updates only its own pair, "
            f"as {trial.report.algorithm} does. If that is meant, say so with --algorithm."
        )
    if trial.convention.is_loop:
        return None
    if entry.signature.takes("traces") and not entry.takes("lambda") and faults:
        return f"It takes traces and no lambda, so its caller may keep them. {_CHECK_THE_LOOP}"
    acting, unknown = acting_method(entry), unsure_of(entry)
    suspects = faults & OF_OTHER_CALLS if unknown else set()
    if faults == {"never-explores"} and acting and not acting.uses_epsilon:
        suspects, unknown = faults, f"whether the caller of {acting.short_name} is to explore"
    if not suspects:
        return None
    shown = " and ".join(sorted(suspects))
    return f"It seems to show {shown}, but refq cannot tell {unknown}. {_CHECK_THE_LOOP}"


def _not_understood(entries: list[Entry], name: str) -> Report:
    """Say what was understood, and how to adapt the rest."""
    reason, advice = f"refq found no training loop or update in {name}.", _ADAPTER.format(name=name)
    if entries:
        learning = [entry for entry in entries if recognition.LEARNING.search(entry.short_name)]
        entry = max(learning or entries, key=lambda entry: len(entry.signature.roles))
        roles = {name: role for s in entry.signatures for name, role in s.roles.items()}
        understood = ", ".join(f"{n} as {role.replace('_', ' ')}" for n, role in roles.items())
        unknown = ", ".join(name for s in entry.signatures for name in s.missing(OFFERED))
        rest = f"and not {unknown}" if unknown else "which make no loop or update"
        reason = f"refq cannot tell how to call {entry.name}. "
        reason += f"It understood {understood or 'no argument'}, {rest}."
        if entry.constructor and entry.constructor.missing(OFFERED):
            advice = _INSTANCE.format(name=entry.owner.__name__)
    return Report("error", reason=f"{reason}\n{advice}")
