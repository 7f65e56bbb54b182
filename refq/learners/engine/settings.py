"""What the engine is told about a run, and the state that it keeps for each seed."""

from typing import NamedTuple

import numpy as np

NO_ACTION = NO_ENTRY = -1


class Settings(NamedTuple):
    """The options that all learners share, and what follows from the algorithm's declaration.

    The compiler takes those before `history` as constants, and for a long job all before `gamma`.
    """

    #: Whether to check indices and calls, as for an algorithm that is not refq's own.
    checked: bool
    keeps_episode: bool
    learns_states: bool
    learns_logits: bool
    history: bool
    counts_updates: bool
    counts_visits: bool
    follows_policy: bool
    #: Whether epsilon has a part in the run.
    explores: bool
    random_ties: bool
    exploring_starts: bool
    gamma: float
    alpha: float
    alpha_power: float
    epsilon: float
    epsilon_power: float
    epsilon_decay: float
    epsilon_min: float
    max_episode_steps: int


#: Where a run stands.
CLOCK = np.dtype(
    [
        ("steps", np.int64),
        ("episodes", np.int64),
        ("age", np.int64),  # Steps into the episode.
        ("state", np.int64),
        ("action", np.int64),  # The next action, if it has been chosen already.
        ("alpha", np.float64),  # After the decay by episode.
        ("epsilon", np.float64),  # After the decay by episode.
        ("score", np.float64),  # The episode's rewards so far.
        ("total", np.float64),  # The rewards of all finished episodes.
        ("entry", np.int64),  # The history entry whose update is under way.
        ("cell", np.int64),  # Where in the agent's numbers that update writes.
        ("done", np.bool_),  # Whether the last step ended its episode.
        ("moved", np.bool_),  # Whether the current step has called `env.step`.
    ],
    align=True,
)
#: What an `Episode` keeps of each step.
MOMENT = np.dtype(
    [("state", np.int32), ("action", np.int32), ("reward", np.float64), ("discount", np.float64)],
    align=True,
)
