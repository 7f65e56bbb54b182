"""Test vectors for learners and solvers in any language, computed in exact arithmetic."""

from refq.checker.vectors.document import build_vectors, to_json

__all__ = ["build_vectors", "to_json"]
