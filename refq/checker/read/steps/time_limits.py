"""Tell time limits from terminations, by how many steps into its episode each ending came."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Hashable, Sequence

from refq.checker.read.steps.alignment import Move

#: The fewest returns to a state that show that it always comes at the same step.
_MIN_REVISITS = 10
#: The fewest arrivals at a state that show that it ends episodes.
_MIN_ARRIVALS = 5

Ages = dict[Move, int]


def count_ages(moves: Sequence[Move]) -> Ages:
    """The steps into its episode of each move whose episode was seen to begin."""
    ages: Ages = {}
    for move in moves:
        if move.transition.first:
            ages[move] = 1
        elif move.previous and move.previous in ages and move.transition.first is False:
            ages[move] = ages[move.previous] + 1
    return ages


def drop_early_limits(moves: Sequence[Move], ages: Ages) -> bool:
    """A world's second flag may say who won. It is no time limit if an episode outlasted it.

    One that the learner bootstraps on, where it masks other endings, is a limit of any length.
    """
    cut, longest = [move for move in moves if move.transition.truncated], _longest_run(moves)
    masked = (m for m in moves if m.transition.terminated and m.rule and not _bootstraps(m))
    goes_on = all(_bootstraps(move) for move in cut if move.rule)
    if goes_on and any(masked):
        for move in cut:
            move.transition.terminated = False  # The first flag may say that either came.
        return False
    is_early = any(ages.get(move, longest) < longest for move in cut)
    for move in cut if is_early else ():
        move.transition.truncated = False
        move.transition.terminated = (move.transition.terminated and not goes_on) or None
    return is_early


def _bootstraps(move: Move) -> bool:
    return bool(move.rule and move.rule.next and move.rule.next.weight)


def split_one_flag(moves: Sequence[Move], ages: Ages, marks_limits: bool) -> None:
    """One flag is a termination if an earlier episode outlasted it, or if it marks a state.

    It is a limit if it is always as late. Any other stays open.
    """
    ended = [move for move in moves if move.transition.terminated]
    ages = _counted_ages(ended, ages) | ages
    longest = max((age - bool(move.transition.terminated) for move, age in ages.items()), default=0)
    early = _outlasted(moves, ages)
    # A learner that masks some endings knows more of the others than the flag says.
    if any(move.rule and not _bootstraps(move) for move in early):
        early = {move for move in early if not _bootstraps(move)}
    terminal = {move.transition.next_state for move in early} - {None} | _dead_ends(moves, ended)
    if marks_limits or any(move.transition.truncated for move in moves):
        early.update(ended)
    early.update(move for move in ended if move.transition.next_state in terminal)
    late = {move for move in ended if ages.get(move, 0) > longest} - early
    is_limit = len({move.state for move in late}) > 1 and len({ages[move] for move in late}) == 1
    for move in ended:
        transition = move.transition
        transition.truncated |= is_limit and move in late
        transition.terminated = False if transition.truncated else move in early or None


def _outlasted(moves: Sequence[Move], ages: Ages) -> set[Move]:
    """The endings that came sooner than an earlier one of training. A limit may grow with time."""
    early, longest = set(), 0
    for move in (move for move in moves if move in ages):
        if move.transition.terminated and ages[move] <= longest:
            early.add(move)
        if move.rule:
            longest = max(longest, ages[move] - bool(move.transition.terminated))
    return early


def _counted_ages(ended: Sequence[Move], ages: Ages) -> Ages:
    """The steps between flags, if they were an episode's length wherever that was read."""
    counted = {move: move.step.call.age for move in ended if move.step and move.step.call.age}
    agrees = [age == ages[move] for move, age in counted.items() if move in ages]
    return counted if agrees and all(agrees) else {}


def _dead_ends(moves: Sequence[Move], ended: Collection[Move]) -> set[Hashable]:
    """The states that it reached several times, each time at an end, and never acted in."""
    arrivals = Counter(move.transition.next_state for move in ended)
    passed = {move.transition.next_state for move in set(moves).difference(ended)}
    others = {None, *passed, *(move.state for move in moves)}
    return {state for state, count in arrivals.items() if count >= _MIN_ARRIVALS} - others


def infer_terminations(moves: Sequence[Move], ages: Ages) -> None:
    """With no flag: a state or a reward after which it always starts afresh, at no fixed age."""
    longest = _longest_run(moves)
    _mark_masked_states(moves)
    moves = [move for move in moves if move.transition.last is not None]
    terminal = _dead_ends(moves, [move for move in moves if move.transition.last])
    # A goal that episodes may start in has moves of its own, and its value is that of going on.
    passed = {move.transition.next_state for move in moves if not move.transition.last}
    goals = {move.state for move in moves} - passed
    payments: dict[float | None, list[Move]] = {}
    for move in moves:
        if move.transition.next_state in terminal:
            move.transition.terminated = True
        if move.ahead is not None and move.ahead not in goals and move.rule:
            payments.setdefault(move.rule.reward, []).append(move)
    for paid in payments.values():
        # An episode may begin, by chance, in the state where a step that stays in place ended one.
        found = [move for move in paid if move.transition.last or move.ahead != move.state]
        is_usual = len(found) >= max(_MIN_ARRIVALS, 0.9 * len(paid))
        is_last = is_usual and all(move.transition.last for move in found)
        for move in found if is_last and any(ages.get(m, longest) < longest for m in found) else ():
            move.transition.terminated = True


def _mark_masked_states(moves: Sequence[Move]) -> None:
    """A state whose value no target adds is terminal to the learner, wherever it goes on from."""
    arrivals = Counter(move.transition.next_state for move in moves if move.rule)
    counted = {None, *(move.transition.next_state for move in moves if _bootstraps(move))}
    for move in moves if len(counted) > len(arrivals) / 2 else ():
        state = move.transition.next_state
        if state not in counted and arrivals[state] >= _MIN_ARRIVALS:
            move.transition.terminated = True


def _longest_run(moves: Sequence[Move]) -> int:
    """The most steps that were seen of one episode, whether or not its start was."""
    runs: dict[Move | None, int] = {}
    for move in moves:
        runs[move] = 1 + (runs.get(move.previous, 0) if move.transition.first is False else 0)
    return max(runs.values(), default=0)


def mark_own_limit(unflagged: Sequence[Move], ages: Ages) -> bool:
    """A program may end episodes by a rule of its own. If that is a count, it is a time limit."""
    longest = max(ages.values(), default=0)
    late = [
        move
        for move in unflagged
        if move.rule and not _bootstraps(move)
        if move.transition.last and ages.get(move) == longest
    ]
    is_limit = len(late) > 2 and len({move.state for move in late}) > 1
    for move in late if is_limit else ():
        move.transition.truncated = True
    return is_limit


def has_time_in_its_states(ages: Ages) -> bool:
    """Does each state come at one step only? Then a time limit ends the task."""
    seen: dict[Hashable, Counter[int]] = {}
    for move, age in ages.items():
        if move.rule:
            seen.setdefault(move.state, Counter())[age] += 1
    revisits = sum(sum(counts.values()) - 1 for counts in seen.values() if 1 not in counts)
    return revisits >= _MIN_REVISITS and all(len(counts) == 1 for counts in seen.values())
