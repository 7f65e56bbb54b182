"""How far a right learner can be from its fixed point, worked out along its own run.

The proof that Q-learning converges splits the error of each pair in two, and follows both parts
with the learner's own step size `a`:

    W <- (1 - a) W + a (r + gamma V(s') - Q(s, a))      averaged sampling noise, from 0
    D <- (1 - a) D + a gamma max (D + |W|)(s')          inherited error, from |Q0 - Q|

where Q and V belong to the fixed point. Every right learner is within `D + |W|` of that point
after every update, with certainty. `W` in turn is small unless the transitions were drawn from
another model, except with a probability that the caller chooses.
"""

from refq.learners.bounds.follow import envelope
from refq.learners.bounds.result import Envelope

__all__ = ["Envelope", "envelope"]
