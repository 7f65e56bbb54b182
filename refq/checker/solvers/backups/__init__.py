"""Judge a program that solves a model of its own, from its backups.

`checking` is the parent's side. In the child, `task` runs the program under `tracing`, and hands
each sweep that was read to `judging`.
"""
