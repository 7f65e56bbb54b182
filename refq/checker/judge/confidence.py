"""Confidence limits on a rate that hold at any stopping time.

If each trial succeeds with probability at most p, given the past, the likelihood ratio of any
larger rate against p is a supermartingale. By Ville's inequality an average of such ratios ever
reaches 1 / LEVEL with probability at most LEVEL.
"""

import numpy as np

from refq.checker.trace import Flags

#: One subject meets fewer than 100 tests, so false alarms have probability below 1e-9 in all.
LEVEL = 1e-11

_RATES = np.linspace(0.002, 0.998, 499)[:, None]
_ALTERNATIVES = _RATES + (1 - _RATES) * np.array([0.04, 0.08, 0.15, 0.25, 0.4, 0.6, 0.8, 0.97])


def at_least(successes: Flags) -> float:
    """A rate that these trials certainly exceed."""
    hits, misses = successes.sum(), len(successes) - successes.sum()
    log_ratios = hits * np.log(_ALTERNATIVES / _RATES)
    log_ratios += misses * np.log((1 - _ALTERNATIVES) / (1 - _RATES))
    log_average = np.logaddexp.reduce(log_ratios, axis=1) - np.log(_ALTERNATIVES.shape[1])
    return float(_RATES[log_average >= -np.log(LEVEL)].max(initial=0))


def at_most(successes: Flags) -> float:
    """A rate that these trials certainly stay below."""
    return 1 - at_least(~successes)
