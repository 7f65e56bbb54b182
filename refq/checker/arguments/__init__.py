"""Recognise the arguments of a learner or a solver. This runs in the subject's interpreter."""

from refq.checker.arguments.signature import FLAGS, Signature, switch_on_training

__all__ = ["FLAGS", "Signature", "switch_on_training"]
