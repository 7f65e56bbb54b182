"""Judge REINFORCE against the exact gradient step of a tabular softmax policy.

A state that an episode visits once must move along `onehot(action) - policy`. How far it moves is
the step size times the step's weight, and the weights tell the variants apart.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from refq.checker.judge.evidence import place, show, show_row, transition
from refq.checker.judge.history import History
from refq.checker.judge.schedules import Ordering, Span
from refq.checker.judge.settings import compare
from refq.checker.judge.updates import RELATIVE_ROUNDING
from refq.checker.judge.values import Assessment, undecided
from refq.checker.report import Check, Counterexample, Finding
from refq.checker.trace import Flags, Floats
from refq.learners.rules import reinforce_update, td_target

_MIN_STEPS = 30
_COMMON_DISCOUNTS = (0.99, 0.9, 0.95, 1.0, 0.999, 0.995, *np.arange(98, 0, -1) / 100)


def moves_logits(history: History) -> bool:
    """Do changes come at the ends of episodes, and keep the sum of a row, as gradients do?"""
    trace, writes = history.trace, history.trace.writes
    step, state = writes.step[history.changes], writes.state[history.changes]
    change = (writes.value - history.replaced)[history.changes]
    row = np.unique(step * history.n_states + state, return_inverse=True)[1]
    is_balanced = np.abs(np.bincount(row, change)) < 1e-3 * np.bincount(row, np.abs(change))
    return bool(is_balanced.mean() > 0.5 and trace.last[step].mean() > 0.9)


class Gradient:
    """The steps whose state occurs once in a finished episode, and how their logits moved."""

    def __init__(self, history: History, temperature: float = 1) -> None:
        self.trace = trace = history.trace
        end = trace.episode_end
        self.before = history.value[history.row(trace.episode_start, 0, trace.state)]
        self.before = np.nan_to_num(self.before, nan=history.likely_default)
        self.change = history.value[history.row(end + 1, 0, trace.state)] - self.before
        odds = np.exp((self.before - self.before.max(axis=1, keepdims=True)) / temperature)
        self.policy = odds / odds.sum(axis=1, keepdims=True)
        self.direction = np.where(
            trace.action[:, None] == np.arange(history.n_actions),
            reinforce_update(0, True, self.policy, 1, 1),
            reinforce_update(0, False, self.policy, 1, 1),
        )
        length = np.linalg.norm(self.direction, axis=1)
        self.size = (self.change * self.direction).sum(axis=1) / length**2
        rounding = 4 * RELATIVE_ROUNDING * (1 + np.abs(self.before).max(axis=1))
        self.tolerance = rounding * (1 + np.abs(self.size)) / length
        _, visit, visits = np.unique(
            trace.episode * history.n_states + trace.state, return_inverse=True, return_counts=True
        )
        self.is_only_visit = visits[visit] == 1
        self.steps = history.training & (trace.terminated | trace.truncated)[end]
        self.steps &= self.is_only_visit & (length > 0.01) & np.isfinite(self.size)
        residual = np.abs(self.change - self.size[:, None] * self.direction).max(axis=1)
        self.off_course = self.steps & (residual > self.tolerance * length)
        self.time = np.arange(len(trace)) - trace.episode_start

    @cached_property
    def orderings(self) -> list[Ordering]:
        whole_run = np.zeros_like(self.time)
        length = self.trace.episode_end - self.trace.episode_start
        return [
            Ordering.by("decays over time", whole_run, self.trace.episode, _MIN_STEPS),
            Ordering.by("falls with the episode's length", whole_run, length),
        ]

    def returns(self, gamma: float) -> Floats:
        """The discounted return from each step."""
        returns, value = [], 0.0
        for reward, last in zip(
            self.trace.reward[::-1].tolist(), self.trace.last[::-1].tolist(), strict=True
        ):
            returns.append(value := td_target(reward, value, last, gamma))
        return np.array(returns[::-1])

    def variants(self, gamma: float) -> Iterator[tuple[str, Floats]]:
        """Each right way to weigh a step."""
        returns, discount = self.returns(gamma), gamma**self.time
        yield "", discount * returns
        yield "without the factor gamma^t", returns
        yield "with whole-episode returns", returns[self.trace.episode_start]
        yield (
            "with whole-episode returns, times gamma^t",
            discount * returns[self.trace.episode_start],
        )

    def step_sizes(self, weight: Floats) -> Span | None:
        """A schedule of step sizes that turns these weights into the moves, if there is one."""
        among = self.steps & (np.abs(weight) > 1e-6)
        ends = (self.size + np.array([[-1], [1]]) * self.tolerance) / weight
        implied = Span(ends.min(axis=0), ends.max(axis=0))
        if (implied.high[among] <= 0).any() or (implied.low[among] > 100).any():
            return None
        spans = (order.schedule(implied, among, among, top=100) for order in self.orderings)
        return next((span for span in spans if span), None)

    def baseline(self, gamma: float, alpha: float | None) -> str | None:
        """The kind of baseline that explains the moves, if any does."""
        returns = self.returns(gamma)
        for name, discount in (("", gamma**self.time), (", without the factor gamma^t", 1.0)):
            size, tolerance = self.size / discount, self.tolerance / discount
            if self._is_affine(size, tolerance, returns):
                return f"with a baseline for each episode{name}"
            if alpha and self._is_running_average(
                returns - size / alpha, tolerance / alpha, returns
            ):
                return f"with a learned baseline for each state{name}"
        return None

    def _is_affine(self, size: Floats, tolerance: Floats, returns: Floats) -> bool:
        """Within each episode, do the moves rise along a straight line in the return?"""
        steps = np.flatnonzero(self.steps)
        episodes = np.split(steps, np.flatnonzero(np.diff(self.trace.episode[steps])) + 1)
        episodes = [e for e in episodes if len(e) > 2 and np.ptp(returns[e]) > 0.1]
        for episode in episodes:
            slope, intercept = np.polyfit(returns[episode], size[episode], 1)
            residual = slope * returns[episode] + intercept - size[episode]
            if slope <= 0 or np.abs(residual).max() > 2 * tolerance[episode].max():
                return False
        return len(episodes) >= _MIN_STEPS // 3

    def _is_running_average(self, baseline: Floats, tolerance: Floats, returns: Floats) -> bool:
        """From visit to visit, does each state's baseline move towards the returns it has seen?"""
        order = np.argsort(self.trace.state, kind="stable")
        first, second = order[:-1], order[1:]
        pairs = self.steps[first] & self.steps[second]
        pairs &= self.trace.state[first] == self.trace.state[second]
        first, second = first[pairs], second[pairs]
        slack = tolerance[first] + tolerance[second]
        for target in (returns[first], returns[second]):
            low, high = np.minimum(baseline[first], target), np.maximum(baseline[first], target)
            if ((low - slack <= baseline[second]) & (baseline[second] <= high + slack)).all():
                return len(first) >= _MIN_STEPS
        return False

    def has_no_baseline(self) -> bool:
        """Are one-step episodes weighed by their reward alone?"""
        single = self.steps & self.trace.first & self.trace.last & (self.trace.reward != 0)
        ratio = (self.size / self.trace.reward)[single]
        return len(ratio) > 4 and bool(np.ptp(ratio) <= 1e-3 * np.abs(ratio).max())

    def finding(self, id: str, detail: str, suspects: Flags, alpha: float, gamma: float) -> Finding:
        """The finding, shown on a short episode that no variant explains."""
        trace, weights = self.trace, np.array([weight for _, weight in self.variants(gamma)])
        misses = np.abs(alpha * weights[:, :, None] * self.direction - self.change).max(axis=2)
        wrong = np.flatnonzero(suspects & (misses > self.tolerance).all(axis=0))
        if not len(wrong):
            return Finding.of(id, detail)
        step = wrong[(trace.episode_end - trace.episode_start)[wrong].argmin()]
        weight = weights[0, step]
        action = np.abs(alpha * weight * self.direction[step] - self.change[step]).argmax()
        taken, old, chance = (
            action == trace.action[step],
            self.before[step, action],
            self.policy[step, action],
        )
        expected = float(reinforce_update(old, taken, chance, weight, alpha))
        state = trace.states[trace.state[step]]
        counterexample = Counterexample(
            [
                transition(trace, t)
                for t in range(trace.episode_start[step], trace.episode_end[step] + 1)
            ],
            expected,
            float(old + self.change[step, action]),
            f"before: logits[{state}] = {show_row(self.before[step])}, policy = {show_row(self.policy[step])}\n"
            f"weight = gamma^{self.time[step]} * return = {show(weight)}\n"
            f"logits[{state}, {trace.actions[action]}] = {show(old)} + {show(alpha)} * {show(weight)} * "
            f"({int(taken)} - {show(chance)}) = {show(expected)}",
        )
        location = place(trace, int(trace.episode_end[step]))
        return Finding.of(id, detail, counterexample=counterexample, location=location)


def assess_gradient(history: History) -> Assessment:
    """Judge a run of REINFORCE."""
    trace, gradient = history.trace, Gradient(history)
    known = {role: float(np.nanmax(setting.value)) for role, setting in trace.settings.items()}
    alpha, gamma = known.get("alpha"), known.get("gamma")
    if gradient.off_course.any():
        tempered = (Gradient(history, t) for t in sorted(trace.constants)[:20] if t > 0)
        if any(g.steps.sum() >= _MIN_STEPS and not g.off_course.any() for g in tempered):
            return undecided("Its softmax has a temperature, which refq does not check.")
        detail = "The logits do not move along the gradient of log pi."
        return _failed(gradient, {"update-mismatch": detail}, gradient.off_course, alpha, gamma)
    if gradient.steps.sum() < _MIN_STEPS:
        reason = f"Only {gradient.steps.sum()} steps could be followed: too few to judge."
        return Assessment([Check("update-rule", "not-exercised", reason)], algorithm="reinforce")
    discounts = list(dict.fromkeys([gamma or 1.0, *_COMMON_DISCOUNTS]))
    for discount in discounts:
        for variant, weight in gradient.variants(discount):
            for sign, faults in ((1, {}), (-1, {"wrong-sign": ""})):
                if span := gradient.step_sizes(sign * weight):
                    return _explained(
                        gradient, variant, span.constant(gradient.steps), discount, faults
                    )
    for discount in discounts[:6]:
        if variant := gradient.baseline(discount, alpha):
            return _explained(gradient, variant, None, discount, {})
    if gradient.has_no_baseline():
        detail = "The steps are weighed by something other than their return."
        return _failed(gradient, {"update-mismatch": detail}, gradient.steps, alpha, gamma)
    return undecided(
        "The logits move along the gradient, by weights that fit no baseline refq knows."
    )


def _explained(
    gradient: Gradient, variant: str, alpha: float | None, gamma: float, faults: dict[str, str]
) -> Assessment:
    settings = compare(gradient.trace, alpha, gamma, "reinforce")
    if faults := faults | settings.faults:
        return _failed(gradient, faults, gradient.steps, settings.alpha, settings.gamma)
    name = f"REINFORCE {variant}" if variant else "the exact gradient step"
    check = Check("update-rule", "pass", f"{gradient.steps.sum()} steps: {name}")
    if settings.doubts:
        check = Check("update-rule", "inconclusive", settings.doubts[0])
    facts = [f"The updates are {name}, at a discount of {show(gamma)}."]
    return Assessment([check], facts=facts, algorithm="reinforce")


def _failed(
    gradient: Gradient,
    faults: dict[str, str],
    suspects: Flags,
    alpha: float | None,
    gamma: float | None,
) -> Assessment:
    gamma = 1.0 if gamma is None else gamma
    if alpha is None:
        alpha = float(
            f"{np.nanmedian(np.abs(gradient.size / gradient.returns(gamma))[suspects]):.2g}"
        )
    findings = [
        gradient.finding(id, detail, suspects, alpha, gamma) for id, detail in faults.items()
    ]
    return Assessment([Check("update-rule", "fail")], findings, algorithm="reinforce")
