"""What one learner did: its transitions, and its updates with the settings of each.

Python code, ports and logs are all reduced to a `History`, so that there is one judge. States and
actions are the learner's own labels.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

#: One state's values, by action. A table of state values has the one action `None`.
Row = Mapping[Hashable, float]
#: A state and an action.
Pair = tuple[Hashable, Hashable]


@dataclass(eq=False)
class Transition:
    """One step in the world."""

    state: Hashable
    action: Hashable
    #: As the world paid it, or None if no call stands for the world.
    reward: float | None
    next_state: Hashable | None
    #: None where the world does not say, or its one flag may mean a time limit.
    terminated: bool | None = False
    truncated: bool = False
    #: The step before, also across a reset. None after a gap.
    previous: Transition | None = field(default=None, repr=False)
    #: Does it open, or close, an episode? None if that was not seen.
    first: bool | None = False
    last: bool | None = False
    #: Of an ending, at most how many steps its episode had, if they were counted.
    length: int | None = None
    next_action: Hashable | None = None
    choice: Choice | None = None
    #: The reward as the code kept it for a return, which it may have reshaped.
    learned: float | None = None
    #: Of a replayed step, the real one whose reward it was given.
    origin: Transition | None = field(default=None, repr=False)
    #: The update that learned from it first.
    update: Update | None = field(default=None, repr=False)
    #: It was learned from, by a write whose terms could not be told apart.
    is_unclear: bool = False
    #: It has no update, in an episode of training, and the time for one has passed.
    is_skipped: bool = False
    #: The value that a skipped step's pair was left with, if its row was seen.
    value: float | None = None
    #: In a world with no flag, the loop of steps was left after it.
    leaves_loop: bool = False
    #: Before that, one more turn of the loop drew as a step does, and made no update.
    is_followed_unlearned: bool = False
    #: A probe's ending that the learner may never meet, so a wrong value here is only a note.
    is_contrived: bool = False

    @property
    def pair(self) -> Pair:
        return self.state, self.action

    def since_start(self) -> list[Transition]:
        """This step and those before it, latest first. Empty if its episode's start was unseen."""
        steps = [self]
        while steps[-1].first is False and steps[-1].previous:
            steps.append(steps[-1].previous)
        return steps if steps[-1].first else []


@dataclass
class Choice:
    """How a transition's action came about. All but `rows` is known only by reading the code."""

    #: The rows that a right learner may have acted on. The current one is first.
    rows: Sequence[Row]
    #: Did a random draw tell it to explore, and with what probability?
    explored: bool | None = None
    epsilon: float | None = None
    #: The actions whose values it compared, as they stood, with no noise or bonus.
    compared: frozenset[Hashable] | None = None
    #: Did it make a further random draw, as for a tie?
    drew: bool = True
    #: Where the last draw gave the action itself, all that it might have given.
    drawn_from: Collection[Hashable] = ()
    place: str | None = None
    #: Did it look at its values in this state at all? None if the code was not read.
    looked: bool | None = None
    #: The row of the state that it had left, if it compared that one in this one's place.
    stale_row: Row | None = None
    #: In an evaluation, the state whose row it compared, if the world had put it in another.
    other_state: Hashable | None = None
    #: One random number went into all the values that it compared.
    shares_noise: bool = False
    #: It looked at its values before the last step's update was made.
    is_early: bool = False
    #: It compared another draw with a threshold too.
    tossed_again: bool = False
    #: The draw was uniform from 0 to 1.
    is_fair: bool = True
    #: How far its epsilon was above 1, or if negative, below 0.
    excess: float = 0.0
    #: The variable called epsilon, if it is the probability of acting greedily.
    greedy_rate: float | None = None


@dataclass
class Reading:
    """An update's make-up, as read from the running code."""

    #: The rule in the code's own names, and the lines that made it, each with its place.
    text: str
    lines: Sequence[tuple[str, str]]
    #: The factor on the old value.
    kept: float
    #: The code's names for the factors. None if there is no factor.
    alpha_name: str | None = None
    gamma_name: str | None = None
    #: None if the target has no next value.
    next_value: float | None = None
    next_state: Hashable | None = None
    #: How the next value was made: `max`, `min`, `argmax`, `cell`, `average` or `other`.
    how: str = "other"
    #: The next state's actions that went into it, with their weights.
    weights: Row = field(default_factory=dict)
    #: In Double Q, the next value came from the table being updated.
    is_own_table: bool = True
    #: Its reward is made of those of several steps.
    sums_rewards: bool = False
    #: A random draw was made between the step and the update.
    drew: bool = False
    #: The next state's values were compared just before.
    compared: bool = False
    #: The value before the table rounded it to its own type.
    computed: float | None = None


@dataclass(eq=False)
class Update:
    """One write to the table, and the settings that it is to be replayed with."""

    transition: Transition = field(repr=False)
    #: The cell that was written.
    state: Hashable
    action: Hashable
    old: float
    new: float
    #: The reward that it learned from, which the code may have reshaped.
    reward: float
    alpha: float
    gamma: float
    #: The rows of the transition's two states just before, or None if they are not known.
    row: Row | None
    next_row: Row | None
    #: How far `new` may be from the exact result, by rounding in it and in the values read.
    tolerance: float
    #: Double Q: the next state's row in the table that is not being updated.
    other_row: Row | None = None
    #: Expected SARSA: the epsilon of the policy that it averages over.
    epsilon: float | None = None
    #: The actions of `next_row` that a sparse table does not hold yet.
    unstored: frozenset[Hashable] = frozenset()
    #: A sparse table did not hold this cell before.
    is_first_visit: bool = False
    #: `file:line`, or the row of a log.
    place: str | None = None
    reading: Reading | None = None
    spread: Spread | None = None


@dataclass
class Spread:
    """What one error did to the table, in a learner with eligibility traces."""

    #: The old and the new value of each cell that changed.
    changes: Mapping[Pair, tuple[float, float]]
    #: Each change over the error, which is the step size times that cell's trace.
    shares: Mapping[Pair, float]
    #: Some cell was written more than once.
    repeats: bool = False


class Trajectory(list[Transition]):
    @cached_property
    def visits(self) -> dict[Pair, list[int]]:
        """The steps at which each pair was taken."""
        visits: dict[Pair, list[int]] = {}
        for t, step in enumerate(self):
            visits.setdefault(step.pair, []).append(t)
        return visits


@dataclass(eq=False)
class Return:
    """One update towards the rewards of several steps, and perhaps a next value."""

    #: The steps of its episode, as far as they were seen, and how many had been taken by then.
    episode: Trajectory = field(repr=False)
    taken: int
    pair: Pair
    old: float
    new: float
    #: None where the return goes into a sum or a list, to be averaged.
    alpha: float | None
    #: The part of the target that is made of rewards.
    rewards: float
    #: The pair whose value the target ends in, with that value and its weight.
    next_pair: Pair | None
    next_value: float
    next_weight: float
    #: Gives the weight of each step's reward as read, and whether the target holds nothing else.
    weights: Callable[[], tuple[Mapping[Transition, float], bool]] = field(repr=False)
    place: str | None
    reading: Reading


@dataclass
class Rollout:
    """One episode of a learner that moves a table of logits once the episode is over."""

    steps: Sequence[Transition]
    #: Its rows, by state, as the episode began and once it had been learned from.
    before: Mapping[Hashable, Row]
    after: Mapping[Hashable, Row]
    place: str | None = None
    #: How far printing may have moved each of those values.
    rounding: float = 0.0


@dataclass(frozen=True)
class Setting:
    """A step size, discount or epsilon that is known from outside the updates."""

    value: float
    #: `given` by refq or the user, `found` among the subject's variables, or found in a caller that
    #: passed the step size and the discount `swapped`.
    source: Literal["given", "found", "swapped"] = "given"
    name: str = ""


@dataclass
class History:
    """One learner's run, or the parts of it that were seen."""

    transitions: list[Transition]
    #: In order. A planning update has a transition that is not among `transitions`.
    updates: list[Update]
    #: `probe` is refq's. A `known` world says truly what its states and endings are, as Gymnasium
    #: and a log do. Of the subject's `own`, refq knows only what it could work out.
    world: Literal["probe", "known", "own"]
    #: Under `alpha`, `gamma`, `epsilon`, `lambda` and `n`.
    settings: dict[str, Setting] = field(default_factory=dict)
    #: The world reports a time limit and a termination with the same flag.
    has_one_flag: bool = False
    #: The table's name in the code.
    table: str = "Q"
    #: Updates wait for later steps, or for the episode's end.
    learns_late: bool = False
    #: The table is indexed by the world's own observations.
    sees_states: bool = False
    #: Steps on which it looked at one row, and acted with no draw and no update.
    evaluations: list[Transition] = field(default_factory=list)
    #: While it learns from returns, its values are compared, as in choosing where to go.
    is_consulted: bool = False
    #: One error moves many cells. Each update is then that of the pair just taken.
    has_traces: bool = False
    #: Every number from 0 to 1 that the updating code has in a variable.
    fractions: frozenset[float] = frozenset()
    #: Monte Carlo and n-step methods have these in place of `updates`, and the latter an `n`.
    returns: list[Return] = field(default_factory=list)
    n: int | None = None
    #: Why its sums of returns, as divided, are no means, and where.
    miscount: tuple[str, str] | None = None
    #: All other steps that a probe's learner may remember. None if it may have met another world.
    other_steps: Sequence[Transition] | None = None

    @cached_property
    def actions_taken(self) -> dict[Hashable, set[Hashable]]:
        """For each state, the actions that are certainly available there."""
        taken: dict[Hashable, set[Hashable]] = {}
        for transition in self.transitions:
            choice, actions = transition.choice, taken.setdefault(transition.state, set())
            # A greedy choice that is not among those compared is a slip, and shows nothing.
            if not (choice and choice.compared and choice.explored is False):
                actions.add(transition.action)
            else:
                actions.update(choice.compared & {transition.action})
        return taken
