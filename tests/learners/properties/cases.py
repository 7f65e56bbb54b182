"""What the properties are tried on: a world, a learner's settings, and the accuracy demanded."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np
from hypothesis import strategies as st

import refq
from refq import strategies

ALGORITHMS = ("q-learning", "sarsa", "expected-sarsa", "double-q")
KINDS = ("deterministic", "planted", "slippery")

# These three say how far a run is taken. They are demands on the derived bound, and it is the
# bound that a learner's error is compared with.
#: Without noise, the bound must fall to this: about 50 times its largest allowance for rounding.
NOISELESS_GOAL = 1e-8
#: In a planted world, to under half the gap, where the greedy action has to be a best one.
GAP_SHARE = 0.49
#: Elsewhere gaps can be too small for any run to resolve, so to this share of the value range.
RANGE_SHARE = 0.05


@dataclass(frozen=True)
class Case:
    algorithm: str
    mdp: refq.MDP
    gamma: float
    #: The other arguments of `refq.learn`.
    options: dict[str, Any]
    goal: float
    #: The exploration rate of the fixed point that the learner is held to. At 0 that is Q*.
    epsilon: float = 0
    planted_q: Any = field(default=None, repr=False)

    @cached_property
    def exact(self):
        return refq.solve(self.mdp, self.gamma, epsilon=self.epsilon, exact=True)

    @cached_property
    def q(self):
        """The fixed point in fractions. A planted one owes nothing to the oracle."""
        q = self.exact.q if self.planted_q is None else self.planted_q
        return np.where(self.mdp.available, q, 0)

    @cached_property
    def regret(self):
        """How far each action is below the best of its state, in fractions."""
        best = self.q.max(axis=1, keepdims=True, where=self.mdp.available, initial=-np.inf)
        return np.where(self.mdp.available, best - self.q, 0)

    @cached_property
    def gap(self):
        """The least that any wrong action loses."""
        return min(self.regret[self.regret > 0], default=np.inf)


# Building a strategy costs more than drawing from it.
@cache
def worlds(slippery):
    return strategies.lines(max_length=7, slippery=slippery) | strategies.grids(
        max_rows=3, max_columns=4, slippery=slippery
    )


@cache
def planted_worlds(epsilon):
    return strategies.planted_worlds(dynamics=worlds(None), gammas=DISCOUNTS, epsilon=epsilon)


DISCOUNTS = strategies.discounts(max_value=0.9)
EPSILONS = st.sampled_from([0.1, 0.2, 0.5, 1.0])
# Exploring starts reach every pair, walled-off ones too. Short episodes keep the visits even, and
# make many cuts, which a learner must not take for terminations.
OPTIONS = st.fixed_dictionaries(
    {
        "exploring_starts": st.just(True),
        "max_episode_steps": st.integers(1, 4),
        "initial": st.sampled_from([0, 0, 1, -1, 5, -5]),
        "ties": st.sampled_from(["random", "first"]),
        "seed": st.integers(0, 2**32),
    }
)
CONSTANT_STEPS = st.sampled_from([{"alpha": alpha} for alpha in (1.0, 0.5, 0.25)])
DECAYING_STEPS = st.sampled_from([{"alpha": 1.0, "alpha_power": w} for w in (0.7, 0.65)])


@st.composite
def cases(draw, algorithm, kinds=KINDS, *, decaying=False):
    """With `decaying`, exploration fades as epsilon / sqrt(visits), and the limit is Q*."""
    kind = draw(st.sampled_from(kinds))
    options = draw(OPTIONS) | {"epsilon": draw(EPSILONS), "epsilon_power": 0.5 * decaying}
    epsilon = options["epsilon"] if "sarsa" in algorithm and not decaying else 0
    # SARSA's draw of the next action is noise, even where the world has none.
    noiseless = kind == "deterministic" and algorithm != "sarsa" and not decaying
    options |= draw(CONSTANT_STEPS if noiseless else DECAYING_STEPS)
    if kind == "planted":
        planted = draw(planted_worlds(epsilon))
        goal = GAP_SHARE * planted.gap
        return Case(algorithm, planted.mdp, planted.gamma, options, goal, epsilon, planted.q)
    mdp, gamma = draw(worlds(kind == "slippery")), draw(DISCOUNTS)
    share = 0 if noiseless else RANGE_SHARE * value_range(mdp, gamma, epsilon, options["initial"])
    return Case(algorithm, mdp, gamma, options, max(share, NOISELESS_GOAL), epsilon)


def value_range(mdp, gamma, epsilon, initial):
    """The span of the initial value and all targets at the fixed point, which holds that point."""
    v = refq.solve(mdp, gamma, epsilon=epsilon).v
    targets = mdp.reward + gamma * v[mdp.next_state] * ~mdp.terminated
    return float(np.ptp(np.append(targets, initial)))
