"""The model that a survey of an environment gives."""

from __future__ import annotations

import copy
import dataclasses
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

from refq.errors import RefusalError
from refq.model.environments import survey_environment
from refq.model.exploration import Survey
from refq.model.fields import Samples
from refq.model.markov import Outcome
from refq.model.mdp import MDP

#: A move with more rewards than this keeps only their mean and variance.
_MAX_REWARDS = 16


def from_environment(env: Any, actions: Sequence[Any] | None = None) -> MDP:
    """Explore a copy, so that the environment stays as it is."""
    name = type(getattr(env, "unwrapped", env)).__name__
    try:
        env = copy.deepcopy(env)
    except TypeError as error:
        raise RefusalError(f"{name} cannot be copied, to be explored: {error}") from None
    try:
        return from_survey(survey_environment(env, actions))
    except RefusalError as error:
        raise RefusalError(f"{name}: {error}") from None


def from_survey(survey: Survey) -> MDP:
    """A model of samples is an estimate, and has `samples`. It must lack no action."""
    if survey.dependence:
        raise RefusalError(
            f"it is not Markov. {survey.dependence} "
            "Put all that matters into the state, and have reset() restore all of it"
        )
    if survey.untried:
        raise RefusalError(
            f"after {survey.steps:,} steps, {survey.untried:,} actions in its "
            f"{len(survey.outcomes):,} states were still untried: it is too large to explore, "
            "or its time limit too short"
        )
    table: dict[Hashable, dict[Hashable, list[Any]]] = {
        state: {action: list(_outcomes(seen)) for action, seen in row.items()}
        for state, row in survey.outcomes.items()
    }
    pairs = [seen for row in survey.outcomes.values() for seen in row.values()]
    table |= {to: {} for seen in pairs for to, _, _ in seen if to not in table}
    try:
        states = sorted(table)  # type: ignore[type-var]
    except TypeError:
        states = list(table)
    total = sum(survey.starts.values())
    mdp = MDP.from_table(
        {state: table[state] for state in states},
        {state: _share(weight, total) for state, weight in survey.starts.items()},
        max_episode_steps=survey.time_limit,
    )
    return dataclasses.replace(mdp, samples=samples_in(survey))


def samples_in(survey: Survey) -> Samples | None:
    tries = [int(sum(seen.values())) for row in survey.outcomes.values() for seen in row.values()]
    return Samples(survey.steps, min(tries), max(tries)) if survey.steps else None


def _share(weight: float, total: float) -> Fraction | float:
    return Fraction(weight, int(total)) if isinstance(weight, int) else weight / total


def _outcomes(seen: Mapping[Outcome, float]) -> Iterator[tuple[Any, Hashable, float, bool]]:
    total = sum(seen.values())
    moves: dict[tuple[Hashable, bool], dict[float, float]] = {}
    for (to, reward, terminated), weight in seen.items():
        moves.setdefault((to, terminated), {})[reward] = weight
    for (to, terminated), rewards in moves.items():
        if len(rewards) <= _MAX_REWARDS:
            yield from ((_share(w, total), to, reward, terminated) for reward, w in rewards.items())
            continue
        weight = sum(rewards.values())
        mean = sum(reward * w for reward, w in rewards.items()) / weight
        spread = math.sqrt(sum((reward - mean) ** 2 * w for reward, w in rewards.items()) / weight)
        for reward in (mean - spread, mean + spread):
            yield _share(weight, total) / 2, to, reward, terminated
