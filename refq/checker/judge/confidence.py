"""Tests of a rate that hold at any stopping time.

If each trial succeeds with probability at most p, given the past, the likelihood ratio of any
larger rate against p is a supermartingale. By Ville's inequality an average of such ratios ever
reaches 1 / LEVEL with probability at most LEVEL.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

#: One subject meets fewer than 100 tests, so false alarms have probability below 1e-9 in all.
LEVEL = 1e-11

#: The larger rates, as shares of the way from p to 1.
_ALTERNATIVES = (0.01, 0.02, 0.04, 0.08, 0.15, 0.25, 0.4, 0.6, 0.8, 0.9, 0.97, 0.995)


def above(trials: Sequence[bool], rate: float) -> bool:
    """Do these trials certainly succeed more often than at this rate?"""
    if not 0 < rate < 1:
        return rate <= 0 and any(trials)
    hits = sum(trials)
    log_ratios = [
        hits * math.log(1 + share * (1 - rate) / rate) + (len(trials) - hits) * math.log(1 - share)
        for share in _ALTERNATIVES
    ]
    top = max(log_ratios)
    average = sum(math.exp(ratio - top) for ratio in log_ratios) / len(log_ratios)
    return top + math.log(average) >= -math.log(LEVEL)


def below(trials: Sequence[bool], rate: float) -> bool:
    """Do these trials certainly succeed less often than at this rate?"""
    return above([not trial for trial in trials], 1 - rate)


def rate_of(trials: Sequence[bool]) -> float:
    return sum(trials) / max(len(trials), 1)


def differ(higher: Sequence[bool], lower: Sequence[bool]) -> bool:
    """Do the first trials certainly succeed more often than the second?"""
    low, high = rate_of(lower), rate_of(higher)
    between = (low + (high - low) * share for share in (0.1, 0.5, 0.9))
    return high > low and any(above(higher, rate) and below(lower, rate) for rate in between)


def share(trials: Sequence[bool]) -> str:
    return f"{rate_of(trials):.0%} of {len(trials):,} steps"
