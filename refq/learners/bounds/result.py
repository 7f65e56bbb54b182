"""The bounds along one run, beside what the run really did."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False, repr=False)
class Envelope:
    """One run beside its bounds.

    The first four arrays have one entry per update, about the pair that was updated.

    Attributes:
        error: The distance of the pair's new value from the fixed point.
        bound: `D + |W|` with rounding. No right learner's `error` is ever above it.
        noise: `W`, the pair's sampling noise, averaged with the learner's step sizes.
        noise_bound: What `|W|` stays within at all updates at once, except with probability
            `failure_probability`.
        final_bound: The bound on each entry of the last table, shaped (states, actions), with 0
            where an action is unavailable. For Double Q it bounds the mean of the two tables.
        failure_probability: The most likely that `check` is to reject a right run.
    """

    error: NDArray[np.float64]
    bound: NDArray[np.float64]
    noise: NDArray[np.float64]
    noise_bound: NDArray[np.float64]
    final_bound: NDArray[np.float64]
    failure_probability: float

    def check(self) -> None:
        """Raise `AssertionError` at the first update that breaks either bound.

        Passing means little until `final_bound` is small, so assert that as well.
        """
        __tracebackhide__ = True
        if (step := _first_above(self.error, self.bound)) is not None:
            raise AssertionError(
                f"Update {step} left a value {self.error[step]:.6g} from the fixed point, where a "
                f"right learner is within {self.bound[step]:.6g}. Look at the update rule, and at "
                "whether the algorithm, gamma, epsilon and initial values are those of the run."
            )
        if (step := _first_above(np.abs(self.noise), self.noise_bound)) is not None:
            raise AssertionError(
                f"At update {step} the averaged sampling noise is {self.noise[step]:.6g}, where "
                f"fair draws stay within {self.noise_bound[step]:.6g} (except with probability "
                f"{self.failure_probability:g}). The transitions do not follow this model, or the "
                "next actions do not follow the recorded next_epsilon."
            )

    def __repr__(self) -> str:
        return f"<Envelope of {len(self.error)} updates, ending at {self.final_bound.max():.3g}>"


def _first_above(values: NDArray[np.float64], bounds: NDArray[np.float64]) -> int | None:
    within = values <= bounds  # False for NaN, which is thus an error too.
    return None if within.all() else int(within.argmin())
