"""How the logits of a tabular softmax policy moved in each episode.

A state that an episode visits once must move along `onehot(action) - policy`. How far it moves is
the step size times the step's weight, and the weights tell the variants of REINFORCE apart.
"""

import numpy as np

from refq.checker.judge.evidence import place, show, show_row, transition
from refq.checker.judge.history import History
from refq.checker.judge.updates import RELATIVE_ROUNDING
from refq.checker.report import Counterexample, Finding
from refq.checker.trace import Flags, Floats
from refq.learners.rules import reinforce_update, td_target


def moves_logits(history: History) -> bool:
    """Do changes come at the ends of episodes, and keep the sum of a row, as gradients do?"""
    trace, writes = history.trace, history.trace.writes
    if trace.logged or not history.changes.any():
        return False
    step, state = writes.step[history.changes], writes.state[history.changes]
    change = (writes.value - history.replaced)[history.changes]
    row = np.unique(step * history.n_states + state, return_inverse=True)[1]
    is_balanced = np.abs(np.bincount(row, change)) < 1e-3 * np.bincount(row, np.abs(change))
    return bool(is_balanced.mean() > 0.5 and trace.last[step].mean() > 0.9)


class Gradient:
    """Arrays with an entry for each step. Those in `steps` can be judged."""

    def __init__(self, history: History, temperature: float = 1) -> None:
        self.trace = trace = history.trace
        self.time = np.arange(len(trace)) - trace.episode_start
        before = history.value[history.row(trace.episode_start, 0, trace.state)]
        self.before = np.nan_to_num(before, nan=history.likely_default)
        after = history.value[history.row(trace.episode_end + 1, 0, trace.state)]
        self.change = after - self.before
        odds = np.exp((self.before - self.before.max(axis=1, keepdims=True)) / temperature)
        self.policy = odds / odds.sum(axis=1, keepdims=True)
        self.direction = np.where(
            trace.action[:, None] == np.arange(history.n_actions),
            reinforce_update(0, True, self.policy, 1, 1),
            reinforce_update(0, False, self.policy, 1, 1),
        )
        length = np.linalg.norm(self.direction, axis=1)
        #: How far the row moved along its direction, and the rounding in that.
        self.size = (self.change * self.direction).sum(axis=1) / length**2
        rounding = 4 * RELATIVE_ROUNDING * (1 + np.abs(self.before).max(axis=1))
        self.tolerance = rounding * (1 + np.abs(self.size)) / length
        visit = trace.episode * history.n_states + trace.state
        _, group, visits = np.unique(visit, return_inverse=True, return_counts=True)
        self.steps = history.training & (trace.terminated | trace.truncated)[trace.episode_end]
        self.steps &= (visits[group] == 1) & (length > 0.01) & np.isfinite(self.size)
        residual = np.abs(self.change - self.size[:, None] * self.direction).max(axis=1)
        self.off_course = self.steps & (residual > self.tolerance * length)

    def returns(self, gamma: float) -> Floats:
        """The discounted return from each step."""
        returns, value = [], 0.0
        steps = zip(self.trace.reward[::-1].tolist(), self.trace.last[::-1].tolist(), strict=True)
        for reward, is_last in steps:
            returns.append(value := td_target(reward, value, is_last, gamma))
        return np.array(returns[::-1])

    def variants(self, gamma: float) -> dict[str, Floats]:
        """Each right way to weigh the steps with no baseline. The first is the exact one."""
        returns, discount = self.returns(gamma), gamma**self.time
        whole = returns[self.trace.episode_start]
        return {
            "the exact gradient step": discount * returns,
            "REINFORCE without the factor gamma^t": returns,
            "REINFORCE with whole-episode returns": whole,
            "REINFORCE with whole-episode returns, times gamma^t": discount * whole,
        }

    def finding(self, id: str, detail: str, suspects: Flags, alpha: float, gamma: float) -> Finding:
        """The finding, shown on a short episode that no variant explains."""
        trace, weights = self.trace, np.array(list(self.variants(gamma).values()))
        misses = np.abs(alpha * weights[:, :, None] * self.direction - self.change)
        wrong = np.flatnonzero(suspects & (misses.max(axis=2) > self.tolerance).all(axis=0))
        if not len(wrong):
            return Finding.of(id, detail)
        step = wrong[(trace.episode_end - trace.episode_start)[wrong].argmin()]
        example = self._counterexample(step, misses[0, step].argmax(), weights[0, step], alpha)
        location = place(trace, int(trace.episode_end[step]))
        return Finding.of(id, detail, counterexample=example, location=location)

    def _counterexample(
        self, step: int, action: int, weight: float, alpha: float
    ) -> Counterexample:
        trace, state = self.trace, self.trace.states[self.trace.state[step]]
        taken = action == trace.action[step]
        old, chance = self.before[step, action], self.policy[step, action]
        expected = float(reinforce_update(old, taken, chance, weight, alpha))
        episode = range(trace.episode_start[step], trace.episode_end[step] + 1)
        return Counterexample(
            [transition(trace, t) for t in episode],
            expected,
            float(old + self.change[step, action]),
            f"before: logits[{state}] = {show_row(self.before[step])}, "
            f"policy = {show_row(self.policy[step])}\n"
            f"weight = gamma^{self.time[step]} * return = {show(weight)}\n"
            f"logits[{state}, {trace.actions[action]}] = {show(old)} + {show(alpha)} * "
            f"{show(weight)} * ({int(taken)} - {show(chance)}) = {show(expected)}",
        )
