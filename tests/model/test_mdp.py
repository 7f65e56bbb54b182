import dataclasses
import math
import pickle
from fractions import Fraction as F
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from refq import MDP, InputError, RefusalError, load
from refq.model.validation import STORED_ERROR
from tests.model.helpers import assert_same_model


def one_action(*outcomes):
    return MDP.from_table({"a": {"go": outcomes}, "end": {}})


@pytest.mark.parametrize(
    ("outcomes", "cause"),
    [
        ([(0.5, "a", 0, False), (0.4, "end", 0, True)], "sum to 0.9, not 1"),
        ([("0.333", "a", 0, False)] * 3, "such as 1/3"),
        ([(0, "a", 0, False)], "sum to 0"),
        ([(1, "a", math.nan, False)], "reward: nan is not a finite"),
        ([(1, "a", math.inf, False)], "reward: inf is not a finite"),
        ([(math.nan, "a", 0, False)], "probability: nan"),
        ([(-0.5, "a", 0, False), (1.5, "a", 0, False)], "-0.5 is negative"),
        ([(1, "nowhere", 0, False)], "unknown next state 'nowhere'"),
        ([(1, "a", 0, "False")], "write true or false"),
        ([(1, "a", 0)], "expected a list of"),
        ([], "no outcomes"),
    ],
)
def test_a_bad_model_is_refused_with_its_state_and_action(outcomes, cause):
    with pytest.raises(InputError, match=f"state 'a', action 'go': .*{cause}"):
        one_action(*outcomes)


@pytest.mark.parametrize(
    ("start", "cause"), [({0: 0.5}, "sum to 0.5"), ({9: 1}, "unknown state 9"), ([1], "must map")]
)
def test_a_bad_start_is_refused(start, cause):
    with pytest.raises(InputError, match=cause):
        MDP.from_table(load("line").to_table(), start)


def test_impossible_outcomes_go_and_terminal_states_end_the_episode():
    mdp = one_action((0, "a", 9, False), ("1/3", "end", 1, False), ("2/3", "end", 2, False))
    assert mdp.to_table(exact=True) == {
        "a": {"go": [(F(1, 3), "end", 1, True), (F(2, 3), "end", 2, True)]},
        "end": {},
    }


def test_exact_numbers_survive_even_where_their_floats_are_equal():
    odd = F(1, 3) + F(1, 10**30)
    mdp = one_action((odd, "a", F(1, 3), False), (1 - odd, "a", odd, False))
    assert mdp.reward[0] == mdp.reward[1]
    assert (mdp.exact.reward, mdp.exact.probability) == ((F(1, 3), odd), (odd, 1 - odd))
    assert not mdp.exact.recovered


def test_a_rescaled_row_says_so():
    mdp = one_action(*[("0.333333333", "a", 0, False)] * 3)
    assert mdp.exact.probability == (F(1, 3),) * 3
    assert mdp.exact.recovered


@given(st.lists(st.floats(1e-30, 1), min_size=1, max_size=200), st.floats(-9e-9, 9e-9))
def test_stored_floats_are_within_the_stated_error_of_rows_that_sum_to_one(weights, drift):
    row = np.array(weights) / sum(weights) * (1 + drift)
    mdp = one_action(*[(p, "a", w, False) for p, w in zip(row, weights, strict=True)])
    assert all(sum(mdp.exact.probability[a:b]) == (a < b) for a, b in pairwise(mdp.offsets))
    for name in ("probability", "reward"):
        for stored, exact in zip(getattr(mdp, name), getattr(mdp.exact, name), strict=True):
            assert abs(F(stored) - exact) <= F(STORED_ERROR) * exact


def test_a_model_is_immutable_even_after_pickling():
    original = one_action((1, "a", F(1, 1234567), False))
    for mdp in (original, pickle.loads(pickle.dumps(original))):
        assert mdp.exact.reward == (F(1, 1234567),)
        with pytest.raises(dataclasses.FrozenInstanceError):
            mdp.reward = None
        for array in (mdp.reward, mdp.offsets, mdp.start, mdp.available):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 0


def test_a_replaced_field_is_validated_and_brings_its_own_exact_numbers():
    mdp = one_action(("1/1234567", "a", 1, False), ("1234566/1234567", "a", 1, False))
    changed = dataclasses.replace(mdp, reward=mdp.reward / 4)
    assert changed.exact.reward == (F(1, 4),) * 2
    assert changed.exact.probability == mdp.exact.probability
    with pytest.raises(InputError, match="sum to"):
        dataclasses.replace(mdp, probability=mdp.probability / 2)


def test_a_table_gives_the_same_model_back():
    mdp = load("maximization-bias")
    assert_same_model(MDP.from_table(mdp.to_table(exact=True)), mdp)


def test_too_many_pairs_are_refused_before_they_are_stored():
    table = {s: {f"action {s}": [(1, s, 0, False)]} for s in range(10_001)}
    with pytest.raises(RefusalError, match="100,020,001 state-action pairs"):
        MDP.from_table(table)
