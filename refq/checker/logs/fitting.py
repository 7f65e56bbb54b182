"""Solve for the few settings under which one rule reproduces the most updates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from refq.checker.judge.forms import FORMS
from refq.checker.logs.fits import NEXT_VALUES, ONE_FACTOR, Fit
from refq.checker.logs.schedules import BY_VISITS, CLOCKS, Schedule, decays
from refq.checker.logs.steps import Floats, Steps, spread
from refq.checker.options import Options
from refq.learners.algorithms import VALUE_LEARNERS

#: Settings are solved on this many updates, and then tried on all.
_SAMPLE = 400
#: A rough step size is a line with this many knots.
_KNOTS = 6
#: So many of the guesses that roughly fit best are solved with each schedule.
_SHORTLIST = 3
#: A guess is dropped if its errors are typically e to this power times those of another.
_MARGIN = 1.5
_ROUNDS = 6
#: In place of an error that overflows, in tolerances.
_HUGE = 1e30


class _Sketch(NamedTuple):
    """How well a guess fits if its step size is any smooth function of a clock."""

    cost: float
    fit: Fit
    sample: Steps
    decays: list[Schedule]


def best_fit(
    steps: Steps, initials: Sequence[float], options: Options, right_only: bool = False
) -> Fit | None:
    """The first fit that reproduces every update, or else the nearest. Right rules come first.

    An initial value other than 0 or NaN is a first guess, to be solved for.
    """
    scored, sketches = [], list[_Sketch]()
    right, wrong = _guesses(steps, initials, options.algorithm)
    for guesses in [right] if right_only else [right, wrong]:
        new = [sketch for guess in guesses if (sketch := _sketch(guess, steps))]
        sketches += new
        near = [s for s in new if s.cost <= _MARGIN + min(other.cost for other in sketches)]
        for fit in _solutions(near, steps):
            # Short of reproducing every update, a further number or a fault must earn its place.
            unexplained = fit.unexplained(steps).sum() * 1.1 ** (
                fit.n_numbers + 3 * (not fit.is_right)
            )
            scored.append(((unexplained, _misses(fit, steps)), fit))
            if not scored[-1][0][1]:
                break
        if scored and min(score for score, _ in scored)[0] == 0:
            break
    return _rounded(min(scored, key=lambda s: s[0])[1], steps, options) if scored else None


def fit_with_start(steps: Steps, options: Options, right_only: bool = False) -> Fit | None:
    """Assume one initial value if that explains the updates, and otherwise none."""
    first = steps.select(steps.visit == 0)
    guess = float(np.median(np.where(np.isnan(first.old), first.new, first.old)))
    initials = [0.0, guess] if guess else [0.0]
    cautious, n_shown = best_fit(steps, [np.nan], options, right_only), 0
    if cautious:
        n_shown = (steps.is_inner & ~np.isnan(cautious.residuals(steps))).sum()
        if not cautious.unexplained(steps).any():
            if extended := _extended(cautious, steps, initials):
                return _rounded(extended, steps, options)
        elif n_shown >= _SAMPLE:
            return cautious
    assumed = best_fit(steps, initials, options, right_only)
    if not (assumed and cautious) or n_shown < _SAMPLE / 10:
        return assumed or cautious
    # A few misses among the rows that it adds leave an initial value standing.
    added = np.isnan(cautious.residuals(steps)).sum()
    return assumed if assumed.unexplained(steps).sum() <= max(added / 10, 1) else cautious


def _extended(fit: Fit, steps: Steps, initials: Sequence[float]) -> Fit | None:
    """A fit to the values that were shown, with an initial value that reproduces the rest."""
    rest = steps.select(
        spread(np.flatnonzero(steps.is_inner & np.isnan(fit.residuals(steps))), _SAMPLE)
    )
    found = []
    for initial, masks in product(initials, (False, True)):
        trial = _solve(
            replace(fit, initial=initial, masks=masks), rest, ("alpha", "gamma", "epsilon")
        )
        if not (trial := _polish(trial, steps)).unexplained(steps).any() and _is_fair(trial, steps):
            found.append((_misses(trial, steps), trial))
            if not found[-1][0]:
                break
    return min(found, key=lambda each: each[0])[1] if found else None


def _guesses(steps: Steps, initials: Sequence[float], asked: str | None) -> list[list[Fit]]:
    right = [r for r in VALUE_LEARNERS if (r == "double-q") == (steps.other_row is not None)]
    right.sort(key=lambda rule: rule != asked)
    wrong = [r for r in NEXT_VALUES if r not in VALUE_LEARNERS]
    wrong = [r for r in wrong if "table" not in r or steps.other_row is not None]
    masks = (False, True)[: 1 + steps.never_tried.any()]
    tables = [(initial, mask) for initial in initials for mask in masks]
    plain = [Fit(rule, *table) for table in tables for rule in right]
    plain = [fit for fit in plain if not (fit.masks and fit.rule == "sarsa")]
    misformed = [replace(fit, form=form) for fit in plain for form in (*FORMS[1:], ONE_FACTOR)]
    return [plain, [Fit(rule, *table) for table in tables for rule in wrong] + misformed]


def _solutions(sketches: list[_Sketch], steps: Steps) -> Iterator[Fit]:
    """The simplest first: constant settings, then a step size that decays, then an epsilon."""
    # An average has more freedom than one value, so it must fit clearly better to go first.
    ranked = sorted(sketches, key=lambda sketch: sketch.cost + 0.2 * bool(sketch.fit.epsilon))
    shortlist, kept = ranked[:_SHORTLIST], {id(sketch) for sketch in ranked[: 3 * _SHORTLIST]}
    for sketch in (sketch for sketch in sketches if id(sketch) in kept):
        for fit in _solved(sketch.fit, sketch.sample, steps):
            yield fit
            if _misses(fit, sketch.sample) < len(sketch.sample) / 20:
                shortlist = shortlist[:1]
    for sketch in (sketch for sketch in shortlist if len(sketch.sample) >= 2 * _KNOTS):
        fits = [sketch.fit]
        for alpha in sketch.decays:
            for fit in _solved(replace(sketch.fit, alpha=alpha), sketch.sample, steps):
                fits.append(fit)
                yield fit
        if sketch.fit.epsilon:
            nearest = min(fits, key=lambda fit: _cost(fit.residuals(sketch.sample)))
            for fit in dict.fromkeys([sketch.fit, nearest]):
                for epsilon in _epsilon_decays(steps):
                    yield from _solved(replace(fit, epsilon=epsilon), sketch.sample, steps)


def _epsilon_decays(steps: Steps) -> Iterator[Schedule]:
    for clock in ("episode", "step"):
        time = getattr(steps, clock).max() * np.array([0, 0.15, 1])
        yield from decays(clock, time, np.array([0.8, 0.4, 0.1]))


def _sketch(fit: Fit, steps: Steps) -> _Sketch | None:
    """A regression, as the change is linear in alpha, alpha gamma and alpha gamma epsilon."""
    if fit.rule == "expected-sarsa":
        fit = replace(fit, epsilon=None if steps.epsilon is not None else Schedule((0.0,)))
    old, values = fit.filled(steps.old), fit.next_values(steps)
    usable = steps.is_inner & (np.ptp(values, axis=1) == 0) & np.isfinite(steps.new - old)
    moved = np.flatnonzero(usable & (np.abs(steps.new - old) > steps.tolerance))
    if not len(moved):
        return None
    # Many first visits are alike, and tell no more than one of them.
    distinct = np.unique(steps.new[moved] + 1j * old[moved], return_index=True)[1]
    chosen = spread(moved[np.sort(distinct)], _SAMPLE)
    sample, old, value = steps.select(chosen), old[chosen], values[chosen, 0]
    formula: Any = fit.form.formula
    plain, full = (formula(old, sample.reward, value, 1, gamma) for gamma in (0, 1))
    terms = [plain - old, value if fit.form is ONE_FACTOR else full - plain]
    terms += [fit.ahead(sample).shortfall[:, 0]] if fit.epsilon else []
    lines = []
    for clock in CLOCKS if steps.alpha is None else CLOCKS[:1]:
        time = np.log1p(getattr(sample, clock))
        early = np.linspace(time.min(), np.quantile(time, 0.6), _KNOTS - 2)
        knots = np.unique([*early, *np.quantile(time, [0.8, 1])])
        knots = knots if len(sample) > 10 * _KNOTS else np.unique(knots[[0, -1]])
        hats = np.array([np.interp(time, knots, one) for one in np.eye(len(knots))])
        basis = hats if sample.alpha is None else sample.alpha[None]
        design = np.concatenate([basis * term for term in terms]).T
        cost, factors = _regress(design, sample.new - old, sample.tolerance)
        lines.append((cost, clock, np.expm1(knots), factors.reshape(len(terms), -1)))
    lines.sort(key=lambda line: line[0])
    cost, _, _, factors = lines[0]
    alpha, *rest = np.median(factors, axis=1)
    fit = replace(fit, gamma=_share(rest[0] / alpha))
    if fit.epsilon:
        fit = replace(fit, epsilon=Schedule((_share(rest[1] / rest[0]),)))
    if steps.alpha is not None:
        return _Sketch(cost, fit, sample, [])
    guesses = [d for _, c, time, f in lines[:2] for d in decays(c, time, f[0].clip(1e-3, 1))]
    return _Sketch(
        cost, replace(fit, alpha=Schedule((_share(alpha),))), sample, [*guesses, BY_VISITS]
    )


def _share(value: float) -> float:
    return float(np.clip(np.nan_to_num(value, nan=0.5), 0.01, 1))


def _regress(design: Floats, change: Floats, tolerance: Floats) -> tuple[float, Any]:
    design, change = _bounded(design / tolerance[:, None]), _bounded(change / tolerance)
    errors = change
    for _ in range(_ROUNDS):
        weights = _weights(errors)
        factors = np.linalg.lstsq(design * weights[:, None], change * weights, rcond=1e-10)[0]
        errors = change - design @ factors
    return _cost(errors), factors


def _bounded(values: Floats) -> Floats:
    return np.where(np.abs(values) < _HUGE, values, _HUGE)


def _weights(errors: Floats) -> Floats:
    """Updates that are far off count for little, so that a wrong one does not bend the settings."""
    middle = len(errors) // 2
    return 1 / np.hypot(errors, 1 + np.partition(np.abs(errors), middle)[middle])


def _cost(errors: Floats) -> float:
    return float(np.log1p(np.abs(_bounded(errors))).mean())


def _misses(fit: Fit, steps: Steps) -> int:
    return int((np.abs(fit.residuals(steps)) > 1).sum())


def _solved(fit: Fit, sample: Steps, steps: Steps) -> Iterator[Fit]:
    """The fit with its numbers solved for, if they are fair."""
    fit = _solve(fit, sample)
    if np.median(np.abs(fit.residuals(sample))) < 1:
        fit = _polish(fit, steps)
    if _is_fair(fit, steps):
        yield fit


def _is_fair(fit: Fit, steps: Steps) -> bool:
    is_fair = all(schedule.is_fair for schedule in (fit.alpha, fit.epsilon) if schedule)
    is_policy = not (fit.epsilon and fit.epsilon.at(steps).max() > 1.001)
    return is_fair and is_policy and fit.alphas(steps).any()


def _polish(fit: Fit, steps: Steps, held: Sequence[str] = ()) -> Fit:
    """Solve again with the updates that it misses, which may pin what the sample left loose."""
    errors = np.abs(fit.residuals(steps))
    if not (errors > 1).any():
        return fit
    parts = [spread(np.flatnonzero(among), _SAMPLE) for among in (errors > 1, errors > 0)]
    return _solve(fit, steps.select(np.union1d(*parts)), held)


def _solve(fit: Fit, sample: Steps, held: Sequence[str] = ()) -> Fit:
    from scipy.optimize import leastsq

    schedules = {name: s for name in ("alpha", "epsilon") if (s := getattr(fit, name))}
    schedules = {name: schedule for name, schedule in schedules.items() if name not in held}
    scalars = ["gamma"] + ["initial"] * bool(np.nan_to_num(fit.initial))
    scalars = [name for name in scalars if name not in held]
    numbers = [getattr(fit, name) for name in scalars]
    numbers += [number for schedule in schedules.values() for number in schedule.numbers]
    if not 0 < len(numbers) <= len(sample):
        return fit

    def with_(numbers: Any) -> Fit:
        rest = iter(np.array(numbers).tolist())
        changes: Any = {name: next(rest) for name in scalars}
        for name, schedule in schedules.items():
            changes[name] = schedule._replace(numbers=tuple(next(rest) for _ in schedule.numbers))
        return replace(fit, **changes)

    ahead = None if "initial" in scalars else fit.ahead(sample)

    def next_values(fit: Fit) -> Floats:
        values = np.where(sample.terminated[:, None], 0, fit.next_values(sample, ahead))
        return values if (values != values[:, :1]).any() else values[:, 0]

    fixed = next_values(fit) if ahead and "epsilon" not in schedules else None

    def errors(numbers: Any, weights: Any = 1) -> Floats:
        trial = with_(numbers)
        values = next_values(trial) if fixed is None else fixed
        return _bounded(trial.errors(sample, values)) * weights

    cost = np.inf
    for _ in range(2 * _ROUNDS):
        weights = _weights(errors(numbers))
        numbers = leastsq(errors, numbers, (weights,), full_output=True, ftol=1e-3, maxfev=60)[0]
        cost, before = _cost(left := errors(numbers)), cost
        if np.abs(left).max() <= 0.7 or cost > 0.9 * before:
            break
    return with_(numbers)


def _rounded(fit: Fit, steps: Steps, options: Options) -> Fit:
    """Give each constant the value that was stated, or else the shortest one, that fits as well."""
    held: list[str] = []
    misses = _misses(fit, steps)
    for name in ("gamma", "alpha", "initial", "epsilon"):
        setting = getattr(fit, name)
        is_schedule = isinstance(setting, Schedule)
        if setting is None or setting != setting or (is_schedule and setting.shape):
            continue
        value = setting.numbers[0] if is_schedule else setting
        stated = [options.stated[name]] if name in options.stated else []
        short = [float(f"{value:.{digits}g}") for digits in range(1, 5)]
        for candidate in dict.fromkeys([*stated, float(round(value)), *short]):
            change: Any = {name: Schedule((candidate,)) if is_schedule else candidate}
            trial = _polish(replace(fit, **change), steps, [*held, name])
            if _is_fair(trial, steps) and _misses(trial, steps) <= misses:
                fit = trial
                held.append(name)
                break
    if fit.epsilon and not fit.epsilon.at(steps).any() and options.algorithm != fit.rule:
        return replace(fit, rule="q-learning", epsilon=None)
    return fit
