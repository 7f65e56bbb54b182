"""What the properties are tried on: a world, and the settings of a learner in it."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

import refq
from refq import strategies
from refq.learners import LEARNERS, FixedPoint


@dataclass(frozen=True)
class Case:
    algorithm: str
    mdp: refq.MDP
    gamma: float
    #: The other arguments of `refq.learn`.
    options: dict[str, Any]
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

    @cached_property
    def needs_foresight(self):
        """Whether some action that is best at gamma 0 is wrong at this gamma."""
        return (self.regret[refq.solve(self.mdp, 0, exact=True).optimal] > 0).any()

    @property
    def noiseless(self):
        """Whether the step size is constant, which is drawn only where no target is random."""
        return "alpha_power" not in self.options


#: A planted world is slippery too, and each wrong action in it loses 1 or more.
KINDS = ("slippery", "deterministic", "planted")
DISCOUNTS = strategies.discounts(min_value=0.5, max_value=0.9)
REWARDS = st.sampled_from([-1, 1, 0, -2, 3, -5, 10, "1/2", "-1/3"])
EPSILONS = st.sampled_from([0.2, 0.5, 1.0])
SEEDS = st.integers(0, 2**32)
# Exploring starts reach every pair, walled-off ones too. A short limit makes many truncations,
# which a learner must not take for terminations, and a long one lets most episodes finish.
OPTIONS = st.fixed_dictionaries(
    {
        "exploring_starts": st.just(True),
        "max_episode_steps": st.sampled_from([10, 30, 2]),
        "initial": st.sampled_from([0, 5, -5]),
        "ties": st.sampled_from(["random", "first"]),
        "seed": SEEDS,
    }
)
CONSTANT_STEPS = st.sampled_from([{"alpha": alpha} for alpha in (0.5, 1.0, 0.25)])
DECAYING_STEPS = st.sampled_from([{"alpha": 1.0, "alpha_power": w} for w in (0.7, 0.65)])


# Building a strategy costs more than drawing from it.
@cache
def worlds(slippery=None):
    """Lines and grids with three or more states to act in."""
    how = {"slippery": slippery, "rewards": REWARDS}
    lines = strategies.lines(max_length=7, **how)
    grids = strategies.grids(max_rows=3, max_columns=4, **how)
    return st.one_of(
        kind.filter(lambda mdp: mdp.available.any(axis=1).sum() >= 3) for kind in (lines, grids)
    )


@cache
def planted_worlds(epsilon):
    """Only those in which the best reward is not always the best action."""
    planted = strategies.planted_worlds(dynamics=worlds(True), gammas=DISCOUNTS, epsilon=epsilon)
    return planted.filter(lambda p: Case("", p.mdp, p.gamma, {}, epsilon, p.q).needs_foresight)


@st.composite
def cases(draw, algorithm, kind=None, *, decaying=False):
    """Cases in which some action is wrong, in one of the `KINDS` of world or in any.

    With `decaying`, exploration fades as epsilon / sqrt(visits), and the limit is Q*.
    """
    kind = kind or draw(st.sampled_from(KINDS))
    options = draw(OPTIONS) | {"epsilon": draw(EPSILONS), "epsilon_power": 0.5 * decaying}
    if decaying:  # Exploring starts then supply most visits to the worse actions.
        options["max_episode_steps"] = draw(st.integers(2, 4))
    soft = LEARNERS[algorithm].fixed_point is not FixedPoint.OPTIMAL and not decaying
    epsilon = options["epsilon"] if soft else 0
    # SARSA's draw of the next action is noise, even where the world has none.
    noiseless = kind == "deterministic" and algorithm != "sarsa" and not decaying
    options |= draw(CONSTANT_STEPS if noiseless else DECAYING_STEPS)
    if kind == "planted":
        planted = draw(planted_worlds(epsilon))
        case = Case(algorithm, planted.mdp, planted.gamma, options, epsilon, planted.q)
    else:
        case = Case(algorithm, draw(worlds(kind == "slippery")), draw(DISCOUNTS), options, epsilon)
    assume(case.regret.any())
    return case
