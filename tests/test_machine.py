"""Cores and compiled code, where the machine grants little of either."""

import signal
import sys
import time

import pytest

from refq import machine


def test_a_worker_keeps_to_its_share_of_the_cores(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "37")
    assert machine.cores() == 37


def test_code_with_nowhere_to_be_cached_still_compiles():
    fileless = eval("lambda x: x + 1")
    assert machine.jit(fileless)(1) == 2


def test_ctrl_c_is_not_lost_in_a_callback_from_the_compiler():
    def interrupt(frame, event, _):
        if frame.f_code.co_name == "_raw_object_cache_notify":
            sys.settrace(tracer)
            signal.raise_signal(signal.SIGINT)

    compiled, tracer = machine.jit(eval("lambda x: x + 2")), sys.gettrace()
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            sys.settrace(interrupt)
            compiled(1)
            for _ in range(500):
                time.sleep(0.01)
    finally:
        sys.settrace(tracer)
        signal.signal(signal.SIGINT, usual)
