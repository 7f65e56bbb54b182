"""The transitions of Jack's car rental (Sutton and Barto, example 4.2)."""

from __future__ import annotations

import math
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from refq.model.validation import check_size

RENTAL_PRICE, MOVE_COST = 10, 2
#: The means of the Poisson requests and returns at each site.
SITES = ((3, 3), (4, 2))


def fields(max_cars: int, max_move: int) -> dict[str, Any]:
    """The fields of the model. An action is the net number of cars moved to the second site."""
    n_states, moves = (max_cars + 1) ** 2, range(-max_move, max_move + 1)
    check_size(n_states, len(moves), n_states * len(moves) * n_states)
    states = list(product(range(max_cars + 1), repeat=2))
    (first, first_rented), (second, second_rented) = (_day(max_cars, *site) for site in SITES)
    offered = np.array([[-j <= move <= i for move in moves] for i, j in states])
    state, action = np.nonzero(offered)
    moved = action - max_move
    # The cars at each site in the morning. Those beyond the limit leave the problem.
    i = np.minimum(state // (max_cars + 1) - moved, max_cars)
    j = np.minimum(state % (max_cars + 1) + moved, max_cars)
    reward = RENTAL_PRICE * (first_rented[i] + second_rented[j]) - MOVE_COST * abs(moved)
    return {
        "states": states,
        "actions": moves,
        "offsets": np.concatenate([[0], offered.cumsum() * n_states]),
        "probability": (first[i][:, :, None] * second[j][:, None, :]).ravel(),
        "next_state": np.tile(np.arange(n_states, dtype=np.int32), len(state)),
        "reward": np.repeat(reward, n_states),
        "terminated": np.zeros(len(state) * n_states, bool),
        "start": np.array([float(cars == (max_cars // 2,) * 2) for cars in states]),
    }


def _day(max_cars: int, requests: float, returns: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """By a site's cars in the morning: the chances of its cars at night, and its mean rentals."""
    night, rentals = np.zeros((max_cars + 1, max_cars + 1)), np.zeros(max_cars + 1)
    for cars in range(max_cars + 1):
        for rented, p in enumerate(_poisson_up_to(cars, requests)):
            left = cars - rented
            night[cars, left:] += p * _poisson_up_to(max_cars - left, returns)
            rentals[cars] += p * rented
    return night, rentals


def _poisson_up_to(most: int, mean: float) -> NDArray[Any]:
    """The distribution of min(X, most), where X is Poisson."""
    # Summing the tail keeps its digits, which subtracting from 1 would lose.
    ratios = mean / np.arange(1, most + 60)
    chances = math.exp(-mean) * np.concatenate([[1], ratios.cumprod()])
    return np.append(chances[:most], chances[most:].sum())
