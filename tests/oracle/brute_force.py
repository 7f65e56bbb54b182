"""Answers for tiny models that share no method with the oracle.

Every deterministic policy is solved at one exact discount. For gamma 1 that discount is so close
to 1 that, with the small fractions of the tests, a value is either huge or next to its limit.
"""

import math
import random
from fractions import Fraction
from itertools import product

from flint import fmpq, fmpq_mat

from refq import MDP

NEARLY_ONE = 1 - Fraction(1, 10**200)


def _flint(x):
    return fmpq(x.numerator, x.denominator)


def _limit(x):
    if abs(x) > 10**100:
        return math.inf if x > 0 else -math.inf
    return x.limit_denominator(10**70)


class BruteForce:
    def __init__(self, mdp, gamma, epsilon=0):
        self.mdp, self.epsilon = mdp, Fraction(epsilon)
        self.gamma, self.finish = (NEARLY_ONE, _limit) if gamma == 1 else (gamma, Fraction)
        self.choices = [[a for a, offered in enumerate(row) if offered] for row in mdp.available]

    def _outcomes(self, s, a):
        mdp, pair = self.mdp, s * self.mdp.n_actions + a
        for k in range(mdp.offsets[pair], mdp.offsets[pair + 1]):
            onward = 0 if mdp.terminated[k] else self.gamma
            yield mdp.exact.probability[k], int(mdp.next_state[k]), mdp.exact.reward[k], onward

    def _discounted(self, policy):
        n = self.mdp.n_states
        matrix, reward = fmpq_mat(n, n), fmpq_mat(n, 1)
        for s, actions in enumerate(self.choices):
            matrix[s, s] += 1
            for a in actions:
                chance = (1 - self.epsilon) * (a == int(policy[s])) + self.epsilon / len(actions)
                for p, t, r, onward in self._outcomes(s, a):
                    matrix[s, t] -= _flint(chance * p * onward)
                    reward[s, 0] += _flint(chance * p * r)
        return [Fraction(int(x.p), int(x.q)) for x in matrix.solve(reward).entries()]

    def values(self, policy):
        return [self.finish(x) for x in self._discounted(policy)]

    def gain_and_bias(self, policy):
        """Each state's pair (g, h), from v = g / (1 - gamma) + h. Gamma must be 1."""
        v, leak = self._discounted(policy), 1 - self.gamma
        gains = [_limit(leak * x) for x in v]
        return [(g, _limit(x - g / leak)) for g, x in zip(gains, v, strict=True)]

    def optimum(self):
        """V* and Q*, as lists."""
        every = map(self._discounted, policies(self.mdp.available))
        v = [max(column) for column in zip(*every, strict=True)]
        q = [[None] * self.mdp.n_actions for _ in v]
        for s, actions in enumerate(self.choices):
            for a in actions:
                outcomes = self._outcomes(s, a)
                q[s][a] = self.finish(sum(p * (r + g * v[t]) for p, t, r, g in outcomes))
        return [self.finish(x) for x in v], q


def policies(allowed):
    """Every deterministic policy that keeps to the allowed actions."""
    return product(*([a for a, ok in enumerate(row) if ok] or [0] for row in allowed))


def loopy_model(seed):
    """A tiny model that is rich in ties, free loops, balanced loops and traps."""
    rng = random.Random(seed)
    n, ending = rng.randint(1, 5), rng.choice([0, 0.1, 0.3])
    rewards = rng.choice(
        [[0, 0, 0, -1], [0, 0, 1, -1], [0, 0, 0, 0, 1, -2], [-1, -2], [0], [1, -1]]
    )
    height = [rng.randint(-1, 1) for _ in range(n)] if rng.random() < 0.2 else [0] * n
    splits = [["1"], ["1"], ["1/2", "1/2"], ["1/3", "2/3"], ["1/4", "1/4", "1/2"]]

    def outcome(s, p):
        t = rng.randrange(n)
        if rng.random() < ending:
            return p, t, rng.randint(-2, 2), True
        return p, t, rng.choice(rewards) + height[t] - height[s], False

    table = {
        s: {
            a: [outcome(s, p) for p in rng.choice(splits)]
            for a in sorted(rng.sample(range(3), rng.choice([1, 2, 2, 3] + [0] * (s > 2))))
        }
        for s in range(n)
    }
    return MDP.from_table(table)
