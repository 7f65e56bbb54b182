"""Recording each step, from what the algorithm asks of the engine.

An entry is opened when its pair is about to be updated: by `env.step`, or for a past step by
`Episode.credit`. The next `step_size` belongs to that update. The new value is read when another
update begins, or when the step is over.
"""

import math
from typing import Any

from refq.learners.engine.settings import NO_ENTRY


def record_transition(agent: Any, pair: int, outcome: int, truncated: bool) -> None:
    world, clock = agent.world, agent.clock
    entry = agent.history[clock.steps]
    entry["episode"], entry["state"] = clock.episodes, clock.state
    entry["action"], entry["reward"] = world.action[pair], world.reward[outcome]
    entry["next_state"] = world.next_state[outcome]
    entry["terminated"], entry["truncated"] = world.terminated[outcome], truncated
    if agent.settings.explores:
        entry["epsilon"] = agent.epsilon(clock.state)
    if not agent.settings.keeps_episode:
        cell = world.n_pairs + clock.state if agent.settings.learns_states else pair
        open_entry(agent, clock.steps, cell)


def record_next_action(agent: Any, state: int, action: int, explored: bool) -> None:
    entry = agent.history[agent.clock.steps]
    if not math.isnan(entry["reward"]) and state == entry["next_state"]:
        entry["next_action"] = agent.world.action[agent.world.first_pair[state] + action]
        entry["next_explored"] = explored


def record_step_size(agent: Any, cell: int, table_start: int, alpha: float) -> None:
    clock = agent.clock
    if clock.entry == NO_ENTRY:
        return
    entry = agent.history[clock.entry]
    if math.isnan(entry["alpha"]) and cell - table_start == clock.cell:
        entry["alpha"], entry["old"], clock.cell = alpha, agent.numbers[cell], cell
        entry["table"] = table_start > agent.world.n_pairs  # `TwoTables` follow `q`.
    else:
        close_entry(agent)


def record_target(agent: Any, target: Any) -> None:
    """The step is over, and its function returned `target`."""
    if target is not None:
        agent.history[agent.clock.steps]["target"] = target
    close_entry(agent)


def open_entry(agent: Any, step: int, cell: int) -> None:
    close_entry(agent)
    agent.clock.entry, agent.clock.cell = step, cell
    agent.history[step]["old"] = agent.numbers[cell]


def close_entry(agent: Any) -> None:
    clock = agent.clock
    if clock.entry != NO_ENTRY:
        agent.history[clock.entry]["q"] = agent.numbers[clock.cell]
        clock.entry = NO_ENTRY
