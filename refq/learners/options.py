"""Checking the options of `learn`."""

import math
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.errors import InputError, RefusalError
from refq.learners.algorithms import LEARNERS, find, one_of
from refq.learners.declaration import Algorithm, FixedPoint
from refq.learners.engine.settings import Settings
from refq.learners.interface import Episode, TwoTables
from refq.model.mdp import MDP, check_model
from refq.model.states import uniform_policy
from refq.model.validation import name_pair
from refq.oracle.arguments import read_policy

#: Seeds in one call.
MAX_SEEDS = 10**6
#: Stands for "no limit" where the loop needs an integer.
UNLIMITED = 2**62

_NUMBER: Any = Real
_FRACTIONS = ("gamma", "alpha_power", "epsilon", "epsilon_power", "epsilon_decay", "epsilon_min")
_EXPLORATION = {"epsilon_power": 0, "epsilon_decay": 1, "epsilon_min": 0, "ties": "random"}
_DEFAULT_EPSILON = 0.1


@dataclass(frozen=True)
class Request:
    """What to learn, and how: the arguments of `learn`, checked."""

    mdp: MDP
    algorithm: Algorithm
    settings: Settings
    #: The algorithm's own options.
    options: dict[str, Any]
    #: The chances of the policy to follow, shaped (states, actions).
    policy: NDArray[np.float64] | None
    #: The learned table's first entries: one for each available pair, or for each state.
    initial: NDArray[np.float64]

    @property
    def waits_for_the_end(self) -> bool:
        """Whether whole episodes are kept, to be learned from when they are over."""
        return self.settings.keeps_episode and not self.algorithm.window


def read_request(mdp: MDP, given: Mapping[str, Any]) -> Request:
    """Check the arguments of `learn`, given by name, with the algorithm's own under `options`."""
    check_model(mdp)
    algorithm = find(given["algorithm"])
    for name in algorithm.defaults.keys() & given.keys():
        raise InputError(f"{algorithm.name} has an option {name}, as `learn` does: rename it")
    settings = _read_settings(mdp, algorithm, given)
    if settings.learns_states and algorithm.keeps(TwoTables):
        raise InputError(f"{algorithm.name} learns state values, but TwoTables hold action values")
    policy = _read_policy(mdp, given["policy"]) if settings.follows_policy else None
    read_initial = _read_state_values if settings.learns_states else read_table
    initial = read_initial("initial", given["initial"], mdp)
    options = _read_options(algorithm, given["options"])
    return Request(mdp, algorithm, settings, options, policy, initial)


def _read_settings(mdp: MDP, algorithm: Algorithm, given: Mapping[str, Any]) -> Settings:
    """The engine's settings, each of the one type that it is compiled for."""
    logits = algorithm.fixed_point is FixedPoint.OPTIMAL_POLICY
    states = algorithm.fixed_point is FixedPoint.STATE_VALUES
    follows = states or given["policy"] is not None
    if logits and follows:
        raise InputError(f"policy does not apply to {algorithm.name}, which follows its own")
    explores = not (logits or follows) or algorithm.fixed_point is FixedPoint.EPSILON_SOFT
    fractions = {name: _number(name, given[name], 1) for name in _FRACTIONS}
    unused = [] if explores else [name for name, d in _EXPLORATION.items() if given[name] != d]
    if follows and not explores and fractions["epsilon"] not in (0, _DEFAULT_EPSILON):
        unused.append("epsilon")
    for name in unused:
        reason = " while it follows a policy" * follows
        raise InputError(f"{name} does not apply to {algorithm.name}{reason}: leave it out")
    if fractions["epsilon_min"] > fractions["epsilon"]:
        raise InputError("epsilon_min is above epsilon, the rate that decay starts from")
    limit = given["max_episode_steps"]
    return Settings(
        checked=algorithm not in LEARNERS.values(),
        keeps_episode=algorithm.keeps(Episode),
        learns_states=states,
        learns_logits=logits,
        history=bool(given["history"]),
        counts_updates=fractions["alpha_power"] > 0 and not logits,
        counts_visits=fractions["epsilon_power"] > 0,
        follows_policy=follows,
        explores=explores,
        random_ties=one_of("ties", given["ties"], ("random", "first")) == "random",
        exploring_starts=bool(given["exploring_starts"]),
        alpha=_number("alpha", given["alpha"], math.inf if logits else 1),
        max_episode_steps=read_limit(
            "max_episode_steps", mdp.max_episode_steps if limit is None else limit, least=1
        ),
        **fractions,
    )


def _read_options(algorithm: Algorithm, given: Mapping[str, Any]) -> dict[str, Any]:
    """Another learner's option may be given at its default, as in a sweep over several."""
    foreign = {name: d for each in LEARNERS.values() for name, d in each.defaults.items()}
    meant = {
        name: value
        for name, value in given.items()
        if name in algorithm.defaults or name not in foreign or value != foreign[name]
    }
    values = algorithm.read_options(meant)
    return {name: type(default)(values[name]) for name, default in algorithm.defaults.items()}


def _read_policy(mdp: MDP, policy: Any) -> NDArray[np.float64]:
    if policy is None or (isinstance(policy, str) and policy == "uniform"):
        return uniform_policy(mdp)
    return np.asarray(read_policy(mdp, policy, exact=False), float)


def read_count(name: str, value: Any, least: int = 0) -> int:
    """A whole number, which may be written as `1e6`."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}")
    return int(value)


def read_limit(name: str, value: Any, least: int = 0) -> int:
    """A count, or `UNLIMITED` for None and infinity."""
    if value is None or (isinstance(value, float) and value == math.inf):
        return UNLIMITED
    return min(read_count(name, value, least), UNLIMITED)


def read_seeds(seed: Any, seeds: Any) -> tuple[int, ...]:
    """The seeds to run, from whichever of the two options was given."""
    if seeds is None:
        return (_seed(0 if seed is None else seed),)
    if seed is not None:
        raise InputError("give seed for one run or seeds for several, not both")
    if not isinstance(seeds, Iterable):
        raise InputError(f"seeds must list the seeds: write seeds=range({seeds}) or seed={seeds}")
    listed: list[int] = []
    for each in seeds:
        if len(listed) == MAX_SEEDS:
            raise RefusalError(f"more than {MAX_SEEDS:,} seeds: split them over several calls")
        listed.append(_seed(each))
    if not listed:
        raise InputError("seeds is empty: give at least one")
    return tuple(listed)


def read_table(name: str, value: Any, mdp: MDP) -> NDArray[np.float64]:
    """A number or a (states, actions) table, as its entries for the available pairs."""
    shape = mdp.available.shape
    table = _read_array(name, value, shape)
    for state, action in np.argwhere(mdp.available & ~np.isfinite(table))[:1]:
        place = name_pair(mdp.states[state], mdp.actions[action])
        raise InputError(f"{name} is not finite at {place}")
    return table[mdp.available]


def _read_state_values(name: str, value: Any, mdp: MDP) -> NDArray[np.float64]:
    """A number, or one for each state. A terminal state is worth 0, whatever is given."""
    values = np.where(mdp.available.any(axis=1), _read_array(name, value, (mdp.n_states,)), 0.0)
    for state in np.flatnonzero(~np.isfinite(values))[:1]:
        raise InputError(f"{name} is not finite at state {mdp.states[state]!r}")
    return values


def _read_array(name: str, value: Any, shape: tuple[int, ...]) -> NDArray[np.float64]:
    try:
        table = np.asarray(value, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a number or a table of numbers: {error}") from None
    if table.shape not in ((), shape):
        raise InputError(f"{name} has shape {table.shape}, but the learner's table has {shape}")
    return np.broadcast_to(table, shape)


def _seed(value: Any) -> int:
    seed = read_count("a seed", value)
    if seed >= 2**64:
        raise InputError(f"a seed must be below 2^64, not {seed}")
    return seed


def _number(name: str, value: Any, most: float) -> float:
    if not (isinstance(value, _NUMBER) and 0 <= value <= min(most, sys.float_info.max)):
        bounds = "that is 0 or more" if most == math.inf else f"from 0 to {most}"
        raise InputError(f"{name} must be a number {bounds}, not {value!r}")
    return float(value)
