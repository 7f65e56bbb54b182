"""Fitted settings beside the ones that were meant."""

from types import SimpleNamespace

import numpy as np
import pytest

from refq.checker.judge.settings import close, compare
from refq.checker.trace import Setting
from tests.checker.judge.helpers import NAN, given


def compared(alpha, gamma, settings, constants=(), algorithm="q-learning"):
    return compare(SimpleNamespace(settings=settings, constants=constants), alpha, gamma, algorithm)


def test_settings_are_close_within_a_relative_margin():
    assert [close(x, 5000) for x in (4999, 5001, 5001.1, None)] == [True, True, False, False]
    assert not close(1, None)


@pytest.mark.parametrize(
    ("alpha", "gamma", "source", "constants", "faults"),
    [
        (0.1, 0.8, "given", [], []),
        (None, 0.8, "given", [], []),
        (0.1, 0, "guessed", [], ["missing-bootstrap"]),
        (0.1, 1, "guessed", [], ["missing-discount"]),
        (None, 0.1, "guessed", [], ["step-size-used-as-discount"]),
        (0.3, 0.3, "given", [], ["step-size-used-as-discount"]),
        (0.8, 0.1, "given", [], ["step-size-used-as-discount"]),
        (0.1, 0.5, "given", [0.5], ["update-mismatch"]),
        (0.1, 0.5, "found", [0.6], ["update-mismatch"]),
        (1, 0.8, "guessed", [], ["step-size-ignored"]),
        (0.9, 0.8, "found", [0.9], ["update-mismatch"]),
        (0.3, 0.8, "given", [], ["update-mismatch"]),
        (0.8, 0.8, "given", [0.8], ["update-mismatch"]),
    ],
)
def test_a_known_setting_names_the_fault(alpha, gamma, source, constants, faults):
    result = compared(alpha, gamma, given(source, alpha=0.1, gamma=0.8), constants)
    assert (list(result.faults), result.doubts) == (faults, [])
    assert (result.alpha, result.gamma) == (alpha and 0.1, 0.8)
    assert all(result.faults.values())


@pytest.mark.parametrize(
    ("alpha", "gamma", "source", "constants"),
    [
        (0.1, 0.5, "guessed", []),
        (0.1, 0.5, "found", [0.5]),
        (0.9, 0.8, "guessed", []),
        (0.3, 0.8, "given", [0.3]),
    ],
)
def test_a_variable_that_may_mean_something_else_accuses_nobody(alpha, gamma, source, constants):
    result = compared(alpha, gamma, given(source, alpha=0.1, gamma=0.8), constants)
    assert (result.alpha, result.gamma, result.faults, result.doubts) == (alpha, gamma, {}, [])


def test_the_detail_names_the_variable_and_both_values():
    settings = {"alpha": Setting(0.1, name="lr"), "gamma": Setting(0.8, name="discount")}
    assert compared(1, 1, settings).faults == {
        "missing-discount": "discount is 0.8, and the updates fit 1.",
        "step-size-ignored": "lr is 0.1, and the updates fit 1.",
    }
    details = compared(1, 1, given(alpha=0.1, gamma=0.8)).faults.values()
    assert [detail.split()[0] for detail in details] == ["gamma", "alpha"]
    assert "swapped" in compared(0.9, 0.8, settings).faults["update-mismatch"]


def test_a_wrong_discount_in_expected_sarsa_is_its_weights():
    result = compared(0.1, 0.5, given(gamma=0.8), algorithm="expected-sarsa")
    assert list(result.faults) == ["expectation-weights-wrong"]


@pytest.mark.parametrize(
    ("alpha", "gamma", "settings", "words"),
    [
        (0.1, 1, {}, "discount of 1. That is right if it is meant, and missing-discount if"),
        (0.3, 0.3, {}, "0.3. That is right if it is meant, and step-size-used-as-discount if"),
        (1, 0.8, {}, "step-size-ignored"),
        (1, 0.8, given(alpha=NAN), "step-size-ignored"),
        (0.3, 0.8, given("found", alpha=0.1), "alpha is 0.1, and the updates fit 0.3."),
    ],
)
def test_an_odd_setting_that_may_be_meant_is_a_doubt(alpha, gamma, settings, words):
    result = compared(alpha, gamma, settings)
    [doubt] = result.doubts
    assert (words in doubt, result.faults) == (True, {})


def test_unknown_settings_are_accepted_except_a_discount_of_zero():
    result = compared(0.1, 0.8, {})
    assert (result.alpha, result.gamma, result.faults, result.doubts) == (0.1, 0.8, {}, [])
    result = compared(0.1, 0, {})
    assert (list(result.faults), result.gamma) == (["missing-bootstrap"], 1)
    assert "discount of 0" in result.faults["missing-bootstrap"]


def test_a_namesake_or_the_last_value_of_a_variable_may_be_what_is_meant():
    settings = {"alpha": Setting(np.array([NAN, 0.4, 0.3, 0.2, NAN]), namesakes=frozenset({0.7}))}
    assert [compared(fit, 0.8, settings).alpha for fit in (0.7, 0.2, 0.3)] == [0.7, 0.2, 0.4]
    assert not compared(0.1, 0.5, {"gamma": Setting(0.8, namesakes=frozenset({0.5}))}).faults
