"""The built-in worlds. `load` knows each by its name in `WORLDS`.

Rewards and slip may be floats, fractions or text. The `..._table` functions take sympy symbols
as well, and return the plain table that `MDP.from_table` and the symbolic oracle read.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from numbers import Integral
from typing import Any

from refq.errors import InputError
from refq.model import blackjack as cards
from refq.model import car_rental as rentals
from refq.model.grids import grid_fields, parse_map, read_slip
from refq.model.layout import MOVES, Cells, Layout
from refq.model.mdp import MDP
from refq.model.rationals import Number, to_fraction
from refq.model.tables import PlainTable, nest
from refq.model.validation import check_size

Cell = tuple[int, int]
#: What falling into a hole pays by default. At the price of a step, a hole would be a short cut.
HOLE_REWARD = -100


def line_table(
    length: int = 5,
    *,
    slip: Any = 0,
    step_reward: Any = -1,
    goal_reward: Any = 10,
    left_reward: Any = None,
) -> PlainTable:
    """The table of `line`."""
    goals = {length - 1: goal_reward} | ({} if left_reward is None else {0: left_reward})
    if length < 2 + (left_reward is not None):
        raise InputError(f"a line of length {length} has no state to act in; make it longer")
    check_size(length, 2)
    slip = read_slip(slip)

    def outcomes(state: int, step: int) -> list[tuple[Any, int, Any, bool]]:
        moves = ((1 - slip, max(state + step, 0)), (slip, max(state - step, 0)))
        return [(p, to, goals.get(to, step_reward), to in goals) for p, to in moves if p != 0]

    return {
        s: {} if s in goals else {"left": outcomes(s, -1), "right": outcomes(s, 1)}
        for s in range(length)
    }


def line(
    length: int = 5,
    *,
    slip: Number = 0,
    step_reward: Number = -1,
    goal_reward: Number = 10,
    left_reward: Number | None = None,
    max_episode_steps: int | None = None,
) -> MDP:
    """States 0 to `length - 1`. Arriving at the last pays `goal_reward` and ends the episode.

    A move goes the other way with probability `slip`. Episodes start at 0; with a `left_reward`,
    state 0 is a second goal, and they start anywhere between the goals. They are truncated after
    `max_episode_steps`, by default four times the length.
    """
    rewards = {"step_reward": step_reward, "goal_reward": goal_reward, "left_reward": left_reward}
    table = line_table(length, slip=slip, **rewards)
    starts = [0] if left_reward is None else range(1, length - 1)
    start = dict.fromkeys(starts, Fraction(1, len(starts)))
    limit = 4 * length if max_episode_steps is None else max_episode_steps
    return MDP.from_table(table, start, max_episode_steps=limit)


def two_goal_line(*, slip: Number = 0, step_reward: Number = -1, goal_reward: Number = 10) -> MDP:
    """The five-state line with a second goal at 0, which pays 5."""
    return line(slip=slip, step_reward=step_reward, goal_reward=goal_reward, left_reward=5)


def grid_table(
    map_text: str | Sequence[str],
    *,
    slip: Any = 0,
    step_reward: Any = -1,
    goal_reward: Any = None,
    hole_reward: Any = HOLE_REWARD,
) -> PlainTable:
    """The table of `grid`."""
    return nest(grid_fields(parse_map(map_text), slip, step_reward, goal_reward, hole_reward))


def grid(
    map_text: str | Sequence[str],
    *,
    slip: Number = 0,
    step_reward: Number = -1,
    goal_reward: Number | None = None,
    hole_reward: Number = HOLE_REWARD,
    max_episode_steps: int | None = None,
) -> MDP:
    """A grid from a map: `S` start, `G` goal, `#` wall, `H` hole, `.` or `F` floor.

    States are (row, column), and actions are up, right, down and left. A move goes to either side
    with probability `slip / 2`, and stays put at a wall or an edge. Arriving at a goal or a hole
    ends the episode and pays its reward in place of `step_reward`, which is the goal's by default.
    """
    fields = grid_fields(parse_map(map_text), slip, step_reward, goal_reward, hole_reward)
    return MDP(**fields, max_episode_steps=max_episode_steps)


def four_by_three_table(
    *, slip: Any = "1/5", step_reward: Any = "-1/25", goal_reward: Any = 1, hole_reward: Any = -1
) -> PlainTable:
    """The table of `four_by_three`."""
    return nest(_four_by_three(slip, step_reward, goal_reward, hole_reward))


def four_by_three(
    *,
    slip: Number = "1/5",
    step_reward: Number = "-1/25",
    goal_reward: Number = 1,
    hole_reward: Number = -1,
) -> MDP:
    """Russell and Norvig's 4x3 world. Every step pays `step_reward`, the last one too."""
    return MDP(**_four_by_three(slip, step_reward, goal_reward, hole_reward))


def _four_by_three(slip: Any, *rewards: Any) -> dict[str, Any]:
    step, goal, hole = (r if hasattr(r, "free_symbols") else to_fraction(r) for r in rewards)
    return grid_fields(Layout(("...G", ".#.H", "S...")), slip, step, step + goal, step + hole)


def _walk(rows: Sequence[str], move: Callable[[Cell, Cell], tuple[Cell, int]]) -> MDP:
    """A deterministic grid, where `move` turns a cell and the cell aimed at into the outcome."""
    layout = Layout(tuple(rows))
    height, width = layout.shape
    table: PlainTable = {cell: {} for cell in Cells(layout)}
    for row, column in table:
        for action, (down, right) in MOVES.items() if rows[row][column] not in "GC" else ():
            (y, x), reward = move((row, column), (row + down, column + right))
            inside = min(max(y, 0), height - 1), min(max(x, 0), width - 1)
            table[row, column][action] = [(1, inside, reward, False)]
    starts = [(row, column) for row, column in table if rows[row][column] == "S"]
    return MDP.from_table(table, dict.fromkeys(starts, Fraction(1, len(starts))), layout=layout)


def five_by_five() -> MDP:
    """Sutton and Barto's 5x5 grid with two jumps (figures 3.2 and 3.5). It never ends."""
    jumps = {(0, 1): ((4, 1), 10), (0, 3): ((2, 3), 5)}

    def move(cell: Cell, aim: Cell) -> tuple[Cell, int]:
        return jumps.get(cell, (aim, 0 if 0 <= min(aim) <= max(aim) < 5 else -1))

    return _walk(["SA.B.", ".....", "...b.", ".....", ".a..."], move)


def four_by_four(*, slip: Number = 0, step_reward: Number = -1) -> MDP:
    """Sutton and Barto's 4x4 grid with two terminal corners (figure 4.1). It starts anywhere."""
    return grid("GSSS\nSSSS\nSSSS\nSSSG", slip=slip, step_reward=step_reward)


def windy() -> MDP:
    """Sutton and Barto's windy grid (example 6.5). The wind of the column left blows upwards."""
    wind = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)
    rows = ["." * 10] * 3 + ["S......G.."] + ["." * 10] * 3
    return _walk(rows, lambda cell, aim: ((aim[0] - wind[cell[1]], aim[1]), -1))


def cliff() -> MDP:
    """Sutton and Barto's cliff (example 6.6), in the order of Gymnasium's states and actions."""
    edge = {(3, column) for column in range(1, 11)}
    rows = ["." * 12] * 3 + ["S" + "C" * 10 + "G"]
    return _walk(rows, lambda _, aim: ((3, 0), -100) if aim in edge else (aim, -1))


def maximization_bias(n_bets: int = 10) -> MDP:
    """Sutton and Barto's example 6.7. From A, right ends with 0 and left leads to B's bets.

    A bet pays 0.9 or -1.1, which has the mean, -0.1, and the variance, 1, of the book's normal.
    """
    bet: list[Any] = [("1/2", "end", "9/10", True), ("1/2", "end", "-11/10", True)]
    table: PlainTable = {
        "A": {"left": [(1, "B", 0, False)], "right": [(1, "end", 0, True)]},
        "B": {f"bet {number}": bet for number in range(1, n_bets + 1)},
        "end": {},
    }
    return MDP.from_table(table)


def random_walk(length: int = 5, *, left_reward: Number = 0, goal_reward: Number = 1) -> MDP:
    """Sutton and Barto's random walk (example 6.2), over states 1 to `length` from the middle.

    The one action steps left or right with equal chance. Arriving at 0 pays `left_reward`, and at
    `length + 1` `goal_reward`. Example 7.1 is `random_walk(19, left_reward=-1)`.
    """
    _check_count("length", length, 1)
    check_size(length + 2, 1)
    ends = {0: left_reward, length + 1: goal_reward}
    table: PlainTable = {s: {} for s in range(length + 2)}
    for s in range(1, length + 1):
        table[s]["walk"] = [("1/2", to, ends.get(to, 0), to in ends) for to in (s - 1, s + 1)]
    return MDP.from_table(table, {(length + 1) // 2: 1})


def gambler(goal: int = 100, *, heads: Number = "2/5") -> MDP:
    """Sutton and Barto's gambler (example 4.3). A state is the capital, and an action the stake.

    The stake is won with probability `heads`. Reaching `goal` pays 1. It starts half way there.
    """
    _check_count("goal", goal, 2)
    check_size(goal + 1, goal // 2, goal * goal // 2)
    if not 0 <= (win := to_fraction(heads)) <= 1:
        raise InputError(f"heads is {heads}; give a probability from 0 to 1")

    def outcomes(capital: int, stake: int) -> list[Any]:
        results = (win, capital + stake), (1 - win, capital - stake)
        return [(p, to, int(to == goal), to in (0, goal)) for p, to in results]

    table = {
        s: {stake: outcomes(s, stake) for stake in range(1, min(s, goal - s) + 1)}
        for s in range(goal + 1)
    }
    return MDP.from_table(table, {goal // 2: 1})


def car_rental(max_cars: int = 20, *, max_move: int = 5) -> MDP:
    """Sutton and Barto's car rental (example 4.2). A state is the cars at the two sites at night.

    An action is the net number moved to the second site. Each outcome pays the action's expected
    reward, which changes no value. It starts with both sites half full, and never ends.
    """
    _check_count("max_cars", max_cars, 1)
    _check_count("max_move", max_move, 0)
    return MDP(**rentals.fields(max_cars, max_move))


def blackjack() -> MDP:
    """Sutton and Barto's blackjack (example 5.1), where a natural counts as any other 21.

    A state is (player's sum from 12, dealer's card with an ace as 1, usable ace).
    """
    return MDP.from_table(cards.table(), cards.start())


def dyna_maze(*, slip: Number = 0, step_reward: Number = 0, goal_reward: Number = 1) -> MDP:
    """Sutton and Barto's Dyna maze (example 8.1), where only the goal pays."""
    rows = [".......#G", "..#....#.", "S.#....#.", "..#......", ".....#...", "........."]
    return grid(rows, slip=slip, step_reward=step_reward, goal_reward=goal_reward)


def _check_count(name: str, count: Any, least: int) -> None:
    if not isinstance(count, Integral) or int(count) < least:
        raise InputError(f"{name} is {count!r}; give a whole number from {least}")


def puterman() -> MDP:
    """Puterman's two-state example 6.2.1."""
    table: PlainTable = {
        0: {0: [("1/2", 0, 5, False), ("1/2", 1, 5, False)], 1: [(1, 1, 10, False)]},
        1: {0: [(1, 1, -1, False)]},
    }
    return MDP.from_table(table)


def forest() -> MDP:
    """pymdptoolbox's forest: states are ages, and a fire resets the age with probability 0.1."""
    table: PlainTable = {
        age: {
            "wait": [("1/10", 0, wait, False), ("9/10", min(age + 1, 2), wait, False)],
            "cut": [(1, 0, cut, False)],
        }
        for age, (wait, cut) in enumerate([(0, 0), (0, 1), (4, 2)])
    }
    return MDP.from_table(table)


def three_states() -> MDP:
    """The line for updates by hand: three states, and only the goal pays, 1."""
    return line(3, step_reward=0, goal_reward=1)


WORLDS: dict[str, Callable[..., MDP]] = {
    "line": line,
    "two-goal-line": two_goal_line,
    "three-states": three_states,
    "maze": partial(grid, "S..#\n.#..\n...#\n#..G"),
    "4x3": four_by_three,
    "4x4": four_by_four,
    "5x5": five_by_five,
    "windy": windy,
    "cliff": cliff,
    "maximization-bias": maximization_bias,
    "random-walk": random_walk,
    "gambler": gambler,
    "car-rental": car_rental,
    "blackjack": blackjack,
    "dyna-maze": dyna_maze,
    "puterman": puterman,
    "forest": forest,
}
