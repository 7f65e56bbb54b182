"""Which visits of each episode get their return: every one, or the first to each pair?"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from refq.checker.history import History, Return, Trajectory
from refq.checker.judge.assessment import MIN_PATTERN, Assessment, located

Matches = dict[Return, list[int]]


def visits_due(episode: Trajectory, variant: str) -> set[int]:
    """The steps of `every`, `first` or `last` visit to a pair, or of the first to a `state`."""
    if variant == "every":
        return set(range(len(episode)))
    if variant == "state":
        return set({step.state: t for t, step in reversed(list(enumerate(episode)))}.values())
    return {steps[0 if variant == "first" else -1] for steps in episode.visits.values()}


def _left_out(updates: Sequence[Return], matches: Matches, variant: str) -> set[int] | None:
    """The steps that were due an update and had none. None if an update was not due."""
    due = visits_due(updates[0].episode, variant)
    # Early returns of a long episode are alike, so each takes the earliest visit that is left.
    for update in sorted(updates, key=lambda update: matches[update][-1]):
        if (t := min(due.intersection(matches[update]), default=None)) is None:
            return None
        due.remove(t)
    return due


def check_visits(assessment: Assessment, matches: Matches) -> None:
    """`matches` holds the steps whose return each target is."""
    history = assessment.history
    episodes = _finished(history.returns, matches)
    if not episodes:
        assessment.mark("update-rule", "inconclusive", "refq saw no episode with all its updates.")
        return
    if history.n:
        _check_short_episodes(assessment, history.n)
    variants = ("every",) if history.n else ("first", "every", "last", "state")
    gaps = {v: [_left_out(updates, matches, v) for updates in episodes] for v in variants}
    if history.returns[0].alpha is None:
        gaps = {v: _without_openings(episodes, found) for v, found in gaps.items()}
    fitting = [variant for variant, found in gaps.items() if all(gap == set() for gap in found)]
    where = located(history.returns[0])
    right = [f"{variant}-visit" for variant in fitting if variant in ("first", "every")]
    if fitting == ["last"]:
        assessment.find("last-visit-returns", **where)
    elif fitting == ["state"]:
        reason = (
            "It asks if the state was visited before, and not the pair. Its returns are right, "
            "but some pairs seldom get one."
        )
        assessment.mark("update-rule", "inconclusive", reason)
    elif not right and _credits_each_pair_once(history):
        detail = "A pair that has had one return never gets another, in any later episode."
        assessment.find("episodes-leak", detail, **where)
    elif right and not history.n:
        assessment.facts.append(f"Its returns are {' or '.join(right)}.")
    elif not right and not any(_name_gaps(assessment, episodes, found) for found in gaps.values()):
        reason = "Its targets are right, but it updates neither every visit nor every first visit."
        assessment.mark("update-rule", "inconclusive", reason)


def _check_short_episodes(assessment: Assessment, n: int) -> None:
    """Code that updates only once n steps are waiting never learns from a shorter episode."""
    history = assessment.history
    learned = {update.episode[-1] for update in history.returns}
    opened = {update.episode[0].previous for update in history.returns}
    ends = [s for s in history.transitions if s.terminated is not False and s in opened]
    short = [step for step in ends if 0 < (step.length or len(step.since_start())) < n]
    # An evaluation makes no update either, however long its episodes are.
    if len(short) > 1 and set(short) == set(ends) - learned:
        detail = f"An episode of fewer than {n} steps gets no update at all."
        assessment.find("episode-tail-dropped", detail, **located(history.returns[0]))


def _credits_each_pair_once(history: History) -> bool:
    """As when the set of visited pairs is never emptied."""
    pairs = {update.pair for update in history.returns}
    visits = sum(step.pair in pairs for step in history.transitions if step.first)
    return len(pairs) == len(history.returns) < visits - MIN_PATTERN


def _finished(updates: Sequence[Return], matches: Matches) -> list[list[Return]]:
    """The updates of each episode that lies between two others whose updates were seen."""
    by_episode: dict[int, list[Return]] = {}
    for update in updates:
        by_episode.setdefault(id(update.episode), []).append(update)
    followed = {found[0].episode[0].previous for found in by_episode.values()}
    endings = {found[0].episode[-1] for found in by_episode.values()}
    return [
        found
        for found in by_episode.values()
        if found[0].episode[0].previous in endings and found[0].episode[-1] in followed
        if all(update in matches for update in found)
        if all(step.state is not None for step in found[0].episode)
    ]


def _without_openings(
    episodes: Sequence[Sequence[Return]], gaps: Sequence[set[int] | None]
) -> list[set[int] | None]:
    """A pair's first return may open its list or sum by assignment, which is no tally."""
    met: set[Hashable] = set()
    kept: list[set[int] | None] = []
    for updates, gap in zip(episodes, gaps):
        pairs = [step.pair for step in updates[0].episode]
        opened = {pairs[t]: t for t in gap or () if pairs[t] not in met}
        kept.append(None if gap is None else gap - set(opened.values()))
        met.update(pairs)
    return kept


def _name_gaps(
    assessment: Assessment, episodes: Sequence[Sequence[Return]], gaps: Sequence[set[int] | None]
) -> bool:
    """Is it always the same end of an episode that is left out?"""
    n, where = assessment.history.n, located(episodes[0][0])
    found = [(updates[0].episode, gap or set()) for updates, gap in zip(episodes, gaps)]
    # A step that a time limit cuts is one sample like any other, and a program may waste it.
    lengths = {len(episode) for episode, _ in found}
    lost = [
        (e, gap)
        for e, gap in found
        if gap and (e[-1].terminated or (e[-1].terminated is None and len(e) < max(lengths)))
    ]
    if None in gaps:
        return False
    is_tail = all(min(gap) >= len(episode) - (n or 1) for episode, gap in found if gap)
    if is_tail and len(lost) > 1:
        is_one = all(len(gap) == 1 for _, gap in lost) and n != 2
        assessment.find("last-transition-dropped" if is_one else "episode-tail-dropped", **where)
    elif (
        all(gap <= {0} for _, gap in found)
        and sum(bool(gap) for _, gap in found) >= MIN_PATTERN / 2
    ):
        assessment.find(
            "update-mismatch", "The first step of an episode is never updated.", **where
        )
    else:
        return (
            is_tail
            and not lost
            and all(e[-1].truncated or e[-1].terminated is False for e, gap in found if gap)
        )
    return True
