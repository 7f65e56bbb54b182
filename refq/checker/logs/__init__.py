"""Logs of transitions and updated values, for code whose environment refq cannot replace."""

from refq.checker.logs.checking import check_log

__all__ = ["check_log"]
