"""Find the world among the calls: the one that the rewards came from. Its calls are the steps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from refq.checker.read.events import Call, Stream
from refq.checker.read.rule import Rule


@dataclass(frozen=True)
class World:
    function: Hashable
    #: Where in a step's results the reward and the flags are.
    reward_at: int
    flags_at: tuple[int, ...]
    #: It has Gymnasium's form, old or new, so its flags mean what they say.
    is_gym: bool
    #: A `TimeLimit` wrapper says which endings are its own, so the others are terminations.
    marks_limits: bool = False


@dataclass(eq=False)
class Step:
    call: Call
    reward: float
    observation: Any
    flags: tuple[bool, ...]
    #: The step before, on the same object, and what was observed before this one.
    previous: Step | None = field(repr=False)
    seen: Any
    #: A reset came just before it.
    follows_reset: bool
    #: The step itself began a new episode.
    resets: bool = False
    #: What the resets before that one returned, if there were several in a row.
    discarded: Sequence[Any] = ()
    following: Step | None = field(default=None, repr=False)
    #: The rule of the update that learned from it first.
    rule: Rule | None = field(default=None, repr=False)
    #: The reward as the code kept it for a return.
    learned: float | None = None


def find_world(rules: Sequence[Rule], streams: Sequence[Stream]) -> World | None:
    votes: Counter[tuple[Hashable, int]] = Counter()
    examples: dict[Hashable, Call] = {}
    for rule in rules:
        sources = {(r.call.function, r.position): r.call for r in rule.rewards()}
        votes.update(sources.keys())
        examples.update({call.function: call for call in sources.values()})
    steps = [e for stream in streams for e in stream.events if isinstance(e, Call) and e.is_gym]
    steps = [call for call in steps if not call.is_reset]
    if steps and _has_gyms_form(steps[0]) and ("gym" in examples or len(steps) > len(rules) / 20):
        is_limited = any(c.live and has_time_limit(c.live[0].__self__) for c in steps[:20])
        return World("gym", 1, tuple(range(2, len(steps[0].results) - 1)), True, is_limited)
    likely = [key for key, count in votes.most_common() if count >= len(rules) / 2]
    # Of nested calls that make every step, the innermost that says when an episode ends knows best.
    for function, position in sorted(likely, key=lambda key: _rank(examples[key[0]], votes[key])):
        results = examples[function].results
        # Code may work a reward out from a position that some function returned.
        if not _flags_in(results) and not _pays(function, rules):
            continue
        return World(
            function,
            position,
            _flags_in(results),
            _has_gyms_form(examples[function]),
        )
    return None


def _pays(function: Hashable, rules: Sequence[Rule]) -> bool:
    """Is a result of this function mostly the reward as it stands? Zeros are equal by chance."""
    single = [rule for rule in rules[:2000] if not rule.sums_rewards]
    paid = [rule for rule in single if rule.reward] or single
    return (
        share(
            any(
                r.call.function == function
                and r.value == rule.reward
                and (r.value or any(r is term.node for term in rule.expansion.addends))
                for r in rule.rewards()
            )
            for rule in paid
        )
        > 0.5
    )


def _has_gyms_form(call: Call) -> bool:
    results = call.results
    is_reward = len(results) in (4, 5) and type(results[1]) in (int, float)
    return is_reward and all(flag in (0, 1) for flag in results[2:-1]) and results[-1] is None


def _flags_in(results: Sequence[Any]) -> tuple[int, ...]:
    return tuple(at for at, value in enumerate(results) if type(value) is bool)


def _rank(call: Call, votes: int) -> tuple[bool, bool, int, int]:
    has_flag = bool(_flags_in(call.results))
    return not has_flag, len(call.results) < 3, -votes, call.time if has_flag else -call.time


def steps_in(stream: Stream, world: World) -> list[Step]:
    steps: list[Step] = []
    latest: dict[int, Step] = {}
    resets: dict[int, list[Call]] = {}
    for call in stream.events:
        if not isinstance(call, Call):
            continue
        if call.is_reset and call.is_gym == (world.function == "gym"):
            resets.setdefault(call.owner, []).append(call)
        elif call.function == world.function and _fits(call.results, world):
            *earlier, reset = resets.pop(call.owner, None) or (None,)
            previous = latest.get(call.owner)
            is_inside = reset is not None and reset.time >= call.started
            reset = None if is_inside else reset
            seen = reset.results[0] if reset else previous and previous.observation
            flags = tuple(bool(call.results[at]) for at in world.flags_at)
            reward = float(call.results[world.reward_at])
            step = Step(call, reward, _observation(call, world), flags, previous, seen, bool(reset))
            step.resets, step.discarded = is_inside, [each.results[0] for each in earlier if each]
            if previous:
                previous.following = step
            steps.append(step)
            latest[call.owner] = step
    _link_new_worlds(steps)
    return steps


def idle_resets(stream: Stream, world: World) -> list[Call]:
    """The resets after the last step."""
    calls = [event for event in stream.events if isinstance(event, Call)]
    steps = [call for call in calls if call.function == world.function and not call.is_reset]
    later = calls[calls.index(steps[-1]) :] if steps else []
    return [call for call in later if call.is_reset and call.owner == steps[-1].owner]


def _link_new_worlds(steps: Sequence[Step]) -> None:
    """Code may make a new object for each episode, in the place of a reset."""
    if share(step.previous for step in steps) > 0.1:
        for before, step in zip(steps, steps[1:]):
            is_read = before.call.arguments is not None
            if is_read and before.following is None and step.previous is None:
                before.following, step.previous, step.follows_reset = step, before, True


def _fits(results: Sequence[Any], world: World) -> bool:
    is_long = len(results) > max((world.reward_at, *world.flags_at))
    return is_long and type(results[world.reward_at]) in (int, float)


def _observation(call: Call, world: World) -> Any:
    known = (world.reward_at, *world.flags_at)
    rest = [v for at, v in enumerate(call.results) if at not in known and v is not None]
    return rest[0] if len(rest) == 1 or (rest and world.is_gym) else tuple(rest) or None


def has_time_limit(env: Any) -> bool:
    inner = vars(env).get("env")
    return type(env).__name__ == "TimeLimit" or (inner is not None and has_time_limit(inner))


def flat(label: Any) -> tuple[Any, ...]:
    if not isinstance(label, tuple):
        return (label,)
    return tuple(part for inner in label for part in flat(inner))


def share(trials: Iterable[object]) -> float:
    outcomes = [bool(trial) for trial in trials]
    return sum(outcomes) / len(outcomes) if outcomes else 0.0
