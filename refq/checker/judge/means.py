"""Do a pair's returns all count alike, or the later ones for more?"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from refq.checker.history import Return
from refq.checker.judge.assessment import MIN_PATTERN, Assessment, located
from refq.checker.judge.reference_returns import is_close


def check_step_sizes(assessment: Assessment) -> None:
    updates = assessment.history.returns
    divisors = _divisors(updates, lambda update: update.pair)
    changes = [(a, b) for a, b in divisors if not is_close(a, b)]
    are_counts = all(is_close(n, round(n)) for pair in changes for n in pair)
    skips = sum(round(b - a) > 1 for a, b in changes) if are_counts else 0
    by_state = _divisors(updates, lambda update: update.pair[0])
    is_mean = assessment.history.n is None
    if is_mean and skips >= MIN_PATTERN and all(is_close(a + 1, b) for a, b in by_state):
        detail = "It divides by the number of the state's returns, and not the pair's."
        assessment.find("update-mismatch", detail, **located(updates[0]))
    elif sum(b < a for a, b in changes) > len(divisors) / 10:
        reason = "Its step sizes go up and down, as with importance sampling, which is not judged."
        assessment.mark("update-rule", "inconclusive", reason)
    elif is_mean and skips > len(divisors) / 10:
        reason = (
            "It divides by a count, and not by that of the pair's own returns. So its values are "
            "no means, which may be meant."
        )
        assessment.mark("update-rule", "inconclusive", reason)


def _divisors(
    updates: Sequence[Return], key: Callable[[Return], Hashable]
) -> list[tuple[float, float]]:
    """One over the step size, of each two updates in a row that have the same key."""
    latest: dict[Hashable, Return] = {}
    divisors = []
    for before, update in zip([updates[0], *updates], updates):
        if update.episode is not before.episode and update.episode[0].previous is None:
            latest = {}  # Updates went unseen.
        if update.alpha and (last := latest.get(key(update))) and last.alpha:
            divisors.append((1 / last.alpha, 1 / update.alpha))
        latest[key(update)] = update
    return divisors
