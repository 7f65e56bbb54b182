"""Tuned solvers for large models. They only propose values, which the verifier then proves."""
