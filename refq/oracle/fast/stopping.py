"""When an iteration may stop. Only the verifier decides whether what it found is right."""

from __future__ import annotations

import numpy as np

from refq.oracle.bellman import Array
from refq.oracle.verifier import EPS

#: Direct solves discount by this much more, so that a policy that never ends has a value too.
#: They solve for a correction to the values, so the fixed point does not move.
DAMPING = 1 - 1e-12
#: Values this many times the largest reward come from a loop that gains, or cannot be verified.
LONGEST = 1e10


class Stopping:
    """Stops at the target residual, or where rounding leaves nothing more to gain."""

    def __init__(self, target: float) -> None:
        self.target, self._patience = target, 3

    def threshold(self, v: Array) -> float:
        """The smallest change to these values that matters."""
        return max(self.target, 2 * EPS * float(np.abs(v).max()))

    def reached(self, residual: float, v: Array) -> bool:
        ulp = EPS * float(np.abs(v).max())
        self._patience -= residual <= 128 * ulp
        # Written so that an overflow, which makes NaN, stops too.
        return not residual > max(self.target, ulp) or self._patience <= 0
