"""Learners in any language, which speak a JSON-lines protocol on standard input and output."""

from refq.checker.programs.checking import check_program

__all__ = ["check_program"]
