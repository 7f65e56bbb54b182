"""Cores and compiled code, where the machine grants little of either."""

from refq import machine


def test_a_worker_keeps_to_its_share_of_the_cores(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "37")
    assert machine.cores() == 37


def test_code_with_nowhere_to_be_cached_still_compiles():
    fileless = eval("lambda x: x + 1")
    assert machine.jit(fileless)(1) == 2
