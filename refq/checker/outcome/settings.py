"""Causes that lie in a setting. A change is advised only if it worked for the reference learner."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from refq.checker.outcome.causes import not_optimal, show
from refq.checker.outcome.evidence import Evidence
from refq.checker.outcome.standing import SolvedModel, Standing, as_array
from refq.checker.outcome.trials import MAX_STEPS, SEEDS, Phase, Trial, Trials
from refq.checker.report import Finding

#: The epsilon at which exploring has all but stopped.
_DEAD = 0.03
#: The step sizes from which one is suspected of being too small, and too large.
_SMALL, _LARGE = 0.03, 0.15
_LONGER = (3, 10, 30, 100, 1000)


class Change(NamedTuple):
    id: str
    evidence: str
    advice: str
    phases: list[Phase]


def in_the_settings(
    evidence: Evidence, solved: SolvedModel, own: Standing, trials: Trials
) -> Finding:
    if trials.own.is_good:
        luck = f"With these settings the reference learner did well in {_runs(trials.own)}."
        return not_optimal(solved, own, luck)
    for change in _changes(evidence, solved, trials):
        trial = trials.run(change.phases)
        if trial.improves_on(trials.own):
            fix = f"{change.advice} {_tried(trial)} With yours it earned {show(trials.own.value)}."
            return Finding.of(change.id, change.evidence, fix=fix)
    return not_optimal(solved, own, "No change of settings that refq tried was enough.")


def in_the_discount(own: SolvedModel, others: list[SolvedModel], trials: Trials | None) -> Finding:
    id = "discount-too-short" if own.gamma < 1 else "discount-missing"
    detail = (
        f"At {own.gamma:g} there is next to nothing to gain by heading for the goal. "
        f"At {others[0].gamma:g} there is."
    )
    if trials:
        for other in others:
            trial = trials.run(trials.phases, other)
            if trial.is_good:
                fix = f"Use a discount of {other.gamma:g}. {_tried(trial)}"
                return Finding.of(id, detail, fix=fix)
    fix = f"It needs a discount such as {others[0].gamma:g}. That alone may not be enough."
    return Finding.of(id, detail, fix=fix)


def _tried(trial: Trial) -> str:
    return (
        f"With that the reference learner did well in {_runs(trial)}, "
        f"and typically earned {show(trial.value)}."
    )


def _runs(trial: Trial) -> str:
    return f"{trial.successes} of {SEEDS} runs"


def _changes(evidence: Evidence, solved: SolvedModel, trials: Trials) -> Iterator[Change]:
    """First the settings that are suspect in themselves, and then more training."""
    untouched, values = _untouched(evidence, solved)
    detail = f"{untouched:,} of its {values:,} values are still as they began." * bool(untouched)
    advice = "Let epsilon fall in a straight line from 1 to 0.1 over the whole run."
    phases = _with(trials, "epsilon", lambda share: 1 - 0.9 * share)
    exploring = Change("too-little-exploration", detail, advice, phases)
    if death := _death(evidence, trials):
        exploring = exploring._replace(id="exploration-died", evidence=f"{death} {detail}".strip())
    # No step size is to blame for a table that has had nothing to learn from.
    is_starved = untouched > 0.8 * values
    step_sizes = [] if is_starved else list(_step_sizes(evidence, solved, trials))
    first = [exploring] if death or is_starved else []
    yield from [*first, *step_sizes]
    same = Change("too-few-episodes", f"It made {evidence.updates:,} updates.", "", trials.phases)
    for factor in _LONGER:
        changes = [exploring, same] if death else [same, *first]
        for change in [*changes, *step_sizes] if factor * evidence.updates <= MAX_STEPS else ():
            yield _longer(change, factor)
        if factor == _LONGER[1] and not first:
            yield exploring


def _longer(change: Change, factor: int) -> Change:
    advice = f"{change.advice} Train for {factor} times as many episodes".strip()
    is_constant = len({phase[1:] for phase in change.phases}) == 1
    advice += "." if is_constant else ", with any decay stretched to match."
    phases = [phase._replace(episodes=phase.episodes * factor) for phase in change.phases]
    return change._replace(advice=advice, phases=phases)


def _with(trials: Trials, setting: str, value: Callable[[float], float]) -> list[Phase]:
    """The program's schedule in tenths, with one setting a function of the share that is done."""
    ends = np.cumsum([phase.episodes for phase in trials.phases])
    count = min(10, trials.episodes)
    shares = [(tenth + 0.5) / count for tenth in range(count)]
    return [
        trials.phases[int(np.searchsorted(ends, share * trials.episodes))]._replace(
            episodes=round(trials.episodes / count),
            **{setting: value(share)},
        )
        for share in shares
    ]


def _death(evidence: Evidence, trials: Trials) -> str | None:
    """When exploring all but stopped, if that was in the first half of the episodes."""
    dead = [(at, epsilon) for at, epsilon, _ in evidence.schedule if epsilon <= _DEAD]
    alive = sum(phase.episodes for phase in trials.phases if phase.epsilon > _DEAD)
    if not dead or alive >= trials.episodes / 2:
        return None
    (at, epsilon), is_constant = dead[0], evidence.schedule[0][1] == evidence.schedule[-1][1]
    when = "throughout" if is_constant else f"by step {max(at, 1):,}"
    return f"Epsilon was {show(epsilon)} {when}, in a run of {evidence.updates:,} steps."


def _untouched(evidence: Evidence, solved: SolvedModel) -> tuple[int, int]:
    """The values that are still the initial one, and all of them."""
    mdp = solved.mdp
    values = as_array(mdp, evidence.rows)[mdp.available & solved.reached(mdp.available)[:, None]]
    is_uniform = len(set(evidence.initial)) == 1
    return is_uniform * int((values == evidence.initial[0]).sum()), len(values)


def _step_sizes(evidence: Evidence, solved: SolvedModel, trials: Trials) -> Iterator[Change]:
    alpha = evidence.schedule[-1][2]
    small = sum(phase.episodes for phase in trials.phases if phase.alpha <= _SMALL)
    if small > 0.8 * trials.episodes:
        for larger in (0.1,) if solved.is_random else (0.1, 0.5):
            detail, advice = f"It ended at {show(alpha)}.", f"Use a step size of {larger}."
            phases = [phase._replace(alpha=larger) for phase in trials.phases]
            yield Change("step-size-too-small", detail, advice, phases)
    noise, gap = _noise_and_gap(solved, alpha)
    if alpha >= _LARGE and noise > gap / 2:
        detail = (
            f"A step size of {show(alpha)} leaves noise of about {show(noise)} in a value, and the "
            f"best action typically leads by {show(gap)}."
        )
        for smaller in (0.05, 0.02):
            phases = [phase._replace(alpha=smaller) for phase in trials.phases]
            yield Change("step-size-too-large", detail, f"Use a step size of {smaller}.", phases)
        advice = (
            f"Let the step size fall by a constant factor, from {show(alpha)} to 0.01 at the end."
        )
        phases = _with(trials, "alpha", lambda share: alpha * (0.01 / alpha) ** share)
        yield Change("step-size-too-large", detail, advice, phases)


def _noise_and_gap(solved: SolvedModel, alpha: float) -> tuple[float, float]:
    """Over the states of the optimal policy: a value's lasting deviation, and the best's lead.

    A constant step leaves alpha / (2 - alpha) of the variance of the target.
    """
    mdp, solution, state, action = solved.mdp, solved.solution, solved.state, solved.action
    targets = mdp.reward + solved.gamma * np.where(mdp.terminated, 0, solution.v[mdp.next_state])
    variance = np.zeros(mdp.available.shape)
    np.add.at(
        variance, (state, action), mdp.probability * (targets - solution.q[state, action]) ** 2
    )
    worse = mdp.available & ~solution.optimal
    states = solved.reached(solved.only(solution.policy)) & worse.any(axis=1)
    if not states.any():
        return 0.0, 0.0
    gaps = solution.v - np.where(worse, solution.q, -np.inf).max(axis=1)
    noise = np.sqrt(alpha / (2 - alpha) * variance.max(axis=1))
    return float(noise[states].mean()), float(np.median(gaps[states]))
