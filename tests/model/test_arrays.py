import tracemalloc
from fractions import Fraction as F

import numpy as np
import pytest
from scipy import sparse

from refq import MDP, InputError, load
from tests.model.helpers import assert_same_model

P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
R = np.array([[0, 0], [0, 1], [4, 2]])
BY_PAIR = P.swapaxes(0, 1).reshape(6, 3)
PER_TRANSITION = np.repeat(R.T[:, :, None], 3, axis=2)
S, A = np.divmod(np.arange(6), 2)
FORMS = {
    "dense": lambda: MDP.from_arrays(P, R),
    "lists": lambda: MDP.from_arrays(P.tolist(), R.tolist()),
    "text": lambda: MDP.from_arrays(P.astype(str), R.astype(str)),
    "sparse": lambda: MDP.from_arrays(sparse.coo_array(BY_PAIR), R),
    "sparse per action": lambda: MDP.from_arrays([*map(sparse.csr_matrix, P)], R),
    "reward per transition": lambda: MDP.from_arrays(P, PER_TRANSITION),
    "sparse rewards": lambda: MDP.from_arrays(P, [*map(sparse.csr_matrix, PER_TRANSITION)]),
    "product form": lambda: MDP.from_quantecon(R, P.swapaxes(0, 1)),
    "pairs in any order": lambda: MDP.from_quantecon(
        R.ravel()[::-1], sparse.csr_matrix(BY_PAIR[::-1]), S[::-1], A[::-1]
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_layout_gives_the_forest(form):
    table = load("forest").to_table(exact=True)
    expected = MDP.from_table({s: list(row.values()) for s, row in table.items()})
    assert_same_model(FORMS[form](), expected)


def test_quantecon_marks_unavailable_actions_in_two_ways():
    product = MDP.from_quantecon(
        [[5, 10], [-1, -np.inf]], [[[0.5, 0.5], [0, 1]], [[0, 1], [0.5, 0.5]]]
    )
    pairs = MDP.from_quantecon([5, 10, -1], [[0.5, 0.5], [0, 1], [0, 1]], [0, 0, 1], [0, 1, 0])
    assert_same_model(product, load("puterman"))
    assert_same_model(pairs, load("puterman"))


def test_a_reward_per_state_and_fractions():
    mdp = MDP.from_arrays([[[F(1, 1234567), F(1234566, 1234567)], [0, 1]]], [F(1, 7), 2])
    assert mdp.exact.probability[0] == F(1, 1234567)
    assert mdp.exact.reward == (F(1, 7), F(1, 7), 2)


def test_single_precision_rows_are_rescaled():
    np.testing.assert_allclose(
        MDP.from_arrays(P.astype("f4"), R).probability, load("forest").probability, rtol=1e-6
    )


def test_later_changes_to_the_arrays_do_not_reach_the_model():
    matrix, start = sparse.csr_array(BY_PAIR), np.array([1.0, 0, 0])
    mdp = MDP.from_arrays(matrix, R, start=start)
    matrix.data[:], matrix.indices[:], start[:] = 0, 0, 0
    assert_same_model(mdp, MDP.from_arrays(P, R))


def changed(array, index, value):
    array = array.astype(float)
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("p", "r", "message"),
    [
        (changed(P, (1, 2, 0), 0.5), R, "state 2, action 1: the probabilities sum to 0.5"),
        (changed(P, (1, 2, 0), 0), R, "state 2, action 1: the probabilities sum to 0,"),
        (changed(P, (0, 1, 1), np.nan), R, "state 1, action 0: probability: nan"),
        (P, changed(R, (1, 0), np.nan), "state 1, action 0: reward: nan"),
        (P, changed(R, 1, -np.inf), "state 1 has no action"),
        (P.swapaxes(0, 1), R, "from_quantecon"),
        (P, R.T, r"expected \(3, 2\)"),
        (P * 1j, R, "real numbers"),
        ([[1], [0, 1]], R, "differ in length"),
        (np.zeros((0, 0, 0)), np.zeros((0, 0)), "shape"),
    ],
)
def test_bad_arrays_are_refused(p, r, message):
    with pytest.raises(InputError, match=message):
        MDP.from_arrays(p, r)


def test_a_sparse_model_takes_little_more_memory_than_it_keeps():
    n, outcomes = 400_000, 1_200_000
    columns = (np.arange(outcomes) % (n // 4)).astype(np.int32)
    matrix = sparse.csr_array((np.full(outcomes, 1 / 3), columns, np.arange(0, outcomes + 1, 3)))
    reward = np.ones((n // 4, 4))
    tracemalloc.start()
    mdp = MDP.from_arrays(matrix, reward)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(mdp.probability) == outcomes
    assert peak < 45 * outcomes
