"""From a solver's trials to the fields of its report, as plain data."""

from __future__ import annotations

from typing import Any

from refq.checker.run.child.session import Session
from refq.checker.solvers.convention import Convention
from refq.checker.solvers.diagnosis import (
    DOES_NOT_STOP,
    IGNORES_TERMINATED,
    POLICY_NOT_OPTIMAL,
    STOPS_EARLY,
    VALUES_WRONG,
    Trial,
)
from refq.checker.solvers.explanation import explain
from refq.checker.solvers.layouts import FROZEN_LAKE_SIZES, REQUESTED_TOLERANCE

#: Past this stated tolerance, too much would pass for a pass to mean anything.
MAX_TOLERANCE = 0.1
ADAPTER = """If it needs another form of model, check a wrapper that takes a Gymnasium table:
    def solver(P, gamma):
        return {name}(...)  # V, Q or a policy"""


def proven_faults(convention: Convention, trials: list[Trial]) -> list[Trial]:
    """The first trial of each fault. Wrong values spoil a policy, so they stand for it."""
    first: dict[str, Trial] = {}
    for trial in trials:
        kind = VALUES_WRONG if trial.outcome == STOPS_EARLY else trial.outcome
        if trial.is_fault and not (kind == POLICY_NOT_OPTIMAL and VALUES_WRONG in first):
            first.setdefault(kind, trial)
    wrong = first[IGNORES_TERMINATED].wrong if IGNORES_TERMINATED in first else None
    # A policy that is wrong anyway may agree with the one for no ending by chance.
    if POLICY_NOT_OPTIMAL in first and wrong and wrong[0].kind == "policy":
        del first[IGNORES_TERMINATED]
    return [] if _excuse(convention, trials) else list(first.values())


def _excuse(convention: Convention, trials: list[Trial]) -> str | None:
    """Why wrong answers would prove nothing."""
    layout, outcomes = convention.layout, {trial.outcome for trial in trials}
    if "sampled" in outcomes:
        return (
            "Its values are wrong by an amount that changes with the random seed. If it learns "
            "from samples, check it as a learner. If it starts from random values, it stops early."
        )
    if layout.size[0]:
        return (
            "It runs at one size only, and is wrong on other models of that size. "
            "Make it take its sizes and terminal states from the model, and check it again."
        )
    is_early_sweep = trials[0].outcome == STOPS_EARLY and not convention.solver.is_helper
    if not (convention.is_confirmed or is_early_sweep):
        return (
            f"It is wrong on the first model, given {layout}. If that is what it takes, and it is "
            "meant to solve it, that is a bug. " + ADAPTER.format(name=convention.solver.name)
        )
    if layout.evaluates and STOPS_EARLY in outcomes:
        return "It stops short of the policy's values, as modified policy iteration may intend."
    has_no_discount = convention.infers_gamma and convention.gamma == 1
    if has_no_discount and {t.outcome for t in trials if t.is_fault} == {POLICY_NOT_OPTIMAL}:
        return "It may be after the average reward. If it is after the total, say --gamma 1."
    return None


def _doubt(convention: Convention, trials: list[Trial]) -> str | None:
    """Why right answers would not make a pass."""
    layout, outcomes = convention.layout, [trial.outcome for trial in trials]
    if "crashed" in outcomes:
        model = trials[outcomes.index("crashed")].model
        return (
            f"It crashed on a valid model with {model.shape[0]} states and {model.shape[1]} "
            f"actions, at gamma {model.gamma:g}."
        )
    if DOES_NOT_STOP in outcomes:
        return "The models after the one on which it did not stop were not tried."
    if layout.transitions in ("ans", "nas"):
        return (
            f"It reads the model as {layout}, with the next state before the state. "
            "If that is meant, check a wrapper that swaps the two axes. If not, it is a bug."
        )
    if layout.minimises and not convention.solver.speaks_of_costs:
        return (
            "It minimises. If it is given costs, say so in its name or its argument's, as in "
            "`costs`. If it is given rewards, that is a bug."
        )
    if convention.unclear:
        return (
            f"{convention.unclear[0].path} may be a policy or values, but is no valid policy, "
            "nor the right values. Correct it, or check a wrapper that leaves it out."
        )
    if "unreadable" in outcomes:
        return "On some models its answer had no value or no valid action for a state."
    if 2 * outcomes.count("declined") > len(trials):
        return "It declined most of the models."
    if convention.tolerance > MAX_TOLERANCE:
        return f"Its tolerance is so loose that it hides errors. Use {MAX_TOLERANCE} or less."
    return None


def report(
    session: Session, convention: Convention, trials: list[Trial], faults: list[Trial]
) -> dict[str, Any]:
    findings = [explain(session, convention, trial) for trial in faults]
    wrong = {trial.outcome for trial in trials if trial.is_fault or trial.outcome == "sampled"}
    if IGNORES_TERMINATED in wrong and convention.layout.size in FROZEN_LAKE_SIZES:
        wrong.remove(IGNORES_TERMINATED)
        findings.append({"id": "relies-on-zero-terminal-rows", "detail": "They do in FrozenLake."})
    doubt = (wrong and _excuse(convention, trials)) or _doubt(convention, trials)

    def check(id: str, tried: list[Trial], meaning: str, otherwise: str) -> tuple[str, str, str]:
        right = sum(trial.outcome == "right" for trial in tried)
        judged = right + sum(trial.is_fault for trial in tried)
        status = "pass" if right == judged > 0 else "fail" if faults and judged else "not-exercised"
        return id, status, f"right on {right} of {judged} {meaning}" if judged else otherwise

    flagged = [trial for trial in trials if trial.model.needs_flags]
    plain = [t for t in trials if not (t.model.needs_flags and convention.layout.is_gymnasium)]
    checks = [
        check("solver", plain, "hostile and generated models", "no model was answered"),
        check(
            "solver-termination",
            flagged,
            "models whose terminal states have rewards of their own",
            "this form of model has no terminated flag",
        ),
        check(
            "solver-undiscounted",
            [trial for trial in plain if trial.model.gamma == 1],
            "models at gamma 1",
            "gamma 1 is tried if it is the solver's default, or with --gamma 1",
        ),
    ]
    facts = _facts(convention, trials)
    return {"checks": checks, "findings": findings, "doubt": doubt, "facts": facts}


def _facts(convention: Convention, trials: list[Trial]) -> list[str]:
    solver, layout = convention.solver, convention.layout
    called = f"{solver.name}(...).{solver.method}" if solver.method else solver.name
    read = ", ".join(f"{part.kind} from {part.path}" for part in convention.parts)
    gammas = ", ".join(f"{gamma:g}" for gamma in sorted({trial.model.gamma for trial in trials}))
    declined = [trial.call.caveat for trial in trials if trial.outcome == "declined"]
    states = f"{layout.size[0]} states and " if layout.size[0] else ""
    facts = [
        f"refq called {called} with {layout}.",
        read and f"It read {read}.",
        layout.evaluates and "It is judged by the values of the policy that it was given.",
        layout.minimises and "It minimises. Its costs and values are shown negated, as rewards.",
        layout.terminal_value and "A terminal state is taken to be worth its reward.",
        layout.size[1] and f"It runs only with {states}{layout.size[1]} actions.",
        f"Discounts tried: {gammas}."
        if solver.takes("gamma")
        else f"The discount is fixed in the code, and taken as {gammas}.",
        solver.requires("tolerance") and f"refq asked for a tolerance of {REQUESTED_TOLERANCE:g}.",
        f"It may stop at a change of {convention.tolerance:g} per sweep. "
        "Terminal states are not judged.",
        declined and f"It declined {len(declined)} of the models, which is no fault: {declined[0]}",
    ]
    return [str(fact) for fact in facts if fact]
