"""Ways of choosing that are right, and worth a note."""

from __future__ import annotations

from collections.abc import Sequence

from refq.checker.judge.assessment import MIN_PATTERN, Assessment
from refq.checker.judge.choices import Ranked, best_of
from refq.checker.judge.confidence import above
from refq.checker.judge.next_values import best_actions


def note_habits(assessment: Assessment, steps: Sequence[Ranked]) -> None:
    _note_ties(assessment, steps)
    _note_stale_rows(assessment, steps)


def _note_ties(assessment: Assessment, steps: Sequence[Ranked]) -> None:
    """A fair rule takes the first of the tied actions no more often than the last."""
    tied = [(r, best) for r in steps if 1 < len(best := best_actions(r.row)) == len(r.best)]
    ends = [r.step.action == best[0] for r, best in tied if r.step.action in (best[0], best[-1])]
    # Some draws before a step are the world's, so one step with none shows that ties need none.
    is_fixed = all(r.step.action == best[0] for r, best in tied)
    is_fixed &= any(not r.choice.drew for r, _ in tied)
    if above(ends, 0.5) or (is_fixed and len(tied) >= MIN_PATTERN):
        assessment.find("ties-favour-first-action", location=tied[0][0].choice.place)


def _note_stale_rows(assessment: Assessment, steps: Sequence[Ranked]) -> None:
    """Where an update changes the best action of the state it stays in, is the old one taken?"""
    took_old = [
        ranked.step.action != now
        for ranked in steps
        if len(ranked.best) == 2 and ranked.took_best and (now := best_of(ranked.row)) is not None
    ]
    read = [r.choice.is_early for r in steps if r.choice.compared and r.step.first is False]
    is_early = len(read) >= MIN_PATTERN and all(read)
    if assessment.algorithm == "q-learning" and (is_early or above(took_old, 0.5)):
        assessment.find("acts-before-updating")
